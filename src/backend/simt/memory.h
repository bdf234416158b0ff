// A buffer that several threads can reach, which remembers who touched each cell and when.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/scalar.h"

namespace plait::simt {

// Time counts the stretches between barriers. Two blocks never share a stretch.
struct Moment {
  uint32_t launch = 0;  // when the launch began
  uint32_t block = 0;   // when the block did
  uint32_t now = 0;
  // After a failed check, clamped indices may bring threads to one cell, and what the launch writes is unspecified.
  bool has_failed = false;
};

enum class Use : uint8_t { Read, Write, Atomic };

class WatchedMemory {
 public:
  // It starts as rubbish.
  explicit WatchedMemory(int64_t bytes);

  std::vector<std::byte> bytes;

  // Says what it holds for a launch, and whether that writes it.
  void view_as(const std::string& name, Scalar scalar, bool is_written);
  // Starts afresh, as shared memory does for each block.
  void forget();
  // Each throws if the cell is not there, or if another thread's use of it is not ordered before this one.
  int64_t read(int64_t cell, int thread, const Moment& moment, Use use = Use::Read);
  void write(int64_t cell, int64_t value, int thread, const Moment& moment, Use use = Use::Write);

 private:
  struct Touch {
    uint32_t time = 0;
    int16_t thread = 0;
    bool is_atomic = false;
  };
  struct History {
    Touch write;
    Touch read;
  };

  void note(int64_t cell, int thread, const Moment& moment, Use use);

  std::string name_;
  Scalar scalar_ = Scalar::U8;
  int64_t cell_bytes_ = 1;
  bool is_written_ = false;
  std::vector<History> histories_;
};

}  // namespace plait::simt
