// Runs lowered kernels as a GPU would: lanes in lockstep, and warps and blocks in a scrambled order.
//
// A race, an access outside its buffer, a misaligned wide access and a barrier that some threads miss are thrown as
// internal errors, since each is the compiler's fault.
#pragma once

#include <mutex>

#include "lower/gpu/lower.h"
#include "runtime/device.h"

namespace plait::simt {

struct Routine;

class EmulatedCode final : public DeviceCode {
 public:
  EmulatedCode(const GpuProgram& program, const Target& target);
  ~EmulatedCode() override;

  [[nodiscard]] std::unique_ptr<Device> open(int32_t number) const override;
  // Those of the last call.
  [[nodiscard]] NamedValues counts() const;

 private:
  class Emulator;

  std::vector<Routine> routines_;
  mutable std::mutex mutex_;
  mutable NamedValues counts_;
};

}  // namespace plait::simt
