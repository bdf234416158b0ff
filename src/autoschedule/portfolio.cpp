// Calls are drawn at random, though alike on every run. Some get a schedule made for them, the cost judges each
// schedule on all of the calls, and tests on single sizes are added for as long as they save much time.
#include "autoschedule/portfolio.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <numeric>
#include <random>
#include <ranges>

#include "autoschedule/search.h"
#include "ir/index.h"
#include "schedule/build_nest.h"

namespace plait {
namespace {

// The sizes of the corpus are spread about like these.
constexpr std::array<int64_t, 24> kLikelySizes = {2,    4,    6,    8,    16,    24,     32,     48,
                                                  64,   96,   128,  200,  320,   480,    720,    1040,
                                                  1360, 2000, 3000, 8000, 32000, 120000, 600000, 4000000};
constexpr std::array<int64_t, 5> kLikelyWindows = {3, 5, 9, 21, 64};
constexpr std::array<int64_t, 10> kLikelyChannels = {2, 2, 4, 4, 8, 16, 32, 64, 128, 256};
constexpr ptrdiff_t kFirstLikelyAxis = 6;
constexpr std::array<int64_t, 6> kThresholds = {6, 16, 40, 100, 400, 4096};
// From some hundreds of microseconds to some tens of milliseconds.
constexpr double kLeastLikelyWork = 0x1p24;
constexpr double kMostLikelyWork = 0x1p31;
constexpr double kMostLikelyElements = 0x1p25;
constexpr int kMostDraws = 3000;
constexpr size_t kMostCalls = 32;
constexpr size_t kMostCandidates = 10;
// A long kernel gets fewer of each.
constexpr size_t kStatementsInCalls = 400;
constexpr size_t kStatementsInCandidates = 80;
constexpr size_t kStatementsInClasses = 48;
constexpr size_t kMostChosenClasses = 5;
// A class must save this much, as a logarithm for each of all calls. Smaller differences on one call are not believed.
constexpr double kLeastMeanGain = 0.025;
constexpr double kDoubtOfTheCost = 0.1;

using Dimensions = std::set<std::pair<std::string, size_t>>;

// The dimensions of arrays that are read, perhaps through lets, at an index of this kind.
Dimensions dimensions_read_at(const Algorithm& algorithm, bool (*is_of_kind)(const Expr& index)) {
  Dimensions dimensions;
  for (const Statement& statement : algorithm.statements | std::views::reverse) {
    Exprs counters;
    for (size_t d = 0; d < statement.indices.size(); ++d) {
      if (dimensions.contains({statement.buffer, d}) && statement.indices[d].is(Op::Var))
        counters.push_back(statement.indices[d]);
    }
    for (const Read& read : reads_in(statement.value)) {
      for (size_t d = 0; const Expr& index : indices_of(read.load)) {
        if (index.is(Op::Var) ? mentions_any(index, counters) : !index.is(Op::Const) && is_of_kind(index))
          dimensions.emplace(read.load->name, d);
        ++d;
      }
    }
  }
  return dimensions;
}

// The sizes along which images and signals run: neighbours are read there, or a picture is sampled.
ExprSet axes_of(const Algorithm& algorithm) {
  const Dimensions sampled = dimensions_read_at(algorithm, [](const Expr& index) { return !is_affine(index); });
  Dimensions dimensions = dimensions_read_at(algorithm, [](const Expr& index) { return is_affine(index); });
  for (const auto& [name, d] : sampled) {
    if (!sampled.contains({name, d + 1}) || !algorithm.buffers.at(name).is_argument()) continue;
    for (const auto& [other, array] : algorithm.buffers) {
      if (other == name || (array.is_mutable() && array.rank() == algorithm.buffers.at(name).rank()))
        dimensions.insert({{other, d}, {other, d + 1}});
    }
  }
  ExprSet axes;
  for (const auto& [name, d] : dimensions) {
    if (const Buffer& array = algorithm.buffers.at(name); array.is_argument()) axes.insert(array.extents[d]);
  }
  return axes;
}

// The other sizes of the arguments that have such dimensions.
ExprSet channels_of(const Algorithm& algorithm, const ExprSet& axes) {
  const auto is_axis = [&](const Expr& size) { return axes.contains(size); };
  ExprSet channels;
  for (const auto& [name, array] : algorithm.buffers) {
    if (array.is_argument() && std::ranges::any_of(array.extents, is_axis))
      std::ranges::remove_copy_if(array.extents, std::inserter(channels, channels.end()), is_axis);
  }
  return channels;
}

double work_at(const Problem& problem, Iteration at) {
  double work = 0;
  for (const Sketch& sketch : problem.sketches) {
    double points = 1;
    for (size_t i = 0; i < sketch.loops.size(); ++i) {
      const Range& range = sketch.statement->loops[i].lo ? sketch.statement->loops[i] : sketch.loops[i].range;
      const bool is_known = range.lo && !contains(range.hi - range.lo, Op::Load);
      const int64_t trips = is_known ? at.value(range.hi) - at.value(range.lo) : std::llround(sketch.loops[i].trips);
      at.at[range.var] = (is_known ? at.value(range.lo) : 0) + (trips / 2);
      points *= static_cast<double>(std::max<int64_t>(trips, 0));
    }
    work += points * sketch.work() / sketch.points();
  }
  return work;
}

bool is_likely(const Problem& problem, const Iteration& at) {
  const auto fits = [&](const auto& entry) {
    double elements = 1;
    for (const Expr& extent : entry.second.is_argument() ? entry.second.extents : Exprs())
      elements *= static_cast<double>(std::max<int64_t>(at.value(extent), 0));
    return elements > 0 && elements <= kMostLikelyElements;
  };
  if (!std::ranges::all_of(problem.algorithm.buffers, fits)) return false;
  const double work = work_at(problem, at);
  return work >= kLeastLikelyWork && work <= kMostLikelyWork &&
         at.value(problem.algorithm.signature.preconditions()) != 0;
}

std::vector<TypicalSizes> likely_calls(const Problem& problem, const Exprs& open, const Exprs& windows,
                                       const Expr& is_small, size_t most) {
  const ExprSet axes = axes_of(problem.algorithm);
  const ExprSet channels = channels_of(problem.algorithm, axes);
  const Exprs required = conjuncts(problem.algorithm.signature.preconditions());
  std::minstd_rand dice;  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): alike on every run
  const auto pick = [&](ptrdiff_t lo, ptrdiff_t hi) { return lo + (static_cast<ptrdiff_t>(dice()) % (hi - lo)); };
  std::vector<TypicalSizes> calls;
  for (int draw = 0; draw < kMostDraws && calls.size() < most; ++draw) {
    Iteration at;
    // Axes are about equally long, and half of the other sizes are like them.
    const ptrdiff_t scale = pick(kFirstLikelyAxis, std::ssize(kLikelySizes) - 1);
    for (const Expr& size : open) {
      const bool is_alike = axes.contains(size) || pick(0, 2) == 0;
      at.at[size] = channels.contains(size)
                        ? kLikelyChannels.at(pick(0, std::ssize(kLikelyChannels)))
                        : kLikelySizes.at(is_alike ? pick(scale - 1, scale + 2) : pick(0, std::ssize(kLikelySizes)));
    }
    for (const Expr& size : windows) at.at[size] = kLikelyWindows.at(pick(0, std::ssize(kLikelyWindows)));
    // One size may follow from the others.
    for (const Expr& test : required) {
      const auto is_solved = [&](const Expr& size) { return std::abs(factor_of(test[0], size).value_or(0)) == 1; };
      const auto size = test.is(Op::IsZero) ? std::ranges::find_if(open, is_solved) : open.end();
      if (size != open.end()) at.at[*size] -= at.value(test[0]) * factor_of(test[0], *size).value_or(0);
    }
    if (at.value(is_small) == 0 && is_likely(problem, at) && std::ranges::count(calls, at.at, &TypicalSizes::own) == 0)
      calls.push_back({kTypicalSize, at.at});
  }
  return calls;
}

// A schedule, the call that it was made for, and the logarithm of its cost for every call.
struct Candidate {
  size_t call;
  std::vector<double> costs;
};

std::vector<Candidate> candidates_for(std::deque<Problem>& calls, size_t most) {
  std::vector<Candidate> candidates;
  std::set<std::string> seen;
  for (size_t call = 0, spent = 0; call < calls.size() && spent < most; ++call, ++spent) {
    Problem& problem = calls[call];
    const int proofs = problem.proofs_left;
    const Directives directives = propose(problem, {}).directives;
    spent += (proofs - problem.proofs_left) / 8;
    if (!seen.insert(to_string(directives)).second) continue;
    const Nest nest = build_nest(problem.algorithm, directives);
    Candidate& candidate = candidates.emplace_back(call);
    for (const Problem& other : calls)
      candidate.costs.push_back(std::log(std::max(cost_under(other, directives, nest).cycles(), 1.0)));
  }
  return candidates;
}

}  // namespace

