// Value numbering, hoisting and the removal of dead code, in one walk down the blocks and one back along the uses.
// Arithmetic never traps, so it may leave a loop even from under a test.
#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include "backend/riscv/steps.h"

namespace plait::riscv {
namespace {

struct InstructionHash {
  size_t operator()(const Instruction& instruction) const {
    size_t hash = (static_cast<size_t>(instruction.number) * 67 * 131) + (static_cast<size_t>(instruction.code) * 67) +
                  static_cast<size_t>(instruction.op);
    for (const Value arg : instruction.args) hash = (hash * 0x9e3779b1) + arg;
    return hash;
  }
};

class Sharer {
 public:
  explicit Sharer(Function& function)
      : blocks_(function.blocks),
        home_(function.homes()),
        renamed_(function.banks.size()),
        last_dominated_(blocks_.size()),
        changed_at_(function.buffers.size()) {
    std::iota(renamed_.begin(), renamed_.end(), 0);
    known_.reserve(renamed_.size());
    for (int b = function.block_count() - 1; b >= 0; --b) {
      last_dominated_[b] = std::max(last_dominated_[b], b);
      int& outer = last_dominated_[blocks_[b].dominator];
      outer = std::max(outer, last_dominated_[b]);
      for (const Instruction& instruction : blocks_[b].code) {
        if (!is_store(instruction.code)) continue;
        changed_at_[instruction.buffer] = 1;
        for (int loop = blocks_[b].loop; loop != kNoLoop; loop = blocks_[before(loop)].loop)
          stored_in_loop_.emplace(loop, instruction.buffer);
      }
    }
  }

  void run() {
    for (int b = 0; b < std::ssize(blocks_); ++b) {
      block_began_at_ = ++clock_;
      std::vector<Instruction> code;
      code.reserve(blocks_[b].code.size());
      for (Instruction instruction : blocks_[b].code) {
        for (Value& arg : instruction.args) arg = renamed_[arg];
        if (is_store(instruction.code)) changed_at_[instruction.buffer] = ++clock_;
        if (instruction.result == kZero || is_call(instruction.code) || stays(instruction, b))
          code.push_back(instruction);
      }
      blocks_[b].code = std::move(code);
    }
    for (Block& block : blocks_) {
      for (Phi& phi : block.phis) {
        for (Value& arg : phi.args) arg = renamed_[arg];
      }
    }
  }

 private:
  [[nodiscard]] int before(int header) const { return blocks_[header].predecessors[0]; }

  // False if the value is known already, or now stands before a loop.
  bool stays(const Instruction& instruction, int block) {
    // In place of its result, a key holds the time since which what it reads has not changed.
    Instruction key = instruction;
    const int changed_at = is_load(instruction.code) ? changed_at_[instruction.buffer] : 0;
    key.result = changed_at == 0 ? 0 : std::max(changed_at, block_began_at_);
    Value& known = known_[key];
    if (known != kZero && home_[known] <= block && block <= last_dominated_[home_[known]]) {
      renamed_[instruction.result] = known;
      return false;
    }
    known = instruction.result;
    int& home = home_[known];
    while (can_leave_loop(instruction, home)) home = before(blocks_[home].loop);
    if (home != block) blocks_[home].add_before_last(instruction);
    return home == block;
  }

  [[nodiscard]] bool can_leave_loop(const Instruction& instruction, int block) const {
    const int loop = blocks_[block].loop;
    if (loop == kNoLoop || blocks_[block].is_cold) return false;
    // Only a load that the first iteration makes anyway is safe to make early.
    if (is_load(instruction.code) && (block != loop || stored_in_loop_.contains({loop, instruction.buffer})))
      return false;
    return std::ranges::all_of(instruction.args, [&](Value arg) { return home_[arg] < loop; });
  }

  std::vector<Block>& blocks_;
  std::vector<int> home_;
  std::vector<Value> renamed_;
  std::vector<int> last_dominated_;
  std::set<std::pair<int, int>> stored_in_loop_;
  std::unordered_map<Instruction, Value, InstructionHash> known_;
  std::vector<int> changed_at_;  // for each buffer; 0 if it is never written
  int block_began_at_ = 0;
  int clock_ = 1;
};

}  // namespace

void remove_dead_code(Function& function) {
  std::vector<std::span<const Value>> operands(function.banks.size());
  std::vector<bool> is_needed(function.banks.size());
  std::vector<Value> waiting;
  const auto need = [&](std::span<const Value> values) {
    for (const Value value : values) {
      if (!is_needed[value]) waiting.push_back(value);
      is_needed[value] = true;
    }
  };
  is_needed[kZero] = true;
  for (const Block& block : function.blocks) {
    for (const Phi& phi : block.phis) operands[phi.result] = phi.args;
    for (const Instruction& instruction : block.code) {
      operands[instruction.result] = instruction.args;
      if (instruction.result == kZero) need(instruction.args);
    }
  }
  while (!waiting.empty()) {
    const Value value = waiting.back();
    waiting.pop_back();
    need(operands[value]);
  }
  const auto is_dead = [&](const auto& definition) { return !is_needed[definition.result]; };
  for (Block& block : function.blocks) {
    std::erase_if(block.phis, is_dead);
    std::erase_if(block.code, is_dead);
  }
}

void share_values(Function& function) {
  Sharer(function).run();
  remove_dead_code(function);
}

}  // namespace plait::riscv
