// From sp upward, the frame holds the spill slots, the saved registers and the objects. Once their offsets are known,
// every instruction but those that leave a block or the code can be spelt out in real ones.
#include <algorithm>
#include <bit>
#include <utility>

#include "backend/riscv/steps.h"

namespace plait::riscv {
namespace {

// The stack's alignment. Each object is also this far from the last, so that the emulator sees an overrun.
constexpr int64_t kAlignment = 16;

class FrameBuilder {
 public:
  explicit FrameBuilder(Function& function) : function_(function) {
    for (const Value place : function.written_registers()) {
      if (is_callee_saved(place)) saved_.push_back(place);
    }
    const auto aligned = [](int64_t bytes) { return (bytes + kAlignment - 1) & -kAlignment; };
    int64_t end = 8 * (function.slots + std::ssize(saved_));
    for (Stretch& object : function.objects) {
      object.offset = aligned(end) + (&object == function.objects.data() ? 0 : kAlignment);
      end = object.offset + object.bytes;
    }
    function.frame_bytes = aligned(end);
  }

  void run() {
    enter();
    for (Block& block : function_.blocks) {
      for (const Instruction& instruction : block.code) spell_out(instruction);
      block.code = std::exchange(code_, {});
    }
  }

 private:
  void emit(Opcode code, Value result, Value a, Value b = kZero, int64_t number = 0) {
    code_.push_back({code, result, {a, b}, number});
  }

  // Twelve bits at a time, from the top, in the one register.
  void constant(Value to, int64_t number) {
    const int64_t low = low_part(number);
    if (number == low) return emit(Opcode::Addi, to, kZero, kZero, low);
    if (fits_in(number, 32)) {
      emit(Opcode::Lui, to, kZero, kZero, high_part(number));
    } else {
      const uint64_t rest = static_cast<uint64_t>(number) - static_cast<uint64_t>(low);
      const int zeros = std::countr_zero(rest);
      constant(to, static_cast<int64_t>(rest) >> zeros);
      emit(Opcode::Slli, to, to, kZero, zeros);
    }
    if (low != 0) emit(fits_in(number, 32) ? Opcode::Addiw : Opcode::Addi, to, to, kZero, low);
  }

  void add_to_sp(Value to, int64_t offset) {
    if (fits_in(offset, 12)) return emit(Opcode::Addi, to, kSp, kZero, offset);
    constant(kT6, offset);
    emit(Opcode::Add, to, kSp, kT6);
  }

  // Loads or stores all 64 bits of a register.
  void access(bool stores, Value place, int64_t offset, int buffer = 0) {
    const bool is_near = fits_in(offset, 12);
    if (!is_near) add_to_sp(kT6, offset - low_part(offset));
    const bool is_real = bank_of(place) == Bank::Float;
    const Opcode code = stores ? (is_real ? Opcode::Fsd : Opcode::Sd) : (is_real ? Opcode::Fld : Opcode::Ld);
    code_.push_back(
        {code, stores ? kZero : place, {is_near ? kSp : kT6, stores ? place : kZero}, low_part(offset), buffer});
  }

  void move(Value to, Value from) {
    if (to == from) return;
    if (to >= kFirstSlot) return access(true, from, 8 * int64_t{to - kFirstSlot}, kSpillBuffer);
    if (from >= kFirstSlot) return access(false, to, 8 * int64_t{from - kFirstSlot}, kSpillBuffer);
    const bool is_from_real = bank_of(from) == Bank::Float;
    if (bank_of(to) == Bank::Integer) return emit(is_from_real ? Opcode::FmvXD : Opcode::Addi, to, from);
    is_from_real ? emit(Opcode::FsgnjD, to, from, from) : emit(Opcode::FmvDX, to, from);
  }

  // The machine has no conditional move, so a short branch skips a plain one.
  void select(const Instruction& given) {
    const auto [a, b, then, otherwise] = given.args;
    const Value to = given.result;
    if (then == otherwise) return move(to, then);
    if (to == then || to == otherwise) {
      emit(to == then ? given.test : opposite(given.test), kZero, a, b, 8);
      return move(to, to == then ? otherwise : then);
    }
    emit(given.test, kZero, a, b, 12);
    move(to, otherwise);
    emit(Opcode::Jal, kZero, kZero, kZero, 8);
    move(to, then);
  }

  void access_saved(bool stores) {
    for (int64_t i = 0; i < std::ssize(saved_); ++i) access(stores, saved_[i], 8 * (function_.slots + i));
  }

  void enter() {
    add_to_sp(kSp, -function_.frame_bytes);
    access_saved(true);
    int64_t offset = function_.objects[kArgumentsObject].offset;
    for (const Value place : argument_places(function_.arguments)) {
      if (place >= kFirstSlot) access(false, kRa, function_.frame_bytes + (8 * int64_t{place - kFirstSlot}));
      access(true, place >= kFirstSlot ? kRa : place, offset);
      offset += 8;
    }
  }

  void spell_out(const Instruction& given) {
    switch (given.code) {
      case Opcode::Constant: return constant(given.result, given.number);
      case Opcode::FrameAddress: return add_to_sp(given.result, function_.objects[given.number].offset);
      case Opcode::Move: return move(given.result, given.args[0]);
      case Opcode::Select: return select(given);
      case Opcode::Malloc:
      case Opcode::Free:
        move(kA0, given.args[0]);
        code_.push_back({given.code});
        if (given.result != kZero) move(given.result, kA0);
        return;
      case Opcode::Return:
        move(kA0, given.args[0]);
        access_saved(false);
        add_to_sp(kSp, function_.frame_bytes);
        return emit(Opcode::Jalr, kZero, kRa);
      default: code_.push_back(given);
    }
  }

  Function& function_;
  std::vector<Value> saved_ = {kRa};
  std::vector<Instruction> code_;
};

}  // namespace

void build_frame(Function& function) { FrameBuilder(function).run(); }

}  // namespace plait::riscv
