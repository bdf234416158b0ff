// Strength reduction. An address that grows by the same step in each iteration becomes a phi of its own, and the loop
// then ends when one such pointer arrives, so that its counter is often left unused.
#include <map>
#include <set>
#include <utility>

#include "backend/riscv/steps.h"
#include "ir/evaluate.h"

namespace plait::riscv {
namespace {

// A loop has under 2^49 iterations, so a pointer with a step of this many bits cannot come round to its start.
constexpr int kBitsOfSafeStep = 15;

class LoopStepper {
 public:
  LoopStepper(Function& function, std::vector<Instruction>& definitions, const std::vector<int>& homes, int header)
      : function_(function),
        definitions_(definitions),
        homes_(homes),
        header_(header),
        before_(function.blocks[function.blocks[header].predecessors[0]]),
        last_(function.blocks[header].predecessors[1]),
        counter_(function.blocks[header].phis[0]) {}

  void run(size_t most_pointers) {
    std::map<Value, Value> pointers;  // for each address
    for (int b = header_; b <= last_; ++b) {
      // NOLINTNEXTLINE(modernize-loop-convert): adding a pointer can grow this block
      for (size_t i = 0; i < function_.blocks[b].code.size(); ++i) {
        const Instruction access = function_.blocks[b].code[i];
        if (!is_load(access.code) && !is_store(access.code)) continue;
        const Value address = access.args[0];
        if (!pointers.contains(address) && pointers.size() < most_pointers && varies(address) && step(address) != kZero)
          pointers[address] = add_pointer(address);
        if (pointers.contains(address)) function_.blocks[b].code[i].args[0] = pointers[address];
      }
    }
  }

 private:
  Value add_pointer(Value address) {
    const Value pointer = define({}, nullptr);
    Block& last = function_.blocks[last_];
    const Value next = define(operation(Op::Add, pointer, step(address)), &last);
    function_.blocks[header_].phis.push_back({pointer, {at(address, counter_.args[0]), next}});
    const int64_t bytes = known(step(address)).value_or(0);
    // The test is Not(Eq(the next counter, its end)), unless the loop may stop early.
    const bool only_counts = definitions_[last.code.back().args[0]].op == Op::Not;
    if (only_counts && !ends_by_pointer_ && bytes != 0 && fits_in(bytes, kBitsOfSafeStep)) {
      ends_by_pointer_ = true;
      const Value end = definitions_[definitions_[last.code.back().args[0]].args[0]].args[1];
      const Value arrived = define(operation(Op::Eq, next, at(address, end)), &last);
      const Value goes_on = define(operation(Op::Not, arrived, kZero), &last);
      last.code.back().args[0] = goes_on;
    }
    return pointer;
  }

  [[nodiscard]] bool varies(Value value) const { return value < std::ssize(homes_) && homes_[value] >= header_; }

  // How much a value grows in an iteration, or kZero if that is not always the same.
  Value step(Value value) {
    if (!varies(value)) return number(0);
    if (value == counter_.result) return number(1);
    if (!steps_.contains(value)) steps_[value] = find_step(Instruction(definitions_[value]));
    return steps_[value];
  }

  Value find_step(const Instruction& made) {
    const auto [a, b, unused_c, unused_d] = made.args;
    const bool is_sum = made.op == Op::Add || made.op == Op::Sub;
    const bool is_scaling = made.op == Op::Mul && varies(a) != varies(b);
    if (made.code != Opcode::Compute || (!is_sum && !is_scaling)) return kZero;
    const Value left = is_sum || varies(a) ? step(a) : a;
    const Value right = is_sum || varies(b) ? step(b) : b;
    return left == kZero || right == kZero ? kZero : compute(made.op, left, right);
  }

  // What a value that has a step is when the counter is `counter`.
  Value at(Value value, Value counter) {
    if (!varies(value)) return value;
    if (value == counter_.result) return counter;
    Value& result = values_at_[{value, counter}];
    if (result != kZero) return result;
    const Instruction made = definitions_[value];
    const Value left = at(made.args[0], counter);
    return result = compute(made.op, left, at(made.args[1], counter));
  }

  [[nodiscard]] std::optional<int64_t> known(Value value) const {
    const Instruction& made = definitions_[value];
    return made.code == Opcode::Compute && made.op == Op::Const ? std::optional(made.number) : std::nullopt;
  }

  // Before the loop, with constants folded.
  Value compute(Op op, Value a, Value b) {
    if (known(a) && known(b)) return number(evaluate(op, Scalar::I64, Scalar::I64, std::array{*known(a), *known(b)}));
    if (op != Op::Sub && known(a)) std::swap(a, b);
    if (known(b) == (op == Op::Mul ? 1 : 0)) return a;
    return op == Op::Mul && known(b) == 0 ? b : define(operation(op, a, b), &before_);
  }

  Value number(int64_t bits) { return define({.code = Opcode::Compute, .number = bits}, &before_); }

  static Instruction operation(Op op, Value a, Value b) { return {.code = Opcode::Compute, .args = {a, b}, .op = op}; }

  Value define(Instruction instruction, Block* block) {
    instruction.result = function_.new_value(Bank::Integer);
    if (block != nullptr) block->add_before_last(instruction);
    return definitions_.emplace_back(instruction).result;
  }

  Function& function_;
  std::vector<Instruction>& definitions_;
  const std::vector<int>& homes_;
  int header_;
  Block& before_;
  int last_;
  Phi counter_;
  std::map<Value, Value> steps_;
  std::map<std::pair<Value, Value>, Value> values_at_;
  bool ends_by_pointer_ = false;
};

}  // namespace

void step_pointers(Function& function, int64_t registers) {
  std::set<int> innermost;
  for (int b = 0; b < function.block_count(); ++b) {
    const Block& block = function.blocks[b];
    if (block.loop != b) continue;
    innermost.insert(b);
    innermost.erase(function.blocks[block.predecessors[0]].loop);
  }
  std::vector<Instruction> definitions = function.definitions();
  const std::vector<int> homes = function.homes();
  // A pointer that lived in a slot would cost more than it saves.
  const size_t most_pointers = allocatable(Bank::Integer, registers).size() * 2 / 3;
  for (const int header : innermost) LoopStepper(function, definitions, homes, header).run(most_pointers);
}

}  // namespace plait::riscv
