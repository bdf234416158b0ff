#include "report/remarks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lower/lower.h"
#include "model/model.h"
#include "model/survey.h"
#include "poly/proof.h"
#include "support/budget.h"

namespace plait {
namespace {

// A statement is hot if it takes this much of the kernel's time.
constexpr double kHotShare = 0.1;
// With fewer instructions, lanes save about a microsecond, and threads cost more to start than they save.
constexpr double kFewestForLanes = 1e4;
constexpr double kFewestForThreads = 2e6;
constexpr double kFewestLanes = 4;

bool has_kind(const SurveyedStore& store, LoopKind kind) {
  return std::ranges::any_of(store.loops, [&](const SurveyedLoop& each) {
    return each.loop->kind == kind || std::ranges::count(each.loop->pieces, kind, &FusedPiece::kind) > 0;
  });
}

bool writes_where_data_says(const SurveyedStore& store) {
  return std::ranges::any_of(store.store->indices, [](const Expr& index) { return contains(index, Op::Load); });
}

class Remarker {
 public:
  Remarker(const Nest& nest, const Target& target) : nest_(nest), target_(target), survey_(survey(nest)) {}

  std::vector<Remark> run() {
    note_lowered_lanes();
    double total = 0;
    for (const SurveyedStore& store : survey_.stores) total += time_of(store);
    std::vector<Remark> remarks;
    for (const SurveyedStore& store : survey_.stores) {
      const Statement& statement = store.store->origin->statement;
      if (statement.is_start || time_of(store) < kHotShare * total) continue;
      const auto add = [&](const char* kind, std::string reason) {
        remarks.push_back({kind, plain_name(statement.stage), statement.where, std::move(reason)});
      };
      if (!has_lanes(store) && instructions_of(store) >= kFewestForLanes) add("no_lanes", why_no_lanes(store));
      if (target_.threads > 1 && !has_kind(store, LoopKind::Parallel) && instructions_of(store) >= kFewestForThreads)
        add("no_threads", why_serial(store, store.loops, "parallel"));
    }
    return remarks;
  }

 private:
  // Lowering may run a vectorized loop one lane at a time.
  void note_lowered_lanes() {
    PassTimes ignored;
    walk(lower({{boolean(true), nest_}}, target_, {}, ignored).body, [&](const Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      if (store == nullptr) return;
      visit(store->value, [&](const Expr& e) {
        if (e.lanes() > 1) in_lanes_.insert(store->origin ? store->origin->statement.stage : store->buffer);
        return e.lanes() == 1;
      });
    });
  }

  [[nodiscard]] bool has_lanes(const SurveyedStore& store) const {
    return has_kind(store, LoopKind::Vector) &&
           (in_lanes_.contains(store.store->origin->statement.stage) || in_lanes_.contains(store.store->buffer));
  }

  static double instructions_of(const SurveyedStore& store) {
    return store.executions() * (operations_in(store.store->value) + static_cast<double>(store.accesses.size()));
  }

  [[nodiscard]] double time_of(const SurveyedStore& store) const {
    const int64_t lanes = has_lanes(store) ? target_.vector_bytes / store.accesses.back().element_bytes : 1;
    const int64_t threads = has_kind(store, LoopKind::Parallel) ? target_.threads : 1;
    return instructions_of(store) / static_cast<double>(std::max<int64_t>(lanes * threads, 1));
  }

  std::string why_no_lanes(const SurveyedStore& store) {
    if (!has_kind(store, LoopKind::Vector))
      return why_serial(store, {store.loops.rbegin(), store.loops.rend()}, "vectorize");
    const std::string cause = store.store->atomic ? "its updates are atomic"
                              : writes_where_data_says(store)
                                  ? "two lanes might write the same element"
                                  : "this target cannot mask its accesses, or its lanes meet in one element";
    return "it is vectorized, but runs one lane at a time because " + cause;
  }

