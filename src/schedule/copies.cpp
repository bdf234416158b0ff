// Directives that make copies. Reads and writes are sent to a cache later, once inlining has shown them all.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/index.h"
#include "schedule/directives.h"

namespace plait {
namespace {

// The cells of `source` that exist, in terms of `cell`.
Exprs existing_cells(Plan& plan, const Buffer& source, const Exprs& cell) {
  ExprMap<Expr> point;
  if (source.kind == BufferKind::WriteCopy) return existing_cells(plan, plan.buffers.at(source.source), cell);
  if (source.kind == BufferKind::Let || source.kind == BufferKind::ReadCopy) {
    const Statement& definition = std::ranges::find(plan.stages, source.name, &Stage::buffer)->body.statement;
    for (size_t d = 0; d < cell.size(); ++d) point[definition.indices[d]] = cell[d];
    return substitute(source.defined_where, point);
  }
  Exprs clauses;
  for (size_t d = 0; d < source.leading.size(); ++d) point[source.leading[d]] = cell[d];
  for (size_t d = 0; d < source.extents.size(); ++d) {
    const Expr& index = cell[source.leading.size() + d];
    clauses.insert(clauses.end(), {non_negative(index), lt(index, substitute(source.extents[d], point))});
  }
  return clauses;
}

Buffer copy_of(const Call& call, const Buffer& source, const std::string& name, BufferKind kind) {
  Buffer copy{.name = name,
              .scalar = source.scalar,
              .kind = kind,
              .leading = source.leading,
              .source = source.name,
              .where = call.where};
  for (size_t d = 0; d < source.dimensions.size(); ++d) copy.dimensions.push_back(fmt::format("d{}", d));
  return copy;
}

// Makes `stage` move a box of cells between `copy` and its source. Its loops count from the box's corner.
void add_copy_stage(const Call& call, Stage stage, Role role, Buffer& copy, size_t loop_argument) {
  Plan& plan = call.plan;
  Stage& owner = call.looping_stage();
  stage.role = role;
  stage.owner = owner.name;
  stage.compute = {owner.name, call.word(loop_argument), call.where, call.directive.instance};
  Part& part = stage.body;
  part.statement = {.stage = stage.name, .where = call.where, .order = stage.rank, .pure = copy.rank()};
  for (size_t d = 0; d < copy.rank(); ++d) {
    const std::string name =
        d < copy.leading.size() ? plain_name(copy.leading[d]->name) + "_at" : copy.dimensions[d - copy.leading.size()];
    const Expr counter = plan.new_loop(name);
    const Range& bounds = stage.region.emplace_back(
        Range{variable(counter->name + ".cell"), variable(counter->name + ".lo"), variable(counter->name + ".hi")});
    part.statement.loops.push_back({bounds.var});
    part.axes.push_back({counter, name, 0, bounds.hi - bounds.lo});
    part.iterators.push_back(bounds.lo + counter);
    part.constraints.insert(part.constraints.end(), {non_negative(counter), lt(counter, bounds.hi - bounds.lo)});
  }
  const bool stores_back = role == Role::CopyOut;
  part.statement.indices = variables_of(part.statement.loops);
  part.statement.buffer = stores_back ? copy.source : copy.name;
  part.statement.value = load(stores_back ? copy.name : copy.source, copy.scalar, part.statement.indices);
  stage.exists_where = existing_cells(plan, plan.buffers.at(copy.source), part.statement.indices);
  copy.defined_where = stage.exists_where;
  plan.stages.push_back(std::move(stage));
}

}  // namespace

namespace directives {

void cache_read(const Call& call) {
  if (call.stage().is_copy() && call.plan.buffers.at(call.stage().buffer()).kind == BufferKind::WriteCopy)
    call.fail("the loads of a write copy cannot be cached again");
  Stage stage = call.plan.new_stage(call.name(1), call.stage(), false, call.where);
  Buffer& copy = call.plan.add_buffer(copy_of(call, call.array(0), stage.name, BufferKind::ReadCopy));
  if (call.plan.buffers.at(copy.source).kind == BufferKind::WriteCopy)
    call.fail("a write copy cannot be cached again for reading");
  add_copy_stage(call, std::move(stage), Role::CopyIn, copy, 2);
  Stage& owner = call.stage();
  owner.copies.push_back(copy.name);
  if (call.size() < 4) return;
  for (size_t i = 0; i < owner.body.statement.loops.size(); ++i) {
    if (owner.body.depends_on(owner.body.iterators[i], call.axis(3).var))
      owner.copied_along[copy.name].push_back(owner.body.statement.loops[i].var);
  }
}

void cache_write(const Call& call) {
  Plan& plan = call.plan;
  Stage& owner = call.stage();
  if (owner.role != Role::Compute) call.fail("a copy cannot have a write copy of its own");
  const std::string name = plan.new_stage(call.name(0), owner, false, call.where).name;
  // A second write copy stands in for the first.
  std::string source = owner.buffer();
  for (const std::string& earlier : owner.copies)
    source = plan.buffers.at(earlier).kind == BufferKind::WriteCopy ? earlier : source;
  Buffer& copy = plan.add_buffer(copy_of(call, plan.buffers.at(source), name, BufferKind::WriteCopy));
  add_copy_stage(call, plan.new_stage(name + "_in", owner, false, call.where), Role::CopyIn, copy, 1);
  add_copy_stage(call, plan.new_stage(name + "_out", owner, true, call.where), Role::CopyOut, copy, 1);
  owner.copies.push_back(name);
}

void clone_in(const Call& call) {
  Plan& plan = call.plan;
  Stage& original = call.stage();
  Stage& reader = plan.stage(call.name(0), call.where);
  Buffer buffer = plan.buffers.at(original.buffer());
  if (buffer.kind != BufferKind::Let || original.role != Role::Compute)
    call.fail(fmt::format("clone_in applies to a let, and {} is not one", original.name));
  if (&reader == &original || !reads(reader.body.statement.value, buffer.name))
    call.fail(fmt::format("{} does not read {}", reader.name, original.name));
  if (reader.is_copy())
    call.fail(reader.name + " is a copy, and cannot read a clone", "clone the let for its reader, then copy the clone");
  const auto is_its_partial = [&](const Stage& each) { return each.is_partial() && each.owner == original.name; };
  if (original.is_partial() || std::ranges::any_of(plan.stages, is_its_partial))
    call.fail("clone_in must come before rfactor", "clone the let, then factor each");

  Stage clone = plan.new_stage(call.name(1), original, true, call.where);
  const auto redirect = [from = buffer.name, to = clone.name](const Expr& e) {
    return rewrite(e, [&](const Expr& node) {
      return node.is(Op::Load) && node->name == from ? load(to, node.scalar(), indices_of(node)) : node;
    });
  };
  for (Part* part : reader.parts()) part->statement.value = redirect(part->statement.value);

  // It stands in the same outer loops, with its own as the text has them.
  const bool moves = plan.will_move(clone.name) || plan.will_move(original.name);
  std::vector<size_t> outer(moves ? 0 : original.body.statement.outer);
  std::iota(outer.begin(), outer.end(), 0);
  clone.body = projection(original.body, outer);
  clone.body.statement = original.body.statement;
  if (original.start) {
    clone.start = clone.body;
    clone.start->statement = original.start->statement;
  }
  for (Part* part : clone.parts()) {
    part->statement.stage = part->statement.buffer = clone.name;
    part->statement.value = redirect(part->statement.value);
  }
  plan.add_loops(clone, outer.size(), moves ? 0 : outer.size(), true);
  if (moves) clone.compute = Level{.where = call.where, .instance = call.directive.instance};
  clone.exists_where = original.exists_where;
  buffer.source = std::exchange(buffer.name, clone.name);
  plan.add_buffer(std::move(buffer));
  plan.stages.insert(std::next(plan.position_of(original)), std::move(clone));
}

}  // namespace directives
}  // namespace plait
