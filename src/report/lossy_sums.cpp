#include "report/lossy_sums.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ir/exits.h"
#include "ir/index.h"

namespace plait {
namespace {

constexpr double kMostTermsInHalves = 16;
constexpr double kMostTermsInSingles = 1e6;

class LossFinder {
 public:
  explicit LossFinder(const std::map<std::string, int64_t>& sizes) {
    for (const auto& [name, value] : sizes) sizes_[variable(name)] = value;
  }

  void look_at(const Statement& statement) {
    if (statement.combine == Op::Add && !statement.value.is(Op::Tree) &&
        std::ranges::all_of(statement.indices, is_affine)) {
      double terms = 1;
      for (const Range& loop : statement.loops)
        terms *= mentions(statement.target(), loop.var) ? 1 : length(loop.lo, loop.hi);
      judge(statement.value.scalar(), terms, statement.where);
    }
    visit(statement.value, [&](const Expr& e) {
      double terms = 1;
      for (Expr fold = e; fold.is(Op::Reduce); fold = Expr(fold[5])) {
        terms *= length(fold[1], fold[2]);
        if (combine_of(fold[5], fold[3]) == Op::Add) judge(e.scalar(), terms, statement.where);
        if (fold[5].is(Op::Reduce) && fold[5][4] != fold[3]) break;
      }
      return contains(e, Op::Reduce);
    });
  }

  std::vector<LossySum> found;

 private:
  // Not a number if it is not known.
  [[nodiscard]] double length(const Expr& lo, const Expr& hi) const {
    const auto steps = lo && hi == without_exit(hi) ? substitute(hi - lo, sizes_).integer() : std::nullopt;
    return steps ? static_cast<double>(*steps) : NAN;
  }

  void judge(Scalar scalar, double terms, const Span& where) {
    const bool loses =
        is_half(scalar) ? !(terms <= kMostTermsInHalves) : scalar == Scalar::F32 && terms >= kMostTermsInSingles;
    if (!loses || (!found.empty() && found.back().where.begin == where.begin)) return;
    const std::string count = std::isnan(terms) ? "" : fmt::format(" of {:.0f} terms", terms);
    const int bits = scalar == Scalar::F32 ? 24 : scalar == Scalar::F16 ? 11 : 8;
    found.push_back({where,
                     fmt::format("this {} sum{} can lose its small terms: added in order, ones would stop at {}",
                                 to_string(scalar), count, 1 << bits),
                     is_half(scalar) ? "convert its terms with f32(...), or use tree_sum"
                                     : "use tree_sum, or convert its terms with f64(...)"});
  }

  ExprMap<Expr> sizes_;
};

}  // namespace

std::vector<LossySum> lossy_sums(const Algorithm& algorithm, const std::map<std::string, int64_t>& sizes) {
  LossFinder finder(sizes);
  for (const Statement& statement : algorithm.statements) finder.look_at(statement);
  return std::move(finder.found);
}

}  // namespace plait
