// A block's phis are one parallel copy on each edge into it: all sources are read before any target is written.
#include <algorithm>
#include <map>
#include <utility>

#include "backend/riscv/steps.h"

namespace plait::riscv {
namespace {

struct Copy {
  Value to;
  Value from;
};

// A copy may run once no other still reads its target. If none may, the rest are cycles, and setting one value aside
// opens one of them.
std::vector<Instruction> in_sequence(std::vector<Copy> copies) {
  std::vector<Instruction> code;
  const auto move = [&](Value to, Value from) {
    const bool is_between_slots = to >= kFirstSlot && from >= kFirstSlot;
    if (is_between_slots) code.push_back({Opcode::Move, kFt11, {from}});
    code.push_back({Opcode::Move, to, {is_between_slots ? kFt11 : from}});
  };
  std::map<Value, int> readers;
  for (const Copy& copy : copies) ++readers[copy.from];
  while (!copies.empty()) {
    const auto ready = std::ranges::find(copies, 0, [&](const Copy& copy) { return readers[copy.to]; });
    Copy& copy = ready != copies.end() ? *ready : copies[0];
    --readers[copy.from];
    if (ready != copies.end()) {
      move(copy.to, copy.from);
      copies.erase(ready);
    } else {
      move(kRa, copy.from);
      copy.from = kRa;
    }
  }
  return code;
}

// Copies at the end of a block with two successors would also run on the way to the other, and could overwrite a value
// that is still needed there: the lost copy. Such an edge gets a block of its own.
int block_on_edge(Function& function, int from, int to) {
  if (function.blocks[from].successors.size() == 1) return from;
  const int made = function.block_count();
  function.blocks.push_back({.name = "edge", .code = {{Opcode::Jump}}, .predecessors = {from}, .successors = {to}});
  std::ranges::replace(function.blocks[from].successors, to, made);
  std::ranges::replace(function.blocks[to].predecessors, from, made);
  return made;
}

}  // namespace

void eliminate_phis(Function& function) {
  for (int b = 0, end = function.block_count(); b < end; ++b) {
    const std::vector<Phi> phis = std::exchange(function.blocks[b].phis, {});
    for (size_t edge = 0; edge < function.blocks[b].predecessors.size(); ++edge) {
      std::vector<Copy> copies;
      for (const Phi& phi : phis) {
        if (phi.result != phi.args[edge]) copies.push_back({phi.result, phi.args[edge]});
      }
      if (copies.empty()) continue;
      const int host = block_on_edge(function, function.blocks[b].predecessors[edge], b);
      for (const Instruction& move : in_sequence(std::move(copies))) function.blocks[host].add_before_last(move);
    }
  }
}

}  // namespace plait::riscv
