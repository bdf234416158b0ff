#include "cli/job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/threads.h"
#include "tune/numbers.h"
#include "tune/schedule_source.h"

namespace plait {

Job::Job(const Options& options) : options(options), target(target_named(options.target, options.threads)) {
  times.detailed = options.time_passes || options.report_detail;
  chosen_.schedule = options.schedules.empty() ? "auto" : options.schedules[0];
  if (options.registers > 0 && target.family != Family::Riscv && options.targets != "riscv")
    throw UsageError{"--registers needs --target riscv"};
  target.registers = options.registers;
  for (const auto& [name, value] : pairs_of(options.settings, "--set")) bindings[name] = value;
  for (const std::string& word : options.sizes) {
    try {
      for (const auto& [name, size] : numbers_in(word)) sizes[name] = size;
    } catch (const Error&) {
      throw UsageError{fmt::format("--size takes names and whole numbers, as in M=64,N=32, not '{}'", word)};
    }
  }
  module = times.measure("parse", [&] { return load_module(options.file); });
  // The file's last kernel must not go out under the name of another.
  const bool goes_by_symbol = options.kernel.empty() && module.find_kernel(options.symbol) != nullptr;
  kernel = module.kernel(goes_by_symbol ? options.symbol : options.kernel).name;
  for (const auto& [name, value] : bindings) {
    const auto& arguments = module.kernel(kernel).inputs;
    if (std::ranges::count(arguments, name, &syntax::Declaration::name) > 0 && !is_bindable(module, name))
      throw Error(ErrorKind::Input, fmt::format("{} is an argument of {}, and not a param or const", name, kernel), {},
                  "--in gives an input, and --size a size");
  }
  // The compiler never sees these sizes, so it cannot notice a misspelt one.
  if (options.dynamic && !sizes.empty()) check_size_names(declared());
  if (options.threads > 0) set_thread_count(options.threads);
}

Algorithm Job::declared() const { return elaborate(module, module.kernel(kernel), {}, bindings); }

void Job::check_size_names(const Algorithm& algorithm) const {
  for (const auto& [name, size] : sizes) algorithm.signature.require_size(name);
}

Algorithm Job::algorithm(const SizeValues& known) { return checked_algorithm(module, kernel, known, bindings, times); }

Scheduled Job::schedule(const Algorithm& algorithm, const std::string& name) {
  Scheduled scheduled;
  choose_schedule(wanted(module, name), times, [&](const Module& holder, const std::string& held) {
    scheduled = schedule_kernel(holder, algorithm, held, bindings, target, times);
  });
  return scheduled;
}

const Chosen& Job::choose(const ScheduleUser& use) {
  return chosen_ = choose_schedule(wanted(module, options.schedules.empty() ? "" : options.schedules[0]), times, use);
}

Wanted Job::wanted(const Module& holder, const std::string& schedule) const {
  return {holder, kernel, schedule, options.dynamic ? SizeValues() : sizes, bindings, target};
}

bool Job::suits_other_family(const Algorithm& algorithm, const std::string& name) const {
  if (std::ranges::count(module.schedules_of(kernel), name) == 0) return false;
  try {
    PassTimes ignored;
    const Target other = target_named(target.family == Family::Gpu ? "host" : "simt");
    schedule_kernel(module, algorithm, name, bindings, other, ignored);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::optional<Scheduled> Job::schedule_if_suited(const Algorithm& algorithm, const std::string& name) {
  try {
    return schedule(algorithm, name);
  } catch (const Error& refusal) {
    if (refusal.kind != ErrorKind::Schedule || !options.schedules.empty() || !suits_other_family(algorithm, name))
      throw;
    skipped_.push_back(name);
    return std::nullopt;
  }
}

std::unique_ptr<Executable> Job::compile(const Algorithm& algorithm, const std::string& name) {
  return make_executable(schedule(algorithm, name).nests, target, {}, times);
}

std::vector<std::string> Job::schedule_names() const {
  if (!options.schedules.empty()) return options.schedules;
  std::vector<std::string> names = module.schedules_of(kernel);
  if (has_stored_winner(wanted(module, ""))) names.emplace_back("tuned");
  names.emplace_back("auto");
  return names;
}

std::string Job::note_on_schedules() const {
  const std::vector<std::string> own = module.schedules_of(kernel);
  if (own.empty() || !options.schedules.empty()) return "";
  return fmt::format("note: the file's schedules ({}) apply only if --schedule names one\n", fmt::join(own, ", "));
}

void Job::add_skipped(Reply& reply) const {
  if (!skipped_.empty()) {
    reply.text += fmt::format("Skipped, as they are for {}: {}\n", target.family == Family::Gpu ? "CPUs" : "GPUs",
                              fmt::join(skipped_, ", "));
  }
  reply.fields.emplace_back("skipped", Json::list(skipped_));
}

}  // namespace plait
