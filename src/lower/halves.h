// A kernel with bound arguments, as the work that depends only on those and the work that is left for each call.
//
// Both halves take one more argument, the address of a block of memory that passes from the one to the other. The first
// half takes only the const arguments before it, and last an i64 array in which it says how many bytes the block needs.
// It does no more if the address is zero. The block starts with a slot for each const argument, which Half::Keep fills
// with the value or with the plait_array of a copy.
//
// Half::Prepare works in steps, so that an argument need only be in memory for those that read it. After the address it
// takes the step to run, or -1 for all. Its array goes on with the number of steps, which is 0 if it has none, and then
// the first and the last step that read each const argument. The last is kReadByCalls if the second half reads it.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ir/nest.h"
#include "lower/lower.h"

namespace plait {

constexpr int64_t kKeptAlignment = 64;
constexpr int64_t kReadByCalls = INT32_MAX;

bool has_const_arguments(const Signature& signature);
// Where each of those has its slot, in bytes.
std::map<std::string, int64_t> kept_slots(const Signature& signature, const Buffers& buffers);
// The sizes that they show, each with the first of them that does.
std::vector<Size> const_sizes(const Signature& signature, const Buffers& buffers);

class Halves {
 public:
  Halves(const Nest& general_variant, Half half);

  // Of each group of these nests, the arrays that are const arguments wherever it runs.
  void note_groups(const Body& calls);
  // Leaves the wanted half of the flat nest of the group `original`. Threads may cut different groups at once.
  void cut_group(const Nest* original, Nest& nest);
  void move_group(const Nest* original, const Nest* lowered);

  // Leaves the wanted half of a flat nest. Returns the condition on const sizes under which a call may need it.
  Expr cut(Nest& nest);
  // Gives the lowered variants the wanted half's signature. `lowered` finishes a nest that has no lanes.
  void finish(Nest& nest, const std::function<Body(Body, const Buffers&)>& lowered);

 private:
  struct Group {
    std::set<std::string> known;
    std::set<std::string> read_late;
    Expr bytes = 0;
    std::string preparation;  // as text
  };

  void cut_calls(Body& body, const Expr& is_possible);
  Expr reserve(const Expr& elements, Scalar scalar);
  Body copy_of(const Parameter& parameter, Buffers& buffers);

  Half half_;
  Signature signature_;          // of the first half
  Buffers arguments_;            // likewise
  std::set<std::string> known_;  // the arrays, scalars, sizes and strides that the first half has
  std::map<std::string, int64_t> slots_;
  Expr bytes_;
  std::set<std::string> read_late_;
  std::map<const Nest*, Group> groups_;
  int64_t steps_ = 0;
  bool has_steps_ = true;
  std::map<std::string, std::pair<int64_t, int64_t>> steps_that_read_;
  // The address of what a group keeps. Variants that prepare it alike share it.
  std::map<std::string, Expr> addresses_;
};

}  // namespace plait
