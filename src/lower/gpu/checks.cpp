// Checks that are made as a kernel runs. No thread may leave before a barrier, so one that fails a check carries on.
#include <algorithm>

#include "ir/index.h"
#include "lower/gpu/passes.h"

namespace plait {
namespace {

constexpr const char* kFailures = "failures";
// Each check has a flag, the value found and the one expected.
constexpr int64_t kSlots = 3;
// An array has at most 2^48 cells along a dimension, so an index with a shorter step cannot wrap round to one of them.
constexpr int64_t kLongestStep = 1 << 14;

// Flipping the sign makes 0, which the slots start at, the smallest value.
Expr flipped(Scalar to, const Expr& e) {
  return cast(to, apply(Op::BitXor, {cast(Scalar::U64, e), constant(Scalar::U64, INT64_MIN)}));
}

Stmt relayed(GpuLowering& lowering, Stmt launch) {
  std::vector<Assert> checks;
  Stmt result = lowering.temporary(kFailures, Scalar::U64, Memory::Heap, {}, [&](const std::string& name) {
    const auto slot = [&](int64_t number) { return load(name, Scalar::U64, {number}); };
    rewrite(launch.as<For>()->body, [&](Stmt stmt) {
      const auto* check = stmt.as<Assert>();
      if (check == nullptr) return only(std::move(stmt));
      const int64_t first = kSlots * (std::ranges::find(checks, check->message, &Assert::message) - checks.begin());
      const Exprs values = {constant(Scalar::I64, 0), check->found, check->expected};
      if (first == kSlots * std::ssize(checks)) {
        const auto reported = [&](int64_t i) { return values[i] ? flipped(Scalar::I64, slot(first + i)) : Expr(); };
        checks.push_back({eq(slot(first), constant(Scalar::U64, 0)), check->message, reported(1), reported(2),
                          check->out_of_memory});
      }
      Body notes;
      for (int64_t i = 0; i < kSlots && values[i]; ++i) {
        notes.emplace_back(Store{.buffer = name,
                                 .indices = {first + i},
                                 .value = max(slot(first + i), flipped(Scalar::U64, values[i])),
                                 .atomic = true});
      }
      return guarded(negate(check->condition), std::move(notes));
    });
    Body body = only(std::move(launch));
    body.insert(body.end(), checks.begin(), checks.end());
    return body;
  });
  result.as<Allocate>()->elements = kSlots * std::ssize(checks);
  result.as<Allocate>()->zeroed = true;
  return result;
}

// Finds a check that each iteration of a loop makes on another value, so that only so many iterations can pass it.
class Runaway {
 public:
  Runaway(const Nest& nest, const For& loop) : nest_(nest), loop_(loop), inside_{loop.var} {
    facts_.bind(loop.var, loop.lo, loop.hi);
    walk(loop.body, [this](const Stmt& stmt) {
      if (const auto* let = stmt.as<Let>()) inside_.push_back(let->var);
    });
  }

  // How many iterations can pass, or nothing. `is_all` says that the loop holds nothing but `body`.
  Expr room_in(const Body& body, ExprMap<Expr> starts, bool is_all) const {
    is_all = is_all && body.size() == 1;
    for (const Stmt& stmt : body) {
      const auto* check = stmt.as<Assert>();
      if (const Expr room = check != nullptr ? room_for(*check, starts) : Expr()) return room;
      Expr entered = boolean(true);
      const Body* inner = stmt.as<Allocate>() != nullptr ? &stmt.as<Allocate>()->body : nullptr;
      if (const auto* branch = stmt.as<If>(); branch != nullptr && branch->otherwise.empty()) {
        entered = substitute(branch->condition, starts);
        inner = &branch->body;
      }
      if (const auto* loop = stmt.as<For>()) {
        entered = substitute(lt(loop->lo, loop->hi), starts);
        starts[loop->var] = substitute(loop->lo, starts);
        inner = &loop->body;
      }
      // What no iteration enters leaves the whole loop with nothing to do.
      const bool is_alike = is_all && is_fixed(entered);
      if (inner == nullptr || !(is_alike || facts_.proves(entered))) continue;
      if (const Expr room = room_in(*inner, starts, is_all && stmt.as<For>() == nullptr)) return room;
    }
    return {};
  }

