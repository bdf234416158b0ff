// The steps from a lowered nest to an object file, in the order in which they run. Each has a file.
// `registers` is how many of each bank the allocator may use, or 0 for all.
#pragma once

#include <string>
#include <vector>

#include "backend/riscv/function.h"
#include "ir/nest.h"

namespace plait::riscv {

// Makes scalars of vectors, serial loops of parallel ones, and tests of the predicates of stores.
void split_lanes(Nest& nest);
// Gives the buffer and the index of each load and store in what that leaves.
void for_each_access(const Body& body, const std::function<void(const std::string&, const Expr&)>& action);
// Leaves only arithmetic that the machine has, and uses its result only where the language would give the same.
void legalise(Nest& nest);
// Arrays whose every index is a constant become values.
Function build_ssa(const Nest& nest);
// Computes each value once and outside as many loops as it can, and drops those that are not used.
void share_values(Function& function);
void remove_dead_code(Function& function);
// Steps through arrays with pointers in the innermost loops.
void step_pointers(Function& function, int64_t registers);
void select_instructions(Function& function);
Liveness find_liveness(const Function& function);
// Reorders each block to hide latencies. What is live between blocks stays the same.
void schedule_blocks(Function& function, const Liveness& liveness, int64_t registers);
// Moves values to slots until no more than `registers` of a bank are live at once. Returns whether it moved any.
bool spill_values(Function& function, const Liveness& liveness, int64_t registers);
// Replaces each value by a place.
void allocate_places(Function& function, const Liveness& liveness, int64_t registers);
// Replaces the phis by moves on the edges.
void eliminate_phis(Function& function);
// Throws an internal error unless `after`, which has places and no phis, reads the very values that `before` does.
void check_allocation(const Function& before, const Function& after, int64_t registers);
// Lays out the frame, and spells out constants, selects, moves, the entry and the return.
void build_frame(Function& function);

// A pair of instructions, the first an auipc, that reaches outside the code.
struct Relocation {
  int64_t offset = 0;
  Opcode target = Opcode::DataAddress;  // or Malloc, or Free
  int64_t addend = 0;
};

// Its addresses are filled in as if the code were followed by one word each for malloc, free and the caller, and
// then by the data. The emulator runs it so; a linker fills them in anew.
struct Code {
  enum Outside : uint8_t { kMalloc, kFree, kCaller, kData };

  std::vector<uint32_t> words;
  std::vector<bool> is_spill;
  std::vector<Relocation> relocations;
  std::vector<int64_t> block_offsets;  // -1 for a block that is skipped

  [[nodiscard]] int64_t bytes() const { return 4 * std::ssize(words); }
  [[nodiscard]] int64_t offset_of(Outside part) const { return bytes() + (4 * int64_t{part}); }
};

// Orders the blocks, lengthens the branches that cannot reach, and encodes.
Code assemble(const Function& function);
std::string disassembly(const Function& function, const Code& code, const std::string& symbol, bool with_words);

struct ObjectFile {
  std::string bytes;
  std::string contents;  // its sections, symbols and relocations, as text
};
ObjectFile write_elf(const Function& function, const Code& code, const std::string& symbol);

}  // namespace plait::riscv
