// Predicts the log of a candidate's time over auto's, so that candidates can be put in order.
//
// It starts from the analytical model. Boosted trees that have learnt from other kernels and shapes correct that, and
// more trees, which learn from this workload's own trials, correct them.
#pragma once

#include <memory>
#include <vector>

#include "tune/trial.h"

namespace plait {

class Ranker {
 public:
  // Whether XGBoost can be loaded. Without it the analytical model stands alone.
  static bool can_learn();

  explicit Ranker(const std::vector<Record>& others);

  // It replaces what was known of the same schedule.
  void learn(const Trial& trial);
  [[nodiscard]] std::vector<float> predict(const std::vector<const Trial*>& trials);

 private:
  struct Samples;
  [[nodiscard]] Samples with_prior(const std::vector<const Trial*>& trials) const;

  std::shared_ptr<void> prior_;
  std::shared_ptr<void> own_;
  std::vector<Trial> trials_;
  size_t trained_on_ = 0;
};

// Spearman's; NaN if either side does not vary.
double rank_correlation(const std::vector<double>& a, const std::vector<double>& b);

}  // namespace plait
