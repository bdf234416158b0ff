// C programs keep indices in i32. That is the arithmetic of indices wherever no step of it can wrap.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

bool is_narrow(const Expr& e) {
  return is_integer(e.scalar()) && e.scalar() != Scalar::Index && bits_of(e.scalar()) <= 32;
}

bool narrows_a_counter(const Expr& whole) {
  bool found = false;
  visit(whole, [&](const Expr& e) {
    found = found || (e.is(Op::Cast) && is_narrow(e) && bits_of(e[0].scalar()) == 64 && !contains(e, Op::Load));
    return !found && contains(e, Op::Cast);
  });
  return found;
}

class Widener {
 public:
  Widener(const Form& form, Expr given) : form_(form), given_(std::move(given)) {}

  Expr operator()(const Expr& whole) {
    return rewrite(whole, [this](const Expr& e) {
      const bool compares = e.is(Op::Eq) || e.is(Op::Lt) || e.is(Op::Le);
      const bool widens = e.is(Op::Opaque) || (e.is(Op::Cast) && e.scalar() == Scalar::I64);
      const Expr first = (compares || widens) && is_narrow(e[0]) && !contains(e, Op::Load) ? index_of(e[0]) : Expr();
      if (!first || widens) return first ? cast(e.scalar(), first) : e;
      const Expr second = index_of(e[1]);
      return second ? apply(e->op, {first, second}) : e;
    });
  }

 private:
  Expr index_of(const Expr& e) {
    if (e.scalar() == Scalar::Index) return is_affine(e) ? e : Expr();
    if (const auto found = known_.find(e); found != known_.end()) return found->second;
    const Expr exact = unwrapped(e);
    const auto fits = [&] {
      return form_.implies(given_, both(le(static_cast<int64_t>(lowest_of(e.scalar())), exact),
                                        le(exact, static_cast<int64_t>(highest_of(e.scalar())))));
    };
    return known_[e] = exact && is_affine(exact) && (!is_narrow(e) || e.is(Op::Const) || fits()) ? exact : Expr();
  }

  Expr unwrapped(const Expr& e) {
    if (e.is(Op::Cast) && is_integer(e[0].scalar()) && (is_narrow(e) || e.scalar() == Scalar::I64))
      return index_of(e[0]);
    if (!is_narrow(e)) return {};
    if (e.is(Op::Const)) return e->value;
    if (!e.is(Op::Select) && (e->op < Op::Add || e->op > Op::Max)) return {};
    const Exprs args = {index_of(e[e->args.size() - 2]), index_of(e->args.back())};
    if (!args[0] || !args[1]) return {};
    if (e.is(Op::Select)) return select(e[0], args[0], args[1]);
    const bool is_scaled = e.is(Op::Mul) || e.is(Op::Div) || e.is(Op::Mod);
    const auto is_small = [](const Expr& part) { return std::abs(part.integer().value_or(kUnbounded)) < (1 << 24); };
    return is_scaled && std::ranges::none_of(args, is_small) ? Expr() : apply(e->op, args);
  }

  const Form& form_;
  Expr given_;
  ExprMap<Expr> known_;
};

}  // namespace

bool widen_counters(Form& form) {
  bool changed = false;
  for (Statement& statement : form.statements()) {
    const PlacedRule rule = [&](const Expr& e, const Surroundings& around) {
      if (!narrows_a_counter(e)) return e;
      return contains(e, Op::Reduce) ? Expr() : Widener(form, affine_part(inside(around.loops)))(e);
    };
    const auto widen = [&](Expr& e) {
      const Expr wide = rewrite_in_place(e, {statement.loops, boolean(true)}, rule);
      changed = changed || (narrows_a_counter(e) && wide != e);
      e = wide;
    };
    widen(statement.value);
    std::ranges::for_each(statement.indices, widen);
    // A test on counters would get ahead of the checks.
    if (!form.is_risky(statement.condition)) widen(statement.condition);
  }
  return changed;
}

}  // namespace plait::normal
