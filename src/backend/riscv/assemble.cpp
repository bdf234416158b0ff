// Blocks to words. A branch reaches 4 KiB and a jal 1 MiB; one that must go further grows, which can push others out
// of reach in turn, so the sizes are worked out again until none changes.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "backend/riscv/steps.h"

namespace plait::riscv {
namespace {

constexpr int kNoTarget = -1;

struct Item {
  Instruction instruction;
  int target = kNoTarget;  // the block to which it branches or jumps
  int words = 1;
};

class Assembler {
 public:
  explicit Assembler(const Function& function) : blocks_(function.blocks), first_items_(blocks_.size(), -1) {}

  Code run() {
    // Cold blocks go last, and those that only jump are passed over.
    std::vector<int> order;
    for (const bool cold : {false, true}) {
      for (int b = 0; b < std::ssize(blocks_); ++b) {
        if (blocks_[b].is_cold == cold && destination(b) == b) order.push_back(b);
      }
    }
    for (size_t i = 0; i < order.size(); ++i) add_block(order[i], i + 1 < order.size() ? order[i + 1] : kNoTarget);
    while (lengthen()) {
    }
    for (const Item& item : items_) write(item);
    for (const int first : first_items_) code_.block_offsets.push_back(first < 0 ? -1 : offsets_[first]);
    return std::move(code_);
  }

 private:
  [[nodiscard]] int destination(int block) const {
    while (blocks_[block].code[0].code == Opcode::Jump) block = blocks_[block].successors[0];
    return block;
  }

  void add_block(int b, int next) {
    const Block& block = blocks_[b];
    first_items_[b] = static_cast<int>(items_.size());
    for (const Instruction& instruction : block.code)
      items_.push_back({instruction, kNoTarget, instruction.code >= Opcode::Compute ? 2 : 1});
    if (block.successors.empty()) return;
    Instruction last = items_.back().instruction;
    items_.pop_back();
    int taken = destination(block.successors.front());
    int otherwise = destination(block.successors.back());
    if (taken != otherwise) {
      if (taken == next) {
        last.code = opposite(last.code);
        std::swap(taken, otherwise);
      }
      items_.push_back({last, taken});
    }
    if (otherwise != next) items_.push_back({{Opcode::Jump}, otherwise});
  }

  [[nodiscard]] int64_t offset_of(int block) const { return offsets_[first_items_[block]]; }

  // A long branch is the opposite one, over a jump. A long jump is auipc and jalr.
  bool lengthen() {
    offsets_.assign(1, 0);
    for (const Item& item : items_) offsets_.push_back(offsets_.back() + (4 * int64_t{item.words}));
    bool grew = false;
    for (size_t i = 0; i < items_.size(); ++i) {
      Item& item = items_[i];
      if (item.target == kNoTarget) continue;
      const int64_t distance = offset_of(item.target) - offsets_[i];
      const int skip = is_branch(item.instruction.code) ? 1 : 0;
      const int words = skip == 1 && fits_in(distance, 13) ? 1 : skip + (fits_in(distance - (4 * skip), 21) ? 1 : 2);
      grew = grew || words > item.words;
      item.words = std::max(item.words, words);
    }
    return grew;
  }

  void put(const Instruction& instruction) {
    code_.words.push_back(encode(instruction));
    code_.is_spill.push_back(instruction.buffer == kSpillBuffer);
  }

  // An auipc into `base`, and the instruction that adds the rest of the way to `offset`.
  void put_pair(Opcode second, Value result, Value base, int64_t offset) {
    const int64_t distance = offset - code_.bytes();
    put({Opcode::Auipc, base, {}, high_part(distance)});
    put({second, result, {base}, low_part(distance)});
  }

  void write(const Item& item) {
    Instruction made = item.instruction;
    if (item.target == kNoTarget) return item.words == 1 ? put(made) : write_reference(made);
    const int64_t target = offset_of(item.target);
    int words = item.words;
    if (is_branch(made.code)) {
      made.number = words == 1 ? target - code_.bytes() : 4 * int64_t{words};
      made.code = words == 1 ? made.code : opposite(made.code);
      put(made);
      --words;
    }
    if (words == 1) put({Opcode::Jal, kZero, {}, target - code_.bytes()});
    if (words == 2) put_pair(Opcode::Jalr, kZero, kT6, target);
  }

  void write_reference(const Instruction& given) {
    code_.relocations.push_back({code_.bytes(), given.code, given.number});
    const auto outside = [&](Code::Outside part) { return offsets_.back() + (4 * int64_t{part}); };
    if (given.code == Opcode::DataAddress)
      return put_pair(Opcode::Addi, given.result, given.result, outside(Code::kData) + given.number);
    put_pair(Opcode::Jalr, kRa, kRa, outside(given.code == Opcode::Malloc ? Code::kMalloc : Code::kFree));
  }

  const std::vector<Block>& blocks_;
  std::vector<Item> items_;
  std::vector<int> first_items_;  // of each block
  std::vector<int64_t> offsets_;  // of each item, and of the end
  Code code_;
};

}  // namespace

Code assemble(const Function& function) { return Assembler(function).run(); }

std::string disassembly(const Function& function, const Code& code, const std::string& symbol, bool with_words) {
  std::map<int64_t, std::string> labels;
  for (int b = 1; b < function.block_count(); ++b)
    labels[code.block_offsets[b]] += fmt::format("{}.{}:\n", function.blocks[b].name, b);
  std::map<int64_t, std::string> remarks;
  for (const auto& [offset, target, addend] : code.relocations) {
    remarks[offset] = target == Opcode::DataAddress ? fmt::format("  # data + {}", addend)
                      : target == Opcode::Malloc    ? "  # malloc"
                                                    : "  # free";
  }
  std::string text = symbol + ":\n";
  for (int64_t offset = 0; offset < code.bytes(); offset += 4) {
    const uint32_t word = code.words[offset / 4];
    text += fmt::format("{}{:6x}:  {}{}{}\n", labels[offset], offset, with_words ? fmt::format("{:08x}  ", word) : "",
                        disassemble(word, offset), code.is_spill[offset / 4] ? "  # spill" : remarks[offset]);
  }
  return text;
}

}  // namespace plait::riscv
