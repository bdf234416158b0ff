#include "model/scratchpad.h"

#include <algorithm>
#include <array>

#include "model/work.h"

namespace plait {
namespace {

// A value stays in a register across the innermost vector and unrolled loops, and an accumulator across any.
double bytes_moved(const SurveyedStore& store, const SurveyedAccess& access) {
  const bool accumulates = access.buffer == store.store->buffer && store.store->origin->statement.combine;
  double bytes = access.count * access.element_bytes;
  bool is_kept = true;
  for (size_t depth = store.loops.size(); depth-- > 0;) {
    const LoopKind kind = store.loops[depth].loop->kind;
    const bool is_spread = kind == LoopKind::Vector || kind == LoopKind::Unrolled;
    is_kept = is_kept && (is_spread || (accumulates && !access.moves(depth)));
    if (!is_kept || access.moves(depth)) bytes *= store.loops[depth].trips;
  }
  return bytes;
}

}  // namespace

Model scratchpad_model(const Nest& nest, const Scratchpad& machine) {
  const Survey found = survey(nest);
  const auto is_register = [&](const std::string& name) {
    const BufferKind kind = nest.buffers.at(name).kind;
    return kind == BufferKind::WriteCopy || kind == BufferKind::Queue || found.in_registers.contains(name);
  };
  const auto is_staged = [&](const std::string& name) {
    return found.allocation_depths.contains(name) && found.allocation_depths.at(name) > 0 && !is_register(name);
  };
  Model model{.bandwidth = machine.off_chip_bandwidth};
  for (const auto& [name, bytes] : found.allocated_bytes) model.held_bytes += is_staged(name) ? bytes : 0;
  const bool fits = model.held_bytes <= machine.capacity;

  double off_chip = 0;
  double on_chip = 0;
  double operations = 0;
  for (const SurveyedStore& store : found.stores) {
    const double executions = store.executions();
    const double own = executions * std::max(flops_in(store.store->value), operations_in(store.store->value));
    model.flops += executions * flops_in(store.store->value);
    operations += own;
    for (const SurveyedAccess& access : store.accesses) {
      model.accessed_bytes += executions * access.count * access.element_bytes;
      if (is_register(access.buffer)) continue;
      const double bytes = bytes_moved(store, access);
      (fits && is_staged(access.buffer) ? on_chip : off_chip) += bytes;
      if (!access.writes && nest.buffers.at(access.buffer).kind == BufferKind::Input) model.argument_reads += bytes;
    }
    const Statement& statement = store.store->origin->statement;
    if (!statement.is_start)
      model.stages.push_back(
          {.name = plain_name(statement.stage), .points = executions, .seconds = own / machine.peak_flops});
  }
  model.on_chip_bytes = on_chip;
  model.peak_flops = model.flops > 0 ? machine.peak_flops : 0;
  const double waiting = off_chip / machine.off_chip_bandwidth;
  model.levels.push_back({"shared", machine.capacity, off_chip, waiting});
  model.is_memory_bound = waiting > model.flops / machine.peak_flops;
  model.roofline_seconds = std::max(waiting, model.flops / machine.peak_flops);
  std::array<std::pair<double, const char*>, 3> bounds = {{{operations / machine.peak_flops, "arithmetic"},
                                                           {on_chip / machine.on_chip_bandwidth, "shared memory"},
                                                           {waiting, "off-chip traffic"}}};
  std::ranges::stable_sort(bounds, std::greater(), &std::pair<double, const char*>::first);
  model.limit = bounds[0].second;
  // As on a processor, they overlap, though never wholly.
  model.seconds = bounds[0].first + ((bounds[1].first + bounds[2].first) / 4);
  return model;
}

}  // namespace plait
