// Integer sums wrap, and so obey the laws of algebra. A quantized product sum((a + p) * (b + q)) is therefore the
// product of the bytes themselves, which has an instruction, and two sums along one operand each.
#include <algorithm>
#include <utility>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

struct Operand {
  Expr narrow;
  Expr offset;  // absent if it has none
};

class ZeroPoints {
 public:
  explicit ZeroPoints(Form& form) : form_(form) {}

  Expr operator()(const Expr& e, const Surroundings& around) {
    if (!contains(e, Op::Reduce)) return e;
    if (!e.is(Op::Reduce) || !is_integer(e.scalar()) || bytes_of(e.scalar()) != 4 || form_.is_risky(e)) return {};
    const Reduction sum(e);
    if (!sum.step.is(Op::Add) || sum.step[0] != sum.total || !sum.step[1].is(Op::Mul) ||
        mentions(sum.step[1], sum.total) || !is_steady_range(sum))
      return {};
    const auto a = operand(sum.step[1][0], sum, around);
    const auto b = operand(sum.step[1][1], sum, around);
    const auto has_own_loop = [&](const Operand& one, const Operand& other) {
      return std::ranges::any_of(around.loops, [&](const Range& loop) {
        return mentions(one.narrow, loop.var) && !mentions(other.narrow, loop.var);
      });
    };
    if (!a || !b || (!a->offset && !b->offset) || !has_own_loop(*a, *b) || !has_own_loop(*b, *a)) return {};
    Expr result = Reduction(sum.loops, sum.total, sum.start, sum.total + a->narrow * b->narrow, false).expr();
    if (b->offset) result = result + b->offset * summed(a->narrow, sum);
    if (a->offset) result = result + a->offset * summed(b->offset ? b->narrow + b->offset : b->narrow, sum);
    return result;
  }

 private:
  static bool is_steady_range(const Reduction& sum) {
    return std::ranges::all_of(sum.loops, [](const Range& loop) { return is_steady(loop.lo) && is_steady(loop.hi); });
  }

  // The value of a plain let in place of a read of it.
  [[nodiscard]] Expr seen_through(const Expr& e) const {
    if (!e.is(Op::Load) || form_.buffer(e->name).kind != BufferKind::Let) return e;
    const Statement& let = form_.statements()[form_.users(e->name)[0]];
    const bool is_plain = is_true(let.condition) && !form_.reads_mutable(let.value) && !contains(let.value, Op::Reduce);
    return is_plain ? substitute(let.value, let.bindings(indices_of(e))) : e;
  }

  [[nodiscard]] std::optional<Operand> operand(const Expr& factor, const Reduction& sum,
                                               const Surroundings& around) const {
    const auto is_narrow = [](const Expr& e) {
      return e.is(Op::Cast) && e[0].is(Op::Load) && is_integer(e[0].scalar()) && bytes_of(e[0].scalar()) <= 2;
    };
    // It will be read even where the sum has no terms.
    const auto is_offset = [&](const Expr& e) {
      const auto is_argument = [&](const Read& read) {
        return form_.buffer(read.load->name).is_argument() && std::ranges::all_of(indices_of(read.load), is_affine);
      };
      return !mentions_any(e, variables_of(sum.loops)) && !contains(e, Op::Reduce) &&
             std::ranges::all_of(reads_in(e), is_argument) &&
             form_.reads_inside(e, both(inside(around.loops), around.condition));
    };
    const Expr e = seen_through(factor);
    if (is_narrow(e)) return Operand{e};
    if (e.is(Op::Add) && is_narrow(e[1]) && is_offset(e[0])) return Operand{e[1], e[0]};
    if ((e.is(Op::Add) || e.is(Op::Sub)) && is_narrow(e[0]) && is_offset(e[1]))
      return Operand{e[0], e.is(Op::Sub) ? -e[1] : e[1]};
    return std::nullopt;
  }

  Expr summed(const Expr& term, const Reduction& like) {
    ExprMap<Expr> names;
    std::vector<Range> loops = like.loops;
    for (Range& loop : loops) {
      const Expr fresh = form_.new_loop(loop.var);
      names[std::exchange(loop.var, fresh)] = fresh;
    }
    const Expr total = variable(form_.unique("total"), term.scalar());
    return Reduction(loops, total, constant(term.scalar(), 0), total + substitute(term, names), false).expr();
  }

  Form& form_;
};

}  // namespace

void take_out_zero_points(Form& form) {
  for (Statement& statement : form.statements())
    statement.value = rewrite_in_place(statement.value, {statement.loops, boolean(true)}, ZeroPoints(form));
  form.tidy();
}

}  // namespace plait::normal
