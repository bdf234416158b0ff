// The second half of register allocation. In SSA form, a walk that meets each definition before its uses always finds
// a register free, so long as no more values are live than there are registers. Slots are a third bank, without end.
// The only choice is which free place to take: one that will spare a phi its copy.
#include <algorithm>
#include <limits>

#include "backend/riscv/steps.h"

namespace plait::riscv {
namespace {

constexpr int kAfterTheBlock = std::numeric_limits<int>::max();

class Allocator {
 public:
  Allocator(Function& function, const Liveness& liveness, int64_t registers)
      : function_(function), liveness_(liveness), registers_(registers), values_(function.banks.size()) {}

  void run() {
    for (const Block& block : function_.blocks) {
      for (const Phi& phi : block.phis) {
        for (const Value arg : phi.args) {
          if (values_[arg].phi == kZero) values_[arg].phi = phi.result;
        }
      }
    }
    for (int b = 0; b < function_.block_count(); ++b) allocate(b);
    for (Block& block : function_.blocks) {
      for (Phi& phi : block.phis) {
        phi.result = values_[phi.result].place;
        for (Value& arg : phi.args) arg = values_[arg].place;
      }
    }
    function_.slots = std::ssize(is_taken_) - kFirstSlot;
    function_.banks.clear();
  }

 private:
  struct ValueState {
    Value place = kZero;
    Value phi = kZero;        // one that takes this value
    Value wish = kZero;       // for a phi: where it is, or until then where one of its arguments is
    bool is_carried = false;  // it holds a phi's place, which a later value will want back
    int last_use = 0;         // in the block at hand
  };

  void allocate(int b) {
    Block& block = function_.blocks[b];
    is_taken_.assign(is_taken_.size(), false);
    for (const Value value : liveness_.in[b]) is_taken_[values_[value].place] = true;
    for (int i = 0; i < std::ssize(block.code); ++i) {
      for (const Value arg : block.code[i].args) values_[arg].last_use = i;
    }
    for (const Value value : liveness_.out[b]) values_[value].last_use = kAfterTheBlock;

    for (const Phi& phi : block.phis) {
      values_[phi.result].is_carried = true;
      for (const Value arg : phi.args) take(phi.result, values_[arg].place);
    }
    for (const Phi& phi : block.phis) take_any(phi.result);

    std::vector<Instruction> code;
    code.reserve(block.code.size());
    for (int i = 0; i < std::ssize(block.code); ++i) {
      Instruction made = block.code[i];
      for (Value& arg : made.args) {
        if (values_[arg].last_use == i) is_taken_[values_[arg].place] = false;
        arg = values_[arg].place;
      }
      const std::vector<Instruction> saves = is_call(made.code) ? saves_for_call() : std::vector<Instruction>();
      if (made.result != kZero) made.result = place_result(block.code[i]);
      code.insert(code.end(), saves.begin(), saves.end());
      code.push_back(made);
      for (const Instruction& save : saves) {
        code.push_back({Opcode::Move, save.args[0], {save.result}});
        is_taken_[save.result] = false;
      }
    }
    block.code = std::move(code);
  }

  Value place_result(const Instruction& instruction) {
    ValueState& state = values_[instruction.result];
    take(instruction.result, values_[state.phi].wish);
    for (const Value arg : instruction.args) {
      if (values_[arg].is_carried && take(instruction.result, values_[arg].place)) state.is_carried = true;
    }
    // A select has less to move where its result is already in place.
    for (size_t i = 2; instruction.code == Opcode::Select && i < 4; ++i)
      take(instruction.result, values_[instruction.args[i]].place);
    take_any(instruction.result);
    return state.place;
  }

  // Does nothing unless the value has no place yet, and this one is free and of its bank.
  bool take(Value value, Value place) {
    ValueState& state = values_[value];
    if (state.place != kZero || place == kZero || is_taken_[place] || bank_of(place) != function_.banks[value])
      return false;
    is_taken_[place] = true;
    state.place = state.wish = place;
    if (state.phi != kZero && values_[state.phi].place == kZero) values_[state.phi].wish = place;
    return true;
  }

  void take_any(Value value) {
    if (values_[value].place != kZero || take(value, values_[values_[value].phi].wish)) return;
    const Bank bank = function_.banks[value];
    if (bank == Bank::Slot && take(value, free_slot())) return;
    for (const Value place : allocatable(bank, registers_)) {
      if (take(value, place)) return;
    }
    internal_error("the allocator has run out of registers");
  }

  Value free_slot() {
    const auto slot =
        static_cast<Value>(std::find(is_taken_.begin() + kFirstSlot, is_taken_.end(), false) - is_taken_.begin());
    if (slot == std::ssize(is_taken_)) is_taken_.push_back(false);
    return slot;
  }

  // Calls are rare, so no register is chosen with them in mind: those that a call may change are saved around it.
  std::vector<Instruction> saves_for_call() {
    std::vector<Instruction> saves;
    for (Value place = 1; place < kFirstSlot; ++place) {
      if (!is_taken_[place] || is_callee_saved(place)) continue;
      saves.push_back({Opcode::Move, free_slot(), {place}});
      is_taken_[saves.back().result] = true;
    }
    return saves;
  }

  Function& function_;
  const Liveness& liveness_;
  int64_t registers_;
  std::vector<ValueState> values_;
  std::vector<bool> is_taken_ = std::vector<bool>(kFirstSlot);
};

}  // namespace

void allocate_places(Function& function, const Liveness& liveness, int64_t registers) {
  Allocator(function, liveness, registers).run();
}

}  // namespace plait::riscv
