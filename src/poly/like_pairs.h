// The proof asks about every pair of accesses to an array. In a long kernel most pairs ask what another already has.
#pragma once

#include <set>
#include <vector>

#include "poly/accesses.h"

namespace plait {

class LikePairs {
 public:
  explicit LikePairs(const Accesses::List& accesses);

  // Whether no pair that is the same but for its names and a shift of both cells has come before with this `question`.
  // The two are given by their places in the list.
  bool is_new(size_t first, size_t second, size_t question = 0);
  // For a pair whose answer rested on more than its form.
  void forget_last() { seen_.erase(key_); }

 private:
  struct Form {
    const Access* access = nullptr;
    int64_t number = 0;
    std::vector<int64_t> offsets;
  };

  std::vector<Form> forms_;
  std::set<std::vector<int64_t>> seen_;
  std::vector<int64_t> key_;
};

}  // namespace plait
