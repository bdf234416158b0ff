// What emulated code may read and write. Its addresses are this process's own, so nothing is copied.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "backend/riscv/function.h"
#include "plait/runtime.h"

namespace plait::riscv {

// Ends the emulation with an internal error: correct code never traps.
[[noreturn]] void trap(const std::string& reason);

class AddressSpace {
 public:
  struct Range {
    uint64_t begin = 0;
    uint64_t end = 0;

    [[nodiscard]] bool holds(uint64_t address, uint64_t bytes) const {
      return address >= begin && address < end && bytes <= end - address;
    }
  };

  AddressSpace() = default;
  ~AddressSpace();
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;

  void allow(uint64_t address, uint64_t bytes, bool writable);
  // Allows what the arguments of a call point at, and returns the 64 bits in which each is passed.
  std::vector<uint64_t> pass(const std::vector<Argument>& declared, void* const* given, plait_error* error);
  // The range that holds an access. Traps if there is none.
  [[nodiscard]] Range find(uint64_t address, uint64_t bytes, bool writes) const;

  uint64_t allocate(uint64_t bytes);
  void release(uint64_t address);
  [[nodiscard]] bool has_blocks() const { return !blocks_.empty(); }

 private:
  void allow_array(const plait_array& array, const Argument& declared);

  // From the start of each range to its end. They do not overlap.
  std::map<uint64_t, uint64_t> readable_;
  std::map<uint64_t, uint64_t> writable_;
  std::vector<uint64_t> blocks_;
};

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace plait::riscv
