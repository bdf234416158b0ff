// Expressions in one loop's counter to vectors with a lane for each iteration.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "ir/facts.h"
#include "target/target.h"

namespace plait {

constexpr int64_t kLargest32 = (int64_t{1} << 30) - 1;

class Lanes {
 public:
  Lanes(Expr lane, int count, const Target& target) : lane_(std::move(lane)), count_(count), target_(target) {}

  // An address as a scalar plus a vector of offsets.
  struct Addresses {
    Expr base;
    Expr offsets;
  };

  // What holds at the present statement, and which lanes run it. Both are the caller's to set.
  void enter(const Facts& facts, const Expr& mask);
  // The allocations that are private, of constant size, and kept in registers or on the stack.
  std::map<std::string, int64_t> small_buffers;
  // The arrays whose values follow from counters and sizes alone.
  std::set<std::string> index_tables;
  // The arrays with an index whose stated range may be wider than its check allows.
  std::set<std::string> loosely_checked;
  // The arrays whose elements all lie within kLargest32 of the first.
  std::set<std::string> near_arrays;

  [[nodiscard]] bool varies(const Expr& e) const;
  // A scalar where `e` is the same on every lane. An Index that varies becomes an i64.
  Expr vector(const Expr& e);
  Addresses addresses(const std::string& buffer, const Expr& index);
  // The distance of each lane's `index` from the first's, if those are constants.
  [[nodiscard]] std::optional<std::vector<int64_t>> pattern(const Expr& index, int first = 0, int step = 1) const;
  // How much further on each lane is than the one before, if that is the same for all.
  [[nodiscard]] Expr stride(const Expr& index) const;
  [[nodiscard]] Expr at(const Expr& e, int lane) const { return substitute(e, lane_, lane); }
  // Whether all lanes from `start` are inside a small buffer, so that none needs masking.
  [[nodiscard]] bool is_safe_unmasked(const std::string& buffer, const Expr& start) const;
  // Notes an access under a mask; the target may have to do it lane by lane.
  void note_masked(Scalar scalar, bool is_dense);
  [[nodiscard]] bool has_slow_masks() const { return has_slow_masks_; }

 private:
  Expr convert(const Expr& e);
  Expr vector_load(const Expr& e);
  Expr patterned_load(const Expr& e, const Expr& predicate);
  Expr clamped_load(const Expr& e);
  Expr chosen_load(const Expr& e);
  [[nodiscard]] int bits_needed(const Expr& e) const;
  [[nodiscard]] bool follows_lane(const Expr& e) const;
  Expr wrapped_load(const Expr& e);
  Expr table_load(const Expr& e);
  [[nodiscard]] int64_t spread_of(const Expr& index) const;
  Expr comparison(const Expr& e);
  Expr narrow_comparison(const Expr& e);
  Expr indices(const Expr& e, Scalar type);
  Expr low_bits(const Expr& e);
  [[nodiscard]] bool fits_32_bits(const Expr& e) const;
  [[nodiscard]] std::pair<Expr, Expr> uniform_and_varying(const Expr& e) const;

  Expr lane_;
  int count_;
  const Target& target_;
  Facts facts_;
  Expr mask_ = boolean(true);
  ExprMap<Expr> done_;
  mutable ExprMap<bool> tall_ones_;  // whether each varies
  bool has_slow_masks_ = false;
};

// The last value of `lane` that passes `test`, if the test says just that and the value is known.
std::optional<int64_t> last_lane_passing(const Expr& test, const Expr& lane);
// `op` over all the lanes of `vector`.
Expr across_lanes(Op op, Expr vector);
Expr constant_lanes(Scalar scalar, const std::vector<int64_t>& values);
// The lanes of a vector that constant_lanes() made.
std::optional<std::vector<int64_t>> lanes_of_constant(const Expr& vector);

}  // namespace plait
