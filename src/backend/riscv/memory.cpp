#include "backend/riscv/memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "support/error.h"

namespace plait::riscv {
namespace {

// An array with more separate rows than this is allowed as one range, gaps and all.
constexpr size_t kMostRows = 1 << 16;

void add_range(std::map<uint64_t, uint64_t>& ranges, uint64_t begin, uint64_t end) {
  auto next = ranges.lower_bound(end);
  while (next != ranges.begin() && std::prev(next)->second > begin) {
    begin = std::min(begin, std::prev(next)->first);
    end = std::max(end, std::prev(next)->second);
    ranges.erase(std::prev(next));
  }
  ranges.emplace_hint(next, begin, end);
}

}  // namespace

void trap(const std::string& reason) { internal_error("the emulator trapped: " + reason); }

AddressSpace::~AddressSpace() {
  for (const uint64_t block : blocks_) std::free(reinterpret_cast<void*>(block));
}

void AddressSpace::allow(uint64_t address, uint64_t bytes, bool writable) {
  if (address + bytes <= address) return;
  add_range(readable_, address, address + bytes);
  if (writable) add_range(writable_, address, address + bytes);
}

// The descriptor is as the caller wrote it, and may be nonsense that the kernel is about to refuse.
void AddressSpace::allow_array(const plait_array& array, const Argument& declared) {
  allow(address_of(&array), sizeof array, false);
  if (array.rank != static_cast<int32_t>(declared.rank) || (array.rank > 0 && array.shape == nullptr)) return;
  allow(address_of(array.shape), 8 * declared.rank, false);
  if (array.strides != nullptr) allow(address_of(array.strides), 8 * declared.rank, false);
  const uint64_t element = bytes_of(declared.scalar);
  std::vector<uint64_t> rows = {address_of(array.data) + array.byte_offset};
  uint64_t row_bytes = element;
  for (size_t d = declared.rank; d-- > 0;) {
    if (array.shape[d] <= 0) return;
    const auto extent = static_cast<uint64_t>(array.shape[d]);
    const uint64_t step = array.strides != nullptr ? array.strides[d] * element : row_bytes;
    const bool descends = static_cast<int64_t>(step) < 0;
    const uint64_t distance = descends ? -step : step;
    if (distance <= row_bytes || extent > kMostRows / rows.size()) {
      for (uint64_t& row : rows) row -= descends ? distance * (extent - 1) : 0;
      row_bytes += distance * (extent - 1);
    } else {
      const size_t count = rows.size();
      for (size_t i = count; i < count * extent; ++i) rows.push_back(rows[i - count] + step);
    }
  }
  for (const uint64_t row : rows) allow(row, row_bytes, declared.kind == Argument::Kind::WrittenArray);
}

std::vector<uint64_t> AddressSpace::pass(const std::vector<Argument>& declared, void* const* given,
                                         plait_error* error) {
  std::vector<uint64_t> words;
  for (const Argument& argument : declared) {
    void* pointer = argument.kind == Argument::Kind::Error ? error : given[words.size()];
    uint64_t& word = words.emplace_back(address_of(pointer));
    if (argument.kind == Argument::Kind::Scalar) {
      word = ~uint64_t{0};  // an f32 travels under 32 ones
      std::memcpy(&word, pointer, bytes_of(argument.scalar));
    } else if (pointer != nullptr) {
      argument.kind == Argument::Kind::Error ? allow(word, sizeof *error, true)
                                             : allow_array(*static_cast<const plait_array*>(pointer), argument);
    }
  }
  return words;
}

AddressSpace::Range AddressSpace::find(uint64_t address, uint64_t bytes, bool writes) const {
  const auto& ranges = writes ? writable_ : readable_;
  const auto next = ranges.upper_bound(address);
  const Range range = next == ranges.begin() ? Range() : Range{std::prev(next)->first, std::prev(next)->second};
  if (!range.holds(address, bytes)) {
    trap(fmt::format("{} {} bytes at {:#x}, outside all that may be {}", writes ? "a store of" : "a load of", bytes,
                     address, writes ? "written" : "read"));
  }
  return range;
}

uint64_t AddressSpace::allocate(uint64_t bytes) {
  blocks_.reserve(blocks_.size() + 1);
  void* block = std::malloc(bytes);
  if (block == nullptr) return 0;
  allow(blocks_.emplace_back(address_of(block)), bytes, true);
  return blocks_.back();
}

void AddressSpace::release(uint64_t address) {
  if (address == 0) return;
  if (std::erase(blocks_, address) == 0) trap("free is given what malloc did not return");
  readable_.erase(address);
  writable_.erase(address);
  std::free(reinterpret_cast<void*>(address));
}

}  // namespace plait::riscv
