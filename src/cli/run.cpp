#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/report.h"
#include "compile/argument_files.h"
#include "ir/interpreter.h"
#include "support/files.h"

namespace plait {
namespace {

constexpr int64_t kMostCellsShown = 8;

std::string preview(const Array& array) {
  std::vector<std::string> cells;
  for (int64_t i = 0; i < std::min(array.count(), kMostCellsShown); ++i) cells.push_back(format_element(array, i));
  if (array.count() > kMostCellsShown) cells.emplace_back("...");
  return fmt::format("= {}", fmt::join(cells, ", "));
}

}  // namespace

Reply run_command(Job& job) {
  const Options& options = job.options;
  Arguments given = job.read_inputs();
  const Stopwatch compiling;
  Loaded loaded;
  std::optional<Algorithm> checked;
  const Chosen chosen = job.choose([&](const Module& module, const std::string& schedule) {
    loaded = load_cached(job.wanted(module, schedule), {.sanitize = options.sanitize}, job.times, [&] {
      return schedule_kernel(module, checked.emplace(job.algorithm()), schedule, job.bindings, job.target, job.times)
          .nests;
    });
  });
  const double compile_seconds = compiling.seconds();
  if (!checked && (options.check || options.profile)) checked = job.algorithm();
  const Algorithm& algorithm = checked ? *checked : loaded.declared;
  const auto& executable = loaded.executable;
  const auto outputs = job.outputs(algorithm);
  const Arguments arguments = complete_arguments(algorithm, std::move(given), job.sizes);
  Arguments before = options.check || options.profile ? arguments.clone() : Arguments();

  const PackedArguments packed(algorithm.signature, arguments);
  const Stopwatch running;
  job.call(packed, *executable);
  const double run_seconds = running.seconds();

  Reply reply{fmt::format("{} under {}: {} in {}, ran in {}\n", job.kernel, job.schedule_name(),
                          loaded.was_cached ? "loaded from the cache" : "compiled", duration_text(compile_seconds),
                          duration_text(run_seconds)),
              {{"schedule", job.schedule_name()},
               {"sizes", Json::Object(job.sizes.begin(), job.sizes.end())},
               {"compile_s", compile_seconds},
               {"run_s", run_seconds},
               {"cached", loaded.was_cached},
               {"random_inputs", Json::list(job.random_inputs)}}};
  reply.text += job.note_on_schedules();
  if (!job.random_inputs.empty()) reply.text += fmt::format("Random inputs: {}\n", fmt::join(job.random_inputs, ", "));
  const Figures counts = executable->emulated_counts();
  if (!counts.empty()) {
    std::vector<std::vector<std::string>> rows;
    for (const auto& [name, count] : counts) rows.push_back({"  " + name, std::to_string(count)});
    reply.text += "The emulator counted:\n" + table(rows);
    reply.fields.emplace_back("emulated", Json::Object(counts.begin(), counts.end()));
  }
  if (options.profile) add_profile(job, algorithm, before, reply);
  if (options.check) {
    interpret(algorithm, before);
    if (const std::string difference = describe_difference(algorithm, arguments, before); !difference.empty())
      report_difference(algorithm, "the kernel disagrees with the interpreter: " + difference);
    reply.text += algorithm.exact ? "The interpreter gives the same bits.\n"
                                  : "The interpreter agrees, as far as relaxed numerics promise.\n";
    reply.fields.emplace_back("checked", true);
  }
  // Images are written by the declared shape, in which a size is not mistaken for a number of channels.
  const Algorithm declared = job.declared();
  const std::string report = options.report.empty() ? "" : run_report(job, counts);
  FileBatch batch;
  if (!options.report.empty()) write_file(options.report, {report});
  std::vector<std::string> notes = job.input_notes;
  notes.insert(notes.end(), chosen.notes.begin(), chosen.notes.end());
  for (const auto& [name, path] : outputs)
    write_output(declared.buffers.at(name), arguments.arrays.at(name), path, notes);
  batch.commit();
  add_notes(reply, notes);
  for (const auto& [name, array] : arguments.arrays) {
    const auto saved = std::ranges::find(outputs, name, &std::pair<std::string, std::string>::first);
    if (algorithm.buffers.at(name).is_mutable())
      reply.text += fmt::format("{}: {} {}\n", name, array.type_name(),
                                saved != outputs.end() ? "saved in " + saved->second : preview(array));
  }
  return reply;
}

}  // namespace plait
