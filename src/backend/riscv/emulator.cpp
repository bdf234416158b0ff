#include "backend/riscv/emulator.h"

#include <fmt/format.h>

#include <utility>

#include "backend/riscv/execute.h"

namespace plait::riscv {
namespace {

// What is in registers and on the stack until something is put there.
constexpr uint64_t kRubbish = 0xa5a5a5a5a5a5a5a5;

class Processor {
 public:
  Processor(const Function& function, const Code& code, void* const* arguments, plait_error* error)
      : code_(code),
        start_(address_of(function.data.data()) - code.offset_of(Code::kData)),
        stack_((function.frame_bytes / 8) + function.arguments.size(), kRubbish) {
    for (const uint32_t word : code.words) {
      const std::optional<Instruction> instruction = decode(word);
      if (!instruction) trap(fmt::format("{:#010x} is no instruction", word));
      steps_.push_back({*instruction});
    }
    memory_.allow(address_of(function.data.data()), function.data.size(), false);
    const uint64_t frame = address_of(stack_.data());
    memory_.allow(frame, function.objects[0].offset, true);
    for (const auto [offset, bytes] : function.objects) memory_.allow(frame + offset, bytes, true);

    for (Value place = 1; place < kFirstSlot; ++place) registers_[place] = kRubbish + place;
    registers_[kRa] = start_ + code.offset_of(Code::kCaller);
    registers_[kSp] = frame + function.frame_bytes;
    const std::vector<uint64_t> words = memory_.pass(function.arguments, arguments, error);
    const std::vector<Value> places = argument_places(function.arguments);
    for (size_t i = 0; i < words.size(); ++i) {
      const bool is_on_stack = places[i] >= kFirstSlot;
      uint64_t& word =
          is_on_stack ? stack_[(function.frame_bytes / 8) + places[i] - kFirstSlot] : registers_[places[i]];
      word = words[i];
      if (is_on_stack) memory_.allow(address_of(&word), 8, false);
    }
  }

  int run() {
    const std::array given = registers_;
    for (int64_t pc = run_from(0); pc != code_.offset_of(Code::kCaller); pc = run_from(pc)) pc = call_library(pc);
    for (Value place = kSp; place < kFirstSlot; ++place) {
      if (is_preserved(place) && registers_[place] != given[place]) trap(place_name(place) + " is not restored");
    }
    if (memory_.has_blocks()) trap("memory is not freed");
    return static_cast<int>(registers_[kA0]);
  }

  [[nodiscard]] Counts counts() const {
    Counts counts;
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Opcode code = steps_[i].instruction.code;
      const int64_t runs = steps_[i].runs;
      counts.instructions += runs;
      if (is_load(code) || is_store(code)) (is_load(code) ? counts.loads : counts.stores) += runs;
      if (code_.is_spill[i]) (is_load(code) ? counts.reloads : counts.spills) += runs;
    }
    return counts;
  }

 private:
  struct Step {
    Instruction instruction;
    AddressSpace::Range recent;
    int64_t runs = 0;
  };

  // With sp come gp and tp, which no function changes.
  static bool is_preserved(Value place) { return is_callee_saved(place) || (place >= kSp && place <= kSp + 2); }

  // Runs until control leaves the code, and returns where to. The program counter counts from the first word.
  int64_t run_from(uint64_t pc) {
    Step* const steps = steps_.data();
    for (const uint64_t end = code_.bytes(); pc < end && pc % 4 == 0;) {
      Step& step = steps[pc / 4];
      const Instruction& instruction = step.instruction;
      ++step.runs;
      uint64_t next = pc + 4;
      uint64_t result = start_ + next;
      if (instruction.code > Opcode::Bgeu || instruction.code == Opcode::Lui) {
        result = execute(instruction, registers_.data(), memory_, step.recent);
      } else if (is_branch(instruction.code)) {
        if (is_taken(instruction.code, registers_[instruction.args[0]], registers_[instruction.args[1]]))
          next = pc + instruction.number;
      } else if (instruction.code == Opcode::Auipc) {
        result = start_ + pc + static_cast<int32_t>(instruction.number << 12);
      } else {
        next = instruction.number + (instruction.code == Opcode::Jal ? pc : registers_[instruction.args[0]] - start_);
      }
      registers_[instruction.result] = result;
      registers_[kZero] = 0;
      pc = next;
    }
    return static_cast<int64_t>(pc);
  }

