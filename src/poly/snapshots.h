// A let that is evaluated where it is read must still see arrays as they were where it stands.
#pragma once

#include <map>
#include <string>

#include "ir/algorithm.h"

namespace plait {

class Snapshots {
 public:
  explicit Snapshots(Algorithm& algorithm) : algorithm_(algorithm) {}

  // Whether `let` could give another value at `read`, in `reader`, than where it stands.
  [[nodiscard]] bool are_needed(const Statement& let, const Statement& reader, const StatementRead& read) const;
  // `let`, reading copies in place of the arrays that can change. Until finish(), a copy passes for an input, whose
  // reads are checked against its shape.
  Statement redirected(Statement let);
  // Makes each copy a let, just before the one that it serves. Pointers to statements do not survive this.
  void finish();

 private:
  const Statement& copy_for(const Statement& let, const Buffer& array);

  Algorithm& algorithm_;
  std::map<std::string, std::map<std::string, Statement>> copies_;  // by let, and then by array
  size_t names_made_ = 0;
};

}  // namespace plait
