// One table drives the encoder, the decoder and the disassembler.
#include "backend/riscv/machine.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"

namespace plait::riscv {
namespace {

// Each letter of `syntax` is an operand. d, s and t are the integer registers rd, rs1 and rs2, and D, S, T and U the
// float registers rd to rs3. e is the rounding mode rne. The others are immediates, which field_of() places.
struct Format {
  std::string_view name;
  std::string_view syntax;
  uint32_t bits;  // the word, with every operand zero
};

// In the order of Opcode.
// clang-format off
constexpr std::array kFormats = std::to_array<Format>({
    {"lui", "d, u", 0x37}, {"auipc", "d, u", 0x17}, {"jal", "d, j", 0x6f}, {"jalr", "d, i(s)", 0x67},
    {"beq", "s, t, b", 0x0063}, {"bne", "s, t, b", 0x1063}, {"blt", "s, t, b", 0x4063},
    {"bge", "s, t, b", 0x5063}, {"bltu", "s, t, b", 0x6063}, {"bgeu", "s, t, b", 0x7063},
    {"lb", "d, i(s)", 0x0003}, {"lh", "d, i(s)", 0x1003}, {"lw", "d, i(s)", 0x2003}, {"ld", "d, i(s)", 0x3003},
    {"lbu", "d, i(s)", 0x4003}, {"lhu", "d, i(s)", 0x5003}, {"lwu", "d, i(s)", 0x6003},
    {"flw", "D, i(s)", 0x2007}, {"fld", "D, i(s)", 0x3007},
    {"sb", "t, o(s)", 0x0023}, {"sh", "t, o(s)", 0x1023}, {"sw", "t, o(s)", 0x2023}, {"sd", "t, o(s)", 0x3023},
    {"fsw", "T, o(s)", 0x2027}, {"fsd", "T, o(s)", 0x3027},
    {"addi", "d, s, i", 0x0013}, {"slti", "d, s, i", 0x2013}, {"sltiu", "d, s, i", 0x3013},
    {"xori", "d, s, i", 0x4013}, {"ori", "d, s, i", 0x6013}, {"andi", "d, s, i", 0x7013},
    {"slli", "d, s, h", 0x1013}, {"srli", "d, s, h", 0x5013}, {"srai", "d, s, h", 0x40005013},
    {"addiw", "d, s, i", 0x001b},
    {"add", "d, s, t", 0x0033}, {"sub", "d, s, t", 0x40000033}, {"sll", "d, s, t", 0x1033},
    {"slt", "d, s, t", 0x2033}, {"sltu", "d, s, t", 0x3033}, {"xor", "d, s, t", 0x4033},
    {"srl", "d, s, t", 0x5033}, {"sra", "d, s, t", 0x40005033}, {"or", "d, s, t", 0x6033}, {"and", "d, s, t", 0x7033},
    {"mul", "d, s, t", 0x02000033}, {"divu", "d, s, t", 0x02005033}, {"remu", "d, s, t", 0x02007033},
    {"fadd.s", "D, S, T, e", 0x00000053},      {"fadd.d", "D, S, T, e", 0x02000053},
    {"fsub.s", "D, S, T, e", 0x08000053},      {"fsub.d", "D, S, T, e", 0x0a000053},
    {"fmul.s", "D, S, T, e", 0x10000053},      {"fmul.d", "D, S, T, e", 0x12000053},
    {"fdiv.s", "D, S, T, e", 0x18000053},      {"fdiv.d", "D, S, T, e", 0x1a000053},
    {"fsqrt.s", "D, S, e", 0x58000053},        {"fsqrt.d", "D, S, e", 0x5a000053},
    {"fmadd.s", "D, S, T, U, e", 0x00000043},  {"fmadd.d", "D, S, T, U, e", 0x02000043},
    {"fnmsub.s", "D, S, T, U, e", 0x0000004b}, {"fnmsub.d", "D, S, T, U, e", 0x0200004b},
    {"fsgnj.s", "D, S, T", 0x20000053},        {"fsgnj.d", "D, S, T", 0x22000053},
    {"fsgnjn.s", "D, S, T", 0x20001053},       {"fsgnjn.d", "D, S, T", 0x22001053},
    {"fsgnjx.s", "D, S, T", 0x20002053},       {"fsgnjx.d", "D, S, T", 0x22002053},
    {"fmin.s", "D, S, T", 0x28000053},         {"fmin.d", "D, S, T", 0x2a000053},
    {"fmax.s", "D, S, T", 0x28001053},         {"fmax.d", "D, S, T", 0x2a001053},
    {"feq.s", "d, S, T", 0xa0002053},          {"feq.d", "d, S, T", 0xa2002053},
    {"flt.s", "d, S, T", 0xa0001053},          {"flt.d", "d, S, T", 0xa2001053},
    {"fle.s", "d, S, T", 0xa0000053},          {"fle.d", "d, S, T", 0xa2000053},
    {"fcvt.l.s", "d, S, r", 0xc0200053},       {"fcvt.l.d", "d, S, r", 0xc2200053},
    {"fcvt.lu.s", "d, S, r", 0xc0300053},      {"fcvt.lu.d", "d, S, r", 0xc2300053},
    {"fcvt.s.l", "D, s, e", 0xd0200053},       {"fcvt.d.l", "D, s, e", 0xd2200053},
    {"fcvt.s.lu", "D, s, e", 0xd0300053},      {"fcvt.d.lu", "D, s, e", 0xd2300053},
    {"fcvt.s.d", "D, S, e", 0x40100053},       {"fcvt.d.s", "D, S", 0x42000053},
    {"fmv.x.w", "d, S", 0xe0000053},           {"fmv.x.d", "d, S", 0xe2000053},
    {"fmv.w.x", "D, s", 0xf0000053},           {"fmv.d.x", "D, s", 0xf2000053},
});
// clang-format on
static_assert(kFormats.size() == static_cast<size_t>(Opcode::Compute));

// `count` bits of an operand, from bit `from`, stand in the word at bit `to`.
struct Piece {
  int from = 0;
  int count = 0;
  int to = 0;
};

struct Field {
  std::array<Piece, 4> pieces{};
  int signed_bits = 0;
};

constexpr Field field_of(char letter) {
  switch (letter) {
    case 'd':
    case 'D': return {{{{0, 5, 7}}}};
    case 's':
    case 'S': return {{{{0, 5, 15}}}};
    case 't':
    case 'T': return {{{{0, 5, 20}}}};
    case 'U': return {{{{0, 5, 27}}}};
    case 'r': return {{{{0, 2, 12}}}};
    case 'h': return {{{{0, 6, 20}}}};
    case 'u': return {{{{0, 20, 12}}}};
    case 'i': return {{{{0, 12, 20}}}, 12};
    case 'o': return {{{{0, 5, 7}, {5, 7, 25}}}, 12};
    case 'b': return {{{{1, 4, 8}, {5, 6, 25}, {11, 1, 7}, {12, 1, 31}}}, 13};
    case 'j': return {{{{1, 10, 21}, {11, 1, 20}, {12, 8, 12}, {20, 1, 31}}}, 21};
    default: return {};
  }
}

constexpr uint32_t scattered(const Field& field, int64_t operand) {
  uint32_t word = 0;
  for (const auto [from, count, to] : field.pieces)
    word |= static_cast<uint32_t>((operand >> from) & ((1 << count) - 1)) << to;
  return word;
}

int64_t gathered(const Field& field, uint32_t word) {
  int64_t operand = 0;
  for (const auto [from, count, to] : field.pieces) operand |= int64_t{(word >> to) & ((1U << count) - 1)} << from;
  const int64_t sign = field.signed_bits == 0 ? 0 : int64_t{1} << (field.signed_bits - 1);
  return (operand ^ sign) - sign;
}

// The bits that tell each format from the others.
constexpr auto kFixedBits = [] {
  std::array<uint32_t, kFormats.size()> fixed{};
  for (size_t i = 0; i < fixed.size(); ++i) {
    fixed[i] = ~0U;
    for (const char letter : kFormats[i].syntax) fixed[i] &= ~scattered(field_of(letter), -1);
  }
  return fixed;
}();

// The register that a letter names, or null.
auto register_in(auto& instruction, char letter) -> decltype(&instruction.result) {
  if (letter == 'd' || letter == 'D') return &instruction.result;
  if (letter >= 'S' && letter <= 'U') return &instruction.args[letter - 'S'];
  return letter == 's' || letter == 't' ? &instruction.args[letter - 's'] : nullptr;
}

Value first_of_bank(char letter) { return letter < 'a' ? kF0 : 0; }
const Format& format_of(Opcode code) { return kFormats.at(static_cast<size_t>(code)); }

}  // namespace

std::span<const Value> allocatable(Bank bank, int64_t limit) {
  static constexpr std::array kIntegers = {10, 11, 12, 13, 14, 15, 16, 17, 5,  6,  7,  28, 29,
                                           30, 8,  9,  18, 19, 20, 21, 22, 23, 24, 25, 26, 27};
  static constexpr std::array kFloats = {42, 43, 44, 45, 46, 47, 48, 49, 32, 33, 34, 35, 36, 37, 38, 39,
                                         60, 61, 62, 40, 41, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59};
  const auto all = bank == Bank::Float ? std::span<const Value>(kFloats) : std::span<const Value>(kIntegers);
  return limit == 0 ? all : all.first(std::min<size_t>(limit, all.size()));
}

bool is_callee_saved(Value place) {
  const int number = place % kF0;
  return place < kFirstSlot && (number == 8 || number == 9 || (number >= 18 && number <= 27));
}

std::string place_name(Value place) {
  static constexpr std::array kSpecial = {"zero", "ra", "sp", "gp", "tp"};
  if (place >= kFirstSlot) return fmt::format("slot{}", place - kFirstSlot);
  if (place < std::ssize(kSpecial)) return kSpecial[place];
  const int number = place % kF0;
  const bool is_float = place >= kF0;
  const char* bank = is_float ? "f" : "";
  if (is_callee_saved(place)) return fmt::format("{}s{}", bank, number - (number < 10 ? 8 : 16));
  if (number >= 10 && number <= 17) return fmt::format("{}a{}", bank, number - 10);
  return fmt::format("{}t{}", bank, number - (number < 8 ? 0 : 20) - (is_float ? 0 : 5));
}

int width_of(Opcode access) { return 1 << ((format_of(access).bits >> 12) & 3); }

std::string_view mnemonic(Opcode code) { return format_of(code).name; }

uint32_t encode(const Instruction& instruction) {
  const Format& format = format_of(instruction.code);
  uint32_t word = format.bits;
  for (const char letter : format.syntax) {
    const Field field = field_of(letter);
    if (field.pieces[0].count == 0) continue;
    const Value* place = register_in(instruction, letter);
    const int64_t operand = place != nullptr ? *place - first_of_bank(letter) : instruction.number;
    word |= scattered(field, operand);
    if (gathered(field, word) != operand)
      internal_error(fmt::format("{} does not fit the field {} of {}", operand, letter, format.name));
  }
  return word;
}

std::optional<Instruction> decode(uint32_t word) {
  for (size_t i = 0; i < kFormats.size(); ++i) {
    if ((word & kFixedBits[i]) != kFormats[i].bits) continue;
    Instruction instruction{static_cast<Opcode>(i)};
    for (const char letter : kFormats[i].syntax) {
      const int64_t operand = gathered(field_of(letter), word);
      if (Value* place = register_in(instruction, letter)) {
        *place = first_of_bank(letter) + static_cast<Value>(operand);
      } else {
        instruction.number |= operand;
      }
    }
    return instruction;
  }
  return std::nullopt;
}

std::string assembly(const Instruction& instruction, const std::function<std::string(Value)>& name,
                     const std::string& target) {
  static constexpr std::array kRoundings = {"rne", "rtz", "rdn", "rup"};
  std::string text = fmt::format("{} ", mnemonic(instruction.code));
  for (const char letter : format_of(instruction.code).syntax) {
    if (const Value* place = register_in(instruction, letter)) {
      text += name(*place);
    } else if (letter == 'b' || letter == 'j') {
      text += target;
    } else if (letter == 'e' || letter == 'r') {
      text += kRoundings.at(letter == 'e' ? 0 : instruction.number);
    } else {
      text += letter >= 'a' ? std::to_string(instruction.number) : std::string(1, letter);
    }
  }
  return text;
}

std::string disassemble(uint32_t word, int64_t address) {
  const std::optional<Instruction> instruction = decode(word);
  if (!instruction) return fmt::format(".word {:#010x}", word);
  return assembly(*instruction, place_name, fmt::format("{:#x}", address + instruction->number));
}

}  // namespace plait::riscv
