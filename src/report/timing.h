// Timing kernels side by side.
#pragma once

#include <vector>

#include "compile/compile.h"

namespace plait {

struct TimingPlan {
  int64_t batch = 0;   // the calls in one sample; 0 for enough to time well
  int ring = 1;        // the copies of the arguments, which calls use in turn
  double seconds = 1;  // for each kernel
};

struct Samples {
  int64_t batch = 1;
  std::vector<double> seconds;  // for one call, in the order of their taking

  [[nodiscard]] double quantile(double fraction) const;
  [[nodiscard]] double median() const { return quantile(0.5); }
  // The range between the quartiles, over the median.
  [[nodiscard]] double spread() const { return (quantile(0.75) - quantile(0.25)) / median(); }
};

// The kernels take turns, in an order that reverses each round. `arguments` are left as they are.
std::vector<Samples> time_in_turns(const std::vector<const Executable*>& kernels, const Algorithm& algorithm,
                                   const Arguments& arguments, const TimingPlan& plan);

}  // namespace plait
