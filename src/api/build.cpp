#include "api/build.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "backend/llvm/standalone.h"
#include "backend/source/source_backend.h"
#include "compile/backend.h"
#include "compile/native.h"
#include "ir/print.h"
#include "lower/halves.h"
#include "target/instructions.h"

namespace plait {
namespace {

// The features that the instructions of a lowered nest need.
Features features_in(const Body& body, const Target& target) {
  Features used;
  for (const Invoke* group : distinct_invokes(body)) used.merge(features_in(group->callee->body, target));
  walk(body, [&](const Stmt& stmt) {
    for_each_expr(stmt, [&](const Expr& whole) {
      visit(whole, [&](const Expr& e) {
        const Instruction* row =
            e.is(Op::Dot) ? dot_instruction(target, e[0].scalar(), e[1].scalar(), e.lanes()) : nullptr;
        if (e.is(Op::Dot) && row == nullptr) row = dot_instruction(target, Scalar::I16, Scalar::I16, e.lanes());
        if (row != nullptr && !row->feature.empty()) used.emplace(row->feature);
        return contains(e, Op::Dot);
      });
    });
  });
  return used;
}

}  // namespace

std::string nests_text(const ProvedNests& nests) {
  std::string text;
  for (const auto& [condition, nest] : nests) {
    if (nests.size() > 1)
      text += is_true(condition) ? "# otherwise\n" : fmt::format("# where {}\n", to_string(condition));
    text += to_string(nest);
  }
  return text;
}

std::vector<Target> targets_named(const std::string& names, int threads) {
  std::vector<Target> targets;
  for (size_t start = 0; start <= names.size();) {
    const size_t comma = std::min(names.find(',', start), names.size());
    const Target target = target_named(names.substr(start, comma - start), threads);
    const auto is_same = [&](const Target& other) {
      return other.name == target.name || (!target.level.empty() && other.label() == target.label());
    };
    if (std::ranges::none_of(targets, is_same)) targets.push_back(target);
    start = comma + 1;
  }
  for (const Target& target : targets) {
    if (targets.size() > 1 && (target.level.empty() || target.cpu == "host" || target.triple != targets[0].triple))
      throw Error(ErrorKind::Target, target.name + " cannot share a library with another target", {},
                  "only named CPUs of one architecture can, as in x86-64-v3,x86-64-v4+avx512vnni");
  }
  std::ranges::stable_sort(targets, {}, [](const Target& each) { return std::pair(each.level, each.features.size()); });
  return targets;
}

Build::Build(const Module& module, BuildRequest wanted, const std::vector<Target>& targets, PassTimes& times)
    : request(std::move(wanted)),
      algorithm(checked_algorithm(module, request.kernel, request.sizes, request.bindings, times)) {
  for (const Target& target : targets)
    versions.push_back({target, schedule_kernel(module, algorithm, request.schedule, request.bindings, target, times)});
  note_origins(module);
}

Build::Build(const Module& module, BuildRequest wanted, Algorithm checked, Version version)
    : request(std::move(wanted)), algorithm(std::move(checked)) {
  versions.push_back(std::move(version));
  note_origins(module);
}

void Build::note_origins(const Module& module) {
  request.kernel = algorithm.signature.name;
  if (request.symbol.empty()) request.symbol = request.kernel;
  files = module.files;
  if (has_const_arguments(algorithm.signature)) module_ = std::make_shared<Module>(module);
  schedule_ = request.schedule;
  params_.resize(versions.size());
  if (std::ranges::count(module.schedules_of(request.kernel), request.schedule) == 0) return;
  for (size_t i = 0; i < versions.size(); ++i)
    params_[i] =
        bind_schedule(module, algorithm, request.schedule, request.bindings, versions[i].target.facts()).params;
}

std::string Build::code_form() const { return plainest_form(versions.back().target); }

std::string Build::code(PassTimes& times) const { return code_form().empty() ? "" : emit(code_form(), times); }

std::unique_ptr<Executable> Build::load(PassTimes& times) const {
  for (const auto& [target, scheduled] : std::views::reverse(versions)) {
    if (target.runs_here()) return make_executable(scheduled.nests, target, {}, times);
  }
  return nullptr;
}

std::string Build::emit(const std::string& form, PassTimes& times) const {
  // Versions gives the notes itself; they are here for the hint.
  static const std::vector<std::string> kForms = {"nest", "schedule", "report", "notes", "h",     "c",
                                                  "o",    "a",        "so",     "ptx",   "hsaco", "cl"};
  if (std::ranges::count(kForms, form) == 0)
    throw Error(ErrorKind::Input, "there is no form called " + form, {}, suggest(form, kForms, "the forms are"));
  const auto& [target, scheduled] = versions.back();
  if (form == "nest") return nests_text(scheduled.nests);
  if (form == "schedule") return schedule_text(scheduled.variants, "edited", algorithm);
  if (form == "report") return report({.form = code_form(), .artifact = code(times)});
  check_symbol(request.symbol);
  if (form == "h") return generate_header(algorithm.signature, algorithm.buffers, request.symbol);
  if (target.family != Family::Cpu || form == "ptx" || form == "hsaco" || form == "cl")
    return backend_for(target).file(scheduled.nests, target, form, request.symbol, times);
  if (form == "c") return source(times);
  if (form == "o") return object(times);
  if (form == "a") return archive_of({object(times)}, request.symbol + ".o");
  std::vector<std::string> flags = libraries();
  flags.insert(flags.begin(), "-shared");
  return run_c_compiler(target, "kernel.o", object(times), flags);
}

std::string Build::source(PassTimes& times) const {
  const auto& [target, scheduled] = versions.back();
  if (!is_c(target))
    throw Error(ErrorKind::Target, fmt::format("the target {} gives machine code, not C", target.name), {},
                "use the target c");
  std::vector<Nest> bound;
  for (auto& half : halves(times)) bound.push_back(std::move(half.back().second));
  return generate_c(lower(scheduled.nests, target, {}, times), request.symbol, bound);
}

std::string Build::object(PassTimes& times) const {
  if (is_c(versions[0].target))
    return run_c_compiler(versions[0].target, "kernel.c", source(times), {"-O2", "-fopenmp", "-fPIC", "-c"});
  return machine_code(lowered(times), CodeFormat::Object, times);
}

std::vector<std::pair<Target, Nest>> Build::lowered(PassTimes& times, Half half) const {
  std::vector<std::pair<Target, Nest>> nests;
  for (const auto& [target, scheduled] : versions) {
    const auto lowered_for = [&](const Target& own, Half part) {
      return lower(scheduled.nests, own, {.keeps_groups = is_llvm_cpu(own), .half = part}, times);
    };
    Nest nest = lowered_for(target, half);
    if (!request.portable || target.cpu != "host") {
      nests.emplace_back(target, std::move(nest));
      continue;
    }
    // Code that leaves this process is for a level that it can test for, and not for this very processor. A second
    // version has those of its features that a call has use for. The halves of a bound kernel must agree on them.
    Target level = target;
    level.cpu = target.level.empty() ? "x86-64" : target_named(target.level).cpu;
    level.features.clear();
    Target full = level;
    full.features = features_in(half == Half::Keep ? lowered_for(target, Half::Run).body : nest.body, target);
    nests.emplace_back(level, full.features.empty() ? std::move(nest) : lowered_for(level, half));
    if (!full.features.empty()) nests.emplace_back(full, lowered_for(full, half));
  }
  return nests;
}

std::vector<std::vector<std::pair<Target, Nest>>> Build::halves(PassTimes& times) const {
  if (!module_) return {};
  BuildRequest wanted = request;
  wanted.schedule = schedule_;
  wanted.bindings[kBoundForm] = "true";
  std::vector<Target> targets;
  for (const Version& version : versions) targets.push_back(version.target);
  const Build bound(*module_, std::move(wanted), targets, times);
  return {bound.lowered(times, Half::Keep), bound.lowered(times, Half::Run)};
}

std::string Build::machine_code(const std::vector<std::pair<Target, Nest>>& nests, CodeFormat format,
                                PassTimes& times) const {
  return request.portable ? generate_standalone(nests, request.symbol, times, format, halves(times))
                          : generate_code(nests[0].second, nests[0].first, request.symbol, format, times);
}

std::vector<std::string> Build::libraries() const {
  if (versions[0].target.family == Family::Gpu) return {};
  const auto is_parallel = [](const Stmt& stmt) {
    const For* loop = stmt.as<For>();
    return loop != nullptr && (loop->kind == LoopKind::Parallel ||
                               std::ranges::count(loop->pieces, LoopKind::Parallel, &FusedPiece::kind) > 0);
  };
  for (const auto& [target, scheduled] : versions) {
    for (const auto& [condition, nest] : scheduled.nests) {
      if (any_statement(nest.body, is_parallel) || module_) return {is_c(target) ? "-fopenmp" : "-lgomp", "-lm"};
    }
  }
  return {"-lm"};
}

}  // namespace plait
