// One warp on its way through a routine.
#pragma once

#include <bit>
#include <deque>

#include "backend/simt/memory.h"
#include "backend/simt/routine.h"

namespace plait::simt {

// Each is for whole warps, but the barriers, which are for blocks.
struct Counts {
  int64_t launches = 0;
  int64_t instructions = 0;
  int64_t global_accesses = 0;
  int64_t global_transactions = 0;  // of 32 bytes
  int64_t shared_accesses = 0;
  int64_t bank_conflicts = 0;
  int64_t async_copies = 0;
  int64_t shuffles = 0;
  int64_t matrix_instructions = 0;
  int64_t barriers = 0;
};

// What the warps of a launch have in common.
struct Surroundings {
  const Routine& routine;
  std::vector<WatchedMemory*> memories;  // for each buffer that is global or shared
  Moment& moment;
  Counts& counts;
};

class Warp {
 public:
  using Lanes = std::array<int64_t, kWarpLanes>;

  Warp(Surroundings& around, int first_thread, int threads);

  Lanes& slot(size_t number) { return slots_[number]; }
  void restart();
  // Runs to the next barrier or to the end, and returns the instruction after it.
  size_t run();

 private:
  struct Copy {
    WatchedMemory* to;
    int64_t cell;
    int64_t value;
  };
  using Group = std::vector<Copy>;

  template <typename Action>
  void for_each_lane(const Action& action) const {
    for (uint32_t left = mask_; left != 0; left &= left - 1) action(std::countr_zero(left));
  }

  // warp.cpp
  void steer(const Instruction& instruction);
  void compute(const Instruction& instruction);
  int64_t read(const Place& place, int lane, int64_t further = 0, Use use = Use::Read);
  void write(const Place& place, int lane, int64_t value, int64_t further = 0, Use use = Use::Write);
  int64_t& own_cell(const Routine::Buffer& buffer, int lane, int64_t cell);
  void count_access(const Place& place, int64_t cells, uint32_t lanes);
  // steps.cpp
  void step(const Instruction& instruction);
  void move_wide(const Instruction& instruction);
  void await_copies(int64_t groups);
  void load_matrices(const Instruction& instruction);
  void multiply(const Instruction& instruction);
  void require_all_lanes(const char* what) const;

  Surroundings& around_;
  int first_thread_;
  uint32_t present_;
  uint32_t mask_ = 0;
  size_t next_ = 0;
  std::vector<Lanes> slots_;
  std::vector<std::pair<uint32_t, uint32_t>> saved_;  // a mask, and those of its lanes that have not yet run alone
  std::array<std::deque<Group>, kWarpLanes> copies_;  // the last group is still open
};

}  // namespace plait::simt
