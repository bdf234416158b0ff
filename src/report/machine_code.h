// Static counts of the instructions that LLVM made, for x86-64 and AArch64.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "target/target.h"

namespace plait {

struct CodeCounts {
  int64_t bytes = 0;
  int64_t instructions = 0;
  // Stores to and loads from the register allocator's own slots. On AArch64, saving a caller's registers counts too.
  int64_t spills = 0;
  int64_t reloads = 0;
  int64_t vector_spills = 0;
  int64_t vector_reloads = 0;
  std::set<int> vector_registers;
  std::set<std::string> general_registers;
  std::map<std::string, int64_t> mix;  // an instruction counts for what it does, and again if it loads or stores

  void add(const CodeCounts& other);
};

// A loop with no other inside it.
struct MachineLoop {
  std::string label;  // of its first block in the assembly
  std::string name;   // of the nest's loop, with whatever digits LLVM added
  CodeCounts counts;
};

struct MachineFunction {
  std::string name;
  CodeCounts counts;
  std::vector<MachineLoop> loops;
};

// `assembly` is LLVM's, with its comments: they alone tell a spill from any other store.
std::vector<MachineFunction> read_machine_code(const std::string& assembly, const Target& target);

}  // namespace plait
