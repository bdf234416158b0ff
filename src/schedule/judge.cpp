#include "schedule/judge.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/size.h"
#include "poly/proof.h"
#include "schedule/build_nest.h"
#include "schedule/directives.h"
#include "schedule/groups.h"
#include "support/budget.h"

namespace plait {
namespace {

constexpr size_t kMostFixesTried = 24;

std::optional<ErrorKind> verdict(const Algorithm& algorithm, const Directives& directives) {
  try {
    PassTimes ignored;
    proved_nest(algorithm, directives, ignored);
    return std::nullopt;
  } catch (const Error& error) {
    return error.kind;
  }
}

// The directive after which the nest stays illegal. Prefixes that cannot even be built say nothing either way.
// There is none if finding it takes too long.
std::optional<size_t> culprit(const Algorithm& algorithm, const Directives& directives) {
  const WorkBudget budget(steps_for_phase(algorithm.statements.size()));
  size_t blamed = directives.size() - 1;
  for (Directives prefix = directives; prefix.size() > 1;) {
    prefix.pop_back();
    const auto kind = verdict(algorithm, prefix);
    if (!kind) break;
    if (WorkBudget::left() <= 0) return std::nullopt;
    if (kind == ErrorKind::Illegal) blamed = prefix.size() - 1;
  }
  return blamed;
}

struct Fix {
  Directives schedule;
  std::string hint;
};

std::vector<std::string> loops_before(const Algorithm& algorithm, const Directives& directives, size_t position) {
  Plan plan(algorithm, directives);
  for (const Directive& directive : std::span(directives).first(position)) apply_directive(plan, directive);
  const Directive& blamed = directives[position];
  std::vector<std::string> names;
  const auto stage = std::ranges::find(plan.stages, qualified(blamed.instance, blamed.stage), &Stage::name);
  if (stage == plan.stages.end()) return names;
  for (const Axis& axis : stage->body.axes) names.push_back(axis.name);
  return names;
}

// Small changes that are worth a proof each.
std::vector<Fix> likely_fixes(const Algorithm& algorithm, const Directives& directives, size_t position) {
  const Directive& blamed = directives[position];
  std::vector<Fix> fixes;
  const auto insert = [&](size_t at, const std::string& name, const std::vector<Directive::Value>& values,
                          const std::string& effect) {
    Directive added{.stage = blamed.stage, .name = name, .instance = blamed.instance};
    for (const Directive::Value& value : values) added.arguments.push_back({value});
    Fix& fix = fixes.emplace_back(Fix{directives, call_text(added) + effect});
    fix.schedule.insert(fix.schedule.begin() + static_cast<ptrdiff_t>(at), added);
  };
  if (blamed.name == "parallel" || blamed.name == "bind" || blamed.name == "vectorize")
    insert(position, "atomic", {}, " makes this legal, and so may rfactor");
  if (blamed.name == "compute_with") {
    const std::vector<std::string> loops = loops_before(algorithm, directives, position);
    for (int64_t n = 1; n <= 4; ++n) {
      for (const std::string& loop : loops) insert(position + 1, "shift", {loop, n}, " after it makes this legal");
    }
  }
  if (blamed.name == "fold_storage") {
    const int64_t given = std::get<int64_t>(blamed.arguments[1].value);
    for (const int64_t n : {given + 1, given + 2, given + 3, given * 2, given * 4}) {
      Fix& fix = fixes.emplace_back(Fix{directives, fmt::format("a ring of {} is long enough", n)});
      fix.schedule[position].arguments[1].value = n;
    }
  }
  if (blamed.name == "reorder" || blamed.name == "tile") {
    // A skew works on whole loops, so it goes before the stage's splits.
    size_t at = position;
    while (at > 0 && directives[at - 1].name == "split" && directives[at - 1].stage == blamed.stage) --at;
    const std::vector<std::string> loops = loops_before(algorithm, directives, at);
    for (int64_t n = 1; n <= 2; ++n) {
      for (size_t inner = 1; inner < loops.size(); ++inner) {
        for (size_t outer = 0; outer < inner; ++outer) {
          insert(at, "skew", {loops[inner], loops[outer], n},
                 at == position ? " makes this order legal" : ", before the splits, makes this order legal");
        }
      }
    }
  }
  fixes.resize(std::min(fixes.size(), kMostFixesTried));
  return fixes;
}

}  // namespace

Nest proved_nest(const Algorithm& algorithm, const Directives& directives, PassTimes& times) {
  if (has_groups(directives)) return nest_by_groups(algorithm, directives, times, proved_nest);
  if (const auto normal = normal_form_for(algorithm, directives)) return proved_nest(*normal, directives, times);
  const WorkBudget budget(steps_for_phase(algorithm.statements.size()));
  const auto attempt = [&](bool may_slide) {
    Nest nest = times.measure("schedule", [&] { return build_nest(algorithm, directives, may_slide); });
    times.note_size("schedule", [&] { return size_of(nest.body); });
    times.measure("proof", [&] { prove(algorithm, nest); });
    return nest;
  };
  try {
    return attempt(true);
  } catch (const Error& refusal) {
    // Sliding is the compiler's choice, and must not be why a schedule is refused.
    const auto may_slide = [](const Directive& directive) {
      return directive.name == "store_at" || directive.name == "store_root";
    };
    if (refusal.kind != ErrorKind::Illegal || std::ranges::none_of(directives, may_slide)) throw;
    const std::exception_ptr first = std::current_exception();
    try {
      return attempt(false);
    } catch (const Error&) {
      std::rethrow_exception(first);
    }
  }
}

Error blame(Error refusal, const Algorithm& algorithm, const Directives& directives) {
  if (const auto normal = normal_form_for(algorithm, directives)) return blame(std::move(refusal), *normal, directives);
  if (refusal.kind == ErrorKind::Limit && !refusal.where.file && !directives.empty() && directives.back().where.file) {
    refusal.where = directives.back().where;
    refusal.notes.emplace_back("That is under the schedule that ends here.");
  }
  if (refusal.kind != ErrorKind::Illegal || refusal.where.file) return refusal;
  if (directives.empty()) {
    refusal.message = "the kernel as written " + refusal.message;
    return refusal;
  }
  const std::optional<size_t> found = culprit(algorithm, directives);
  if (!found) {
    refusal.message = "the schedule that ends here " + refusal.message;
    refusal.where = directives.back().where;
    return refusal;
  }
  const size_t position = *found;
  refusal.message = call_text(directives[position]) + " " + refusal.message;
  refusal.where = directives[position].where;
  const std::vector<Fix> fixes = likely_fixes(algorithm, directives, position);
  const WorkBudget budget(steps_for_phase(algorithm.statements.size()) / 2);
  for (const Fix& fix : fixes) {
    if (verdict(algorithm, fix.schedule)) continue;
    refusal.hint = fix.hint;
    break;
  }
  return refusal;
}

}  // namespace plait
