// Runs a kernel's RISC-V code before and after allocation, and compares both with the interpreter.
#pragma once

#include <fmt/format.h>

#include "backend/riscv/emulator.h"
#include "backend/riscv/generate.h"
#include "compile/calls.h"
#include "compile/compile.h"
#include "ir/interpreter.h"

namespace plait::riscv {

class Emulated final : public Executable {
 public:
  Emulated(const Program& program, bool is_allocated) : program_(program), is_allocated_(is_allocated) {}

  int call(void* const* arguments, plait_error* error) const override {
    Counts counts;
    return is_allocated_ ? run_code(program_.function, program_.code, arguments, error, counts)
                         : run_unallocated(program_.unallocated, arguments, error);
  }

 private:
  const Program& program_;
  bool is_allocated_;
};

// The first difference at 4, 8 or all registers; empty if there is none.
inline std::string disagreement(const Algorithm& algorithm, const Nest& lowered, const Arguments& given) {
  Arguments wanted = given.clone();
  interpret(algorithm, wanted);
  for (const int registers : {4, 8, 0}) {
    PassTimes times;
    const Program program = generate(lowered, registers, times);
    for (const bool is_allocated : {false, true}) {
      const Arguments got = given.clone();
      PackedArguments(algorithm.signature, got).call(Emulated(program, is_allocated));
      if (const std::string difference = describe_difference(algorithm, got, wanted); !difference.empty())
        return fmt::format("{} allocation, with registers={}: {}", is_allocated ? "after" : "before", registers,
                           difference);
    }
  }
  return "";
}

}  // namespace plait::riscv