 private:
  [[nodiscard]] bool is_fixed(const Expr& e) const {
    const auto changes = [this](const Read& read) {
      const BufferKind kind = nest_.buffers.at(read.load->name).kind;
      return kind != BufferKind::Input && kind != BufferKind::Table;
    };
    return !mentions_any(e, inside_) && std::ranges::none_of(reads_in(e), changes);
  }

  [[nodiscard]] bool moves_steadily(const Expr& e) const {
    if (e.scalar() == Scalar::Index) {
      const int64_t step = factor_of(e, loop_.var).value_or(0);
      return step != 0 && step > -kLongestStep && step < kLongestStep && is_fixed(e - loop_.var * step);
    }
    if (e.scalar() != Scalar::I64) return false;
    if (e.is(Op::Cast)) return moves_steadily(e[0]);
    return (e.is(Op::Add) || e.is(Op::Sub)) && moves_steadily(e[is_fixed(e[0]) ? 1 : 0]) &&
           is_fixed(e[0]) != is_fixed(e[1]);
  }

  [[nodiscard]] Expr room_for(const Assert& check, const ExprMap<Expr>& starts) const {
    if (!check.found || !moves_steadily(substitute(check.found, starts))) return {};
    Expr lo;
    Expr hi;
    for (const Expr& test : conjuncts(check.condition)) {
      if (test.is(Op::Le) && test[1] == check.found) lo = substitute(test[0], starts);
      if (test.is(Op::Le) && test[0] == check.found) hi = substitute(test[1], starts);
    }
    if (!lo || !hi || !is_fixed(lo) || !is_fixed(hi) || contains(hi - lo, Op::Load)) return {};
    return max(hi - lo + constant(Scalar::I64, 1), constant(Scalar::I64, 0));
  }

  const Nest& nest_;
  const For& loop_;
  Facts facts_;
  Exprs inside_;
};

}  // namespace

bool holds_failures(const std::string& buffer) { return buffer != kFailures && plain_name(buffer) == kFailures; }

void cut_runaway_loops(GpuLowering& lowering) {
  Exprs named;
  walk(lowering.nest.body, [&](Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) named.push_back(let->var);
    auto* loop = stmt.as<For>();
    if (loop == nullptr || !loop->pieces.empty() || loop->members != 1 ||
        (loop->kind != LoopKind::Serial && loop->binding != Binding::Threads))
      return;
    const Expr extent = lift_extremes(loop->hi - loop->lo);
    if ((!contains(extent, Op::Opaque) && !contains(extent, Op::Load) && !mentions_any(extent, named)) ||
        Facts().highest(extent).value_or(kUnbounded) <= kLongestIdleRun)
      return;
    const Expr room = Runaway(lowering.nest, *loop).room_in(loop->body, {}, true);
    if (!room) return;
    // The length of a range of i64s needs a u64.
    const Expr lo = cast(Scalar::I64, loop->lo);
    const Expr hi = cast(Scalar::I64, loop->hi);
    const Expr fails = both(lt(lo, hi), lt(cast(Scalar::U64, room), cast(Scalar::U64, hi) - cast(Scalar::U64, lo)));
    loop->hi = min(loop->hi, opaque(select(fails, lo + room + constant(Scalar::I64, 1), hi), {}, {}));
  });
}

void clamp_checked_indices(GpuLowering& lowering) {
  const auto clamped = [](const Expr& e) {
    if (!e.is(Op::Checked)) return e;
    // Plain i64s keep the simplifier from trusting the check.
    Expr value = cast(Scalar::I64, e);
    if (const Expr hi = stated_bound(e, true)) value = min(value, cast(Scalar::I64, hi));
    if (const Expr lo = stated_bound(e, false)) value = max(value, cast(Scalar::I64, lo));
    return opaque(value, e[1], e[2]);
  };
  walk(lowering.nest.body, [&](Stmt& stmt) {
    for_each_expr(stmt, [&](Expr& e) { e = contains(e, Op::Checked) ? rewrite(e, clamped) : e; });
  });
}

void relay_checks(GpuLowering& lowering) {
  rewrite(lowering.nest.body, [&](Stmt stmt) {
    const bool checks = is_launch(stmt) && holds(stmt, [](const Stmt& inner) { return inner.as<Assert>() != nullptr; });
    return only(checks ? relayed(lowering, std::move(stmt)) : std::move(stmt));
  });
}

}  // namespace plait
