#include "layout/layout.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>

namespace plait {
namespace {

constexpr int64_t kBanks = 32;
constexpr int64_t kBankBytes = 4;

int log2_of(int64_t power) { return std::countr_zero(static_cast<uint64_t>(power)); }

}  // namespace

uint64_t Layout::cell_at(std::span<const int64_t> coordinates) const {
  uint64_t cell = 0;
  for (size_t d = 0; d < coordinates.size(); ++d) cell = (cell << dimension_bits[d]) | coordinates[d];
  return cell;
}

std::vector<int64_t> Layout::coordinates_of(uint64_t cell) const {
  std::vector<int64_t> coordinates(dimension_bits.size());
  for (size_t d = coordinates.size(); d-- > 0; cell >>= dimension_bits[d])
    coordinates[d] = static_cast<int64_t>(cell & ((uint64_t{1} << dimension_bits[d]) - 1));
  return coordinates;
}

int64_t Layout::copies() const { return int64_t{1} << (whole().bits() - std::popcount(idle) - whole().rank()); }

std::string to_string(const Layout& layout) {
  std::vector<std::string> parts;
  const auto add = [&](const char* name, const LinearMap& map, size_t first, size_t last, uint64_t idle) {
    std::string text;
    for (size_t bit = first; bit < std::min(last, map.bits()); ++bit) {
      text += ((idle >> bit) & 1) != 0 ? " -"
                                       : fmt::format(" ({})", fmt::join(layout.coordinates_of(map.columns[bit]), ", "));
    }
    if (!text.empty()) parts.push_back(fmt::format("{}:{}", name, text));
  };
  add("register", layout.registers, 0, layout.registers.bits(), 0);
  add("lane", layout.threads, 0, kLaneBits, layout.idle);
  add("warp", layout.threads, kLaneBits, layout.threads.bits(), layout.idle);
  return fmt::format("{{{}}}", fmt::join(parts, "; "));
}

// The lowest bits that change the row and not the bank are added to those that choose a group among the banks.
LinearMap swizzle_map(int64_t cells, int64_t row_cells, int64_t group_cells, int cell_bytes) {
  const int across_banks = log2_of(kBanks * kBankBytes / cell_bytes);
  const int first = log2_of(std::max<int64_t>(group_cells, kBankBytes / cell_bytes));
  LinearMap map = LinearMap::identity(log2_of(cells));
  size_t source = std::max(across_banks, log2_of(row_cells));
  for (int bit = first; bit < std::min(across_banks, log2_of(row_cells)) && source < map.bits(); ++bit)
    map.columns[source++] |= uint64_t{1} << bit;
  return map;
}

// Wide accesses are served a half or a quarter of the warp at a time. Lanes that want one word share it.
int64_t bank_conflicts(std::span<const int64_t> addresses, int64_t bytes) {
  const size_t together = kBanks * kBankBytes / std::max(bytes, kBankBytes);
  int64_t conflicts = 0;
  for (size_t first = 0; first < addresses.size(); first += together) {
    std::array<int64_t, kBanks> words{};
    std::array<int64_t, kBanks> load{};
    auto* end = words.data();
    for (const int64_t address : addresses.subspan(first, std::min(together, addresses.size() - first))) {
      if (address < 0 || std::find(words.data(), end, address / kBankBytes) != end) continue;
      *end = address / kBankBytes;
      ++load.at(*end++ % kBanks);
    }
    conflicts += std::max<int64_t>(std::ranges::max(load) - 1, 0);
  }
  return conflicts;
}

}  // namespace plait
