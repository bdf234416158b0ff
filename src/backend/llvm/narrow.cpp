#include "backend/llvm/narrow.h"

#include <algorithm>

namespace plait {
namespace {

// A value of a wider type, and the same in 16 bits.
struct Narrow {
  int64_t least = 0;
  int64_t most = 0;
  Expr bits;  // as a u16, in two's complement; absent if it does not fit
  bool is_computed = false;

  [[nodiscard]] Scalar scalar() const { return least < 0 ? Scalar::I16 : Scalar::U16; }
};

bool fits_16_bits(int64_t least, int64_t most) {
  return least >= 0 ? most <= UINT16_MAX : least >= INT16_MIN && most <= INT16_MAX;
}

class Narrower {
 public:
  Expr operator()(const Expr& e) {
    if (e.lanes() == 1 || e->args.empty() || e.is(Op::Load) || e.is(Op::Gather) || e.is(Op::Dot)) return e;
    if (const auto found = done_.find(e); found != done_.end()) return found->second;
    const Narrow own = narrow(e);
    if (own.bits && own.is_computed) return done_[e] = cast(e.scalar(), bitcast(own.scalar(), own.bits));
    Exprs args = e->args;
    for (Expr& arg : args) arg = (*this)(arg);
    if (e.is(Op::Eq) || e.is(Op::Lt) || e.is(Op::Le)) {
      if (const auto type = common_type(narrow(e[0]), narrow(e[1])))
        args = {bitcast(*type, narrow(e[0]).bits), bitcast(*type, narrow(e[1]).bits)};
    }
    return done_[e] = rebuild(e, std::move(args));
  }

 private:
  static std::optional<Scalar> common_type(const Narrow& a, const Narrow& b) {
    const int64_t least = std::min(a.least, b.least);
    if (!a.bits || !b.bits || !fits_16_bits(least, std::max(a.most, b.most))) return std::nullopt;
    return least < 0 ? Scalar::I16 : Scalar::U16;
  }

  Narrow narrow(const Expr& e) {
    if (!is_integer(e.scalar()) || e.scalar() == Scalar::Index || bits_of(e.scalar()) <= 16) return {};
    if (const auto found = narrowed_.find(e); found != narrowed_.end()) return found->second;
    Narrow result = compute(e);
    if (!fits_16_bits(result.least, result.most) || (result.least < 0 && !is_signed(e.scalar()))) result = {};
    return narrowed_[e] = result;
  }

  Narrow compute(const Expr& e) {
    if (e.is(Op::Const)) return {e->value, e->value, constant(Scalar::U16, e->value, e.lanes())};
    if (e.is(Op::Cast) && e[0].scalar() != Scalar::Index && !is_float(e[0].scalar())) {
      const Scalar from = e[0].scalar();
      if (from != Scalar::Bool && bits_of(from) > 16) return narrow(e[0]);
      return {static_cast<int64_t>(lowest_of(from)), static_cast<int64_t>(highest_of(from)),
              cast(Scalar::U16, (*this)(e[0]))};
    }
    const bool is_binary = (e->op >= Op::Add && e->op <= Op::Max) || e.is(Op::Shr) || e.is(Op::Shl) || e.is(Op::BitAnd);
    if (!is_binary && !e.is(Op::Select) && !e.is(Op::Abs) && !e.is(Op::Neg)) return {};
    const Narrow a = narrow(e[e.is(Op::Select) ? 1 : 0]);
    const Narrow b = e.is(Op::Shr) || e.is(Op::Shl) ? a : narrow(e->args.back());
    if (!a.bits || !b.bits) return {};
    Narrow result = of_operands(e, a, b);
    result.is_computed = true;
    return result;
  }

  Narrow of_operands(const Expr& e, const Narrow& a, const Narrow& b) {
    const auto in = [](Scalar type, Op op, const Expr& x, const Expr& y) {
      return bitcast(Scalar::U16, apply(op, {bitcast(type, x), bitcast(type, y)}));
    };
    const auto number = [&](int64_t value) { return constant(Scalar::U16, value, e.lanes()); };
    const int64_t count = e->args.back().integer().value_or(-1);
    const auto type = common_type(a, b);
    switch (e->op) {
      case Op::Add: return {a.least + b.least, a.most + b.most, a.bits + b.bits};
      case Op::Sub: return {a.least - b.most, a.most - b.least, a.bits - b.bits};
      case Op::Neg: return {-a.most, -a.least, -a.bits};
      case Op::Mul: {
        const auto [least, most] =
            std::minmax({a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most});
        return {least, most, a.bits * b.bits};
      }
      case Op::Abs:
        return {0, std::max(-a.least, a.most), bitcast(Scalar::U16, apply(Op::Abs, {bitcast(a.scalar(), a.bits)}))};
      case Op::Select:
        return {std::min(a.least, b.least), std::max(a.most, b.most), select((*this)(e[0]), a.bits, b.bits)};
      case Op::Min:
        return type ? Narrow{std::min(a.least, b.least), std::min(a.most, b.most), in(*type, Op::Min, a.bits, b.bits)}
                    : Narrow();
      case Op::Max:
        return type ? Narrow{std::max(a.least, b.least), std::max(a.most, b.most), in(*type, Op::Max, a.bits, b.bits)}
                    : Narrow();
      case Op::BitAnd: return b.least >= 0 ? Narrow{0, b.most, apply(Op::BitAnd, {a.bits, b.bits})} : Narrow();
      case Op::Shl:
        return count >= 0 && count < 16
                   ? Narrow{a.least * (1 << count), a.most * (1 << count), apply(Op::Shl, {a.bits, number(count)})}
                   : Narrow();
      case Op::Shr:
        return count >= 0 && count < 16
                   ? Narrow{a.least >> count, a.most >> count, in(a.scalar(), Op::Shr, a.bits, number(count))}
                   : Narrow();
      case Op::Div:
        return count > 0 && a.least >= 0 ? Narrow{a.least / count, a.most / count, a.bits / b.bits} : Narrow();
      case Op::Mod: return count > 0 && a.least >= 0 ? Narrow{0, count - 1, a.bits % b.bits} : Narrow();
      default: return {};
    }
  }

  ExprMap<Expr> done_;
  ExprMap<Narrow> narrowed_;
};

}  // namespace

Expr with_narrow_integers(const Expr& vector) { return contains(vector, Op::Cast) ? Narrower()(vector) : vector; }

}  // namespace plait
