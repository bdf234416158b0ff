// A proved nest to kernels for a GPU, and the host's code that launches them.
//
// A kernel's body is what each thread runs. All its values are scalars, its loops are serial, and it holds no Assert.
// Otherwise it is as lower/lower.h says. The host's code allocates only on the device's heap, and stores nothing.
#pragma once

#include <array>

#include "layout/conversion.h"
#include "lower/lower.h"

namespace plait {

// The axes are numbered from block_x to thread_z.
constexpr size_t kAxes = 6;
constexpr size_t kThreadX = 3;
// A block's or thread's place along an axis.
const Expr& axis_variable(size_t axis);

// Whether it is the buffer in which a launch notes the checks that fail.
bool holds_failures(const std::string& buffer);

struct GpuKernel {
  struct Parameter {
    std::string name;
    Scalar scalar = Scalar::Index;
    bool is_buffer = false;
    bool is_written = false;
  };
  struct SharedBuffer {
    std::string name;
    Scalar scalar = Scalar::F32;
    Expr offset;  // these two are in bytes
    Expr size;
  };

  std::vector<Parameter> parameters;
  std::vector<SharedBuffer> shared;
  Expr shared_bytes = 0;
  std::array<Expr, kAxes> extents;
  Body body;

  // Where that is known before the call.
  [[nodiscard]] std::optional<int64_t> threads() const;
};

// A tile in registers or shared memory, for people to read.
struct LayoutNote {
  std::string buffer;
  std::string text;
  std::optional<Conversion> conversion;
};

struct GpuProgram {
  // In its body, a loop bound to Binding::Launch is empty, and its `width` is the number of the kernel to run.
  Nest host;
  std::vector<GpuKernel> kernels;
  std::vector<LayoutNote> layouts;
};

// With `stop_after`, the whole nest is left in `host`.
GpuProgram lower_for_gpu(std::vector<std::pair<Expr, Nest>> variants, const Target& target, const LowerOptions& options,
                         PassTimes& times);
std::vector<std::string> gpu_pass_names();

// Throws unless the target, a GPU or not, can do all that the nest's directives ask.
void check_fit(const Nest& nest, const Target& target);

}  // namespace plait