  // Spoils every register that a real call may, and returns where the code goes on.
  int64_t call_library(int64_t pc) {
    const bool frees = pc == code_.offset_of(Code::kFree);
    if (!frees && pc != code_.offset_of(Code::kMalloc)) trap(fmt::format("a jump to {:#x}, outside the code", pc));
    const uint64_t argument = registers_[kA0];
    const uint64_t back = registers_[kRa] - start_;
    for (Value place = 1; place < kFirstSlot; ++place) {
      if (!is_preserved(place)) registers_[place] = kRubbish;
    }
    if (frees) {
      memory_.release(argument);
      for (Step& step : steps_) step.recent = {};
    } else {
      registers_[kA0] = memory_.allocate(argument);
    }
    return static_cast<int64_t>(back);
  }

  const Code& code_;
  uint64_t start_;  // the address that the first word is taken to have
  std::vector<Step> steps_;
  std::vector<uint64_t> stack_;
  std::array<uint64_t, kFirstSlot> registers_{};
  AddressSpace memory_;
};

}  // namespace

int run_code(const Function& function, const Code& code, void* const* arguments, plait_error* error, Counts& counts) {
  Processor processor(function, code, arguments, error);
  const int status = processor.run();
  counts = processor.counts();
  return status;
}

int run_unallocated(const Function& function, void* const* arguments, plait_error* error) {
  AddressSpace memory;
  memory.allow(address_of(function.data.data()), function.data.size(), false);
  std::vector<std::vector<uint64_t>> objects;
  for (const Stretch& object : function.objects) objects.emplace_back((object.bytes + 7) / 8, kRubbish);
  objects[kArgumentsObject] = memory.pass(function.arguments, arguments, error);
  for (size_t i = 0; i < objects.size(); ++i)
    memory.allow(address_of(objects[i].data()), function.objects[i].bytes, true);

  std::vector<uint64_t> values(function.banks.size());
  const auto result_of = [&](const Instruction& instruction) -> uint64_t {
    const auto arg = [&](size_t i) { return values[instruction.args[i]]; };
    AddressSpace::Range recent;
    switch (instruction.code) {
      case Opcode::Constant: return instruction.number;
      case Opcode::DataAddress: return address_of(function.data.data()) + instruction.number;
      case Opcode::FrameAddress: return address_of(objects[instruction.number].data());
      case Opcode::Select: return arg(is_taken(instruction.test, arg(0), arg(1)) ? 2 : 3);
      case Opcode::Malloc: return memory.allocate(arg(0));
      case Opcode::Free: memory.release(arg(0)); return 0;
      default: return execute(instruction, values.data(), memory, recent);
    }
  };
  std::vector<uint64_t> copied;
  for (int at = 0;;) {
    const Block& block = function.blocks[at];
    for (const Instruction& instruction : std::span(block.code).first(block.code.size() - 1))
      values[instruction.result] = result_of(instruction);
    const Instruction& last = block.code.back();
    if (last.code == Opcode::Return) return static_cast<int>(values[last.args[0]]);
    const bool takes_first =
        last.code == Opcode::Jump || is_taken(last.code, values[last.args[0]], values[last.args[1]]);
    const int from = std::exchange(at, block.successors[takes_first ? 0 : 1]);
    const Block& next = function.blocks[at];
    copied.clear();
    for (const Phi& phi : next.phis) copied.push_back(values[phi.args[next.edge_from(from)]]);
    for (size_t i = 0; i < copied.size(); ++i) values[next.phis[i].result] = copied[i];
  }
}

}  // namespace plait::riscv
