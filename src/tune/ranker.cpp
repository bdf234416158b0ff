#include "tune/ranker.h"

#include <dlfcn.h>
#include <xgboost/c_api.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/threads.h"
#include "tune/space.h"

namespace plait {
namespace {

// How much slower than auto matters little, and a failure counts as that slow.
constexpr float kWorst = 0.7F;
// The analytical model is believed this far before anything corrects it.
constexpr float kTrustInModel = 0.3F;
constexpr size_t kFewestForPrior = 50;
constexpr size_t kFewestOwn = 4;

void* xgboost() {
  static void* const kLibrary = [] {
    void* versioned = ::dlopen("libxgboost.so.0", RTLD_LAZY | RTLD_LOCAL);
    return versioned != nullptr ? versioned : ::dlopen("libxgboost.so", RTLD_LAZY | RTLD_LOCAL);
  }();
  return kLibrary;
}

// Its threads would spin while a candidate is timed, so it gets none.
template <typename Function, typename... Arguments>
void call(const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<Function*>(::dlsym(xgboost(), name));
  const int usual = thread_count();
  set_thread_count(1);
  const bool succeeded = function != nullptr && function(arguments...) == 0;
  set_thread_count(usual);
  if (!succeeded)
    throw Error(ErrorKind::Target, std::string("XGBoost failed in ") + name, {}, "the other strategies do not need it");
}
#define XGBOOST(function, ...) call<decltype(function)>(#function, __VA_ARGS__)

bool is_usable(const Trial& trial) { return trial.features.size() == kFeatures && trial.outcome != Outcome::Pruned; }

float label_of(const Trial& trial) {
  return trial.is_timed() ? std::clamp(static_cast<float>(-std::log(trial.speedup())), -3 * kWorst, kWorst) : kWorst;
}

std::vector<double> ranks_of(const std::vector<double>& values) {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  std::vector<double> ranks;
  for (const double value : values) {
    const auto equal = std::ranges::equal_range(sorted, value);
    ranks.push_back(static_cast<double>((equal.begin() - sorted.begin()) - (sorted.end() - equal.end())));
  }
  return ranks;
}

}  // namespace

// Trials, with what is predicted of each so far.
struct Ranker::Samples {
  explicit Samples(std::vector<const Trial*> all) : trials(std::move(all)) {
    for (const Trial* trial : trials) predicted.push_back(kTrustInModel * std::clamp(trial->features[0], -1.0F, 2.0F));
  }

  [[nodiscard]] std::shared_ptr<void> matrix(size_t width) const {
    std::vector<float> cells;
    for (const Trial* trial : trials) cells.insert(cells.end(), trial->features.data(), trial->features.data() + width);
    DMatrixHandle handle = nullptr;
    XGBOOST(XGDMatrixCreateFromMat, cells.data(), trials.size(), width, NAN, &handle);
    std::shared_ptr<void> owned(handle, [](void* held) { XGBOOST(XGDMatrixFree, held); });
    XGBOOST(XGDMatrixSetFloatInfo, handle, "base_margin", predicted.data(), predicted.size());
    return owned;
  }

  // Trees that correct the predictions.
  [[nodiscard]] std::shared_ptr<void> train(size_t width, int rounds, const char* depth, const char* least_leaf) const {
    const std::shared_ptr<void> data = matrix(width);
    DMatrixHandle handle = data.get();
    std::vector<float> labels;
    for (const Trial* trial : trials) labels.push_back(label_of(*trial));
    XGBOOST(XGDMatrixSetFloatInfo, handle, "label", labels.data(), labels.size());
    BoosterHandle booster = nullptr;
    XGBOOST(XGBoosterCreate, &handle, 1, &booster);
    std::shared_ptr<void> owned(booster, [](void* held) { XGBOOST(XGBoosterFree, held); });
    const std::map<std::string, const char*> settings = {{"objective", "reg:squarederror"},
                                                         {"tree_method", "exact"},
                                                         {"max_depth", depth},
                                                         {"min_child_weight", least_leaf},
                                                         {"eta", "0.25"},
                                                         {"colsample_bynode", "0.7"},
                                                         {"nthread", "1"},
                                                         {"verbosity", "0"}};
    for (const auto& [name, value] : settings) XGBOOST(XGBoosterSetParam, booster, name.c_str(), value);
    for (int round = 0; round < rounds; ++round) XGBOOST(XGBoosterUpdateOneIter, booster, round, handle);
    return owned;
  }

  void correct(const std::shared_ptr<void>& booster, size_t width) {
    if (!booster || trials.empty()) return;
    const std::shared_ptr<void> data = matrix(width);
    const char* how =
        R"({"type": 1, "training": false, "iteration_begin": 0, "iteration_end": 0, "strict_shape": false})";
    const bst_ulong* shape = nullptr;
    bst_ulong rank = 0;
    const float* results = nullptr;
    XGBOOST(XGBoosterPredictFromDMatrix, booster.get(), data.get(), how, &shape, &rank, &results);
    std::copy_n(results, predicted.size(), predicted.begin());
  }

  std::vector<const Trial*> trials;
  std::vector<float> predicted;
};

bool Ranker::can_learn() { return xgboost() != nullptr; }

Ranker::Ranker(const std::vector<Record>& others) {
  std::vector<const Trial*> trials;
  for (const Record& record : others) {
    if (is_usable(record.trial)) trials.push_back(&record.trial);
  }
  if (trials.size() >= kFewestForPrior && can_learn()) prior_ = Samples(trials).train(kSharedFeatures, 25, "4", "8");
}

void Ranker::learn(const Trial& trial) {
  if (!is_usable(trial)) return;
  const auto earlier = std::ranges::find(trials_, trial.schedule, &Trial::schedule);
  (earlier == trials_.end() ? trials_.emplace_back() : *earlier) = trial;
}

Ranker::Samples Ranker::with_prior(const std::vector<const Trial*>& trials) const {
  Samples samples(trials);
  samples.correct(prior_, kSharedFeatures);
  return samples;
}

std::vector<float> Ranker::predict(const std::vector<const Trial*>& trials) {
  // Training costs more, and one trial teaches less, as they add up.
  if (trials_.size() >= kFewestOwn && trials_.size() > trained_on_ + (trained_on_ / 12) && can_learn()) {
    std::vector<const Trial*> known;
    for (const Trial& trial : trials_) known.push_back(&trial);
    own_ = with_prior(known).train(kFeatures, 24, "3", "1");
    trained_on_ = trials_.size();
  }
  Samples samples = with_prior(trials);
  samples.correct(own_, kFeatures);
  return samples.predicted;
}

double rank_correlation(const std::vector<double>& a, const std::vector<double>& b) {
  const std::vector<double> x = ranks_of(a);
  const std::vector<double> y = ranks_of(b);
  const auto dot = [](const auto& u, const auto& v) { return std::inner_product(u.begin(), u.end(), v.begin(), 0.0); };
  return dot(x, y) / std::sqrt(dot(x, x) * dot(y, y));
}

}  // namespace plait
