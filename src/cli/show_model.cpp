#include <fmt/format.h>

#include "cli/job.h"
#include "model/model.h"
#include "schedule/build_nest.h"

namespace plait {

void add_model(Job& job, const std::string& schedule, Reply& reply) {
  const Algorithm algorithm = job.algorithm(job.sizes);
  const Nest nest = job.schedule(algorithm, schedule).nests.back().second;
  const Model model = model_of(nest, job.target);
  std::map<std::string, double> needed;
  for (const Model::Stage& stage : model_of(build_nest(algorithm, {}), job.target).stages)
    needed[stage.name] += stage.points;

  std::vector<std::vector<std::string>> loop_rows = {{"loop", "trips", "footprint"}};
  Json::List loops;
  for (const Model::Loop& loop : model.loops) {
    loop_rows.push_back(
        {std::string(2 * loop.depth, ' ') + loop.name, fmt::format("{}", loop.trips), bytes_text(loop.footprint)});
    loops.emplace_back(Json::Object{{"loop", loop.name},
                                    {"depth", static_cast<int64_t>(loop.depth)},
                                    {"trips", loop.trips},
                                    {"footprint_bytes", loop.footprint}});
  }
  std::vector<std::vector<std::string>> level_rows = {{"cache", "capacity", "traffic"}};
  Json::List levels;
  for (const Model::Level& level : model.levels) {
    level_rows.push_back({level.name, bytes_text(level.capacity), bytes_text(level.traffic)});
    levels.emplace_back(
        Json::Object{{"level", level.name}, {"capacity_bytes", level.capacity}, {"traffic_bytes", level.traffic}});
  }
  std::vector<std::vector<std::string>> stage_rows = {{"stage", "points", "recomputation", "registers"}};
  Json::List stages;
  for (const Model::Stage& stage : model.stages) {
    const bool is_comparable = needed[stage.name] > 0;
    const double factor = is_comparable ? stage.points / needed[stage.name] : 0;
    stage_rows.push_back({stage.name, fmt::format("{:.3g}", stage.points),
                          is_comparable ? fmt::format("{:.2f}x", factor) : "-",
                          fmt::format("{} of {}", stage.registers, job.target.vector_registers)});
    Json::Object fields = {{"stage", stage.name}, {"points", stage.points}, {"registers", stage.registers}};
    if (is_comparable) fields.emplace_back("recomputation", factor);
    stages.emplace_back(std::move(fields));
  }
  const bool has_unknown_sizes = algorithm.signature.sizes.size() > job.sizes.size();
  const std::string bound = model.is_memory_bound ? "memory bandwidth" : "arithmetic";
  reply.text +=
      fmt::format("Modelled, not measured{}.\n\n",
                  has_unknown_sizes ? fmt::format("; sizes that are not given count as {}", kTypicalSize) : "");
  reply.text += table(loop_rows) + "\n" + table(level_rows) + "\n" + table(stage_rows) + "\n";
  reply.text += fmt::format("{:.3g} GFLOP, {:.3g} for each byte from memory; each such byte is used {:.3g} times.\n",
                            model.flops / 1e9, model.intensity(), model.reuse());
  reply.text += fmt::format("{} is read straight from the inputs, and stages and copies hold {}.\n",
                            bytes_text(model.argument_reads), bytes_text(model.held_bytes));
  reply.text += fmt::format("The roofline allows {}, bound by {}. This nest should take {}, limited by {}.\n",
                            duration_text(model.roofline_seconds), bound, duration_text(model.seconds), model.limit);
  reply.fields.emplace_back("model", Json::Object{{"flops", model.flops},
                                                  {"intensity", model.intensity()},
                                                  {"reuse", model.reuse()},
                                                  {"input_read_bytes", model.argument_reads},
                                                  {"held_bytes", model.held_bytes},
                                                  {"roofline_s", model.roofline_seconds},
                                                  {"roofline_bound", bound},
                                                  {"estimate_s", model.seconds},
                                                  {"limit", model.limit},
                                                  {"loops", loops},
                                                  {"levels", levels},
                                                  {"stages", stages}});
}

}  // namespace plait
