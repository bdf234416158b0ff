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

// Bytes a cycle into L1, L2 and L3, for one core. These and the latencies are typical of current server cores.
constexpr std::array kBandwidths = {32.0, 16.0, 6.0};
constexpr double kArithmeticLatency = 4;
constexpr double kForwardingLatency = 8;
constexpr double kLoadsPerCycle = 2;
constexpr double kForkCycles = 6000;
constexpr double kLoopEntryCycles = 6;

void list_loops(const Traffic& traffic, Stores stores, size_t depth, std::vector<Model::Loop>& loops) {
  for_each_child(stores, depth, [&](Stores child) {
    if (child[0].loops.size() == depth) return;
    const SurveyedLoop& loop = child[0].loops[depth];
    loops.push_back({plain_name(loop.loop->var->name), depth, loop.trips, traffic.footprint(child, depth)});
    list_loops(traffic, child, depth + 1, loops);
  });
}

// One pass through the vector and unrolled loops at the inside of a store's nest.
struct Kernel {
  size_t depth = 0;  // of the first of them
  double cycles = 0;
  double registers = 0;
  const char* limit = "arithmetic";
};

// Idle lanes, and the idle rows of a tile, cost as much as the others.
double slots_of(const SurveyedLoop& loop) { return std::max(loop.trips, static_cast<double>(loop.loop->width)); }

// The instructions that `access` needs in one pass.
double instructions(const SurveyedStore& store, const SurveyedAccess& access, size_t first, const Nest& nest,
                    const Target& target) {
  double count = 1;
  for (size_t depth = first; depth < store.loops.size(); ++depth) {
    if (!access.moves(depth)) continue;
    const std::vector<double>& slopes = access.slopes[depth];
    const bool is_packed = nest.buffers.at(access.buffer).kind >= BufferKind::ReadCopy;
    const bool is_dense = is_packed || (std::abs(slopes.back()) <= 2 &&
                                        std::count(slopes.begin(), slopes.end() - 1, 0.0) + 1 == std::ssize(slopes));
    const double trips = slots_of(store.loops[depth]);
    const bool in_lanes = store.loops[depth].loop->kind == LoopKind::Vector;
    count *= in_lanes && is_dense ? std::ceil(trips * access.element_bytes / static_cast<double>(target.vector_bytes))
                                  : trips;
  }
  return count;
}

Kernel kernel_of(const SurveyedStore& store, const Nest& nest, const Target& target) {
  Kernel kernel{store.loops.size()};
  while (kernel.depth > 0 && store.loops[kernel.depth - 1].loop->kind >= LoopKind::Vector) --kernel.depth;
  const SurveyedAccess& write = store.accesses.back();
  double copies = 1;
  for (const SurveyedLoop& loop : std::span(store.loops).subspan(kernel.depth)) {
    copies *= loop.loop->kind == LoopKind::Vector
                  ? std::ceil(slots_of(loop) * write.element_bytes / static_cast<double>(target.vector_bytes))
                  : slots_of(loop);
  }
  const bool updates = reads(store.store->value, write.buffer);
  const bool stays = kernel.depth > 0 && !write.moves(kernel.depth - 1);
  const auto buffer_kind = nest.buffers.at(write.buffer).kind;
  const bool in_registers = stays && (store.store->origin->statement.combine || buffer_kind == BufferKind::WriteCopy);
  const double cells = instructions(store, write, kernel.depth, nest, target);
  double loads = 0;
  double fewest = copies;
  for (const SurveyedAccess& access : std::span(store.accesses).first(store.accesses.size() - 1)) {
    if (in_registers && access.buffer == write.buffer) continue;
    loads += access.count * instructions(store, access, kernel.depth, nest, target);
    fewest = std::min(fewest, instructions(store, access, kernel.depth, nest, target));
  }
  kernel.registers = (in_registers ? cells : 1) + std::min(fewest, 2.0) + 1;
  const double spills = std::max(kernel.registers - static_cast<double>(target.vector_registers), 0.0);
  const double operations = operations_in(store.store->value);
  const bool is_free = store.store->origin->statement.reorderable && copies > cells;
  const double chain =
      stays ? (is_free ? 1 : copies / cells) * (kArithmeticLatency + (in_registers ? 0 : kForwardingLatency))
            : kForwardingLatency + (kArithmeticLatency * operations / 2);
  const bool is_recurrence = std::ranges::any_of(
      store.accesses, [&](const SurveyedAccess& access) { return access.buffer == write.buffer && access.count > 1; });
  const std::array<std::pair<double, const char*>, 4> bounds = {
      {{copies * operations / static_cast<double>(target.fma_units), "arithmetic"},
       {(loads + spills) / kLoadsPerCycle, "loads"},
       {(in_registers ? 0 : cells) + spills, "stores"},
       {updates && (stays || is_recurrence) ? chain : 0, "latency"}}};
  std::tie(kernel.cycles, kernel.limit) = std::ranges::max(bounds, {}, &std::pair<double, const char*>::first);
  return kernel;
}

}  // namespace

