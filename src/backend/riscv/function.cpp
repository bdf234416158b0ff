#include "backend/riscv/function.h"

#include <fmt/format.h>

#include <algorithm>

namespace plait::riscv {
namespace {

// clang-format off
constexpr std::array kOpNames = {
    "const", "", "add", "sub", "mul", "div", "mod", "min", "max", "and", "or", "xor", "shl", "shr", "neg", "abs",
    "floor", "ceil", "round", "sqrt", "", "", "fma"};
constexpr std::array kTestNames = {"eq", "lt", "le", "and", "or", "select", "not", "cast", "bitcast"};
constexpr std::array kUnencodedNames = {
    "", "load", "store", "branch", "constant", "data", "frame", "select", "move", "malloc", "free", "jump", "return"};
// clang-format on
static_assert(kOpNames.size() == static_cast<size_t>(Op::Exp));

const char* name_of_op(Op op) {
  return op < Op::Eq ? kOpNames.at(static_cast<size_t>(op))
                     : kTestNames.at(static_cast<size_t>(op) - static_cast<size_t>(Op::Eq));
}

class Printer {
 public:
  explicit Printer(const Function& function) : function_(function) {}

  [[nodiscard]] std::string name(Value value) const {
    if (function_.banks.empty() || value == kZero) return place_name(value);
    return fmt::format("%{}{}", std::array{"", "f", "slot"}[static_cast<size_t>(function_.banks[value])], value);
  }

  [[nodiscard]] std::string names(std::span<const Value> values) const {
    std::string text;
    for (const Value value : values) text += (text.empty() ? " " : ", ") + name(value);
    return text;
  }

  [[nodiscard]] std::string label(int block) const { return fmt::format("{}.{}", function_.blocks[block].name, block); }

  [[nodiscard]] std::string line(const Block& block, const Phi& phi) const {
    std::string text = name(phi.result) + " = phi";
    for (size_t i = 0; i < phi.args.size(); ++i)
      text += fmt::format("{} {} from {}", i == 0 ? "" : ",", name(phi.args[i]), label(block.predecessors[i]));
    return text;
  }

  [[nodiscard]] std::string line(const Block& block, const Instruction& instruction) const {
    std::string target = fmt::format(".{:+}", instruction.number);
    if (&instruction == &block.code.back() && !block.successors.empty())
      target = label(block.successors[0]) + (block.successors.size() > 1 ? " else " + label(block.successors[1]) : "");
    const std::string text = instruction.code < Opcode::Compute
                                 ? assembly(
                                       instruction, [this](Value value) { return name(value); }, target)
                                 : unencoded(instruction, target);
    return instruction.buffer == 0 ? text : fmt::format("{:<32}# {}", text, function_.buffers[instruction.buffer]);
  }

 private:
  [[nodiscard]] std::string unencoded(const Instruction& instruction, const std::string& target) const {
    const Opcode code = instruction.code;
    std::string text = instruction.result == kZero ? "" : name(instruction.result) + " = ";
    text += code == Opcode::Compute ? name_of_op(instruction.op)
                                    : kUnencodedNames[static_cast<int>(code) - static_cast<int>(Opcode::Compute)];
    if (code <= Opcode::Store) text += fmt::format(".{}", plait::to_string(instruction.scalar));
    if (code == Opcode::Select) text += fmt::format(".{}", mnemonic(instruction.test));
    size_t count = code == Opcode::Select ? 4 : code == Opcode::Move ? 1 : 0;
    while (count < 4 && instruction.args[count] != kZero) ++count;
    text += names(std::span(instruction.args).first(count));
    const bool is_literal = code == Opcode::Compute && instruction.op == Op::Const;
    if (is_literal && is_float(instruction.scalar))
      return fmt::format("{} {}", text, decode_float(instruction.scalar, instruction.number));
    if (is_literal || is_constant(code)) return fmt::format("{} {}", text, instruction.number);
    if (instruction.number != 0) return fmt::format("{}, offset {}", text, instruction.number);
    return code == Opcode::Jump || code == Opcode::Branch ? text + " " + target : text;
  }

  const Function& function_;
};

}  // namespace

size_t Block::edge_from(int predecessor) const {
  return std::ranges::find(predecessors, predecessor) - predecessors.begin();
}

std::vector<Value> argument_places(const std::vector<Argument>& arguments) {
  constexpr int kInRegisters = 8;
  std::vector<Value> places;
  Value integer = kA0;
  Value real = kFa0;
  Value word = kFirstSlot;
  for (const Argument& argument : arguments) {
    const bool is_real = argument.kind == Argument::Kind::Scalar && bank_of(argument.scalar) == Bank::Float;
    places.push_back(is_real && real < kFa0 + kInRegisters ? real++
                     : integer < kA0 + kInRegisters        ? integer++
                                                           : word++);
  }
  return places;
}

void Function::link(int from, int to) {
  blocks[from].successors.push_back(to);
  blocks[to].predecessors.push_back(from);
}

std::vector<int> Function::homes() const {
  std::vector<int> home(banks.size());
  for (int b = 0; b < block_count(); ++b) {
    for (const Phi& phi : blocks[b].phis) home[phi.result] = b;
    for (const Instruction& instruction : blocks[b].code) home[instruction.result] = b;
  }
  home[kZero] = 0;
  return home;
}

std::vector<Instruction> Function::definitions() const {
  std::vector<Instruction> definition(banks.size());
  for (const Block& block : blocks) {
    for (const Instruction& instruction : block.code) definition[instruction.result] = instruction;
  }
  definition[kZero] = {};
  return definition;
}

std::vector<Value> Function::written_registers() const {
  std::array<bool, kFirstSlot + 1> is_written{};
  for (const Block& block : blocks) {
    for (const Instruction& instruction : block.code) is_written[std::min(instruction.result, kFirstSlot)] = true;
  }
  std::vector<Value> written;
  for (Value place = 1; place < kFirstSlot; ++place) {
    if (is_written[place]) written.push_back(place);
  }
  return written;
}

std::string to_string(const Function& function, const Liveness* liveness) {
  const Printer printer(function);
  std::string text;
  for (int b = 0; b < function.block_count(); ++b) {
    const Block& block = function.blocks[b];
    text += printer.label(b) + ":\n";
    if (liveness != nullptr) text += "  # live in:" + printer.names(liveness->in[b]) + "\n";
    for (const Phi& phi : block.phis) text += "  " + printer.line(block, phi) + "\n";
    for (const Instruction& instruction : block.code) text += "  " + printer.line(block, instruction) + "\n";
    if (liveness != nullptr) text += "  # live out:" + printer.names(liveness->out[b]) + "\n";
  }
  return text;
}

}  // namespace plait::riscv
