// Where an algorithm can be cut in two, and which arrays would then pass from the one part to the other.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/algorithm.h"
#include "poly/solver.h"

namespace plait {

// The arrays that a statement names, each once, from its own on.
std::vector<std::string> arrays_in(const Statement& statement);

class Boundaries {
 public:
  // The positions of the statements that name an array, and of the last that writes it.
  struct Life {
    size_t first = 0;
    size_t last = 0;
    size_t last_write = 0;
  };

  explicit Boundaries(const Algorithm& algorithm);

  // Why no group can start at the statement with this position. Empty if one can.
  [[nodiscard]] std::string obstacle_at(size_t position);
  // The lets and vars that statements on both sides of that place name.
  [[nodiscard]] const std::vector<std::string>& live_at(size_t position) const { return live_[position]; }
  [[nodiscard]] const Life& life_of(const std::string& array) const { return lives_.at(array); }
  // The elements of one of those, where there is no obstacle. A let has the box around all that is read of it.
  [[nodiscard]] std::vector<Range> box_of(const std::string& array) const;

  const Algorithm& algorithm;
  // Without what a variant of a schedule assumes, so that all variants have the same groups.
  const Signature signature;

 private:
  struct Region {
    std::vector<Range> box;
    bool is_known = true;
    bool is_read_by_data = false;
    std::optional<bool> is_whole;  // all of the box can be computed, with no check that did not count before
  };

  void note_read(const StatementRead& read, std::vector<Range> loops);
  [[nodiscard]] bool has_box(const std::string& array);

  Facts facts_;
  std::optional<Solver> solver_;
  std::map<std::string, Life> lives_;
  std::map<std::string, Region> regions_;
  std::vector<std::vector<std::string>> live_;
};

}  // namespace plait
