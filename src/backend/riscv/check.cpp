// Checks an allocation without knowing how it was made: it uses neither the liveness nor the allocator's choices.
// It runs the final code on names in place of numbers, tracking which SSA values each place is sure to hold, and
// requires every operand to be in the place from which it is read. Where paths meet, only what holds on all is kept.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "backend/riscv/steps.h"

namespace plait::riscv {
namespace {

struct Holding {
  Value place;
  Value name;
  auto operator<=>(const Holding&) const = default;
};
using State = std::vector<Holding>;  // sorted

class Checker {
 public:
  Checker(const Function& before, const Function& after, int64_t registers)
      : before_(before), after_(after), names_(before.banks.size()), states_(before.blocks.size()) {
    // Equal constants have one name, since any of them may be made anew.
    std::iota(names_.begin(), names_.end(), 0);
    for (const Block& block : before.blocks) {
      for (const Instruction& instruction : block.code) {
        if (is_constant(instruction.code)) names_[instruction.result] = name_of_constant(instruction);
      }
    }
    for (const Bank bank : {Bank::Integer, Bank::Float}) {
      for (const Value place : allocatable(bank, registers)) is_allowed_[place] = true;
    }
  }

  void run() {
    states_[0] = State{{kZero, kZero}};
    // A state only shrinks, so this ends; and what is missing at first would be missing at last.
    for (waiting_.insert(0); !waiting_.empty();) {
      block_ = waiting_.extract(waiting_.begin()).value();
      State state = *states_[block_];
      run_block(state);
      const std::vector<int>& successors = before_.blocks[block_].successors;
      require(after_.blocks[block_].successors.size() == successors.size(), "the successors differ");
      for (size_t i = 0; i < successors.size(); ++i) follow(state, after_.blocks[block_].successors[i], successors[i]);
    }
  }

 private:
  void require(bool holds, const char* fault) const {
    if (!holds) fail(fault);
  }

  [[noreturn]] void fail(const std::string& fault) const {
    internal_error(fmt::format("the allocation is wrong in {}.{}: {}", before_.blocks[block_].name, block_, fault));
  }

  Value name_of_constant(const Instruction& instruction) {
    const auto unused = static_cast<Value>(names_.size() + constants_.size());
    return constants_.try_emplace({instruction.code, instruction.number}, unused).first->second;
  }

  static auto holdings_of(State& state, Value place) {
    return std::ranges::equal_range(state, place, {}, &Holding::place);
  }

  static void overwrite(State& state, Value place, std::span<const Holding> holdings) {
    const auto old = holdings_of(state, place);
    state.insert(state.erase(old.begin(), old.end()), holdings.begin(), holdings.end());
  }

  void define(State& state, Value place, Value name, Bank bank) const {
    require(place < kFirstSlot && is_allowed_[place] && bank_of(place) == bank, "a result is in a forbidden place");
    overwrite(state, place, std::array{Holding{place, name}});
  }

  // Runs an instruction of the kinds that the allocator may add or drop. False for any other.
  bool run_added(State& state, const Instruction& instruction) {
    const Value place = instruction.result;
    if (is_constant(instruction.code)) define(state, place, name_of_constant(instruction), Bank::Integer);
    if (instruction.code != Opcode::Move) return is_constant(instruction.code);
    require(
        place < kFirstSlot ? is_allowed_[place] || place == kRa || place == kFt11 : place < kFirstSlot + after_.slots,
        "a copy is in a forbidden place");
    moved_.clear();
    for (const Holding& source : holdings_of(state, instruction.args[0])) moved_.push_back({place, source.name});
    overwrite(state, place, moved_);
    return true;
  }

  void run_block(State& state) {
    const std::vector<Instruction>& wanted = before_.blocks[block_].code;
    auto original = wanted.begin();
    require(after_.blocks[block_].phis.empty(), "a phi is left");
    for (const Instruction& instruction : after_.blocks[block_].code) {
      require(original != wanted.end(), "an instruction follows the last");
      if (run_added(state, instruction)) continue;
      while (is_constant(original->code)) ++original;
      Instruction renamed = instruction;
      renamed.result = original->result;
      renamed.args = original->args;
      require(renamed == *original, "an instruction has changed");
      for (size_t i = 0; i < original->args.size(); ++i) check_operand(state, instruction.args[i], original->args[i]);
      if (is_call(instruction.code)) {
        std::erase_if(state, [](const Holding& held) {
          return held.place != kZero && held.place < kFirstSlot && !is_callee_saved(held.place);
        });
      }
      require((instruction.result == kZero) == (original->result == kZero), "a result is lost or invented");
      if (original->result != kZero)
        define(state, instruction.result, original->result, before_.banks[original->result]);
      ++original;
    }
    require(original == wanted.end(), "an instruction is missing");
  }

  void check_operand(const State& state, Value place, Value value) const {
    if (place == kZero && value == kZero) return;
    if (bank_of(place) != before_.banks[value] || !std::ranges::binary_search(state, Holding{place, names_[value]}))
      fail(fmt::format("{} may not hold value {}", place_name(place), value));
  }

  // Along an edge, through the block that may have been put on it.
  void follow(State state, int next, int wanted) {
    if (next >= before_.block_count()) {
      const std::vector<Instruction>& code = after_.blocks[next].code;
      require(!code.empty() && code.back().code == Opcode::Jump, "an edge does not end in a jump");
      for (size_t i = 0; i + 1 < code.size(); ++i) require(run_added(state, code[i]), "an edge does more than copy");
      next = after_.blocks[next].successors.at(0);
    }
    require(next == wanted, "an edge leads elsewhere");
    if (!before_.blocks[next].phis.empty()) state = through_phis(state, before_.blocks[next]);
    std::optional<State>& known = states_[next];
    const auto is_lost = [&](const Holding& held) { return !std::ranges::binary_search(state, held); };
    if (known && std::erase_if(*known, is_lost) == 0) return;
    if (!known) known = std::move(state);
    waiting_.insert(next);
  }

  // What held a phi's argument now holds the phi too, and what held its old value does not.
  [[nodiscard]] State through_phis(const State& state, const Block& block) const {
    const size_t edge = block.edge_from(block_);
    State result;
    for (const Holding& held : state) {
      if (std::ranges::count(block.phis, held.name, &Phi::result) == 0) result.push_back(held);
      for (const Phi& phi : block.phis) {
        if (names_[phi.args[edge]] == held.name) result.push_back({held.place, phi.result});
      }
    }
    std::ranges::sort(result);
    return result;
  }

  const Function& before_;
  const Function& after_;
  std::vector<Value> names_;
  std::map<std::pair<Opcode, int64_t>, Value> constants_;
  std::array<bool, kFirstSlot> is_allowed_{};
  std::vector<std::optional<State>> states_;  // on entering each block
  std::set<int> waiting_;
  State moved_;
  int block_ = 0;
};

}  // namespace

void check_allocation(const Function& before, const Function& after, int64_t registers) {
  Checker(before, after, registers).run();
}

}  // namespace plait::riscv
