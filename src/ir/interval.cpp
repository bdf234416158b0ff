#include "ir/interval.h"

#include <ranges>

#include "ir/index.h"

namespace plait {
namespace {

// Removes one loop's variable from an expression or, with no loop, whatever reads memory.
class Elimination {
 public:
  explicit Elimination(const Range* loop) : loop_(loop) {}

  [[nodiscard]] Expr bound(const Expr& e, bool upper) const {
    if (!e || !varies(e)) return e;
    const Expr lifted = lift_extremes(e);
    if (lifted.is(Op::Min) || lifted.is(Op::Max)) return of_extreme(lifted->op, lifted->args, upper);
    const Linear sum(lifted);
    Linear result;
    result.offset = sum.offset;
    for (const auto& [atom, factor] : sum.terms) {
      const Expr part = varies(atom) ? of_atom(atom, upper == (factor > 0)) : atom;
      if (!part) return {};
      result.add(part, factor);
    }
    return lift_extremes(result.expr());
  }

 private:
  [[nodiscard]] bool varies(const Expr& e) const {
    return loop_ != nullptr ? mentions(e, loop_->var) : contains(e, Op::Load) || contains(e, Op::Checked);
  }

  [[nodiscard]] Expr of_extreme(Op op, const Exprs& args, bool upper) const {
    const bool any_will_do = (op == Op::Min) == upper;
    Exprs bounds;
    for (const Expr& arg : args) {
      if (const Expr part = bound(arg, upper)) {
        bounds.push_back(part);
      } else if (!any_will_do) {
        return {};
      }
    }
    return bounds.empty() ? Expr() : apply(op, bounds);
  }

  [[nodiscard]] Expr of_atom(const Expr& atom, bool upper) const {
    const Op wider = upper ? Op::Max : Op::Min;
    const Op tighter = upper ? Op::Min : Op::Max;
    switch (atom->op) {
      case Op::Var: return upper ? (loop_->hi ? loop_->hi - 1 : Expr()) : loop_->lo;
      case Op::Min:
      case Op::Max: return of_extreme(atom->op, atom->args, upper);
      case Op::Select: return of_extreme(wider, {atom[1], atom[2]}, upper);
      case Op::Opaque: return bound(stated_bound(atom, upper), upper);
      case Op::Checked: return of_extreme(tighter, {atom[0], stated_bound(atom, upper)}, upper);
      case Op::Mod: return atom[1].is(Op::Const) ? Expr(upper ? atom[1]->value - 1 : 0) : Expr();
      case Op::Div: {
        const Expr numerator = atom[1].is(Op::Const) ? bound(atom[0], upper) : Expr();
        return numerator ? numerator / atom[1] : Expr();
      }
      default: return {};
    }
  }

  const Range* loop_;
};

}  // namespace

Expr extreme_over(const Expr& e, std::span<const Range> loops, Side side) {
  const bool upper = side == Side::Highest;
  Expr result = e;
  for (const Range& loop : std::views::reverse(loops)) result = Elimination(&loop).bound(result, upper);
  result = Elimination(nullptr).bound(result, upper);
  return result ? lift_extremes(result) : result;
}

Expr inside(std::span<const Range> loops) {
  Exprs conditions;
  for (const Range& loop : loops) {
    if (loop.lo && loop.hi && constant_difference(loop.hi, loop.lo) == 1) {
      conditions.push_back(eq(loop.var, loop.lo));
      continue;
    }
    if (loop.lo) conditions.push_back(le(loop.lo, loop.var));
    if (loop.hi) conditions.push_back(lt(loop.var, loop.hi));
  }
  return all_of(conditions);
}

Exprs variables_of(std::span<const Range> loops) {
  Exprs vars;
  for (const Range& loop : loops) vars.push_back(loop.var);
  return vars;
}

}  // namespace plait
