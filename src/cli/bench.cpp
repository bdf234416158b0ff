#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/bundle.h"
#include "cli/report.h"
#include "model/work.h"
#include "report/timing.h"
#include "schedule/build_nest.h"

namespace plait {
namespace {

// Past this, naive takes too long to serve as the reference.
constexpr double kMostNaiveFlops = 3e9;

struct Candidate {
  std::string name;
  std::unique_ptr<Executable> executable;
  double compile_seconds = 0;
  Figures emulated;
};

// Where each call finds its arguments.
void add_inputs_state(const Job& job, const Arguments& arguments, Reply& reply) {
  double bytes = 0;
  for (const auto& [name, array] : arguments.arrays) bytes += static_cast<double>(array.bytes());
  const int ring = job.options.input_ring;
  const Target& target = job.target;
  const auto fits = [&](int64_t capacity) { return ring * bytes <= static_cast<double>(capacity); };
  const std::string cache = fits(target.l1_bytes)   ? "L1"
                            : fits(target.l2_bytes) ? "L2"
                            : fits(target.l3_bytes) ? "L3"
                                                    : "";
  const bool is_cached = target.family == Family::Cpu && !cache.empty();
  reply.text +=
      ring == 1 ? fmt::format("Hot inputs: every call uses the same {}", bytes_text(bytes))
                : fmt::format("Cold inputs: the calls go round {} copies, {} in all", ring, bytes_text(ring * bytes));
  reply.text += !is_cached ? ".\n"
                : ring == 1 || bytes == 0
                    ? fmt::format(", which fits in {}.\n", cache)
                    : fmt::format(". That still fits in {}; {:.0f} copies would outgrow the caches.\n", cache,
                                  std::ceil(2 * static_cast<double>(target.l3_bytes) / bytes));
  reply.fields.insert(reply.fields.end(), {{"inputs", ring == 1 ? "hot" : "cold"}, {"input_ring", ring}});
  if (is_cached) reply.fields.emplace_back("inputs_fit_in", cache);
}

void add_results(const std::vector<Candidate>& candidates, const std::vector<Samples>& samples, double flops,
                 Reply& reply) {
  Rows rows = {{"schedule", "median", "least", "spread", "GFLOP/s", "samples", "batch", "compile"}};
  Json::List results;
  for (size_t i = 0; i < candidates.size(); ++i) {
    const Candidate& candidate = candidates[i];
    const Samples& taken = samples[i];
    const double gflops = flops / taken.median() / 1e9;
    rows.push_back({candidate.name, duration_text(taken.median()), duration_text(taken.quantile(0)),
                    fmt::format("{:.1f}%", 100 * taken.spread()), flops > 0 ? fmt::format("{:.2f}", gflops) : "-",
                    std::to_string(taken.seconds.size()), std::to_string(taken.batch),
                    duration_text(candidate.compile_seconds)});
    Json::Object fields = {{"schedule", candidate.name}, {"median_s", taken.median()},
                           {"min_s", taken.quantile(0)}, {"spread", taken.spread()},
                           {"gflops", gflops},           {"compile_s", candidate.compile_seconds},
                           {"batch", taken.batch},       {"samples_s", Json::list(taken.seconds)}};
    if (!candidate.emulated.empty()) fields.emplace_back("emulated", Json::object(candidate.emulated));
    results.emplace_back(std::move(fields));
  }
  reply.text += table(rows);
  if (!candidates[0].emulated.empty())
    reply.text += "These are the emulator's times, and say little about a real machine.\n";
  reply.fields.emplace_back("results", std::move(results));
}

void keep(Job& job, const std::vector<Candidate>& candidates, const Reply& reply, Bundle& bundle) {
  const Algorithm algorithm = job.algorithm();
  for (const Candidate& each : candidates) {
    const Evidence evidence = evidence_for(job, algorithm, each.name, job.schedule(algorithm, each.name),
                                           {.detailed = true, .emulated = each.emulated});
    if (!evidence.form.empty()) bundle.add(each.name + "/kernel." + evidence.form, evidence.artifact);
    bundle.add(each.name + "/report.json", evidence.report);
  }
  bundle.add("timings.json", json_text(reply.fields, true) + "\n");
  bundle.write();
}

}  // namespace

Reply bench_command(Job& job) {
  const Options& options = job.options;
  Arguments given = job.read_inputs();
  std::optional<Bundle> bundle = options.bundle.empty() ? std::nullopt : std::optional(Bundle(job));
  const Algorithm algorithm = job.algorithm();
  const Arguments arguments = complete_arguments(algorithm, std::move(given), job.sizes);
  const double flops = count_flops(build_nest(job.algorithm(job.sizes), {}));
  const std::string reference = flops <= kMostNaiveFlops ? "naive" : "auto";
  const auto results_of = [&](const Executable& executable) {
    Arguments copy = arguments.clone();
    job.call(PackedArguments(algorithm.signature, copy), executable);
    return copy;
  };
  const Arguments wanted = results_of(*job.compile(algorithm, reference));

  std::vector<Candidate> candidates;
  std::vector<const Executable*> kernels;
  for (const std::string& name : job.schedule_names()) {
    const Stopwatch watch;
    std::optional<Scheduled> scheduled = job.schedule_if_suited(job.algorithm(), name);
    if (!scheduled) continue;
    Candidate& candidate =
        candidates.emplace_back(name, make_executable(std::move(scheduled->nests), job.target, {}, job.times));
    candidate.compile_seconds = watch.seconds();
    const std::string difference = describe_difference(algorithm, results_of(*candidate.executable), wanted);
    if (!difference.empty())
      report_difference(algorithm, fmt::format("the schedule {} disagrees with {}: {}", name, reference, difference));
    candidate.emulated = candidate.executable->emulated_counts();
    kernels.push_back(candidate.executable.get());
  }

  Reply reply{fmt::format("{}{}{}, {} thread{}\n", job.kernel, job.sizes.empty() ? "" : " at ", sizes_text(job.sizes),
                          job.target.threads, job.target.threads == 1 ? "" : "s"),
              {{"threads", job.target.threads}, {"checked_against", reference}}};
  add_inputs_state(job, arguments, reply);
  add_results(candidates,
              time_in_turns(kernels, algorithm, arguments, {options.batch, options.input_ring, options.seconds}), flops,
              reply);
  reply.text += algorithm.exact ? "All give the same bits as " + reference + ".\n"
                                : "All agree with " + reference + ", as far as relaxed numerics promise.\n";
  job.add_skipped(reply);
  add_notes(reply, job.input_notes);
  if (!bundle) return reply;
  keep(job, candidates, reply, *bundle);
  reply.text += "Kept in " + options.bundle + ".\n";
  return reply;
}

}  // namespace plait
