#include "target/instructions.h"

#include <algorithm>
#include <array>
#include <utility>

namespace plait {
namespace {

// tests/embedding/test_instructions.py reads these rows, and tries each.
constexpr std::array kInstructions = std::to_array<Instruction>({
    {"vpmaddwd", "x86-64-v3", "", 32, Scalar::I16, Scalar::I16, false, 1.25, "x86.avx2.pmadd.wd"},
    {"vpmaddwd", "x86-64-v4", "", 64, Scalar::I16, Scalar::I16, false, 1.25, "x86.avx512.pmaddw.d.512"},
    {"vpdpwssd", "x86-64-v3", "avxvnni", 32, Scalar::I16, Scalar::I16, true, 1, "x86.avx512.vpdpwssd.256"},
    {"vpdpbusd", "x86-64-v3", "avxvnni", 32, Scalar::U8, Scalar::I8, true, 1, "x86.avx512.vpdpbusd.256"},
    {"vpdpwssd", "x86-64-v4", "avx512vnni", 32, Scalar::I16, Scalar::I16, true, 1, "x86.avx512.vpdpwssd.256"},
    {"vpdpwssd", "x86-64-v4", "avx512vnni", 64, Scalar::I16, Scalar::I16, true, 1, "x86.avx512.vpdpwssd.512"},
    {"vpdpbusd", "x86-64-v4", "avx512vnni", 32, Scalar::U8, Scalar::I8, true, 1, "x86.avx512.vpdpbusd.256"},
    {"vpdpbusd", "x86-64-v4", "avx512vnni", 64, Scalar::U8, Scalar::I8, true, 1, "x86.avx512.vpdpbusd.512"},
    {"vdpbf16ps", "x86-64-v4", "avx512bf16", 32, Scalar::BF16, Scalar::BF16, true, 1, "x86.avx512bf16.dpbf16ps.256"},
    {"vdpbf16ps", "x86-64-v4", "avx512bf16", 64, Scalar::BF16, Scalar::BF16, true, 1, "x86.avx512bf16.dpbf16ps.512"},
    {"sdot", "aarch64", "dotprod", 16, Scalar::I8, Scalar::I8, true, 1, "aarch64.neon.sdot"},
    {"udot", "aarch64", "dotprod", 16, Scalar::U8, Scalar::U8, true, 1, "aarch64.neon.udot"},
    {"usdot", "aarch64", "i8mm", 16, Scalar::U8, Scalar::I8, true, 1, "aarch64.neon.usdot"},
    {"bfdot", "aarch64", "bf16", 16, Scalar::BF16, Scalar::BF16, true, 1, "aarch64.neon.bfdot"},
});

}  // namespace

const Instruction* dot_instruction(const Target& target, Scalar a, Scalar b, int lanes) {
  const auto rank = [&](const Instruction& row) {
    return std::pair(std::max(row.lanes() - lanes, 0), row.cost / row.lanes());
  };
  const Instruction* best = nullptr;
  for (const Instruction& row : kInstructions) {
    const bool fits = std::minmax(a, b) == std::minmax(row.left, row.right) && reaches(target.level, row.level) &&
                      (row.feature.empty() || target.features.contains(std::string(row.feature)));
    if (fits && (best == nullptr || rank(row) < rank(*best))) best = &row;
  }
  return best;
}

}  // namespace plait
