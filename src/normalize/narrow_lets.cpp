// The language makes a sum of bytes an i32, but a few bytes with small weights fit in 16 bits. Such a let then has
// twice the lanes, in half of the memory.
#include <algorithm>
#include <cmath>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

// Up to this many steps are followed one by one, so that each takes its own weight from a table.
constexpr int64_t kMostFollowedSteps = 32;
constexpr int64_t kMostFollowedInAll = 256;

// Doubles cannot overflow, and are exact in the range that matters.
struct Bounds {
  double least = 0;
  double most = 0;

  static Bounds of_type(Scalar type) {
    return {static_cast<double>(lowest_of(type)), static_cast<double>(highest_of(type))};
  }
  [[nodiscard]] bool fit(Scalar type) const { return of_type(type).least <= least && most <= of_type(type).most; }
  [[nodiscard]] Bounds with(const Bounds& other) const {
    return {std::min(least, other.least), std::max(most, other.most)};
  }
};

class Narrowing {
 public:
  explicit Narrowing(Form& form) : form_(form) {}

  void run() {
    for (Statement& statement : form_.statements()) {
      if (!narrowed_.empty()) rewrite(statement, std::bind_front(&Narrowing::widened, this));
      const Scalar type = statement.value.scalar();
      if (!form_.is_let(statement) || !is_integer(type)) continue;
      followed_ = 0;
      const Bounds bounds = lets_[statement.buffer] = bounds_of(statement.value);
      const Scalar narrow = bounds.least < 0 ? Scalar::I16 : Scalar::U16;
      if (bytes_of(type) <= 2 || !bounds.fit(narrow) || statement.outer == statement.pure ||
          !(statement.value.is(Op::Reduce) || statement.value.is(Op::Add) || statement.value.is(Op::Sub) ||
            statement.value.is(Op::Abs)))
        continue;
      ExprMap<Expr> done;
      statement.value = in_type(narrow, statement.value, done);
      narrowed_[statement.buffer] = form_.buffer(statement.buffer).scalar = narrow;
    }
  }

 private:
  [[nodiscard]] Expr widened(const Expr& e) const {
    if (!e.is(Op::Load) || !narrowed_.contains(e->name)) return e;
    return cast(e.scalar(), load(e->name, narrowed_.at(e->name), indices_of(e)));
  }

  Bounds bounds_of(const Expr& e) {
    if (const auto found = known_.find(e); found != known_.end()) return found->second;
    const Bounds own = unwrapped_bounds(e);
    const bool is_precise = std::max(-own.least, own.most) < 0x1p53;
    return known_[e] = is_precise && own.fit(e.scalar()) ? own : Bounds::of_type(e.scalar());
  }

  [[nodiscard]] Bounds bounds_of_read(const Expr& read) const {
    const Buffer& array = form_.buffer(read->name);
    if (lets_.contains(read->name)) return lets_.at(read->name);
    if (array.kind != BufferKind::Table || array.table.empty() || read.scalar() == Scalar::U64)
      return Bounds::of_type(read.scalar());
    const int64_t place = array.rank() == 1 ? read[0].integer().value_or(-1) : -1;
    const auto [least, most] = std::ranges::minmax(
        place >= 0 && place < std::ssize(array.table) ? std::span(array.table).subspan(place, 1) : array.table);
    return {static_cast<double>(least), static_cast<double>(most)};
  }

  // The accumulator is a variable whose bounds grow step by step.
  Bounds bounds_of_sum(const Expr& sum) {
    const int64_t steps = constant_difference(sum[2], sum[1]).value_or(kUnbounded);
    Bounds total = bounds_of(sum[4]);
    if (steps > kMostFollowedInAll || sum->value != 0) return Bounds::of_type(sum.scalar());
    for (int64_t i = 0; i < steps && total.most - total.least <= UINT16_MAX; ++i) {
      if (++followed_ > kMostFollowedInAll) return Bounds::of_type(sum.scalar());
      const Expr so_far = variable(form_.unique("total"), sum.scalar());
      known_[so_far] = total;
      const Expr counter = steps <= kMostFollowedSteps && sum[1].is(Op::Const) ? sum[1] + i : sum[0];
      total = bounds_of(substitute(sum[5], {{sum[0], counter}, {sum[3], so_far}}));
    }
    return total.most - total.least <= UINT16_MAX ? total : Bounds::of_type(sum.scalar());
  }

