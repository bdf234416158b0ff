// List scheduling for a processor that starts one instruction a cycle, in order. The list is a window on the first
// instructions not yet placed, which keeps the work linear. An instruction that overtakes an older one must find a
// register that the block would not otherwise need, so scheduling never causes a spill.
#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

#include "backend/riscv/steps.h"

namespace plait::riscv {
namespace {

constexpr size_t kWindow = 12;

int latency_of(Opcode code) {
  const bool divides =
      code == Opcode::Divu || code == Opcode::Remu || (code >= Opcode::FdivS && code <= Opcode::FsqrtD);
  if (divides) return 20;
  if (code >= Opcode::FaddS && code <= Opcode::FnmsubD) return 4;
  return is_load(code) || (code >= Opcode::Mul && code < Opcode::Compute) ? 3 : 1;
}

bool share_memory(const Instruction& a, const Instruction& b) {
  const auto is_access = [](const Instruction& x) { return is_load(x.code) || is_store(x.code); };
  if (is_call(a.code) || is_call(b.code)) return (is_call(a.code) || is_access(a)) && (is_call(b.code) || is_access(b));
  if (a.buffer != b.buffer || (!is_store(a.code) && !is_store(b.code))) return false;
  return a.args[0] != b.args[0] || (a.number < b.number + width_of(b.code) && b.number < a.number + width_of(a.code));
}

class Scheduler {
 public:
  Scheduler(Function& function, int64_t registers)
      : function_(function), registers_(registers), values_(function.banks.size()) {
    for (int b = 0; b < function.block_count(); ++b) {
      if (function.blocks[b].loop != b) continue;
      for (const Phi& phi : function.blocks[b].phis) values_[phi.args[1]].replaces = phi.result;
    }
    values_[kZero].replaces = kZero;
  }

  void schedule(Block& block, std::span<const Value> live_out) {
    measure(block, live_out);
    const std::vector<Instruction> given = block.code;
    size_t next = 0;
    for (Instruction& place : std::span(block.code).first(given.size() - 1)) {
      while (window_.size() < kWindow && next + 1 < given.size()) admit(given[next++]);
      place = take_best();
    }
  }

 private:
  struct ValueState {
    int height = 0;  // the cycles from its being ready to the end of the block
    int64_t ready_at = 0;
    const Block* live_in = nullptr;  // where it was last found to be live
    Value replaces = kZero;          // the phi that takes it in the next iteration
  };

  struct Waiting {
    const Instruction* instruction;
    int blockers;
  };

  [[nodiscard]] size_t bank_index(Value value) const { return static_cast<size_t>(function_.banks[value]); }

  // Backwards through the block: the heights, and how many registers are free even where it needs most.
  void measure(const Block& block, std::span<const Value> live_out) {
    std::array free = {std::ssize(allocatable(Bank::Integer, registers_)),
                       std::ssize(allocatable(Bank::Float, registers_))};
    spare_ = free;
    const auto use = [&](Value value) {
      if (value == kZero || std::exchange(values_[value].live_in, &block) == &block) return;
      spare_[bank_index(value)] = std::min(spare_[bank_index(value)], --free[bank_index(value)]);
    };
    std::ranges::for_each(live_out, use);
    for (const Instruction& instruction : std::views::reverse(block.code)) {
      if (instruction.result != kZero) ++free[bank_index(instruction.result)];
      for (const Value arg : instruction.args) {
        use(arg);
        if (arg != kZero) values_[arg].height = std::max(values_[arg].height, height_of(instruction));
      }
    }
  }

  [[nodiscard]] int height_of(const Instruction& instruction) const {
    return values_[instruction.result].height + latency_of(instruction.code);
  }

  // A value that is made after the last use of the phi that it replaces can have that phi's register.
  [[nodiscard]] bool must_precede(const Instruction& earlier, const Instruction& later) const {
    const auto reads = [](const Instruction& reader, Value value) {
      return value != kZero && std::ranges::count(reader.args, value) > 0;
    };
    return reads(later, earlier.result) || reads(earlier, values_[later.result].replaces) ||
           share_memory(earlier, later);
  }

  void admit(const Instruction& instruction) {
    const auto blocks = [&](const Waiting& earlier) { return must_precede(*earlier.instruction, instruction); };
    window_.push_back({&instruction, static_cast<int>(std::ranges::count_if(window_, blocks))});
  }

  // The soonest to start, and of those the one with the longest way still to go.
  [[nodiscard]] std::pair<int64_t, int> rank_of(const Instruction& instruction) const {
    int64_t start = cycle_;
    for (const Value arg : instruction.args) start = std::max(start, values_[arg].ready_at);
    return {start, -height_of(instruction)};
  }

  Instruction take_best() {
    auto best = window_.begin();
    auto best_rank = rank_of(*best->instruction);
    for (auto other = best + 1; other != window_.end(); ++other) {
      const Value result = other->instruction->result;
      if (other->blockers > 0 || (result != kZero && spare_[bank_index(result)] <= 0)) continue;
      if (const auto rank = rank_of(*other->instruction); rank < best_rank)
        std::tie(best, best_rank) = std::pair(other, rank);
    }
    const Instruction& chosen = *best->instruction;
    for (auto later = window_.erase(best); later != window_.end(); ++later) {
      if (later->blockers > 0 && must_precede(chosen, *later->instruction)) --later->blockers;
    }
    cycle_ = best_rank.first + 1;
    if (chosen.result != kZero) {
      values_[chosen.result].ready_at = best_rank.first + latency_of(chosen.code);
      early_.push_back(&chosen);
      --spare_[bank_index(chosen.result)];
    }
    std::erase_if(early_, [this](const Instruction* placed) {
      const bool is_due = window_.empty() || placed < window_[0].instruction;
      if (is_due) ++spare_[bank_index(placed->result)];
      return is_due;
    });
    return chosen;
  }

  Function& function_;
  int64_t registers_;
  std::vector<ValueState> values_;
  std::vector<Waiting> window_;
  std::vector<const Instruction*> early_;  // placed before one that was older, and holding a spare register
  std::array<ptrdiff_t, 2> spare_{};
  int64_t cycle_ = 0;
};

}  // namespace

void schedule_blocks(Function& function, const Liveness& liveness, int64_t registers) {
  Scheduler scheduler(function, registers);
  for (int b = 0; b < function.block_count(); ++b) {
    // Code outside loops runs once, and its order matters little.
    if (function.blocks[b].depth > 0) scheduler.schedule(function.blocks[b], liveness.out[b]);
  }
}

}  // namespace plait::riscv
