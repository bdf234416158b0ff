// List scheduling for a processor that starts one instruction a cycle, in order. The list is a window on the first
// instructions not yet placed, which keeps the work linear and no value live much longer than it was.
#include <algorithm>
#include <ranges>
#include <tuple>

#include "backend/riscv/steps.h"

namespace plait::riscv {
namespace {

constexpr size_t kWindow = 12;
// With no more registers free than this, only the oldest instruction may take one.
constexpr int kSpareRegisters = 3;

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

  void schedule(Block& block, std::span<const Value> live_in, std::span<const Value> live_out) {
    for (const Bank bank : {Bank::Integer, Bank::Float})
      free_[static_cast<size_t>(bank)] = static_cast<int>(allocatable(bank, registers_).size());
    for (const Value value : live_in) --free_for(value);
    for (const Phi& phi : block.phis) --free_for(phi.result);
    for (const Value value : live_out) ++values_[value].uses_left;
    for (const Instruction& instruction : std::views::reverse(block.code)) {
      for (const Value arg : instruction.args) {
        if (arg == kZero) continue;
        ++values_[arg].uses_left;
        values_[arg].height = std::max(values_[arg].height, height_of(instruction));
      }
    }
    const std::vector<Instruction> given = block.code;
    size_t next = 0;
    for (Instruction& place : std::span(block.code).first(given.size() - 1)) {
      while (window_.size() < kWindow && next + 1 < given.size()) admit(given[next++]);
      place = take_best();
    }
    for (const Value value : live_out) --values_[value].uses_left;
    for (const Value arg : given.back().args) values_[arg].uses_left = 0;
  }

 private:
  struct ValueState {
    int height = 0;  // the cycles from its being ready to the end of the block
    int64_t ready_at = 0;
    int uses_left = 0;
    Value replaces = kZero;  // the phi that takes it in the next iteration
  };

  struct Waiting {
    const Instruction* instruction;
    int blockers;
  };

  int& free_for(Value value) { return free_[static_cast<size_t>(function_.banks[value])]; }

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
      if (other->blockers > 0 || (result != kZero && free_for(result) <= kSpareRegisters)) continue;
      if (const auto rank = rank_of(*other->instruction); rank < best_rank)
        std::tie(best, best_rank) = std::pair(other, rank);
    }
    const Instruction& chosen = *best->instruction;
    for (auto later = window_.erase(best); later != window_.end(); ++later) {
      if (later->blockers > 0 && must_precede(chosen, *later->instruction)) --later->blockers;
    }
    cycle_ = best_rank.first + 1;
    for (const Value arg : chosen.args) {
      if (arg != kZero && --values_[arg].uses_left == 0) ++free_for(arg);
    }
    if (chosen.result != kZero) {
      values_[chosen.result].ready_at = best_rank.first + latency_of(chosen.code);
      --free_for(chosen.result);
    }
    return chosen;
  }

  Function& function_;
  int64_t registers_;
  std::vector<ValueState> values_;
  std::vector<Waiting> window_;
  std::array<int, 2> free_{};
  int64_t cycle_ = 0;
};

}  // namespace

void schedule_blocks(Function& function, const Liveness& liveness, int64_t registers) {
  Scheduler scheduler(function, registers);
  for (int b = 0; b < function.block_count(); ++b) {
    // Code outside loops runs once, and its order matters little.
    if (function.blocks[b].depth > 0) scheduler.schedule(function.blocks[b], liveness.in[b], liveness.out[b]);
  }
}

}  // namespace plait::riscv
