#include "backend/simt/routine.h"

#include "ir/exits.h"
#include "ir/index.h"

namespace plait::simt {
namespace {

using Kind = Instruction::Kind;
using Space = Routine::Buffer::Space;

class Translator {
 public:
  Translator(const GpuKernel& kernel, const Buffers& buffers) : declared_(buffers) {
    for (size_t axis = 0; axis < kAxes; ++axis) variables_[axis_variable(axis)->name] = axis;
    for (size_t i = 0; i < kernel.parameters.size(); ++i) {
      const GpuKernel::Parameter& parameter = kernel.parameters[i];
      if (parameter.is_buffer) {
        add_buffer({parameter.name, parameter.scalar, Space::Global, i, 0, parameter.is_written});
      } else {
        routine.arguments.emplace_back(slot_of(parameter.name), i);
      }
    }
    for (size_t i = 0; i < kernel.shared.size(); ++i)
      add_buffer({kernel.shared[i].name, kernel.shared[i].scalar, Space::Shared, i, 0, true});
    translate(kernel.body);
  }

  Routine routine;

 private:
  size_t add_buffer(Routine::Buffer buffer) {
    buffers_[buffer.name] = routine.buffers.size();
    routine.buffers.push_back(std::move(buffer));
    return routine.buffers.size() - 1;
  }

  size_t slot_of(const std::string& name) {
    const auto [place, is_new] = variables_.try_emplace(name, routine.slots);
    routine.slots += is_new ? 1 : 0;
    return place->second;
  }

  size_t emit(Instruction instruction) {
    routine.instructions.push_back(std::move(instruction));
    return routine.instructions.size() - 1;
  }
  void land(size_t instruction) { routine.instructions[instruction].jump = routine.instructions.size(); }

  Place place(const std::string& name, const Expr& index) {
    const Buffer& buffer = declared_.at(name);
    if (!buffers_.contains(name))
      add_buffer({.name = name, .scalar = buffer.scalar, .space = Space::Table, .table = buffer.table});
    return {buffers_.at(name), value(index)};
  }

  size_t value(const Expr& e) {
    if (e.is(Op::Var)) return variables_.at(e->name);
    if (e.is(Op::Const)) {
      const auto [slot, is_new] = constants_.try_emplace(e->value, routine.slots);
      if (is_new) routine.constants.emplace_back(routine.slots++, e->value);
      return slot->second;
    }
    if (const auto known = current_.find(e); known != current_.end()) return known->second;
    Instruction instruction{
        .op = e->op, .scalar = e.scalar(), .operand_scalar = e[0].scalar(), .value = e->value, .factors = e->numbers};
    if (e.is(Op::Load)) {
      instruction = {
          .kind = Kind::Load, .atomic = e == atomic_cell_, .operands = {value(e[1])}, .places = {place(e->name, e[0])}};
    } else {
      for (const Expr& arg : e->args) instruction.operands.push_back(value(arg));
    }
    // What one statement works out is not kept for the next.
    const size_t slot = instruction.result = slot_of("#" + std::to_string(current_.size()));
    emit(std::move(instruction));
    return current_[e] = slot;
  }

  void assign(const std::string& name, const Expr& e) {
    current_.clear();
    const size_t from = value(e);
    emit({.op = Op::Sum, .result = slot_of(name), .operands = {from}, .factors = {1}});
  }

  size_t keep(const Expr& condition) {
    current_.clear();
    return emit({.kind = Kind::Keep, .operands = {value(condition)}});
  }

  void translate(const Body& body) {
    for (const Stmt& stmt : body) {
      current_.clear();
      if (const auto* let = stmt.as<Let>()) assign(let->var->name, let->value);
      if (const auto* loop = stmt.as<For>()) translate(*loop);
      if (const auto* branch = stmt.as<If>()) translate(*branch);
      if (const auto* allocate = stmt.as<Allocate>()) translate(*allocate);
      if (const auto* store = stmt.as<Store>()) translate(*store);
      if (const auto* step = stmt.as<DeviceStep>()) translate(*step);
    }
  }

  void translate(const For& loop) {
    const Expr end = variable(loop.var->name + ".end");
    assign(end->name, without_exit(loop.hi));
    assign(loop.var->name, loop.lo);
    const size_t top = emit({Kind::Enter}) + 1;
    const size_t test = keep(both(lt(loop.var, end), going_of(loop.hi)));
    translate(loop.body);
    assign(loop.var->name, loop.var + 1);
    emit({.kind = Kind::Jump, .jump = top});
    land(test);
    emit({Kind::Leave});
  }

  void translate(const If& branch) {
    emit({Kind::Enter});
    size_t skip = keep(branch.condition);
    translate(branch.body);
    if (!branch.otherwise.empty()) {
      land(skip);
      skip = emit({Kind::Other});
      translate(branch.otherwise);
    }
    land(skip);
    emit({Kind::Leave});
  }

  // The copies that unrolling makes of an allocation never live at once, and share slots where they fit.
  void translate(const Allocate& allocate) {
    const int64_t cells = allocate.elements->value;
    if (!buffers_.contains(allocate.name) || routine.buffers[buffers_.at(allocate.name)].cells != cells) {
      add_buffer({allocate.name, allocate.scalar, Space::Private, routine.slots, cells});
      routine.slots += cells;
    }
    emit({.kind = Kind::Clear, .result = buffers_.at(allocate.name)});
    translate(allocate.body);
  }

  void translate(const Store& store) {
    size_t next = 0;
    if (store.atomic) {
      atomic_cell_ = load(store.buffer, store.value.scalar(), store.indices);
      emit({Kind::Enter});
      next = emit({Kind::NextLane});
    }
    emit({.kind = Kind::Store,
          .atomic = store.atomic,
          .operands = {value(store.value)},
          .places = {place(store.buffer, store.indices[0])}});
    if (!store.atomic) return;
    atomic_cell_ = {};
    emit({.kind = Kind::Jump, .jump = next});
    land(next);
    emit({Kind::Leave});
  }

  void translate(const DeviceStep& step) {
    using Step = DeviceStep::Kind;
    Instruction instruction{.kind = Kind::Step, .step = step.kind, .value = step.count};
    const bool takes_cells =
        step.kind == Step::LoadMatrices || step.kind == Step::LoadWide || step.kind == Step::CopyAsync;
    for (const Expr& cell : step.results) instruction.places.push_back(place(cell->name, cell[0]));
    for (const Expr& operand : step.operands) {
      instruction.operand_scalar = operand.scalar();
      takes_cells ? instruction.places.push_back(place(operand->name, operand[0]))
                  : instruction.operands.push_back(value(operand));
    }
    const auto space_of = [&](size_t i) { return routine.buffers[instruction.places[i].buffer].space; };
    if (step.kind == Step::CopyAsync && (space_of(0) != Space::Shared || space_of(1) != Space::Global))
      internal_error("an asynchronous copy does not go from device memory to shared memory");
    emit(std::move(instruction));
  }

  const Buffers& declared_;
  std::map<std::string, size_t> variables_;
  std::map<std::string, size_t> buffers_;
  std::map<int64_t, size_t> constants_;
  ExprMap<size_t> current_;
  Expr atomic_cell_;
};

}  // namespace

Routine routine_of(const GpuKernel& kernel, const Buffers& buffers, const Target& target) {
  Routine routine = std::move(Translator(kernel, buffers).routine);
  routine.matrix_unit = target.gpu.matrix_unit;
  return routine;
}

}  // namespace plait::simt
