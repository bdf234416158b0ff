#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "cli/job.h"
#include "model/work.h"
#include "schedule/build_nest.h"

namespace plait {
namespace {

constexpr double kShortestSample = 2e-3;
constexpr size_t kFewestSamples = 3;
constexpr size_t kMostSamples = 200;
// Past this, naive takes too long to serve as the reference.
constexpr double kMostNaiveFlops = 3e9;

struct Candidate {
  std::string name;
  std::unique_ptr<Executable> executable;
  double compile_seconds = 0;
  int64_t batch = 1;
  std::vector<double> samples;  // seconds for one call
  double spent = 0;

  [[nodiscard]] double quantile(double fraction) const {
    return samples[static_cast<size_t>(fraction * static_cast<double>(samples.size() - 1))];
  }
};

// Copies of the arguments, used in turn. Those that the kernel updates are reset before each sample.
class Ring {
 public:
  Ring(const Algorithm& algorithm, const Arguments& original, int size) : algorithm_(algorithm), original_(original) {
    for (int i = 0; i < size; ++i) packed_.emplace_back(algorithm.signature, copies_.emplace_back(original.clone()));
  }

  double time(const Executable& executable, int64_t calls) {
    for (const Arguments& copy : copies_) {
      for (const auto& [name, array] : copy.arrays) {
        if (algorithm_.buffers.at(name).kind == BufferKind::InOut)
          std::copy_n(original_.arrays.at(name).data(), array.bytes(), array.data());
      }
    }
    const Stopwatch watch;
    for (int64_t i = 0; i < calls; ++i) packed_[next_++ % packed_.size()].call(executable);
    return watch.seconds();
  }

 private:
  const Algorithm& algorithm_;
  const Arguments& original_;
  std::vector<Arguments> copies_;
  std::deque<PackedArguments> packed_;
  size_t next_ = 0;
};

void time_in_turns(std::vector<Candidate>& candidates, Ring& ring, const Options& options) {
  for (Candidate& candidate : candidates) {
    const double once = ring.time(*candidate.executable, 1);
    candidate.batch =
        options.batch > 0 ? options.batch : static_cast<int64_t>(std::ceil(kShortestSample / std::max(once, 1e-7)));
  }
  for (size_t round = 0; round < kMostSamples; ++round) {
    for (size_t i = 0; i < candidates.size(); ++i) {
      Candidate& candidate = candidates[round % 2 == 0 ? i : candidates.size() - 1 - i];
      if (round >= kFewestSamples && candidate.spent > options.seconds) continue;
      const double seconds = ring.time(*candidate.executable, candidate.batch);
      candidate.spent += seconds;
      candidate.samples.push_back(seconds / static_cast<double>(candidate.batch));
    }
  }
  for (Candidate& candidate : candidates) std::ranges::sort(candidate.samples);
}

}  // namespace

Reply bench_command(Job& job) {
  Arguments given = job.read_inputs();
  const Algorithm algorithm = job.algorithm();
  const Arguments arguments = complete_arguments(algorithm, std::move(given), job.sizes);
  const double flops = count_flops(build_nest(job.algorithm(job.sizes), {}));
  const std::string reference = flops <= kMostNaiveFlops ? "naive" : "auto";
  const auto results_of = [&](const Executable& executable) {
    Arguments copy = arguments.clone();
    PackedArguments(algorithm.signature, copy).call(executable);
    return copy;
  };
  const Arguments wanted = results_of(*job.compile(algorithm, reference));

  std::vector<Candidate> candidates;
  for (const std::string& name : job.schedule_names()) {
    const Stopwatch watch;
    Candidate& candidate = candidates.emplace_back(Candidate{name, job.compile(job.algorithm(), name)});
    candidate.compile_seconds = watch.seconds();
    const std::string difference = describe_difference(algorithm, results_of(*candidate.executable), wanted);
    if (!difference.empty())
      internal_error(fmt::format("the schedule {} disagrees with {}: {}", name, reference, difference));
  }
  Ring ring(algorithm, arguments, job.options.input_ring);
  time_in_turns(candidates, ring, job.options);

  std::vector<std::vector<std::string>> rows = {{"schedule", "median", "least", "spread", "GFLOP/s", "compile"}};
  Json::List results;
  for (const Candidate& each : candidates) {
    const double median = each.quantile(0.5);
    const double spread = (each.quantile(0.75) - each.quantile(0.25)) / median;
    rows.push_back({each.name, duration_text(median), duration_text(each.samples[0]),
                    fmt::format("{:.1f}%", 100 * spread), fmt::format("{:.2f}", flops / median / 1e9),
                    duration_text(each.compile_seconds)});
    results.emplace_back(Json::Object{{"schedule", each.name},
                                      {"median_s", median},
                                      {"min_s", each.samples[0]},
                                      {"spread", spread},
                                      {"gflops", flops / median / 1e9},
                                      {"compile_s", each.compile_seconds}});
  }
  const bool is_hot = job.options.input_ring == 1;
  const std::string heading =
      fmt::format("{} at {}, {} thread{}, {}\n", job.kernel, sizes_text(job.sizes), job.target.threads,
                  job.target.threads == 1 ? "" : "s",
                  is_hot ? "hot inputs" : fmt::format("a ring of {} inputs", job.options.input_ring));
  const std::string verdict = algorithm.exact
                                  ? "All give the same bits as " + reference + ".\n"
                                  : "All agree with " + reference + ", as far as relaxed numerics promise.\n";
  return {heading + table(rows) + verdict,
          {{"threads", job.target.threads},
           {"input_ring", int64_t{job.options.input_ring}},
           {"checked_against", reference},
           {"results", results}}};
}

}  // namespace plait
