// The instruction for bytes wants one signed and one unsigned operand. Flipping the top bit of a tile's panel moves it
// by 128, which adds a multiple of each row's sum to that row of the tile. That is taken off after the loop.
#include <algorithm>
#include <map>
#include <set>

#include "ir/index.h"
#include "lower/dot_products.h"
#include "lower/lanes.h"
#include "lower/passes.h"

namespace plait {
namespace {

constexpr int kSumLanes = 16;

Expr top_bit(Scalar scalar, int lanes) { return constant(scalar, wrap_integer(scalar, 0x80), lanes); }

Expr with_top_bit_flipped(const Expr& bytes) {
  return apply(Op::BitXor, {bytes, top_bit(bytes.scalar(), bytes.lanes())});
}

Scalar of_other_sign(Scalar scalar) { return scalar == Scalar::I8 ? Scalar::U8 : Scalar::I8; }

bool is_tile_of_like_signs(const For& loop) {
  if (loop.kind != LoopKind::Serial || loop.body.empty()) return false;
  const Store* first = loop.body[0].as<Store>();
  return std::ranges::all_of(loop.body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    if (store == nullptr || !store->value.is(Op::Dot) || !store->indices[0].is(Op::Const)) return false;
    const Expr& sum = store->value;
    return store->buffer == first->buffer && sum.lanes() == first->value.lanes() && sum[0].lanes() == 4 &&
           bytes_of(sum[0].scalar()) == 1 && sum[0].scalar() == sum[1].scalar();
  });
}

// Whether the groups of one iteration, and of the next, lie end to end.
bool runs_on(const Exprs& groups, const For& loop) {
  for (int64_t i = 0; i < std::ssize(groups); ++i) {
    const Expr& group = groups[i];
    if (!group.is(Op::Load) || group->name != groups[0]->name || constant_difference(group[0], groups[0][0]) != 4 * i)
      return false;
  }
  return kSumLanes % groups.size() == 0 && factor_of(groups[0][0], loop.var) == 4 * std::ssize(groups);
}

// Takes from each of `cells` what the flip added to it, as `loop` multiplied it by `groups`.
Stmt correction(const For& loop, const Exprs& groups, const std::vector<int64_t>& cells, Lowering& lowering) {
  const Store& first = *loop.body[0].as<Store>();
  const Scalar scalar = first.value.scalar();
  const std::string excess = lowering.add_temporary("excess", scalar, {});
  const Expr total = load(excess, scalar, {0}, boolean(true), kSumLanes);
  const auto add = [&](const Expr& bytes) {
    return Store{excess, {0}, dot(bytes, top_bit(of_other_sign(bytes.scalar()), 4 * kSumLanes), total)};
  };
  Body body = only(Store{excess, {0}, constant(scalar, 0, kSumLanes)});
  For rest{variable(lowering.fresh_name("group")), loop.lo, loop.hi};
  if (runs_on(groups, loop)) {
    const int64_t steps = kSumLanes / std::ssize(groups);
    For whole{variable(lowering.fresh_name("groups")), 0, max(loop.hi - loop.lo, 0) / steps};
    const Expr start = substitute(groups[0][0], loop.var, loop.lo + (whole.var * steps));
    whole.body = only(add(load(groups[0]->name, groups[0].scalar(), {start}, boolean(true), 4 * kSumLanes)));
    rest.lo = loop.lo + (whole.hi * steps);
    body.emplace_back(std::move(whole));
    body.emplace_back(Store{excess, {0}, broadcast(across_lanes(Op::Add, total), kSumLanes)});
  }
  for (const Expr& group : groups) rest.body.emplace_back(add(substitute(group, loop.var, rest.var)));
  if (rest.lo != rest.hi) body.emplace_back(std::move(rest));
  const int lanes = first.value.lanes();
  for (const int64_t cell : cells) {
    body.emplace_back(Store{
        first.buffer,
        {cell},
        load(first.buffer, scalar, {cell}, boolean(true), lanes) - shuffle({total}, std::vector<int64_t>(lanes, 0))});
  }
  return Allocate{
      .name = excess, .scalar = scalar, .memory = Memory::Register, .elements = kSumLanes, .body = std::move(body)};
}

// Notes the copies that hold the panels.
Body with_mixed_signs(Stmt stmt, Lowering& lowering, const std::set<std::string>& registers,
                      std::set<std::string>& copies) {
  auto* loop = stmt.as<For>();
  if (loop == nullptr || !is_tile_of_like_signs(*loop)) return only(std::move(stmt));
  std::map<int64_t, Exprs> rows;  // what each vector of the tile is multiplied by
  for (Stmt& each : loop->body) {
    Expr& sum = each.as<Store>()->value;
    const Expr panel = sum[1];
    rows[each.as<Store>()->indices[0]->value].push_back(sum[0]);
    if (panel.is(Op::Load) && lowering.nest.buffers.at(panel->name).kind == BufferKind::ReadCopy)
      copies.insert(panel->name);
    sum = dot(sum[0], bitcast(of_other_sign(panel.scalar()), with_top_bit_flipped(panel)), sum[2]);
  }
  Body corrections;
  while (!rows.empty()) {
    const Exprs groups = rows.begin()->second;
    std::vector<int64_t> cells;
    for (const auto& [cell, others] : rows) {
      if (others == groups) cells.push_back(cell);
    }
    for (const int64_t cell : cells) rows.erase(cell);
    corrections.push_back(correction(*loop, groups, cells, lowering));
  }
  // If the loop is empty, cells in memory may not exist, or may be another thread's.
  const Expr runs = registers.contains(loop->body[0].as<Store>()->buffer) ? boolean(true) : lt(loop->lo, loop->hi);
  Body result = only(std::move(stmt));
  append(result, guarded(runs, std::move(corrections)));
  return result;
}

// These copies hold their bytes flipped, so that the tiles need not flip them.
void flip_in_copies(Body& body, const std::set<std::string>& copies) {
  const auto is_flip = [](const Expr& e) { return e.is(Op::BitXor) && e[1] == top_bit(e.scalar(), e.lanes()); };
  const auto from_flipped = [&](const Expr& e) {
    if ((e.is(Op::Load) || e.is(Op::Gather)) && copies.contains(e->name)) return with_top_bit_flipped(e);
    return e.is(Op::BitXor) && bytes_of(e.scalar()) == 1 && is_flip(e) && is_flip(e[0]) ? e[0][0] : e;
  };
  walk(body, [&](Stmt& stmt) {
    for_each_expr(stmt, [&](Expr& e) { e = rewrite(e, from_flipped); });
    if (auto* store = stmt.as<Store>(); store != nullptr && copies.contains(store->buffer))
      store->value = with_top_bit_flipped(store->value);
  });
}

}  // namespace

void mix_signs(Lowering& lowering) {
  if (dot_instruction(lowering.target, Scalar::U8, Scalar::I8) == nullptr ||
      dot_instruction(lowering.target, Scalar::I8, Scalar::I8) != nullptr)
    return;
  std::set<std::string> registers;
  walk(lowering.nest.body, [&](const Stmt& stmt) {
    if (const auto* tile = stmt.as<Allocate>(); tile != nullptr && tile->memory == Memory::Register)
      registers.insert(tile->name);
  });
  std::set<std::string> copies;
  rewrite(lowering.nest.body,
          [&](Stmt stmt) { return with_mixed_signs(std::move(stmt), lowering, registers, copies); });
  if (!copies.empty()) flip_in_copies(lowering.nest.body, copies);
}

}  // namespace plait
