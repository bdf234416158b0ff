#include "model/scratchpad.h"

#include <algorithm>
#include <array>

#include "model/traffic.h"
#include "model/work.h"

namespace plait {
namespace {

// A value stays in a register across the innermost vector, unrolled and matrix loops, and an accumulator across any.
double bytes_moved(const SurveyedStore& store, const SurveyedAccess& access) {
  const bool accumulates = access.buffer == store.store->buffer && store.store->origin->statement.combine;
  double bytes = access.count * access.element_bytes;
  bool is_kept = true;
  for (size_t depth = store.loops.size(); depth-- > 0;) {
    const For& loop = *store.loops[depth].loop;
    const bool is_spread = loop.kind == LoopKind::Vector || loop.kind == LoopKind::Unrolled || is_matrix(loop.binding);
    is_kept = is_kept && (is_spread || (accumulates && !access.moves(depth)));
    if (!is_kept || access.moves(depth)) bytes *= store.loops[depth].trips;
  }
  return bytes;
}

enum class Place : uint8_t { OffChip, Shared, Private };

std::map<std::string, Place> places_in(const Nest& nest, const Survey& found) {
  const bool binds = any_statement(nest.body, [](const Stmt& stmt) {
    return stmt.as<For>() != nullptr && stmt.as<For>()->binding != Binding::None;
  });
  std::map<std::string, Place> places;
  for (const auto& [name, memory] : found.memories) {
    const bool is_private = binds || memory == Memory::Register || nest.buffers.at(name).kind >= BufferKind::WriteCopy;
    if (memory == Memory::Shared) {
      places[name] = Place::Shared;
    } else if (found.allocation_depths.at(name) > 0) {
      places[name] = is_private ? Place::Private : Place::Shared;
    }
  }
  return places;
}

void add_times(Model& model, const Scratchpad::Rates& rates, double operations) {
  model.peak_flops = model.flops > 0 ? rates.flops : 0;
  model.bandwidth = rates.off_chip_bytes;
  const double waiting = model.levels[0].seconds = model.levels[0].traffic / rates.off_chip_bytes;
  model.is_memory_bound = waiting > model.flops / rates.flops;
  model.roofline_seconds = std::max(waiting, model.flops / rates.flops);
  std::array<std::pair<double, const char*>, 3> bounds = {{{operations / rates.flops, "arithmetic"},
                                                           {model.on_chip_bytes / rates.on_chip_bytes, "shared memory"},
                                                           {waiting, "off-chip traffic"}}};
  std::ranges::stable_sort(bounds, std::greater(), &std::pair<double, const char*>::first);
  model.limit = bounds[0].second;
  // As on a processor, they overlap, though never wholly.
  model.seconds = bounds[0].first + ((bounds[1].first + bounds[2].first) / 4);
}

}  // namespace

Model scratchpad_model(const Nest& nest, const Scratchpad& machine) {
  const Survey found = survey(nest);
  std::map<std::string, Place> places = places_in(nest, found);
  Model model;
  // Each outermost loop is a launch of its own.
  for_each_child(found.stores, 0, [&](Stores launch) {
    std::map<std::string, double> held;
    for (const SurveyedStore& store : launch) {
      const std::string& name = store.store->buffer;
      if (places[name] == Place::Shared) held[name] = found.allocated_bytes.at(name);
    }
    double total = 0;
    for (const auto& [name, bytes] : held) total += bytes;
    model.held_bytes = std::max(model.held_bytes, total);
  });
  const bool fits = model.held_bytes <= machine.capacity;

  double off_chip = 0;
  double operations = 0;
  for (const SurveyedStore& store : found.stores) {
    const double executions = store.executions();
    const double own = executions * std::max(flops_in(store.store->value), operations_in(store.store->value));
    model.flops += executions * flops_in(store.store->value);
    operations += own;
    for (const SurveyedAccess& access : store.accesses) {
      model.accessed_bytes += executions * access.count * access.element_bytes;
      if (places[access.buffer] == Place::Private) continue;
      const double bytes = bytes_moved(store, access);
      (fits && places[access.buffer] == Place::Shared ? model.on_chip_bytes : off_chip) += bytes;
      if (!access.writes && nest.buffers.at(access.buffer).kind == BufferKind::Input) model.argument_reads += bytes;
    }
    const Statement& statement = store.store->origin->statement;
    if (!statement.is_start)
      model.stages.push_back({.name = plain_name(statement.stage), .points = executions, .work = own});
  }
  model.levels.push_back({"shared", machine.capacity, off_chip});
  if (machine.rates) add_times(model, *machine.rates, operations);
  return model;
}

}  // namespace plait