std::vector<SizeClass> portfolio(const std::shared_ptr<const Algorithm>& form, const Target& target, const Exprs& open,
                                 const Exprs& windows, const Expr& is_small) {
  const size_t statements = form->statements.size();
  std::deque<Problem> calls;
  for (TypicalSizes& sizes : likely_calls(Problem(form, target), open, windows, is_small,
                                          std::clamp<size_t>(kStatementsInCalls / statements, 8, kMostCalls)))
    calls.emplace_back(form, target, std::move(sizes));
  const std::vector<Candidate> candidates =
      candidates_for(calls, std::clamp<size_t>(kStatementsInCandidates / statements, 3, kMostCandidates));
  if (candidates.empty()) return {};
  const auto total = [](const Candidate& each) { return std::accumulate(each.costs.begin(), each.costs.end(), 0.0); };
  const Candidate& usual = *std::ranges::min_element(candidates, {}, total);
  std::vector<SizeClass> classes = {{boolean(true), calls[usual.call].typical}};
  std::vector<double> costs = usual.costs;
  Exprs tests;
  for (const Exprs& sizes : {open, windows}) {
    for (const Expr& size : sizes) {
      for (const int64_t threshold : kThresholds) tests.insert(tests.end(), {le(size, threshold), lt(threshold, size)});
    }
  }
  while (classes.size() < std::min(kMostChosenClasses, kStatementsInClasses / statements)) {
    double most = kLeastMeanGain * static_cast<double>(calls.size());
    std::pair<const Candidate*, Expr> best;
    for (const Expr& test : tests) {
      for (const Candidate& each : candidates) {
        double gain = 0;
        for (size_t call = 0; call < calls.size(); ++call)
          gain += calls[call].sizes.value(test) != 0 ? costs[call] - each.costs[call] - kDoubtOfTheCost : 0;
        if (gain > most && calls[each.call].sizes.value(test) != 0) most = gain, best = {&each, test};
      }
    }
    if (best.first == nullptr) break;
    classes.insert(classes.begin(), {best.second, calls[best.first->call].typical});
    for (size_t call = 0; call < calls.size(); ++call)
      costs[call] = calls[call].sizes.value(best.second) != 0 ? best.first->costs[call] : costs[call];
  }
  return classes;
}

}  // namespace plait