double operations_in(const Expr& e) {
  constexpr double kTranscendental = 20;
  constexpr double kDivision = 8;
  double count = 0;
  visit(e, [&](const Expr& node) {
    if (node.is(Op::Reduce))
      count +=
          operations_in(node[5]) * static_cast<double>(constant_difference(node[2], node[1]).value_or(kTypicalSize));
    const bool is_slow = node.is(Op::Sqrt) || ((node.is(Op::Div) || node.is(Op::Mod)) &&
                                               (is_float(node.scalar()) || !node[1].is(Op::Const)));
    if (node.scalar() != Scalar::Index && node->op >= Op::Add && node->op <= Op::Cast)
      count += is_transcendental(node->op) ? kTranscendental : is_slow ? kDivision : 1;
    return !node.is(Op::Reduce) && !node.is(Op::NonNeg);
  });
  return count;
}

Model model_of(const Nest& nest, const Target& target, const TypicalSizes& typical) {
  const Survey found = survey(nest, typical);
  const auto threads = static_cast<double>(target.threads);
  const double hertz = target.gigahertz * 1e9;
  Model model;
  std::map<std::string, double> cycles;
  double serial_cycles = 0;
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
    const Kernel kernel = kernel_of(store, nest, target);
    double passes = 1;
    double entries = 1;
    double busy = 1;
    for (const SurveyedLoop& loop : std::span(store.loops).first(kernel.depth)) {
      if (loop.loop->kind == LoopKind::Parallel && busy == 1 && loop.trips > 1) {
        busy = loop.loop->members > 1 ? threads : loop.trips / std::ceil(loop.trips / threads);
        cycles["starting threads"] += passes * kForkCycles / static_cast<double>(found.stores.size());
      }
      entries = passes;
      passes *= loop.trips;
    }
    const double own = (passes * kernel.cycles) + (entries * kLoopEntryCycles);
    cycles[kernel.limit] += own / busy;
    serial_cycles += own;
    const Origin& origin = *store.store->origin;
    if (!origin.statement.is_start)
      model.stages.push_back({plain_name(origin.statement.stage), executions, kernel.registers, own / busy});
  }
  for (const auto& [name, bytes] : found.allocated_bytes)
    model.held_bytes += nest.buffers.at(name).kind == BufferKind::WriteCopy ? 0 : bytes;

  double working = 0;
  for (const auto& [limit, spent] : cycles) working += spent;
  model.limit =
      cycles.empty() ? "nothing" : std::ranges::max_element(cycles, {}, &decltype(cycles)::value_type::second)->first;
  const double speedup = working > 0 ? std::max(serial_cycles / working, 1.0) : 1;
  const Traffic traffic(found, target);
  list_loops(traffic, found.stores, 0, model.loops);
  double waiting = 0;
  for (const int64_t bytes : {target.l1_bytes, target.l2_bytes, target.l3_bytes}) {
    const auto capacity = static_cast<double>(bytes);
    const double bandwidth = kBandwidths.at(model.levels.size());
    Model::Level& level = model.levels.emplace_back(Model::Level{"L" + std::to_string(model.levels.size() + 1),
                                                                 capacity, traffic.fetched(found.stores, 0, capacity)});
    // What fits is still there from the last call.
    const double spent = level.traffic <= capacity ? 0 : level.traffic / bandwidth / speedup;
    level.seconds = spent / hertz;
    if (spent > std::max(waiting, working)) model.limit = "traffic into " + level.name;
    waiting = std::max(waiting, spent);
  }
  const double memory_cycles = model.levels.back().traffic / kBandwidths.back() / threads;
  model.on_chip_bytes = model.levels[0].traffic + model.levels[1].traffic;
  model.peak_flops = peak_cycles > 0 ? model.flops / peak_cycles * hertz : 0;
  model.bandwidth = kBandwidths.back() * threads * hertz;
  model.is_memory_bound = memory_cycles > peak_cycles;
  model.roofline_seconds = std::max(memory_cycles, peak_cycles) / hertz;
  // Work and waiting overlap, though never wholly.
  model.seconds = (std::max(working, waiting) + (std::min(working, waiting) / 4)) / hertz;
  return model;
}

}  // namespace plait
