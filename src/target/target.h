// Machine descriptions.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "support/scalar.h"
#include "target/features.h"

namespace plait {

// Which back end makes a target's code. Cpu is LLVM or C.
enum class Family : uint8_t { Cpu, Riscv, Gpu };

// What a GPU target has. The defaults are an A100's.
struct Gpu {
  enum class Driver : uint8_t { Cuda, Hip, OpenCl, Emulator } driver = Driver::Emulator;
  enum class MatrixUnit : uint8_t { None, Mma, Wmma } matrix_unit = MatrixUnit::Mma;
  bool has_shuffles = true;
  bool has_async_copies = true;
  int64_t most_threads = 1024;                                                                 // in a block
  std::array<int64_t, 6> most_along = {(int64_t{1} << 31) - 1, 65535, 65535, 1024, 1024, 64};  // block_x to thread_z
  int64_t shared_bytes = 163 << 10;                                                            // for a block
  std::string model;  // of the device that is present, where the target stands for that
};

struct Target {
  std::string name;
  Family family = Family::Cpu;
  std::string triple;
  std::string cpu;  // as LLVM names it; "host" for this machine
  int64_t vector_bytes = 16;
  int64_t vector_registers = 16;
  int64_t fma_units = 2;     // vector multiply-adds that start in one cycle
  int64_t masked_bytes = 0;  // the narrowest element that loads and stores can mask; 0 for none
  int64_t cache_line_bytes = 64;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
  int64_t l3_bytes = 8 << 20;
  int64_t threads = 1;
  int64_t registers = 0;  // of each class, for an allocator of our own; 0 for all that there are
  double gigahertz = 3;
  std::string level;  // of a CPU: the named target that it is, less its features
  Features features;
  Gpu gpu;

  // What schedules read as target.NAME.
  [[nodiscard]] std::map<std::string, int64_t> facts() const;
  [[nodiscard]] bool runs_here() const;
  // As LLVM takes them: "+avx512bf16,+avx512vnni".
  [[nodiscard]] std::string feature_list() const;
  // Tells apart the functions of the targets that share a library. None starts with another's.
  [[nodiscard]] std::string label() const;
  [[nodiscard]] bool can_mask(Scalar scalar) const { return masked_bytes > 0 && bytes_of(scalar) >= masked_bytes; }
};

// Also takes LLVM's name of a processor, and a CPU's name with features, as in x86-64-v4+avx512vnni.
// Throws a target error for a name that is not known. `threads` of 0 means as many as OpenMP would use.
Target target_named(const std::string& name, int threads = 0);
std::vector<std::string> target_names();
// The named CPU targets that this processor can run, the best last.
std::vector<std::string> supported_levels();

}  // namespace plait
