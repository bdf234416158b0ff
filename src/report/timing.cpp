#include "report/timing.h"

#include <algorithm>
#include <cmath>
#include <deque>

namespace plait {
namespace {

constexpr double kShortestSample = 2e-3;
constexpr size_t kFewestSamples = 3;
constexpr size_t kMostSamples = 200;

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
    double on_device = 0;
    for (int64_t i = 0; i < calls; ++i) {
      packed_[next_++ % packed_.size()].call(executable);
      on_device += executable.device_seconds().value_or(0);
    }
    return executable.device_seconds() ? on_device : watch.seconds();
  }

 private:
  const Algorithm& algorithm_;
  const Arguments& original_;
  std::vector<Arguments> copies_;
  std::deque<PackedArguments> packed_;
  size_t next_ = 0;
};

}  // namespace

double Samples::quantile(double fraction) const {
  std::vector<double> sorted = seconds;
  std::ranges::sort(sorted);
  const double place = fraction * static_cast<double>(sorted.size() - 1);
  return std::lerp(sorted[static_cast<size_t>(place)], sorted[static_cast<size_t>(std::ceil(place))],
                   place - std::floor(place));
}

std::vector<Samples> time_in_turns(const std::vector<const Executable*>& kernels, const Algorithm& algorithm,
                                   const Arguments& arguments, const TimingPlan& plan) {
  Ring ring(algorithm, arguments, plan.ring);
  std::vector<Samples> all;
  for (const Executable* kernel : kernels) {
    double once = ring.time(*kernel, 1);
    // A first call pays for page faults and starting threads, which would make the batches too short.
    if (once < 10 * kShortestSample) once = ring.time(*kernel, 1);
    all.push_back(
        {plan.batch > 0 ? plan.batch : static_cast<int64_t>(std::ceil(kShortestSample / std::max(once, 1e-7)))});
  }
  std::vector<double> spent(kernels.size());
  for (size_t round = 0; round < kMostSamples; ++round) {
    for (size_t turn = 0; turn < kernels.size(); ++turn) {
      const size_t i = round % 2 == 0 ? turn : kernels.size() - 1 - turn;
      if (round >= kFewestSamples && spent[i] > plan.seconds) continue;
      const double seconds = ring.time(*kernels[i], all[i].batch);
      spent[i] += seconds;
      all[i].seconds.push_back(seconds / static_cast<double>(all[i].batch));
    }
  }
  return all;
}

}  // namespace plait
