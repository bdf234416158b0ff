// A vector that is stored across two cache lines costs two stores, and cannot bypass the cache. A loop that may repeat
// its work runs its first and last vectors where they are, and moves those between back to aligned places.
#include <algorithm>
#include <bit>
#include <set>

#include "ir/index.h"
#include "lower/large_outputs.h"
#include "lower/passes.h"
#include "poly/products.h"

namespace plait {
namespace {

// A shorter loop would not win back the one iteration more.
constexpr int64_t kFewestAlignedSteps = 16;
// Where the stores then bypass the cache, the lines at each end are written both ways, which is slow.
constexpr int64_t kShortestBypassingRun = 32 << 10;

// Whether `loop` only steps whole vectors along rows, and stores nothing that it reads.
bool can_slide(const For& loop) {
  std::set<std::string> written;
  Exprs loads;
  for (const Stmt& stmt : loop.body) {
    const auto* lanes = stmt.as<For>();
    if (lanes == nullptr || lanes->kind != LoopKind::Vector || lanes->width != loop.body[0].as<For>()->width)
      return false;
    const auto is_linear = [&](const Expr& index) {
      const auto factor = factor_of(index, lanes->var);
      return factor && factor_of(index, loop.var) == *factor * lanes->width;
    };
    for (const Stmt& inner : lanes->body) {
      const auto* store = inner.as<Store>();
      if (store == nullptr || store->atomic || !is_linear(store->indices[0]) ||
          factor_of(store->indices[0], lanes->var) != 1)
        return false;
      written.insert(store->buffer);
      for (const Read& read : reads_in(store->indices[0])) loads.push_back(read.load);
      bool is_plain = true;
      visit(store->value, [&](const Expr& e) {
        if (e.is(Op::Load)) loads.push_back(e);
        if (e.scalar() == Scalar::Index) is_plain = is_plain && is_linear(e) && !contains(e, Op::Load);
        return is_plain && e.scalar() != Scalar::Index;
      });
      if (!is_plain) return false;
    }
  }
  // Two stores to one array could overlap, and the later must win.
  size_t stores = 0;
  for (const Stmt& stmt : loop.body) stores += stmt.as<For>()->body.size();
  return stores > 0 && written.size() == stores &&
         std::ranges::none_of(loads, [&](const Expr& read) { return written.contains(read->name); });
}

// Whether `test` is that `value` lies between zero and a limit.
bool is_interval(const Expr& test, const Expr& value) {
  return test.is(Op::And) && test[0] == le(constant(value.scalar(), 0), value) && test[1].is(Op::Le) &&
         test[1][0] == value;
}

// An index that goes steadily from one end of a loop of whole vectors to the other is checked at those ends. Returns
// the checks, which hold for a loop that runs.
Body take_range_checks(For& loop) {
  auto* lanes = loop.body.size() == 1 ? loop.body[0].as<For>() : nullptr;
  if (lanes == nullptr || lanes->kind != LoopKind::Vector || lanes->body.empty()) return {};
  const auto* store = lanes->body.back().as<Store>();
  const auto is_steady = [&](const Stmt& stmt) {
    const auto* check = stmt.as<Assert>();
    if (check == nullptr || !check->found || !is_interval(check->condition, check->found) ||
        reads(check->condition, store->buffer))
      return false;
    const Expr index = as_unwrapped(opaque(check->found, {}, {}));
    const Exprs counters = {loop.var, lanes->var};
    return factor_of(index, lanes->var) == 1 && factor_of(index, loop.var) == lanes->width &&
           !mentions_any(check->condition[1][1], counters);
  };
  if (store == nullptr || !std::all_of(lanes->body.begin(), lanes->body.end() - 1, is_steady)) return {};
  Body checks;
  for (const Stmt& check : std::span(lanes->body).first(lanes->body.size() - 1)) {
    for (const bool is_first : {true, false}) {
      const ExprMap<Expr> end = {{loop.var, is_first ? loop.lo : loop.hi - 1},
                                 {lanes->var, is_first ? 0 : lanes->width - 1}};
      for_each_expr(checks.emplace_back(check), [&](Expr& e) { e = substitute(e, end); });
    }
  }
  lanes->body.erase(lanes->body.begin(), lanes->body.end() - 1);
  return checks;
}

Body aligned(For loop, Lowering& lowering) {
  const For& lanes = *loop.body[0].as<For>();
  const Store& store = *lanes.body[0].as<Store>();
  const Buffer& array = lowering.nest.buffers.at(store.buffer);
  const int64_t bytes = bytes_of(array.scalar);
  const int64_t cells = lowering.target.vector_bytes / bytes;
  const Expr is_long = le(select(is_large_output(array, lowering.target),
                                 divide_up(kShortestBypassingRun, lanes.width * bytes), kFewestAlignedSteps),
                          loop.hi - loop.lo);
  if (!array.is_argument() || lanes.width % cells != 0 || is_false(is_long)) return only(std::move(loop));

  const Expr address = seal(
      {.op = Op::Field, .scalar = Scalar::I64, .value = static_cast<int64_t>(ArrayField::Address), .name = array.name});
  const Expr first = substitute(store.indices[0], {{loop.var, loop.lo}, {lanes.var, 0}});
  const Expr excess = variable(lowering.fresh_name("excess"));
  const Expr part = variable(lowering.fresh_name("part"));
  const Expr back = variable(lowering.fresh_name("back"));
  const Expr past = apply(Op::Shr, {address, constant(Scalar::I64, std::countr_zero(static_cast<uint64_t>(bytes)))});
  const Expr offset = apply(Op::BitAnd, {past + cast(Scalar::I64, first), constant(Scalar::I64, cells - 1)});
  Body result = only(Let{excess, opaque(select(is_long, offset, constant(Scalar::I64, 0)), 0, cells - 1)});
  for (Stmt& stmt : loop.body) substitute(stmt.as<For>()->body, {{stmt.as<For>()->var, stmt.as<For>()->var - back}});
  const Expr ends = min(excess, 1);
  const Expr lo = select(eq(part, 2), loop.hi - 1, loop.lo + min(part, ends));
  const Expr hi = select(eq(part, 0), loop.lo + 1, loop.hi);
  Body parts = only(Let{back, select(eq(part, 1), excess, 0)});
  parts.emplace_back(For{loop.var, lo, hi, LoopKind::Serial, std::move(loop.body)});
  result.emplace_back(For{part, 1 - ends, 2 + ends, LoopKind::Serial, std::move(parts)});
  return result;
}

}  // namespace

void align_stores(Lowering& lowering) {
  if (!lowering.target.triple.starts_with("x86") || lowering.options.sanitize) return;
  rewrite(lowering.nest.body, [&](Stmt stmt) {
    auto* loop = stmt.as<For>();
    if (loop == nullptr || loop->kind != LoopKind::Serial) return only(std::move(stmt));
    const Expr runs = lt(loop->lo, loop->hi);
    Body result = take_range_checks(*loop);
    const bool slides = can_slide(*loop);
    const bool reads_early =
        !result.empty() || (slides && contains(loop->body[0].as<For>()->body[0].as<Store>()->indices[0], Op::Load));
    append(result, slides ? aligned(std::move(*loop), lowering) : only(std::move(stmt)));
    return reads_early ? guarded(runs, std::move(result)) : result;
  });
}

}  // namespace plait
