#include "tune/ranker.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "runtime/openmp.h"
#include "support/process.h"
#include "tune/space.h"

namespace plait {
namespace {

// How much slower than auto matters little, and a failure counts as that slow.
constexpr float kWorst = 0.7F;
// The analytical model is believed this far before anything corrects it.
constexpr float kTrustInModel = 0.3F;
constexpr size_t kFewestForPrior = 50;
constexpr size_t kFewestOwn = 4;

// The system's, or that of a Python package beside the wheel.
void* xgboost() {
  static void* const kLibrary = [] {
    const std::string packaged = std::filesystem::path(own_binary()).parent_path() / "../../xgboost/lib/libxgboost.so";
    void* library = nullptr;
    for (const char* file : {"libxgboost.so.0", "libxgboost.so", packaged.c_str()})
      library = library != nullptr ? library : ::dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    return library;
  }();
  return kLibrary;
}

// The arguments must have the types of XGBoost's c_api.h, in which counts are uint64_t and handles are void*.
template <typename... Arguments>
bool try_xgboost(const char* name, Arguments... arguments) {
  static const OpenMp kOpenMp = OpenMp::of_library(xgboost());
  // Its threads would spin while a candidate is timed, so it gets none.
  const OpenMpThreads alone(kOpenMp, 1);
  auto* function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(xgboost(), name));
  return function != nullptr && function(arguments...) == 0;
}

template <typename... Arguments>
void call_xgboost(const char* name, Arguments... arguments) {
  if (try_xgboost(name, arguments...)) return;
  const std::string_view reason = reinterpret_cast<const char* (*)()>(::dlsym(xgboost(), "XGBGetLastError"))();
  throw Error(ErrorKind::Target, fmt::format("XGBoost failed in {}: {}", name, reason.substr(0, reason.find('\n'))), {},
              "the other strategies do not need it");
}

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
    void* handle = nullptr;
    call_xgboost("XGDMatrixCreateFromMat", cells.data(), trials.size(), width, NAN, &handle);
    std::shared_ptr<void> owned(handle, [](void* held) { try_xgboost("XGDMatrixFree", held); });
    call_xgboost("XGDMatrixSetFloatInfo", handle, "base_margin", predicted.data(), predicted.size());
    return owned;
  }

  // Trees that correct the predictions.
  [[nodiscard]] std::shared_ptr<void> train(size_t width, int rounds, const char* depth, const char* least_leaf) const {
    const std::shared_ptr<void> data = matrix(width);
    void* handle = data.get();
    std::vector<float> labels;
    for (const Trial* trial : trials) labels.push_back(label_of(*trial));
    call_xgboost("XGDMatrixSetFloatInfo", handle, "label", labels.data(), labels.size());
    void* booster = nullptr;
    call_xgboost("XGBoosterCreate", &handle, uint64_t{1}, &booster);
    std::shared_ptr<void> owned(booster, [](void* held) { try_xgboost("XGBoosterFree", held); });
    const std::map<std::string, const char*> settings = {{"objective", "reg:squarederror"},
                                                         {"tree_method", "exact"},
                                                         {"max_depth", depth},
                                                         {"min_child_weight", least_leaf},
                                                         {"eta", "0.25"},
                                                         {"colsample_bylevel", "0.7"},
                                                         {"nthread", "1"},
                                                         {"verbosity", "0"}};
    for (const auto& [name, value] : settings) call_xgboost("XGBoosterSetParam", booster, name.c_str(), value);
    for (int round = 0; round < rounds; ++round) call_xgboost("XGBoosterUpdateOneIter", booster, round, handle);
    return owned;
  }

  void correct(const std::shared_ptr<void>& booster, size_t width) {
    if (!booster || trials.empty()) return;
    const std::shared_ptr<void> data = matrix(width);
    const char* how =
        R"({"type": 1, "training": false, "iteration_begin": 0, "iteration_end": 0, "strict_shape": false})";
    const uint64_t* shape = nullptr;
    uint64_t rank = 0;
    const float* results = nullptr;
    call_xgboost("XGBoosterPredictFromDMatrix", booster.get(), data.get(), how, &shape, &rank, &results);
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