  // Only what the checker can follow too: arithmetic in a ring, magnitudes, and choices by the counters.
  Bounds unwrapped_bounds(const Expr& e) {
    if (e.is(Op::Const) && e.scalar() != Scalar::U64)
      return {static_cast<double>(e->value), static_cast<double>(e->value)};
    if (e.is(Op::Load)) return bounds_of_read(e);
    if (e.is(Op::Reduce)) return bounds_of_sum(e);
    if (e.is(Op::Select) && is_exact(e[0])) return bounds_of(e[1]).with(bounds_of(e[2]));
    const bool converts = e.is(Op::Cast) && is_integer(e[0].scalar()) && e[0].scalar() != Scalar::Index;
    if (converts) return bounds_of(e[0]);
    if (!is_ring_operation(e) && !e.is(Op::Abs)) return Bounds::of_type(e.scalar());
    const Bounds a = bounds_of(e[0]);
    const Bounds b = bounds_of(e->args.back());
    if (e.is(Op::Add)) return {a.least + b.least, a.most + b.most};
    if (e.is(Op::Sub)) return {a.least - b.most, a.most - b.least};
    if (e.is(Op::Neg)) return {-a.most, -a.least};
    if (e.is(Op::Abs)) return {0, std::max(-a.least, a.most)};
    const auto [least, most] = std::minmax({a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most});
    return {e[0] == e[1] ? 0 : least, most};
  }

  static bool is_ring_operation(const Expr& e) {
    return e.is(Op::Add) || e.is(Op::Sub) || e.is(Op::Mul) || e.is(Op::Neg);
  }

  // Whether `step` only adds and multiplies on the way from `total`, so that the high bits of that never matter.
  static bool keeps_to_ring(const Expr& step, const Expr& total) {
    if (step == total || !mentions(step, total)) return true;
    const auto keeps = [&](const Expr& arg) { return keeps_to_ring(arg, total); };
    if (step.is(Op::Reduce))
      return !mentions(step[1] + step[2] * 2, total) && keeps(step[4]) && keeps(step[5]) &&
             keeps_to_ring(step[5], step[3]);
    return (is_ring_operation(step) || (step.is(Op::Select) && !mentions(step[0], total))) &&
           std::ranges::all_of(step->args, keeps);
  }

  // The low bits of `e`.
  Expr in_type(Scalar narrow, const Expr& e, ExprMap<Expr>& done) {
    if (const auto found = done.find(e); found != done.end()) return found->second;
    const auto low = [&](size_t i) { return in_type(narrow, e[i], done); };
    Expr result = cast(narrow, e);
    if (is_ring_operation(e)) {
      result = apply(e->op, e.is(Op::Neg) ? Exprs{low(0)} : Exprs{low(0), low(1)});
    } else if (e.is(Op::Select)) {
      result = select(e[0], low(1), low(2));
    } else if (e.is(Op::Cast) && is_integer(e[0].scalar()) && e[0].scalar() != Scalar::Index &&
               bytes_of(e.scalar()) >= 2) {
      result = bytes_of(e[0].scalar()) > 2 ? low(0) : cast(narrow, e[0]);
    } else if (e.is(Op::Abs) && std::max(-bounds_of(e[0]).least, bounds_of(e[0]).most) <= INT16_MAX) {
      result = cast(narrow, apply(Op::Abs, {cast(Scalar::I16, low(0))}));
    } else if (e.is(Op::Reduce) && e[5]->height < 32 && keeps_to_ring(e[5], e[3])) {
      const Expr start = low(4);
      const Expr total = variable(form_.unique("total"), narrow);
      // Another reduction may have the same name for its total.
      ExprMap<Expr> inside = done;
      inside[e[3]] = total;
      Node node = *e;
      node.scalar = narrow;
      node.args = {e[0], e[1], e[2], total, start, in_type(narrow, e[5], inside)};
      result = seal(std::move(node));
    }
    return done[e] = result;
  }

  Form& form_;
  std::map<std::string, Bounds> lets_;
  std::map<std::string, Scalar> narrowed_;
  ExprMap<Bounds> known_;
  int64_t followed_ = 0;
};

}  // namespace

void narrow_lets(Form& form) { Narrowing(form).run(); }

}  // namespace plait::normal
