#include <algorithm>
#include <cmath>

#include "model/locality.h"
#include "model/traffic.h"
#include "model/work.h"
#include "report/describe.h"
#include "schedule/build_nest.h"

namespace plait {
namespace {

// A stage with less of the busiest one's work than this does not set the kernel's working set.
constexpr double kLeastShareOfBusiest = 0.1;

// The survey takes every tile to be whole, so points are counted apart. It alone can guess at loops over data.
struct Work {
  Work(const Nest& nest, const Survey& found) {
    Executions executions = count_executions(nest);
    for (const SurveyedStore& store : found.stores) executions.try_emplace(store.store, store.executions());
    walk(nest.body, [&](const Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      if (store == nullptr) return;
      flops += executions[store] * flops_in(store->value);
      if (!store->origin->statement.is_start && store->origin->role != Role::ReadAhead)
        points[store->origin->statement.stage] += executions[store];
    });
  }

  double flops = 0;
  std::map<std::string, double> points;
};

// The pieces that the outermost parallel loop offers to threads.
double tasks_of(const SurveyedStore& store) {
  for (size_t depth = 0; depth < store.loops.size(); ++depth) {
    if (store.loops[depth].loop->kind != LoopKind::Parallel) continue;
    const For& loop = *store.loops[depth].loop;
    double tasks = 1;
    for (size_t i = 0; i < loop.members; ++i) tasks *= store.loops[depth + i].trips;
    return std::ceil(tasks / static_cast<double>(loop.pieces.empty() ? 1 : loop.pieces[0].stride));
  }
  return 1;
}

// The innermost loop that is still a loop in machine code.
const For* machine_loop(const SurveyedStore& store) {
  const auto found = std::ranges::find_if(store.loops.rbegin(), store.loops.rend(), [](const SurveyedLoop& loop) {
    return loop.trips > 1 && loop.loop->kind != LoopKind::Vector && loop.loop->kind != LoopKind::Unrolled;
  });
  return found == store.loops.rend() ? nullptr : found->loop;
}

bool follows_data(const SurveyedStore& store) {
  const auto is_data = [](const Expr& index) { return contains(index, Op::Opaque) || contains(index, Op::Checked); };
  return is_data(store.store->value) || std::ranges::any_of(store.store->indices, is_data);
}

// Without the figures that are not numbers: those that are not known, and quotients of nothing.
Json::Object known(Json::Object fields) {
  std::erase_if(fields, [](const auto& field) { return !std::isfinite(field.second.number()); });
  return fields;
}

Json::List describe_stages(const Model& model, const std::vector<StageLocality>& localities, const Work& done,
                           const Work& needed, bool has_caches) {
  double work = 0;
  for (const Model::Stage& stage : model.stages) work += stage.work;
  Json::List stages;
  for (size_t i = 0; i < model.stages.size(); ++i) {
    const Model::Stage& stage = model.stages[i];
    const StageLocality& locality = localities[i];
    const Origin& origin = *locality.store->store->origin;
    const bool is_early = origin.role == Role::ReadAhead;
    const double points = is_early ? stage.points : done.points.at(origin.statement.stage);
    Json::Object fields = {{"stage", is_early ? plain_name(locality.store->store->buffer) : stage.name},
                           {"points", points},
                           {"share", stage.work / work}};
    if (!is_early && needed.points.contains(origin.statement.stage))
      fields.emplace_back("recomputation", points / needed.points.at(origin.statement.stage));
    if (const For* loop = machine_loop(*locality.store)) fields.emplace_back("loop", plain_name(loop->var->name));
    if (has_caches) {
      Json::Object traffic;
      for (size_t n = 0; n < model.levels.size(); ++n) traffic.emplace_back(model.levels[n].name, locality.traffic[n]);
      fields.insert(
          fields.end(),
          {{"registers", stage.registers}, {"tasks", tasks_of(*locality.store)}, {"tiled", locality.is_tiled}});
      if (!follows_data(*locality.store))
        fields.insert(fields.end(), {{"working_set_bytes", locality.working_set}, {"traffic_bytes", known(traffic)}});
    }
    stages.emplace_back(known(std::move(fields)));
  }
  return stages;
}

// Not known if no stage that matters has one.
double working_set_of(const Json::List& stages) {
  double most_share = 0;
  for (const Json& stage : stages) most_share = std::max(most_share, stage["share"].number());
  double bytes = NAN;
  for (const Json& stage : stages) {
    if (stage.has("working_set_bytes") && stage["share"].number() >= kLeastShareOfBusiest * most_share)
      bytes = std::fmax(bytes, stage["working_set_bytes"].number());
  }
  return bytes;
}

}  // namespace

Json describe_model(const Algorithm& algorithm, const Nest& nest, const Target& target, bool detailed,
                    std::optional<Scratchpad> scratchpad) {
  if (target.family == Family::Gpu) scratchpad = {static_cast<double>(target.gpu.shared_bytes)};
  const Model model = scratchpad ? scratchpad_model(nest, *scratchpad) : model_of(nest, target);
  const Survey found = survey(nest);
  const Work done(nest, found);
  const Nest naive = build_nest(algorithm, {});
  const Survey as_written = survey(naive);
  const Work needed(naive, as_written);
  Json::List stages = describe_stages(model, locality_of(found, model, target), done, needed, !scratchpad);
  const bool has_times = !scratchpad || scratchpad->rates;
  Json::List levels;
  for (const Model::Level& level : model.levels) {
    levels.emplace_back(known({{"level", level.name},
                               {"capacity_bytes", level.capacity},
                               {"traffic_bytes", level.traffic},
                               {"wait_s", has_times ? level.seconds : NAN}}));
  }
  const double off_chip = model.levels.back().traffic;
  Json::Object fields = {{"flops", done.flops},
                         {"needed_flops", needed.flops},
                         {"intensity", done.flops / off_chip},
                         {"reuse", model.accessed_bytes / off_chip},
                         {"footprint_bytes", Traffic(found, target).footprint(found.stores, 0)},
                         {"working_set_bytes", scratchpad ? model.held_bytes : working_set_of(stages)},
                         {"input_read_bytes", model.argument_reads},
                         {"held_bytes", model.held_bytes},
                         {"on_chip_bytes", model.on_chip_bytes},
                         {"off_chip_bytes", off_chip}};
  if (has_times) {
    const double computing = model.peak_flops > 0 ? done.flops / model.peak_flops : 0;
    const double waiting = off_chip / model.bandwidth;
    fields.insert(fields.end(), {{"bandwidth_bytes_per_s", model.bandwidth},
                                 {"roofline_s", std::max(computing, waiting)},
                                 {"roofline_bound", waiting > computing ? "memory bandwidth" : "arithmetic"},
                                 {"estimate_s", model.seconds},
                                 {"limit", model.limit}});
  }
  if (std::ranges::any_of(found.stores, follows_data)) fields.emplace_back("assumed_indices", true);
  if (model.peak_flops > 0) fields.emplace_back("peak_flops_per_s", model.peak_flops);
  if (std::ranges::any_of(algorithm.signature.sizes, [](const Size& size) { return !size.value.is(Op::Const); }))
    fields.emplace_back("assumed_size", kTypicalSize);
  fields.insert(fields.end(), {{"levels", std::move(levels)}, {"stages", std::move(stages)}});
  if (detailed && !scratchpad) {
    Json::List loops;
    for (const Model::Loop& loop : model.loops) {
      loops.emplace_back(known({{"loop", loop.name},
                                {"depth", static_cast<int64_t>(loop.depth)},
                                {"trips", loop.trips},
                                {"footprint_bytes", loop.footprint}}));
    }
    fields.emplace_back("loops", std::move(loops));
  }
  return known(std::move(fields));
}

}  // namespace plait
