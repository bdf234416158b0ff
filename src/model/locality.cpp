#include "model/locality.h"

#include <algorithm>

#include "model/traffic.h"

namespace plait {
namespace {

// A loop reuses data if its iterations, taken apart, would touch this much more than they do together.
constexpr double kLeastReuse = 1.25;

// How many loops lie outside a tile: it starts below the last that steps through tiles of one of the statement's
// loops. A loop that was split only into lanes or unrolled copies makes no tile.
size_t tile_depth(const SurveyedStore& store) {
  size_t deepest = 0;
  for (const Expr& iterator : store.store->origin->iterators) {
    std::vector<size_t> parts;
    for (size_t depth = 0; depth < store.loops.size(); ++depth) {
      const For& loop = *store.loops[depth].loop;
      if (loop.kind != LoopKind::Vector && loop.kind != LoopKind::Unrolled && mentions(iterator, loop.var))
        parts.push_back(depth);
    }
    if (parts.size() > 1) deepest = std::max(deepest, parts[0] + 1);
  }
  return deepest;
}

using Reuses = std::map<const For*, double>;

// For each loop that reuses data, what one iteration touches.
void find_reuses(const Traffic& traffic, Stores stores, size_t depth, Reuses& reuses) {
  for_each_child(stores, depth, [&](Stores child) {
    if (child[0].loops.size() == depth) return;
    const double once = traffic.footprint(child, depth + 1);
    if (child[0].loops[depth].trips * once > kLeastReuse * traffic.footprint(child, depth))
      reuses[child[0].loops[depth].loop] = once;
    find_reuses(traffic, child, depth + 1, reuses);
  });
}

}  // namespace

std::vector<StageLocality> locality_of(const Survey& survey, const Model& model, const Target& target) {
  const Traffic traffic(survey, target);
  Reuses reuses;
  find_reuses(traffic, survey.stores, 0, reuses);
  std::vector<StageLocality> stages;
  for (const SurveyedStore& store : survey.stores) {
    if (store.store->origin->statement.is_start) continue;
    const size_t outside = tile_depth(store);
    StageLocality& stage = stages.emplace_back(StageLocality{&store, outside > 0});
    stage.working_set = traffic.footprint({&store, 1}, store.loops.size());
    for (const SurveyedLoop& loop : std::span(store.loops).subspan(outside)) {
      if (reuses.contains(loop.loop)) stage.working_set = std::max(stage.working_set, reuses.at(loop.loop));
    }
    // What an earlier stage made must last until this one has read it.
    for (const SurveyedAccess& access : store.accesses) {
      if (!access.writes && survey.allocated_bytes.contains(access.buffer) &&
          survey.allocation_depths.at(access.buffer) >= outside)
        stage.working_set = std::max(stage.working_set, survey.allocated_bytes.at(access.buffer));
    }
    for (const Model::Level& level : model.levels)
      stage.traffic.push_back(traffic.fetched({&store, 1}, 0, level.capacity));
  }
  return stages;
}

}  // namespace plait
