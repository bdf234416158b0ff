#include "api/versions.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/fork.h"
#include "compile/native.h"
#include "lang/schedule_text.h"
#include "tune/reuse.h"

namespace plait {

Versions::Versions(Module module, BuildRequest request, std::vector<Target> targets, size_t most_shapes)
    : module_(std::move(module)), request_(std::move(request)), targets_(std::move(targets)) {
  const InterruptScope interruptible;
  const auto no_fork = hold_off_fork();
  // One machine's winner is no answer for a library of several levels.
  if (request_.schedule.empty() && targets_.size() > 1) request_.schedule = "auto";
  if (most_shapes > 0 && std::ranges::any_of(targets_, &Target::runs_here)) shaped_.resize(most_shapes);
  const bool is_own_choice = request_.schedule.empty() || request_.schedule == "auto";
  const bool may_be_bound =
      targets_.size() == 1 && is_native(targets_[0]) && !request_.bindings.contains(kBoundForm) &&
      std::ranges::any_of(module_.kernel(request_.kernel).inputs, [](const auto& each) { return each.is_const; });
  is_deferred_ = is_own_choice && (!shaped_.empty() || may_be_bound);
  if (!is_deferred_) {
    algorithm_ = std::move(general().algorithm);
  } else {
    PassTimes times;
    check_bindings(module_, request_.bindings);
    algorithm_ = checked_algorithm(module_, request_.kernel, request_.sizes, request_.bindings, times);
  }
  for (const Size& size : algorithm_.signature.sizes) {
    if (!shaped_.empty() && !request_.sizes.contains(size.name)) varying_.push_back(&size);
  }
}

Versions::Version Versions::compile(const SizeValues& sizes) {
  const InterruptScope interruptible;
  Version version{.request = request_};
  BuildRequest& request = version.request;
  request.sizes = sizes;
  PassTimes times;
  const auto use = [&](const Module& holder, const std::string& schedule) {
    version.module = holder;
    request.schedule = schedule;
    version.build.reset();
    const auto build = [&]() -> Build& { return version.build.emplace(holder, request, targets_, times); };
    if (targets_.size() > 1 || !is_native(targets_[0])) {
      version.executable = build().load(times);
      version.algorithm = version.build->algorithm;
      return;
    }
    const auto load = [&](Half half) {
      return load_cached({holder, request.kernel, schedule, sizes, request.bindings, targets_[0]}, {.half = half},
                         times, [&] { return (version.build ? *version.build : build()).versions[0].scheduled.nests; });
    };
    const bool is_bound = request.bindings.contains(kBoundForm);
    Loaded loaded = load(is_bound ? Half::Run : Half::Both);
    if (is_bound) preparations_[loaded.executable.get()] = load(Half::Prepare).executable;
    version.executable = std::move(loaded.executable);
    version.algorithm = std::move(loaded.declared);
    // A model's nests take tens of megabytes, and are seldom wanted again.
    if (is_bound) version.build.reset();
  };
  const Chosen chosen = choose_schedule(
      {module_, request_.kernel, request_.schedule, sizes, request_.bindings, targets_.back()}, times, use);
  std::string& notes = version.emitted["notes"];
  for (const std::string& note : chosen.notes) notes += note + "\n";
  return version;
}

Versions::Version& Versions::general() {
  if (general_) return *general_;
  Version& version = general_.emplace(compile(request_.sizes));
  general_code_ = version.executable.get();
  return version;
}

Build& Versions::general_build(PassTimes& times) {
  Version& version = general();
  return version.build ? *version.build : version.build.emplace(version.module, version.request, targets_, times);
}

Versions::Timed& Versions::timed() {
  const auto no_fork = hold_off_fork();
  const std::scoped_lock lock(compiling_);
  if (timed_.executable) return timed_;
  const InterruptScope interruptible;
  PassTimes times;
  const Half half = request_.bindings.contains(kBoundForm) ? Half::Run : Half::Both;
  timed_.executable =
      make_executable(general_build(times).versions[0].scheduled.nests, targets_[0],
                      {.measure = Measure::TimeOfGroups, .half = half, .stages = &timed_.stages}, times);
  return timed_;
}

void Versions::require_runnable() const {
  if (!is_deferred_ && shaped_.empty() && general_code_ == nullptr)
    throw Error(ErrorKind::Target, fmt::format("this machine cannot run code for {}", targets_[0].name), {},
                "compile for the target host");
}

const Versions::Shaped* Versions::find(const std::vector<int64_t>& values) const {
  for (size_t i = 0, count = shapes_; i < count; ++i) {
    if (shaped_[i].values == values) return &shaped_[i];
  }
  return nullptr;
}

const Versions::Shaped* Versions::add(const std::vector<int64_t>& values) {
  if (const Shaped* known = find(values); known != nullptr || shapes_ == shaped_.size()) return known;
  Shaped& shaped = shaped_[shapes_];
  shaped.values = values;
  SizeValues sizes = request_.sizes;
  for (size_t i = 0; i < values.size(); ++i) sizes[varying_[i]->name] = values[i];
  try {
    // What tuning found for all sizes comes before auto's choice for these.
    const auto is_tuned = [&](const SizeValues& known) {
      return request_.schedule.empty() &&
             has_stored_winner({module_, request_.kernel, "", known, request_.bindings, targets_[0]});
    };
    if (!is_tuned(request_.sizes) || is_tuned(sizes)) shaped.executable = compile(sizes).executable;
  } catch (const Error& error) {
    // The version for all sizes serves these, or says what is wrong with them.
    if (error.kind == ErrorKind::Internal) throw;
  }
  ++shapes_;
  return &shaped;
}

const Executable& Versions::code_for(const std::vector<int64_t>& values) {
  const Shaped* shaped = values.empty() ? nullptr : find(values);
  if (shaped == nullptr && !values.empty() && shapes_ < shaped_.size()) {
    const auto no_fork = hold_off_fork();
    const std::scoped_lock lock(compiling_);
    shaped = add(values);
  }
  if (shaped != nullptr && shaped->executable) return *shaped->executable;
  if (const Executable* code = general_code_) return *code;
  const auto no_fork = hold_off_fork();
  const std::scoped_lock lock(compiling_);
  return *general().executable;
}

const Executable* Versions::preparation_of(const Executable& code) {
  const std::scoped_lock lock(compiling_);
  return preparations_.contains(&code) ? preparations_.at(&code).get() : nullptr;
}

std::shared_ptr<Versions> Versions::bound(const SizeValues& sizes) {
  const auto remembered = [&](std::shared_ptr<Versions> made) {
    const auto no_fork = hold_off_fork();
    const std::scoped_lock lock(compiling_);
    std::erase_if(bound_, [](const auto& entry) { return entry.second.expired(); });
    if (auto known = bound_[sizes].lock()) return known;
    bound_[sizes] = made;
    return made;
  };
  if (auto known = remembered(nullptr)) return known;
  BuildRequest request = request_;
  request.sizes.insert(sizes.begin(), sizes.end());
  request.bindings[kBoundForm] = "true";
  return remembered(std::make_shared<Versions>(module_, std::move(request), targets_, shaped_.size()));
}

const std::string& Versions::emit(const std::string& form) {
  const auto no_fork = hold_off_fork();
  const std::scoped_lock lock(compiling_);
  Version& version = general();
  if (!version.emitted.contains(form)) {
    const InterruptScope interruptible;
    PassTimes times;
    version.emitted.emplace(form, general_build(times).emit(form, times));
  }
  return version.emitted.at(form);
}

}  // namespace plait
