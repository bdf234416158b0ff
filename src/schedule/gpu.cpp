// Directives for GPUs. They only mark loops and storage; lowering judges the marks against a target.
#include "schedule/gpu.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/index.h"
#include "schedule/directives.h"

namespace plait {
namespace {

// One of the owner's loops, and how far it moves a dimension.
struct Piece {
  int64_t stride = 0;
  size_t depth = 0;
};

// The loops that count through one dimension, the fastest first.
std::optional<std::vector<Piece>> pieces_of(const Placed& owner, size_t depth, size_t dimension) {
  const Exprs& cell = owner.store.indices;
  std::vector<Piece> pieces;
  for (; depth < owner.path.size(); ++depth) {
    const auto moves = [&](const Expr& index) { return mentions(index, owner.path[depth].var); };
    if (!moves(cell[dimension])) continue;
    pieces.push_back({factor_of(cell[dimension], owner.path[depth].var).value_or(0), depth});
    if (pieces.back().stride < 1 || std::ranges::count_if(cell, moves) > 1) return std::nullopt;
  }
  std::ranges::sort(pieces, {}, &Piece::stride);
  const auto is_uneven = [](const Piece& a, const Piece& b) { return b.stride % a.stride != 0; };
  const bool is_plain =
      (pieces.empty() || pieces[0].stride == 1) && std::ranges::adjacent_find(pieces, is_uneven) == pieces.end();
  return is_plain ? std::optional(pieces) : std::nullopt;
}

}  // namespace

bool inherit_bindings(Plan& plan, Stage& copy, const Placed& owner, size_t depth) {
  const auto is_bound = [&](const Range& loop) { return plan.marks[loop.var].binding != Binding::None; };
  if (std::ranges::none_of(std::span(owner.path).subspan(depth), is_bound)) return false;
  const std::vector<Axis> axes = copy.body.axes;
  std::vector<std::vector<Piece>> dimensions;
  for (size_t d = 0; d < axes.size(); ++d) {
    const auto pieces = pieces_of(owner, depth, d);
    if (!pieces) return false;
    dimensions.push_back(*pieces);
  }
  ExprMap<size_t> order;
  for (size_t d = 0; d < axes.size(); ++d) {
    const std::vector<Piece>& pieces = dimensions[d];
    for (size_t i = 0; i < pieces.size(); ++i) {
      const Expr& like = owner.path[pieces[i].depth].var;
      const Axis rest = axis_named(copy, axes[d].name, {});
      const Expr var = i + 1 == pieces.size()
                           ? rest.var
                           : split_loop(plan, rest, rest.name, rest.name + "_" + plain_name(like->name),
                                        pieces[i + 1].stride / pieces[i].stride, Tail::Guard);
      const LoopMark mark = plan.marks[like];
      plan.marks[var] = mark;
      order[var] = pieces[i].depth;
    }
  }
  std::ranges::stable_sort(copy.body.axes, {}, [&](const Axis& axis) { return order[axis.var]; });
  return true;
}

void add_gpu_details(const Plan& plan, Nest& nest) {
  for (const auto& [var, mark] : plan.marks) {
    if (mark.kind == LoopKind::Parallel || mark.binding != Binding::None) nest.places[var->name] = mark.where;
  }
  for (auto& [name, storage] : nest.storage) {
    const StoragePlan& wishes = plan.storage.at(name);
    storage.swizzle = wishes.swizzle;
    storage.is_conversion = wishes.is_conversion;
    nest.places[name] = wishes.where;
  }
}

namespace directives {

void bind(const Call& call) {
  std::vector<std::string> names;
  for (auto axis = Binding::BlockX; axis <= Binding::Threads; axis = static_cast<Binding>(static_cast<int>(axis) + 1)) {
    if (names.emplace_back(to_string(axis)) == call.word(1))
      return mark_loop(call.plan, call.axis(0), LoopKind::Parallel, 0, call.where, axis);
  }
  call.fail("there is no axis called " + call.word(1), suggest(call.word(1), names, "the axes are"));
}

void mma(const Call& call) {
  mark_loop(call.plan, call.axis(0), LoopKind::Parallel, 0, call.where, Binding::MatrixRows);
  mark_loop(call.plan, call.axis(1), LoopKind::Parallel, 0, call.where, Binding::MatrixColumns);
  if (call.size() < 3) return;
  const Statement& statement = call.stage().body.statement;
  if (statement.combine != Op::Add || statement.value.scalar() != Scalar::F32)
    call.fail(fmt::format("{} is not a sum of f32 values", call.stage().name), "write sum(f32(a) * f32(b) for ...)");
  if (!statement.reorderable)
    call.fail("a matrix unit adds in an order of its own", "numerics relaxed in the kernel allows that");
  mark_loop(call.plan, call.axis(2), LoopKind::Serial, 0, call.where, Binding::MatrixSteps);
}

void convert_layout(const Call& call) {
  cache_read(call);
  StoragePlan& storage = call.plan.storage[call.name(1)];
  storage.memory = Memory::Register;
  storage.is_conversion = true;
}

}  // namespace directives
}  // namespace plait
