// A kernel as a graph of basic blocks. Every step from SSA to the frame works on this one form.
#pragma once

#include <string>
#include <vector>

#include "backend/riscv/machine.h"

namespace plait::riscv {

// Takes args[i] when the block is entered from its predecessor i. All of a block's phis act at once.
struct Phi {
  Value result = kZero;
  std::vector<Value> args;
};

constexpr int kNoLoop = -1;

struct Block {
  std::string name;
  std::vector<Phi> phis;
  std::vector<Instruction> code;  // the last jumps, branches or returns
  std::vector<int> predecessors;  // a loop's header has two: the block before the loop, then the loop's last
  std::vector<int> successors;
  int dominator = 0;   // a block that is on every path to this one
  int loop = kNoLoop;  // the header of the innermost loop around it
  int depth = 0;       // the number of loops around it
  bool is_cold = false;

  [[nodiscard]] size_t edge_from(int predecessor) const;
  void add_before_last(const Instruction& instruction) { code.insert(code.end() - 1, instruction); }
};

// One parameter of the kernel, or the pointer to its error, which comes last.
struct Argument {
  enum class Kind : uint8_t { Scalar, Array, WrittenArray, Error };
  Kind kind = Kind::Scalar;
  Scalar scalar = Scalar::I64;
  size_t rank = 0;
};

// Where the calling convention puts each argument: in a register or, from kFirstSlot on, in a word of the stack.
std::vector<Value> argument_places(const std::vector<Argument>& arguments);

struct Stretch {
  int64_t offset = 0;
  int64_t bytes = 0;
};

// The frame's first object. On entry it holds the arguments, in eight bytes each.
constexpr int kArgumentsObject = 0;
// The `buffer` of the loads and stores that reach spill slots.
constexpr int kSpillBuffer = 1;

struct Function {
  std::vector<Argument> arguments;
  // Those that a block dominates follow it without a gap, and only the last edge of a loop leads backwards.
  std::vector<Block> blocks;
  std::vector<Bank> banks = {Bank::Integer};  // of each value; empty once registers are allocated
  std::vector<std::string> buffers = {"", "spill"};
  std::vector<Stretch> objects;  // in the frame; they have offsets once it is laid out
  std::string data;              // read-only
  int64_t slots = 0;
  int64_t frame_bytes = 0;

  Value new_value(Bank bank) {
    banks.push_back(bank);
    return static_cast<Value>(banks.size() - 1);
  }
  void link(int from, int to);
  [[nodiscard]] int block_count() const { return static_cast<int>(blocks.size()); }
  // The block that defines each value.
  [[nodiscard]] std::vector<int> homes() const;
  // The instruction that defines each value. That of a phi has no result.
  [[nodiscard]] std::vector<Instruction> definitions() const;
  // Which registers it writes, once they are allocated.
  [[nodiscard]] std::vector<Value> written_registers() const;
};

// The values that are still needed on entering each block, apart from its own phis', and on leaving it.
struct Liveness {
  std::vector<std::vector<Value>> in;
  std::vector<std::vector<Value>> out;
};

std::string to_string(const Function& function, const Liveness* liveness = nullptr);

}  // namespace plait::riscv
