// The commands that run nothing: check and show.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "api/build.h"
#include "cli/job.h"
#include "compile/backend.h"
#include "ir/print.h"
#include "poly/proof.h"
#include "report/describe.h"
#include "report/remarks.h"
#include "report/report.h"

namespace plait {
namespace {

std::string describe(const Dependence& dependence) {
  std::vector<std::string> loops = dependence.carriers;
  const bool by_text = std::erase(loops, "") > 0;
  std::string order = loops.empty() ? "" : fmt::format("carried by {}", fmt::join(loops, ", "));
  if (by_text) order += loops.empty() ? "kept by the order of the statements" : ", and by the order of the statements";
  const std::string distance =
      dependence.distance.empty() ? "" : fmt::format(", distance ({})", fmt::join(dependence.distance, ", "));
  return fmt::format("  {} on {}, from {} to {}{}: {}{}\n", dependence.kind, dependence.array, dependence.from,
                     dependence.to, distance, order, dependence.reorderable ? " (a reduction, free to reorder)" : "");
}

void add_dependences(const ProvedNests& nests, Reply& reply) {
  Json::List all;
  for (const auto& [condition, nest] : nests) {
    const auto [dependences, is_whole] = list_dependences(nest);
    const std::string where = nests.size() == 1    ? ""
                              : is_true(condition) ? " otherwise"
                                                   : " where " + to_string(condition);
    reply.text += dependences.empty() ? fmt::format("There are no dependences{}.\n", where)
                                      : fmt::format("Dependences{}:\n", where);
    for (const Dependence& each : dependences) {
      reply.text += describe(each);
      std::vector<std::string> loops = each.carriers;
      std::erase(loops, "");
      all.emplace_back(Json::Object{{"kind", each.kind},
                                    {"array", each.array},
                                    {"from", each.from},
                                    {"to", each.to},
                                    {"distance", Json::list(each.distance)},
                                    {"carried_by", Json::list(loops)},
                                    {"reorderable", each.reorderable}});
    }
    if (!is_whole)
      reply.text += "  An array has so many accesses that only the dependences between neighbours are listed.\n";
  }
  reply.fields.emplace_back("dependences", all);
}

// The model needs the sizes, even where the code is for all of them.
void add_model(Job& job, Reply& reply) {
  const Algorithm algorithm = job.algorithm(job.sizes);
  const Nest nest = job.schedule(algorithm, job.schedule_name()).nests.back().second;
  const Json model = describe_model(algorithm, nest, job.target, true);
  reply.text += model_text(model);
  reply.fields.emplace_back("model", model);
}

std::string code_text(Job& job, const Algorithm& algorithm, Scheduled scheduled) {
  const Options& options = job.options;
  if (options.candidates) return decisions_text(scheduled.decisions, job.target);
  if (options.schedule_text) return schedule_text(scheduled.variants, "edited", algorithm);
  const std::string view = options.assembly ? "asm" : options.layouts ? "layouts" : options.ir;
  if (view.empty()) return nests_text(scheduled.nests);
  return backend_for(job.target).show(std::move(scheduled.nests), job.target, view, job.kernel, job.times);
}

Scheduled chosen_schedule(Job& job, const Algorithm& algorithm) {
  Scheduled scheduled;
  const Chosen& chosen = job.choose([&](const Module& module, const std::string& name) {
    scheduled = schedule_kernel(module, algorithm, name, job.bindings, job.target, job.times);
  });
  scheduled.notes.insert(scheduled.notes.begin(), chosen.notes.begin(), chosen.notes.end());
  return scheduled;
}

}  // namespace

Reply check_command(Job& job) {
  const Arguments given = job.options.symbolic ? job.read_inputs() : Arguments();
  const Algorithm algorithm = job.algorithm();
  const Scheduled scheduled = chosen_schedule(job, algorithm);
  const bool is_general = job.sizes.empty() || job.options.dynamic;
  Reply reply{fmt::format("{} under {} is proved for {}.\n", job.kernel, job.schedule_name(),
                          is_general ? "all sizes" : sizes_text(job.sizes)),
              {{"schedule", job.schedule_name()}}};
  add_warnings(reply, lossy_sums(algorithm, job.sizes));
  if (job.options.symbolic) {
    add_notes(reply, job.input_notes);
    add_symbolic_check(job, algorithm, scheduled.nests, given, reply);
  }
  try {
    Reply listed;
    add_dependences(scheduled.nests, listed);
    std::ranges::move(listed.fields, std::back_inserter(reply.fields));
    // Those of a schedule that the user did not write would only bury the verdict.
    reply.text += job.schedule_name() == "auto" ? "`plait show --deps` lists its dependences.\n" : listed.text;
  } catch (const Error& error) {
    if (error.kind != ErrorKind::Limit) throw;
    reply.text += "Its dependences are too intricate to list.\n";
  }
  reply.text += job.note_on_schedules();
  return reply;
}

Reply show_command(Job& job) {
  const Algorithm algorithm = job.algorithm();
  Scheduled scheduled = chosen_schedule(job, algorithm);
  Reply reply{.fields = {{"schedule", job.schedule_name()}, {"notes", Json::list(scheduled.notes)}}};
  const bool is_foreign = job.options.assembly || job.options.ir == "llvm";
  for (const std::string& note : is_foreign ? std::vector<std::string>() : scheduled.notes)
    reply.text += "# " + note + "\n";
  if (job.options.dependences) add_dependences(scheduled.nests, reply);
  if (job.options.model) add_model(job, reply);
  if (job.options.dependences || job.options.model) return reply;
  const Options& options = job.options;
  // The naive schedule asks for neither lanes nor threads.
  if (!options.schedule_text && !options.candidates && !options.assembly && !options.layouts && options.ir.empty() &&
      job.schedule_name() != "naive") {
    const std::vector<Remark> remarks = remarks_on(scheduled.nests.back().second, job.target);
    for (const Remark& remark : remarks) reply.text += "# " + remark.text() + "\n";
    reply.fields.emplace_back("remarks", describe_remarks(remarks));
  }
  const std::string code = code_text(job, algorithm, std::move(scheduled));
  reply.text += !is_foreign && wants_colour(STDOUT_FILENO) ? highlighted(code) : code;
  reply.fields.emplace_back("text", code);
  return reply;
}

}  // namespace plait
