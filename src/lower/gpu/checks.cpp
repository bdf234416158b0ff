// Checks that are made as a kernel runs. No thread may leave before a barrier, so one that fails a check carries on.
#include <algorithm>

#include "ir/index.h"
#include "lower/gpu/passes.h"

namespace plait {
namespace {

// Each check has a flag, the value found and the one expected.
constexpr int64_t kSlots = 3;

// Flipping the sign makes 0, which the slots start at, the smallest value.
Expr flipped(Scalar to, const Expr& e) {
  return cast(to, apply(Op::BitXor, {cast(Scalar::U64, e), constant(Scalar::U64, INT64_MIN)}));
}

Stmt relayed(GpuLowering& lowering, Stmt launch) {
  std::vector<Assert> checks;
  Stmt result = lowering.temporary("failures", Scalar::U64, Memory::Heap, {}, [&](const std::string& name) {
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

}  // namespace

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
