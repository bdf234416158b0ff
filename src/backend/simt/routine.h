// A kernel as a list of instructions for a warp. Every value lives in a slot, which has a number for each lane.
#pragma once

#include "lower/gpu/lower.h"

namespace plait::simt {

// A cell of one of the routine's buffers.
struct Place {
  size_t buffer = 0;
  size_t index = 0;  // a slot
};

struct Instruction {
  enum class Kind : uint8_t {
    Compute,  // result = op(operands)
    Load,     // result = places[0], where operands[0] holds
    Store,    // places[0] = operands[0]
    Clear,    // the private buffer `result`
    // These keep a stack of masks, and go to `jump` when no lane is left.
    Enter,     // saves the mask
    Keep,      // only the lanes where operands[0] holds go on
    Other,     // the saved lanes that are not running take over
    NextLane,  // the next saved lane runs alone
    Leave,     // restores the mask
    Jump,
    Step,  // places: the results and then the operands that are cells; operands: the rest
  } kind = Kind::Compute;
  Op op = Op::Const;
  Scalar scalar = Scalar::Index;
  Scalar operand_scalar = Scalar::Index;
  DeviceStep::Kind step = DeviceStep::Kind::Barrier;
  bool atomic = false;
  size_t result = 0;
  size_t jump = 0;
  int64_t value = 0;
  std::vector<size_t> operands;
  std::vector<int64_t> factors;
  std::vector<Place> places;
};

struct Routine {
  struct Buffer {
    enum class Space : uint8_t { Global, Shared, Table, Private };
    std::string name;
    Scalar scalar = Scalar::F32;
    Space space = Space::Global;
    size_t number = 0;  // of its argument or tile; for a private one, its first slot
    int64_t cells = 0;  // of a private one
    bool is_written = false;
    std::vector<int64_t> table;
  };

  // The first slots are the axes' variables.
  size_t slots = kAxes;
  std::vector<std::pair<size_t, int64_t>> constants;
  std::vector<std::pair<size_t, size_t>> arguments;  // a slot, and the argument that it holds
  std::vector<Buffer> buffers;
  std::vector<Instruction> instructions;
  Gpu::MatrixUnit matrix_unit = Gpu::MatrixUnit::Mma;
};

Routine routine_of(const GpuKernel& kernel, const Buffers& buffers, const Target& target);

}  // namespace plait::simt
