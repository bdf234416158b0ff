#include <algorithm>
#include <set>

#include "lower/passes.h"

namespace plait {
namespace {

std::string stage_of(const Store& store) { return plain_name(store.origin->statement.stage); }

std::set<std::string> stages_in(const Stmt& stmt) {
  std::set<std::string> stages;
  if (const auto* store = stmt.as<Store>()) stages.insert(stage_of(*store));
  if (const auto* invoke = stmt.as<Invoke>()) stages.insert(invoke->main_stage);
  for_each_body(stmt, [&](const Body& body) {
    for (const Stmt& inner : body) stages.merge(stages_in(inner));
  });
  return stages;
}

// Reading the clock inside lanes or fused loops would change the code that is measured.
void add_clocks(Body& body, const std::function<size_t(const std::string&)>& counter_of) {
  Body result;
  for (Stmt& stmt : body) {
    const std::set<std::string> stages = stages_in(stmt);
    const auto* loop = stmt.as<For>();
    const auto is_parallel = [](const Stmt& inner) {
      return inner.as<For>() != nullptr && inner.as<For>()->kind == LoopKind::Parallel;
    };
    const bool has_threads = is_parallel(stmt) || (loop != nullptr && any_statement(loop->body, is_parallel));
    const bool is_whole = (stages.size() == 1 && !has_threads && stmt.as<Allocate>() == nullptr) ||
                          (loop != nullptr && loop->kind == LoopKind::Vector);
    if (!is_whole || stages.empty()) {
      for_each_body(stmt, [&](Body& inner) { add_clocks(inner, counter_of); });
      result.push_back(std::move(stmt));
      continue;
    }
    const size_t counter = counter_of(*stages.begin());
    result.emplace_back(Count{counter, -1, Count::Kind::AddClock});
    result.push_back(std::move(stmt));
    result.emplace_back(Count{counter, 1, Count::Kind::AddClock});
  }
  body = std::move(result);
}

// A count that every iteration of a loop repeats is made once, before the loop.
void hoist_counts(Body& body) {
  Body result;
  for (Stmt& stmt : body) {
    auto* loop = stmt.as<For>();
    if (loop == nullptr || loop->members == 1) for_each_body(stmt, hoist_counts);
    if (loop != nullptr && !contains(loop->hi - loop->lo, Op::Load)) {
      std::erase_if(loop->body, [&](const Stmt& inner) {
        const auto* count = inner.as<Count>();
        if (count == nullptr || mentions(count->amount, loop->var)) return false;
        result.emplace_back(Count{count->counter, count->amount * max(loop->hi - loop->lo, 0)});
        return true;
      });
    }
    result.push_back(std::move(stmt));
  }
  body = std::move(result);
}

}  // namespace

std::vector<std::string> profiled_stages(const Nest& nest) {
  std::vector<std::string> stages;
  walk(nest.body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    if (store != nullptr && std::ranges::count(stages, stage_of(*store)) == 0) stages.push_back(stage_of(*store));
  });
  return stages;
}

void instrument(Lowering& lowering) {
  Nest& nest = lowering.nest;
  const Measure measure = lowering.options.measure;
  if (measure == Measure::Nothing) return;
  std::vector<std::string> own = profiled_stages(nest);
  std::vector<std::string>& stages = lowering.options.stages != nullptr ? *lowering.options.stages : own;
  const auto counter_of = [&](const std::string& stage) {
    if (std::ranges::count(stages, stage) == 0) stages.push_back(stage);
    return static_cast<size_t>(std::ranges::find(stages, stage) - stages.begin());
  };
  if (measure == Measure::Time || measure == Measure::TimeOfGroups) return add_clocks(nest.body, counter_of);
  std::map<std::string, size_t> owners;
  rewrite(nest.body, [&](Stmt stmt) {
    Body result;
    if (const auto* store = stmt.as<Store>()) {
      owners.emplace(store->buffer, counter_of(stage_of(*store)));
      const bool counts =
          measure == Measure::Points && !store->origin->statement.is_start && store->origin->role != Role::ReadAhead;
      if (counts) result.emplace_back(Count{counter_of(stage_of(*store)), 1});
    }
    if (const auto* allocate = stmt.as<Allocate>();
        allocate != nullptr && measure == Measure::Memory && owners.contains(allocate->name)) {
      Expr bytes = bytes_of(allocate->scalar);
      for (const Expr& extent : nest.storage.at(allocate->name).extents) bytes = bytes * extent;
      result.emplace_back(Count{owners.at(allocate->name), bytes, Count::Kind::Max});
    }
    result.push_back(std::move(stmt));
    return result;
  });
  if (measure == Measure::Points) hoist_counts(nest.body);
}

}  // namespace plait
