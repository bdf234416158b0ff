// The quick prover, the algebra and interval arithmetic may give up, but never claim what enumeration denies.
#include "ir/facts.h"

#include <gmock/gmock.h>

#include "ir/evaluate.h"
#include "ir/interval.h"
#include "ir/print.h"
#include "random/dice.h"
#include "support/budget.h"
#include "testing/errors.h"

namespace plait {
namespace {

constexpr int kSeeds = 600;
using Values = std::array<int64_t, 3>;

const Exprs& variables() {
  static const Exprs all = {variable("n"), variable("i"), variable("j")};
  return all;
}

// An expression, and its value worked out without the algebra.
struct Drawn {
  Expr expr;
  std::function<int64_t(const Values&)> value;
};

Drawn draw(Dice& dice, size_t visible, int depth) {
  const int k = dice.pick({-3, -2, -1, 2, 3, 4, 6});
  if (depth == 0) {
    const size_t which = dice.below(visible + 1);
    if (which == visible) return {k, [k](const Values&) { return k; }};
    return {variables()[which], [which](const Values& at) { return at[which]; }};
  }
  const Drawn a = draw(dice, visible, depth - 1);
  const Drawn b = draw(dice, visible, dice.between(0, depth - 1));
  const auto made = [&](const Expr& e, auto rule) {
    return Drawn{e, [=](const Values& at) -> int64_t { return rule(a.value(at), b.value(at)); }};
  };
  switch (dice.between(0, 8)) {
    case 0: return made(a.expr - b.expr, std::minus());
    case 1: return made(a.expr * k, [k](int64_t x, int64_t) { return x * k; });
    case 2: return made(a.expr / k, [k](int64_t x, int64_t) { return floor_div(x, k); });
    case 3: return made(a.expr % k, [k](int64_t x, int64_t) { return floor_mod(x, k); });
    case 4: return made(min(a.expr, b.expr), [](int64_t x, int64_t y) { return std::min(x, y); });
    case 5: return made(max(a.expr, b.expr), [](int64_t x, int64_t y) { return std::max(x, y); });
    case 6: return made(select(lt(a.expr, b.expr), a.expr, k), [k](int64_t x, int64_t y) { return x < y ? x : k; });
    default: return made(a.expr + b.expr, std::plus());
  }
}

int64_t value_at(const Expr& e, const Values& at) {
  return substitute(e, {{variables()[0], at[0]}, {variables()[1], at[1]}, {variables()[2], at[2]}}).integer().value();
}

// Three nested loops with random bounds, every point inside them, and an expression of their counters.
struct Problem {
  explicit Problem(int seed) {
    Dice dice(seed);
    loops.push_back({variables()[0], 0, 5});
    for (size_t depth = 1; depth < 3; ++depth)
      loops.push_back({variables()[depth], draw(dice, depth, 1).expr - 1, draw(dice, depth, 1).expr + 2});
    for (const Range& loop : loops) facts.bind(loop.var, loop.lo, loop.hi);
    add_points({}, 0);
    drawn = draw(dice, 3, 3);
  }

  void add_points(Values at, size_t depth) {
    if (depth == loops.size()) return points.push_back(at);
    const int64_t hi = value_at(loops[depth].hi, at);
    for (at[depth] = value_at(loops[depth].lo, at); at[depth] < hi; ++at[depth]) add_points(at, depth + 1);
  }

  std::vector<Range> loops;
  Facts facts;
  std::vector<Values> points;
  Drawn drawn;
};

TEST(Facts, RewritingKeepsValues) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const Problem problem(seed);
    const Expr& e = problem.drawn.expr;
    const Expr test = problem.facts.simplify(expand_extremes(non_negative(e)));
    for (const Expr& form : {e, lift_extremes(e), problem.facts.simplify(e)}) {
      for (const Values& at : problem.points) ASSERT_EQ(value_at(form, at), problem.drawn.value(at)) << to_string(e);
    }
    for (const Values& at : problem.points) ASSERT_EQ(value_at(test, at) != 0, problem.drawn.value(at) >= 0) << seed;
  }
}

TEST(Facts, BoundsHoldAtEveryPoint) {
  int bounded = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const Problem problem(seed);
    const auto lowest = problem.facts.lowest(problem.drawn.expr);
    const auto highest = problem.facts.highest(problem.drawn.expr);
    bounded += lowest && highest ? 1 : 0;
    for (const Values& at : problem.points) {
      ASSERT_LE(lowest.value_or(-kUnbounded), problem.drawn.value(at)) << seed;
      ASSERT_GE(highest.value_or(kUnbounded), problem.drawn.value(at)) << seed;
    }
  }
  EXPECT_GT(bounded, kSeeds * 9 / 10);
}

TEST(Interval, ExtremesHoldAtEveryPointAndMentionNoLoop) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const Problem problem(seed);
    const auto inner = std::span(problem.loops).subspan(1);
    const Expr lowest = extreme_over(problem.drawn.expr, inner, Side::Lowest);
    const Expr highest = extreme_over(problem.drawn.expr, inner, Side::Highest);
    ASSERT_TRUE(lowest && highest) << seed;
    ASSERT_FALSE(mentions_any(highest - lowest, variables_of(inner))) << seed;
    for (const Values& at : problem.points) {
      ASSERT_LE(value_at(lowest, at), problem.drawn.value(at)) << seed;
      ASSERT_GE(value_at(highest, at), problem.drawn.value(at)) << seed;
    }
  }
}

TEST(Facts, SeesThroughTiles) {
  const Expr& n = variables()[0];
  const Expr& tile = variables()[1];
  const Expr& lane = variables()[2];
  Facts facts;
  facts.bind(n, 0, {});
  facts.bind(tile, 0, n / 8);
  facts.bind(lane, 0, 8);
  EXPECT_TRUE(facts.proves(lt(tile * 8 + lane, n)));
  EXPECT_FALSE(facts.proves(lt(tile * 8 + lane + 1, n)));
  EXPECT_TRUE(facts.simplify((tile * 8 + lane) % 8) == lane);
  EXPECT_EQ(facts.highest(n), std::nullopt);
}

TEST(Extreme, OfVeryManyTermsCountsAgainstTheBudget) {
  Exprs terms;
  for (int64_t factor = 1; factor <= 2000; ++factor) terms.push_back(variables()[1] * factor);
  const WorkBudget budget(100000);
  EXPECT_THAT([&] { return apply(Op::Min, terms); }, fails_with(ErrorKind::Limit, "budget"));
}

}  // namespace
}  // namespace plait
