// Runs an algorithm and a nest on symbols at given sizes, and compares the term of every element that they write.
// docs/checking.md says what that covers. This folder may not include the scheduler, the proof or the passes, and
// shares with them only the nest's definition and the meaning of each operation.
#pragma once

#include <memory>
#include <string>

#include "ir/nest.h"
#include "runtime/arguments.h"

namespace plait::symbolic {

// Where the caller's arrays lie. Lowered code has versions for each.
struct Placement {
  int64_t row_gap = 0;       // elements between one row and the next
  int64_t misalignment = 0;  // elements past an aligned address
};

class Checker {
 public:
  // `samples` are a call's arguments. Only the values of those that steer are part of the question.
  // A run of more than `most_steps` operations is a limit error.
  Checker(const Algorithm& algorithm, Arguments samples, int64_t most_steps);
  ~Checker();
  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;

  [[nodiscard]] const std::map<std::string, int64_t>& sizes() const { return sizes_; }
  // The input error in which the algorithm ends; empty if it runs to its end.
  [[nodiscard]] const std::string& failure() const;
  // Whether a result of the algorithm depends on memory that nothing wrote: the witness's cell, if that is a result's.
  [[nodiscard]] bool shows_unwritten(const Witness& witness) const;
  // What is wrong with a nest of any phase; empty if nothing is. With a witness, lanes may race on its array too.
  [[nodiscard]] std::string fault_in(const Nest& nest, const Placement& placement = {},
                                     const Witness* witness = nullptr) const;
  // Whether the witness's iterations run in a scheduled nest, and touch its cell.
  [[nodiscard]] bool meet_at_cell(const Nest& nest, const Witness& witness) const;

 private:
  struct Expectation;
  Expectation& expectation(bool on_samples) const;

  const Algorithm& algorithm_;
  Arguments samples_;
  std::map<std::string, int64_t> sizes_;
  int64_t most_steps_;
  bool has_halves_ = false;
  mutable std::array<std::unique_ptr<Expectation>, 2> expectations_;
};

}  // namespace plait::symbolic
