// The order of a tree_sum, which docs/language.md states and which may never change.
//
// Until lowering, such a sum is a reduction from zero whose step is a Tree. Its steps keep their order, but lanes may
// share them.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ir/nest.h"

namespace plait {

constexpr int64_t kTreeLanes = 64;    // interleaved partial sums
constexpr int64_t kTreeBlock = 4096;  // terms

// With `is_of_blocks`, the terms are the totals of whole blocks, so that only the pairs of the order are left.
Expr tree_step(const Expr& step, const Expr& position, bool is_of_blocks = false);
inline int64_t lanes_of_tree(const Expr& step) { return step->value != 0 ? 1 : kTreeLanes; }
inline int64_t block_of_tree(const Expr& step) { return step->value != 0 ? 1 : kTreeBlock; }
inline bool is_tree_store(const Stmt& stmt) {
  return stmt.as<Store>() != nullptr && stmt.as<Store>()->value.is(Op::Tree);
}

// Whether each Tree is still the step of one fold from zero.
bool are_trees_whole(std::span<const Statement> statements);

// How a nest runs one tree_sum.
struct TreeNest {
  Store* store = nullptr;
  std::vector<Stmt*> path;  // the loops and tests around it, from the outermost loop that moves its position
  ExprMap<Expr> first;      // the counters of the loops that move its position, at zero
  int64_t stride = 1;       // of the position along the outermost
  int64_t most = 0;         // no position is this high
  // For each of the other loops on the path: its place among the sums that are under way together, and their number.
  Exprs places;
  Exprs extents;
  std::string fault;  // why lowering could not give it its partial sums
};
// The sums whose position `loop` is the outermost to move, if `facts` hold around it.
std::vector<TreeNest> trees_along(Stmt& loop, const Exprs& outer_counters, const Facts& facts);
// Throws a schedule error if any sum has a fault.
void check_tree_sums(const Nest& nest);

// A sum on its way, in any kind of number.
template <typename Number>
class TreeTotal {
 public:
  using Add = std::function<Number(const Number&, const Number&)>;

  TreeTotal(const Expr& step, const Number& zero, Add add)
      : block_(block_of_tree(step)), zero_(zero), add_(std::move(add)), partials_(lanes_of_tree(step), zero) {}

  // The partial sum that takes the term at `position`. Positions only rise.
  Number& partial(int64_t position) {
    for (; closed_ < position / block_; ++closed_) {
      Number total = block_total();
      for (int64_t pairs = closed_; pairs % 2 == 1; pairs /= 2) {
        total = add_(waiting_.back(), total);
        waiting_.pop_back();
      }
      waiting_.push_back(total);
      partials_.assign(partials_.size(), zero_);
    }
    return partials_[position % partials_.size()];
  }

  [[nodiscard]] Number total() const {
    Number total = block_total();
    for (size_t level = waiting_.size(); level-- > 0;) total = add_(waiting_[level], total);
    return add_(total, zero_);
  }

 private:
  [[nodiscard]] Number block_total() const {
    std::vector<Number> sums = partials_;
    for (size_t half = sums.size() / 2; half > 0; half /= 2) {
      for (size_t i = 0; i < half; ++i) sums[i] = add_(sums[i], sums[i + half]);
    }
    return sums[0];
  }

  int64_t block_;
  Number zero_;
  Add add_;
  std::vector<Number> partials_;
  std::vector<Number> waiting_;  // the totals of earlier blocks that have no partner yet, the largest first
  int64_t closed_ = 0;
};

}  // namespace plait
