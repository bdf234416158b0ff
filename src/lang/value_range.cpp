#include "lang/value_range.h"

#include <algorithm>
#include <array>

#include "ir/index.h"

namespace plait {
namespace {

using Wide = __int128;

// Loop variables and sizes are taken to stay below the first. No index is taken to stay below less than the second.
constexpr Wide kLargestCounter = Wide{1} << 39;
constexpr Wide kLargestIndex = Wide{1} << 52;
constexpr Wide kLargestFactor = Wide{1} << 32;
// Products of sums are multiplied out, and one with more terms than this stays opaque.
constexpr size_t kMostProductTerms = 64;

// The largest factor or offset in an Index.
Wide largest_number(const Expr& e) {
  const Linear sum(e);
  Wide largest = std::max(Wide{sum.offset}, -Wide{sum.offset});
  for (const auto& term : sum.terms) largest = std::max({largest, Wide{term.factor}, -Wide{term.factor}});
  return largest;
}

Expr as_bound(Wide value) {
  return value > -kLargestIndex && value < kLargestIndex ? Expr(static_cast<int64_t>(value)) : Expr();
}

ValueRange between(Wide least, Wide most) { return {least, most, as_bound(least), as_bound(most)}; }
ValueRange whole_type(Scalar scalar) { return between(lowest_of(scalar), highest_of(scalar)); }

bool fits(const ValueRange& range, Scalar scalar) {
  return range.least >= lowest_of(scalar) && range.most <= highest_of(scalar);
}

// `op` on two bounds. With `either_will_do`, one missing bound leaves the other.
Expr on_bounds(Op op, const Expr& a, const Expr& b, bool either_will_do = false) {
  if (a && b) return apply(op, {a, b});
  if (!either_will_do) return {};
  return a ? a : b;
}

ValueRange hull(const ValueRange& a, const ValueRange& b) {
  return {std::min(a.least, b.least), std::max(a.most, b.most), on_bounds(Op::Min, a.lo, b.lo),
          on_bounds(Op::Max, a.hi, b.hi)};
}

ValueRange product(const ValueRange& a, const ValueRange& b, Scalar scalar) {
  const auto magnitude = [](const ValueRange& r) { return static_cast<double>(std::max(-r.least, r.most)); };
  if (magnitude(a) * magnitude(b) > 0x1p65) return between(lowest_of(scalar) - 1, highest_of(scalar));
  const auto [least, most] = std::minmax({a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most});
  return between(least, most);
}

ValueRange quotient(const ValueRange& a, Wide divisor) {
  const auto divide = [divisor](Wide value) { return (value / divisor) - (value % divisor < 0 ? 1 : 0); };
  // Data can take a counter, or a let's point, past what it is taken to reach. That guess must not shrink to a bound.
  const bool is_large = divisor > kLargestFactor;
  const bool guesses_least = a.least <= -kLargestIndex && (is_large || !a.lo);
  const bool guesses_most = a.most >= kLargestIndex && (is_large || !a.hi);
  ValueRange result = between(divide(guesses_least ? lowest_of(Scalar::I64) : a.least),
                              divide(guesses_most ? std::max(a.most, highest_of(Scalar::I64)) : a.most));
  if (is_large) return result;
  if (a.lo) result.lo = a.lo / static_cast<int64_t>(divisor);
  if (a.hi) result.hi = a.hi / static_cast<int64_t>(divisor);
  return result;
}

ValueRange of_binary(const Expr& e, const ValueRange& a, const ValueRange& b) {
  const bool known_count = b.least == b.most && b.least >= 0 && b.least < bits_of(e.scalar());
  switch (e->op) {
    case Op::Add:
      return {a.least + b.least, a.most + b.most, on_bounds(Op::Add, a.lo, b.lo), on_bounds(Op::Add, a.hi, b.hi)};
    case Op::Sub:
      return {a.least - b.most, a.most - b.least, on_bounds(Op::Sub, a.lo, b.hi), on_bounds(Op::Sub, a.hi, b.lo)};
    case Op::Mul: return product(a, b, e.scalar());
    case Op::Min:
      return {std::min(a.least, b.least), std::min(a.most, b.most), on_bounds(Op::Min, a.lo, b.lo),
              on_bounds(Op::Min, a.hi, b.hi, true)};
    case Op::Max:
      return {std::max(a.least, b.least), std::max(a.most, b.most), on_bounds(Op::Max, a.lo, b.lo, true),
              on_bounds(Op::Max, a.hi, b.hi)};
    case Op::Div:
      if (b.least == b.most && b.least > 0) return quotient(a, b.least);
      return a.least >= 0 && b.least >= 0 ? between(0, a.most) : whole_type(e.scalar());
    case Op::Mod:
      if (b.least < 0) return whole_type(e.scalar());
      return {0, std::max<Wide>(b.most - 1, 0), 0, b.hi ? max(b.hi - 1, 0) : Expr()};
    case Op::BitAnd:
      if (a.least < 0 && b.least < 0) return whole_type(e.scalar());
      return between(0, std::min(a.least < 0 ? b.most : a.most, b.least < 0 ? a.most : b.most));
    case Op::Shr: return known_count ? quotient(a, Wide{1} << b.least) : whole_type(e.scalar());
    case Op::Shl:
      return known_count ? product(a, between(Wide{1} << b.least, Wide{1} << b.least), e.scalar())
                         : whole_type(e.scalar());
    default: return whole_type(e.scalar());
  }
}

}  // namespace

bool IndexMaker::mentions_only_sizes(const Expr& e) const {
  bool only = !contains(e, Op::Load);
  visit(e, [&](const Expr& node) {
    only = only && (!node.is(Op::Var) || sizes_.contains(node));
    return only;
  });
  return only;
}

void IndexMaker::describe(const std::string& buffer, const Exprs& values) {
  if (values.empty() || !is_integer(values[0].scalar())) return;
  ValueRange all = range(values[0]);
  for (const Expr& value : values) all = hull(all, range(value));
  if (all.lo && !mentions_only_sizes(all.lo)) all.lo = as_bound(all.least);
  if (all.hi && !mentions_only_sizes(all.hi)) all.hi = as_bound(all.most);
  cells_[buffer] = all;
}

ValueRange IndexMaker::range(const Expr& e) {
  if (const auto found = known_.find(e); found != known_.end()) return found->second;
  const ValueRange exact = unwrapped_range(e);
  return known_[e] = fits(exact, e.scalar()) ? exact : whole_type(e.scalar());
}

// How far from zero an Index can be.
Wide IndexMaker::reach_of(const Expr& e) {
  if (e.is(Op::Var)) return kLargestCounter;
  if (const auto found = reaches_.find(e); found != reaches_.end()) return found->second;
  const auto magnitude = [](Wide value) { return std::max(value, -value); };
  const Wide most = highest_of(Scalar::I64);
  Wide reach = magnitude(e->value);
  for (size_t i = e.is(Op::Select) ? 1 : 0; i < e->args.size(); ++i) {
    const Wide part = reach_of(e[i]);
    reach = std::min(e.is(Op::Sum) ? reach + (magnitude(e->numbers[i]) * part) : std::max(reach, part), most);
  }
  return reaches_[e] = reach;
}

// The range that `e` would have if its own operation could not wrap.
ValueRange IndexMaker::unwrapped_range(const Expr& e) {
  if (e.is(Op::Const)) {
    const Wide value = e.scalar() == Scalar::U64 ? Wide{static_cast<uint64_t>(e->value)} : e->value;
    return between(value, value);
  }
  if (e.scalar() == Scalar::Index) {
    if (e.is(Op::Mod) && e[1].is(Op::Const)) return {0, e[1]->value - 1, e, e};
    const Wide reach = std::max(reach_of(e), kLargestIndex);
    return {sizes_.contains(e) ? 0 : -reach, reach, e, e};
  }
  if (e.scalar() == Scalar::Bool) return whole_type(Scalar::Bool);
  if (e.is(Op::Load) && cells_.contains(e->name)) return cells_.at(e->name);
  if (e.is(Op::Cast) && !is_float(e[0].scalar())) return range(e[0]);
  if (e.is(Op::Select)) return hull(range(e[1]), range(e[2]));
  if (e.is(Op::Neg)) return between(-range(e[0]).most, -range(e[0]).least);
  if (e.is(Op::PopCount) || e.is(Op::LeadingZeros)) return between(0, bits_of(e.scalar()));
  if (e.is(Op::Abs)) return between(0, std::max(-range(e[0]).least, range(e[0]).most));
  if (e->op >= Op::Add && e->op <= Op::Shr) return of_binary(e, range(e[0]), range(e[1]));
  return whole_type(e.scalar());
}

// Products and quotients of sizes are sizes of a kind: fixed for a call, and so as good as variables to the proof.
Expr IndexMaker::of_sizes(const Expr& e) {
  if (e.is(Op::Cast) && e[0].scalar() == Scalar::Index) return e[0];
  if (e.is(Op::Const)) return as_bound(e->value);
  if (e->op < Op::Add || e->op > Op::Max) return {};
  const Expr a = of_sizes(e[0]);
  const Expr b = a ? of_sizes(e[1]) : a;
  if (!b) return {};
  if (e.is(Op::Mul)) {
    // A large factor, as in a hash, is meant to wrap, and indices do not.
    const bool may_wrap = largest_number(a) * largest_number(b) > kLargestFactor;
    if (may_wrap || Linear(a).terms.size() * Linear(b).terms.size() > kMostProductTerms) return {};
  }
  return apply(e->op, {a, b});
}

Expr IndexMaker::index(const Expr& e) {
  if (e.scalar() == Scalar::Index) return e;
  Expr& known = indices_[e];
  if (!known) known = make_index(e);
  return known;
}

Expr IndexMaker::make_index(const Expr& e) {
  if (e.scalar() == Scalar::I64 && e->height < 12 && mentions_only_sizes(e)) {
    if (Expr size = of_sizes(e)) return size;
  }
  if (fits(unwrapped_range(e), e.scalar())) {
    if (e.is(Op::Cast) && is_integer(e[0].scalar())) return index(e[0]);
    // Sums in narrow types stay whole: their vectors are cheaper than those of indices.
    const bool wide = e.scalar() == Scalar::I64;
    const bool scales = e.is(Op::Mul) && (e[0].is(Op::Const) || e[1].is(Op::Const));
    if (wide && (scales || e.is(Op::Add) || e.is(Op::Sub))) {
      const Expr a = index(e[0]);
      const Expr b = index(e[1]);
      // The parts of a value that fits need not fit themselves.
      const Wide largest = scales ? largest_number(a) * largest_number(b) : largest_number(a) + largest_number(b);
      if (largest < kUnbounded) return apply(e->op, {a, b});
    }
  }
  const ValueRange known = range(e);
  // A u64 above the largest i64 becomes a negative index.
  return fits(known, Scalar::I64) ? opaque(e, known.lo, known.hi) : opaque(e, {}, {});
}

}  // namespace plait
