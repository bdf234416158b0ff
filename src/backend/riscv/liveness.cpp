// In SSA form no fixed point is needed: a value is live on every path from a use back to its one definition.
#include <algorithm>

#include "backend/riscv/steps.h"

namespace plait::riscv {

Liveness find_liveness(const Function& function) {
  struct Use {
    Value value;
    int block;
    bool is_at_end;  // a phi reads its argument as the predecessor ends
  };
  const std::vector<int> homes = function.homes();
  std::vector<Use> uses;
  for (int b = 0; b < function.block_count(); ++b) {
    const Block& block = function.blocks[b];
    for (const Phi& phi : block.phis) {
      for (size_t i = 0; i < phi.args.size(); ++i) {
        if (phi.args[i] != kZero) uses.push_back({phi.args[i], block.predecessors[i], true});
      }
    }
    for (const Instruction& instruction : block.code) {
      for (const Value arg : instruction.args) {
        if (arg != kZero && homes[arg] != b) uses.push_back({arg, b, false});
      }
    }
  }
  // With one value at a time, a set holds that value only if it is the last one added.
  std::ranges::sort(uses, {}, &Use::value);
  const auto add = [](std::vector<Value>& set, Value value) {
    const bool is_new = set.empty() || set.back() != value;
    if (is_new) set.push_back(value);
    return is_new;
  };

  Liveness live;
  live.in.resize(function.blocks.size());
  live.out.resize(function.blocks.size());
  std::vector<int> waiting;
  for (const auto [value, user, is_at_end] : uses) {
    if (is_at_end) add(live.out[user], value);
    for (waiting.push_back(user); !waiting.empty();) {
      const int block = waiting.back();
      waiting.pop_back();
      if (block == homes[value] || !add(live.in[block], value)) continue;
      for (const int predecessor : function.blocks[block].predecessors) {
        if (add(live.out[predecessor], value)) waiting.push_back(predecessor);
      }
    }
  }
  return live;
}

}  // namespace plait::riscv
