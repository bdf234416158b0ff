#include "model/model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "ir/index.h"
#include "ir/math.h"
#include "model/traffic.h"
#include "model/work.h"

namespace plait {
namespace {

void list_loops(const Traffic& traffic, Stores stores, size_t depth, std::vector<Model::Loop>& loops) {
  for_each_child(stores, depth, [&](Stores child) {
    if (child[0].loops.size() == depth) return;
    const SurveyedLoop& loop = child[0].loops[depth];
    loops.push_back({plain_name(loop.loop->var->name), depth, loop.trips, traffic.footprint(child, depth)});
    list_loops(traffic, child, depth + 1, loops);
  });
}

}  // namespace

Model model_of(const Nest& nest, const Target& target, const TypicalSizes& typical) {
  const Survey found = survey(nest, typical);
  const auto threads = static_cast<double>(target.threads);
  const double hertz = target.gigahertz * 1e9;
  Model model;
  double peak_cycles = 0;
  for (const SurveyedStore& store : found.stores) {
    const double executions = store.executions();
    const double flops = executions * flops_in(store.store->value);
    model.flops += flops;
    peak_cycles += flops * store.accesses.back().element_bytes /
                   static_cast<double>(2 * target.fma_units * target.vector_bytes) / threads;
    for (const SurveyedAccess& access : store.accesses) {
      const double bytes = executions * access.count * access.element_bytes;
      model.accessed_bytes += bytes;
      if (!access.writes && nest.buffers.at(access.buffer).kind == BufferKind::Input) model.argument_reads += bytes;
    }
    const Cost own = cost_in_core(store, target);
    const Origin& origin = *store.store->origin;
    if (!origin.statement.is_start)
      model.stages.push_back({plain_name(origin.statement.stage), executions, own.registers, own.cycles()});
  }
  for (const auto& [name, bytes] : found.allocated_bytes)
    model.held_bytes += nest.buffers.at(name).kind == BufferKind::WriteCopy ? 0 : bytes;

  model.cost = cost_of(found, target);
  model.limit = model.cost.limit();
  model.seconds = model.cost.cycles() / hertz;
  const Traffic traffic(found, target);
  list_loops(traffic, found.stores, 0, model.loops);
  for (const int64_t bytes : {target.l1_bytes, target.l2_bytes, target.l3_bytes}) {
    const auto capacity = static_cast<double>(bytes);
    const size_t level = model.levels.size();
    const double lines = model.cost.counts.at(static_cast<size_t>(Term::L1Lines) + level);
    model.levels.push_back({"L" + std::to_string(level + 1), capacity, traffic.fetched(found.stores, 0, capacity),
                            lines * static_cast<double>(target.cache_line_bytes) / kBandwidths.at(level) / hertz});
  }
  const double memory_cycles = model.levels.back().traffic / kBandwidths.back() / threads;
  model.on_chip_bytes = model.levels[0].traffic + model.levels[1].traffic;
  model.peak_flops = peak_cycles > 0 ? model.flops / peak_cycles * hertz : 0;
  model.bandwidth = kBandwidths.back() * threads * hertz;
  model.is_memory_bound = memory_cycles > peak_cycles;
  model.roofline_seconds = std::max(memory_cycles, peak_cycles) / hertz;
  return model;
}

}  // namespace plait