  // What ties the iterations of `loop` together, or nothing.
  std::string obstacle_in(const For& loop) {
    std::map<std::string, const SurveyedStore*> inside;
    for (const SurveyedStore& store : survey_.stores) {
      if (std::ranges::count(store.loops, &loop, &SurveyedLoop::loop) > 0)
        inside[plain_name(store.store->origin->statement.stage)] = &store;
    }
    if (!dependences_) dependences_ = list_dependences(nest_).listed;
    for (const Dependence& each : *dependences_) {
      if (!inside.contains(each.from) || !inside.contains(each.to) ||
          std::ranges::count(each.carriers, plain_name(loop.var->name)) == 0)
        continue;
      const SurveyedStore& writer = *inside.at(each.from);
      const Statement& statement = writer.store->origin->statement;
      if (writes_where_data_says(writer)) return fmt::format("data chooses which element of {} is written", each.array);
      if (each.reorderable) continue;
      const auto depth =
          static_cast<size_t>(std::ranges::find(writer.loops, &loop, &SurveyedLoop::loop) - writer.loops.begin());
      if (each.from == each.to && statement.combine && !writer.accesses.back().moves(depth))
        return fmt::format("{} is a float reduction that keeps its order unless numerics are relaxed", each.array);
      return each.kind == "flow"
                 ? fmt::format("{} reads what an earlier iteration wrote to {}", each.to, each.array)
                 : fmt::format("{} overwrites what an earlier iteration used of {}", each.to, each.array);
    }
    return "";
  }

  // `loops` are in the order in which they would be tried.
  std::string why_serial(const SurveyedStore& store, const std::vector<SurveyedLoop>& loops, const char* directive) {
    std::vector<std::pair<std::string, std::vector<std::string>>> obstacles;
    for (const SurveyedLoop& each : loops) {
      std::string name = plain_name(each.loop->var->name);
      // Unrolled copies are part of the loop that they were split from.
      if (each.loop->kind == LoopKind::Unrolled && name.ends_with("_copy")) name.resize(name.rfind('_'));
      if (each.trips < kFewestLanes || each.loop->kind == LoopKind::Vector) continue;
      const std::string obstacle = obstacle_in(*each.loop);
      if (obstacle.empty()) {
        const auto is_far = [&](const SurveyedAccess& access) {
          const std::vector<double>& slopes =
              access.slopes[std::ranges::find(store.loops, each.loop, &SurveyedLoop::loop) - store.loops.begin()];
          return !slopes.empty() &&
                 std::any_of(slopes.begin(), slopes.end() - 1, [](double slope) { return slope != 0; });
        };
        const auto far = std::ranges::find_if(store.accesses, is_far);
        const bool gathers = directive == std::string_view("vectorize") && far != store.accesses.end();
        obstacles.push_back({gathers ? fmt::format("lanes would stride through {}", plain_name(far->buffer))
                                     : fmt::format("the schedule has no {}", directive),
                             {name}});
        break;
      }
      if (obstacles.empty() || obstacles.back().first != obstacle) obstacles.push_back({obstacle, {}});
      if (std::ranges::count(obstacles.back().second, name) == 0) obstacles.back().second.push_back(name);
    }
    std::vector<std::string> parts;
    for (const auto& [obstacle, names] : obstacles)
      parts.push_back(fmt::format("along {}, {}", fmt::join(names, " and "), obstacle));
    return parts.empty() ? "all of its loops are short" : fmt::format("{}", fmt::join(parts, "; "));
  }

  const Nest& nest_;
  const Target& target_;
  Survey survey_;
  std::set<std::string> in_lanes_;  // stages, and the arrays of stores that lowering made
  std::optional<std::vector<Dependence>> dependences_;
};

}  // namespace

std::string Remark::text() const {
  const std::string place = where.file ? fmt::format("{}:{}: ", where.file->path, where.line()) : "";
  return fmt::format("{}{} has no {}: {}", place, stage, kind == "no_lanes" ? "lanes" : "threads", reason);
}

std::vector<Remark> remarks_on(const Nest& nest, const Target& target) {
  if (target.family != Family::Cpu) return {};
  try {
    const WorkBudget budget(steps_for_phase(nest.buffers.size()));
    return Remarker(nest, target).run();
  } catch (const Error& error) {
    if (error.kind != ErrorKind::Limit) throw;
    return {};
  }
}

Json describe_remarks(const std::vector<Remark>& remarks) {
  Json::List all;
  for (const Remark& remark : remarks) {
    Json::Object fields = {
        {"kind", remark.kind}, {"stage", remark.stage}, {"reason", remark.reason}, {"text", remark.text()}};
    if (remark.where.file)
      fields.insert(fields.end(), {{"file", remark.where.file->path}, {"line", int64_t{remark.where.line()}}});
    all.emplace_back(std::move(fields));
  }
  return all;
}

}  // namespace plait
