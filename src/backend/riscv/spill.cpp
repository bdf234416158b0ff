// The first half of register allocation. Wherever too many values are live, the cheapest is spilled for its whole
// life: stored once after its definition, and loaded before each use. A constant is made again instead.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "backend/riscv/steps.h"

namespace plait::riscv {
namespace {

constexpr double kIterationsAssumed = 8;

class Spiller {
 public:
  Spiller(Function& function, const Liveness& liveness, int64_t registers)
      : function_(function), liveness_(liveness), registers_(registers), values_(function.banks.size()) {}

  bool run() {
    weigh_values();
    // Inner loops choose first. What they spill often relieves the code around them.
    std::vector<int> order(function_.blocks.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int b) { return function_.blocks[b].depth; });
    for (const int b : order) choose_in(function_.blocks[b], liveness_.out[b]);
    if (std::ranges::none_of(values_, &ValueState::is_spilled)) return false;
    for (ValueState& state : values_) {
      if (state.is_spilled && !state.constant) state.slot = function_.new_value(Bank::Slot);
    }
    for (Block& block : function_.blocks) rewrite(block);
    return true;
  }

 private:
  struct ValueState {
    double cost = 0;          // the loads and stores that spilling it would execute
    int64_t defined_at = -1;  // in the block at hand, or -1 if before it
    std::optional<Instruction> constant;
    bool is_live = false;
    bool is_spilled = false;
    Value slot = kZero;
  };

  [[nodiscard]] static double weight_of(const Block& block) {
    return block.is_cold ? 0 : std::pow(kIterationsAssumed, block.depth);
  }

  void weigh_values() {
    for (const Block& block : function_.blocks) {
      const double weight = weight_of(block);
      for (const Instruction& instruction : block.code) {
        for (const Value arg : instruction.args) values_[arg].cost += weight;
        ValueState& made = values_[instruction.result];
        if (is_constant(instruction.code) && fits_in(instruction.number, 32)) made.constant = instruction;
        made.cost += made.constant ? 0 : weight;
      }
    }
    for (const Block& block : function_.blocks) {
      for (const Phi& phi : block.phis) {
        for (size_t i = 0; i < phi.args.size(); ++i) {
          const double weight = weight_of(function_.blocks[block.predecessors[i]]);
          values_[phi.result].cost += weight;
          values_[phi.args[i]].cost += weight;
          // An edge has no register in which to make a constant.
          values_[phi.args[i]].constant.reset();
        }
      }
    }
  }

  // Backwards through the block, `live_` holds the values that want a register. An instruction needs registers for
  // its operands just before it, and one for its result just after, even if they are spilled.
  void choose_in(const Block& block, std::span<const Value> live_out) {
    for (const Value value : live_out) {
      if (!values_[value].is_spilled) enter(value);
    }
    for (int64_t i = 0; i < std::ssize(block.code); ++i) values_[block.code[i].result].defined_at = i;
    for (int64_t i = std::ssize(block.code) - 1; i >= 0; --i) {
      const Instruction& instruction = block.code[i];
      make_room({&instruction.result, 1}, i);
      leave(instruction.result);
      values_[instruction.result].defined_at = -1;
      make_room(instruction.args, i);
      for (const Value arg : instruction.args) {
        if (values_[arg].is_spilled) leave(arg);
      }
    }
    for (std::vector<Value>& live : live_) {
      for (const Value value : live) values_[value].is_live = false;
      live.clear();
    }
  }

  std::vector<Value>& live_in_bank_of(Value value) { return live_[static_cast<size_t>(function_.banks[value])]; }

  void enter(Value value) {
    if (value != kZero && !std::exchange(values_[value].is_live, true)) live_in_bank_of(value).push_back(value);
  }

  void leave(Value value) {
    if (std::exchange(values_[value].is_live, false)) std::erase(live_in_bank_of(value), value);
  }

  // The cheapest value costs least for each instruction, still to be looked at, over which it would free a register.
  void make_room(std::span<const Value> needed, int64_t position) {
    for (const Value value : needed) enter(value);
    const auto rank = [&](Value value) {
      const auto relief = static_cast<double>(position + 1 - values_[value].defined_at);
      return std::pair(std::ranges::count(needed, value) > 0, values_[value].cost / relief);
    };
    for (const Bank bank : {Bank::Integer, Bank::Float}) {
      const std::vector<Value>& live = live_[static_cast<size_t>(bank)];
      while (live.size() > allocatable(bank, registers_).size()) {
        const Value cheapest = std::ranges::min(live, {}, rank);
        values_[cheapest].is_spilled = true;
        leave(cheapest);
      }
    }
  }

  void rewrite(Block& block) {
    const auto use_slot = [&](Value& value) { value = values_[value].is_spilled ? values_[value].slot : value; };
    for (Phi& phi : block.phis) {
      use_slot(phi.result);
      std::ranges::for_each(phi.args, use_slot);
    }
    std::vector<Instruction> code;
    code.reserve(block.code.size());
    for (const Instruction& given : block.code) {
      const ValueState& result = values_[given.result];
      if (result.is_spilled && result.constant) continue;
      Instruction made = given;
      for (size_t i = 0; i < made.args.size(); ++i) {
        const Value arg = given.args[i];
        if (!values_[arg].is_spilled || made.args[i] != arg) continue;
        Instruction reload =
            values_[arg].constant.value_or(Instruction{.code = Opcode::Move, .args = {values_[arg].slot}});
        reload.result = function_.new_value(function_.banks[arg]);
        std::ranges::replace(made.args, arg, code.emplace_back(reload).result);
      }
      code.push_back(made);
      if (result.is_spilled) code.push_back({Opcode::Move, result.slot, {made.result}});
    }
    block.code = std::move(code);
  }

  Function& function_;
  const Liveness& liveness_;
  int64_t registers_;
  std::vector<ValueState> values_;
  std::array<std::vector<Value>, 2> live_;
};

}  // namespace

bool spill_values(Function& function, const Liveness& liveness, int64_t registers) {
  return Spiller(function, liveness, registers).run();
}

}  // namespace plait::riscv
