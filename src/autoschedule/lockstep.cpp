#include <algorithm>
#include <cmath>
#include <ranges>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/nests.h"
#include "autoschedule/rules.h"
#include "ir/index.h"
#include "model/operations.h"
#include "poly/order.h"

namespace plait {
namespace {

constexpr int64_t kRowsAhead = 12;
constexpr double kLatencyOfHeavySteps = 60;
constexpr double kWaitingOverWork = 4;

class Lockstep {
 public:
  Lockstep(Draft& draft, const Sketches& group, size_t from, bool may_thread)
      : draft_(draft),
        group_(group),
        hot_(hottest(group)),
        from_(from),
        may_thread_(may_thread),
        shared_(hot_.statement->outer) {
    for (const Sketch* sketch : group) {
      shared_ = std::min({shared_, sketch->statement->outer, loops_in_common(*sketch->statement, *hot_.statement)});
      accesses_.insert(accesses_.end(), sketch->loads.begin(), sketch->loads.end());
      accesses_.push_back(sketch->statement->target());
      work_ += sketch->work(from);
      operations_ += sketch->operations * sketch->points() / hot_.points();
      latency_ += latency_of(sketch->value) * sketch->points() / hot_.points();
    }
  }

  bool run() {
    const auto is_fit = [&](const Sketch* sketch) {
      // A test on data has no name, and takes the lanes of its loop.
      const bool is_test = !sketch->is_named && sketch != &hot_ && sketch->loops.size() <= hot_.loops.size();
      return (sketch->is_open() || is_test) && (!array_of(sketch->statement->target()).leading.empty() ||
                                                std::ranges::all_of(sketch->statement->indices, is_affine));
    };
    if (!std::ranges::all_of(group_, is_fit) || hot_.loops.size() < from_ + 2 ||
        (group_.size() == 1 && !contraction_shapes(hot_, from_, draft_.target).empty()))
      return false;
    const LoopSketch* lanes = nullptr;
    for (const LoopSketch& loop : std::span(hot_.loops).first(shared_).subspan(std::min(from_, shared_))) {
      if (loop.trips >= kJammedRows && is_independent(loop) && (lanes == nullptr || jumps(loop) <= jumps(*lanes)))
        lanes = &loop;
    }
    if (lanes == nullptr) return false;
    const auto is_denser = [&](const LoopSketch& loop) {
      return is_beside_pivots(loop) && jumps(loop) < jumps(*lanes);
    };
    if (std::ranges::any_of(std::span(hot_.loops).subspan(from_), is_denser)) return false;
    // Lanes that each walk a ragged range gather all that they read, and wait for the longest.
    const bool is_ragged = std::ranges::any_of(hot_.statement->loops, [&](const Range& loop) {
      return loop.lo && contains(loop.lo, Op::Load) && mentions(loop.lo, lanes->var);
    });
    if (is_ragged && latency_ < kLatencyOfHeavySteps) return false;
    const int64_t usual = has_better_lanes(*lanes) && !mostly_waits() ? 0 : 1;
    // The cost does not see that squares which overlap must wait for each other's stores.
    const bool revisits = hot_.updates && hot_.loops.back().is_pure && jumps_along(hot_.statement->target(), *lanes);
    // Nor does it see that lanes with ranges of their own gather what they read.
    const bool diverges = std::ranges::any_of(group_, [&](const Sketch* each) {
      return std::ranges::any_of(each->statement->loops,
                                 [&](const Range& loop) { return loop.lo && mentions(loop.lo, lanes->var); });
    });
    if (usual == 0 && diverges) return false;
    const bool is_clear = usual != 0 ? jumps(*lanes) == 0 : revisits;
    if (draft_.choose(hot_.name + ".lockstep", {usual, 1 - usual}, is_clear ? kLargeGain : kClearGain) == 0)
      return false;
    const bool is_written = draft_.attempt([&] { write(*lanes); });
    for (Sketch* sketch : group_) sketch->is_scheduled = is_written;
    return is_written;
  }

 private:
  [[nodiscard]] const Buffer& array_of(const Expr& access) const {
    return draft_.problem.algorithm.buffers.at(access->name);
  }

  // Whether the form of the indices shows that each of its iterations has elements of its own.
  [[nodiscard]] bool is_independent(const LoopSketch& loop) const {
    return std::ranges::all_of(group_, [&](const Sketch* writer) {
      const Exprs& cell = writer->statement->indices;
      if (writer->statement->outer <= from_ || std::ranges::count(writer->loops, loop.var, &LoopSketch::var) == 0)
        return true;
      for (size_t d = 0; d < cell.size(); ++d) {
        const auto agrees = [&](const Expr& access) {
          return access->name != writer->statement->buffer || access[d] == cell[d];
        };
        if (constant_difference(cell[d], loop.var) && std::ranges::all_of(accesses_, agrees)) return true;
      }
      return false;
    });
  }

  // Whether a lone statement reads its array only at its own place along `loop`, and at one that the loop leaves alone.
  [[nodiscard]] bool is_beside_pivots(const LoopSketch& loop) const {
    const Exprs& cell = hot_.statement->indices;
    return group_.size() == 1 && cell.back() == loop.var && std::ranges::all_of(hot_.loads, [&](const Expr& read) {
             return read->name != hot_.statement->buffer || read[cell.size() - 1] == loop.var ||
                    !mentions(read, loop.var);
           });
  }

  // What is local to the loop gets a copy for each lane, side by side.
  [[nodiscard]] bool jumps_along(const Expr& access, const LoopSketch& loop) const {
    const bool is_local = std::ranges::count(array_of(access).leading, loop.var) > 0;
    return !is_local && stride_along(access, loop.var) == Stride::Long;
  }

  [[nodiscard]] bool needs_transpose(const Expr& access, const LoopSketch& lanes, const LoopSketch& steps) const {
    return jumps_along(access, lanes) && stride_along(access, steps.var) == Stride::Unit;
  }

  [[nodiscard]] ptrdiff_t jumps(const LoopSketch& loop) const {
    return std::ranges::count_if(accesses_, [&](const Expr& access) {
      return jumps_along(access, loop) && std::ranges::all_of(hot_.loops, [&](const LoopSketch& other) {
               return &other != &hot_.loops.back() || mentions(access, other.var);
             });
    });
  }

  // A loop further in that is dense and does not wait needs no help, unless it is too short to fill a vector.
  [[nodiscard]] bool has_better_lanes(const LoopSketch& lanes) const {
    return std::any_of(&lanes + (jumps(lanes) == 0 && &lanes == &hot_.loops.back() ? 0 : 1),
                       hot_.loops.data() + hot_.loops.size(), [&](const LoopSketch& loop) {
                         const bool is_own = &loop >= hot_.loops.data() + hot_.statement->outer;
                         const bool is_free =
                             loop.is_pure ? is_own || is_independent(loop)
                                          : hot_.statement->steps_take_lanes() && (is_own || group_.size() == 1);
                         // Half of a vector will do, if the other lanes would transpose both ways.
                         const bool spares = loop.is_pure && hot_.updates && jumps(loop) < jumps(lanes);
                         return is_free && loop.trips >= (spares ? 1 : 2) * kJammedRows && jumps(loop) <= jumps(lanes);
                       });
  }

  // Whether recurrences further in, which no other lanes can help, take most of the time.
  [[nodiscard]] bool mostly_waits() const {
    double waiting = 0;
    double working = 0;
    for (const Sketch* each : group_) {
      const auto is_step_before = [&](const Expr& read) {
        const Exprs& cell = each->statement->indices;
        return read->name == each->statement->buffer && !cell.empty() &&
               mentions(cell.back(), each->loops.back().var) &&
               std::equal(cell.begin(), cell.end() - 1, read->args.begin()) &&
               std::abs(constant_difference(cell.back(), read[cell.size() - 1]).value_or(0)) == 1;
      };
      if (each->statement->outer > shared_ && std::ranges::any_of(each->loads, is_step_before)) {
        waiting += each->points() * latency_of(each->value, is_step_before);
      } else {
        working += each->work() / static_cast<double>(draft_.lanes(*each));
      }
    }
    return waiting > kWaitingOverWork * working;
  }

  [[nodiscard]] bool is_perfect() const {
    return std::ranges::all_of(group_, [&](const Sketch* sketch) { return sketch->loops.size() == shared_; });
  }

  // A copy to or from a local array moves squares too.
  void unroll_copy(const Sketch& copy, const LoopSketch& lanes) {
    if (&copy == &hot_ || !copy.is_named || !copy.value.is(Op::Load) || copy.statement->outer != shared_ ||
        jumps_along(copy.value, lanes) == jumps_along(copy.statement->target(), lanes))
      return;
    double columns = static_cast<double>(draft_.lanes(copy));
    for (const LoopSketch& loop : std::views::reverse(std::span(copy.loops).subspan(shared_))) {
      if (!loop.is_constant || columns < 2) break;
      loop.trips <= columns ? draft_.add(copy.name, "unroll", {loop.name})
                            : draft_.add(copy.name, "unroll", {loop.name, static_cast<int64_t>(columns)});
      columns /= loop.trips;
    }
  }

  // So does each further loop along the rows, such as the way back of a filter.
  void unroll_other_sweeps(const LoopSketch& lanes, const LoopSketch& steps) {
    ExprSet done = {steps.var};
    for (const Sketch* other : group_) {
      if (!other->is_named || other->loops.size() <= shared_ || other->value.is(Op::Load)) continue;
      const LoopSketch& loop = other->loops.back();
      const auto is_column = [&](const Expr& access) { return needs_transpose(access, lanes, loop); };
      if (loop.trips >= 2 * kJammedRows && other->operations <= kJammedRows &&
          std::ranges::any_of(other->accesses(), is_column) && done.insert(loop.var).second)
        draft_.add(other->name, "unroll", {loop.name, std::min<int64_t>(draft_.lanes(*other), 16)});
    }
  }

  void write(const LoopSketch& lanes) {
    const LoopSketch* steps = &hot_.loops.back();
    if (steps == &lanes) --steps;
    const auto is_row = [&](const Expr& access) {
      return mentions(access, lanes.var) && stride_along(access, steps->var) == Stride::Long &&
             !jumps_along(access, lanes);
    };
    const auto is_column = [&](const Expr& access) { return needs_transpose(access, lanes, *steps); };
    // What the steps only pass on can stay in registers, if the lanes go down the columns.
    const auto is_state = [&](const Sketch* each) { return !mentions(each->statement->target(), steps->var); };
    const bool has_rows = is_perfect() && jumps(lanes) == 0 && std::ranges::any_of(accesses_, is_row);
    const bool streams = has_rows && std::ranges::none_of(group_, is_state);
    const bool transposes = std::ranges::any_of(accesses_, is_column);
    // A test is as wide as what it guards.
    const auto is_test = [](const Sketch* each) { return each->value.scalar() == Scalar::Bool; };
    const auto guarded = std::ranges::find_if_not(group_, is_test);
    const int64_t vector = draft_.lanes(is_test(&hot_) && guarded != group_.end() ? **guarded : hot_);
    // Each vector is a chain of its own, which fills the waits of the others.
    const double wanted = std::max(48 / (operations_ + 1), 2 * latency_ / (operations_ + 1));
    const auto chains = static_cast<int64_t>(
        std::clamp(std::min(lanes.trips / static_cast<double>(vector), wanted), 1.0, streams ? 2.0 : 4.0));
    // One set of L1 has room for few rows, which matters unless each step takes long.
    const auto collides = [&](const Expr& access) { return is_column(access) && draft_.rows_collide(access); };
    const bool is_crowded = operations_ < kJammedRows && std::ranges::any_of(accesses_, collides);
    const int64_t usual = jumps(lanes) > 0
                              ? std::min<int64_t>(vector, is_crowded || !transposes ? kJammedRows : 16)
                              : vector * static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(chains)));
    const int64_t width = draft_.choose(
        hot_.name + ".lanes", {usual, 8, 16, jumps(lanes) > 0 ? 4 : 32, jumps(lanes) > 0 ? 4 : 64}, kClearGain);

    // Independent loops go outside the others, where those can trade places.
    std::vector<std::string> order;
    for (const bool is_outside : {true, false}) {
      for (const LoopSketch& loop : std::span(hot_.loops).first(shared_).subspan(from_)) {
        if (is_independent(loop) == is_outside && &loop != &lanes) order.push_back(loop.name);
      }
      if (is_outside != streams) order.push_back(lanes.name);
    }
    const bool may_reorder = is_perfect() && std::ranges::all_of(hot_.statement->loops, [](const Range& loop) {
                               return !contains(loop.hi, Op::Load);
                             });
    if (may_reorder && !std::ranges::equal(order, std::span(hot_.loops).subspan(from_), {}, {}, &LoopSketch::name))
      draft_.reorder(hot_.name, order);
    const LoopSketch& first =
        may_reorder ? *std::ranges::find(hot_.loops, order[0], &LoopSketch::name) : hot_.loops[from_];
    const auto threads = static_cast<double>(draft_.target.threads);
    const bool has_threads =
        may_thread_ && !draft_.is_threaded(hot_) && draft_.is_worth_threads(work_ * (transposes ? 2 : 1));
    const bool first_takes_them =
        has_threads && &first != &lanes && is_independent(first) && first.trips >= 2 * threads;
    if (has_threads && !first_takes_them && streams && may_reorder) {
      const std::string strip = draft_.fresh(lanes.name + "o");
      draft_.add(hot_.name, "split",
                 {lanes.name, strip, lanes.name,
                  static_cast<int64_t>(std::ceil(lanes.trips / threads / static_cast<double>(width))) * width});
      order.back() = strip;
      std::rotate(order.begin(), order.end() - 1, order.end());
      draft_.reorder(hot_.name, order);
      draft_.add(hot_.name, "parallel", {strip});
    }
    draft_.add(hot_.name, "vectorize", {lanes.name, width});
    if (first_takes_them || (has_threads && !streams))
      draft_.add(hot_.name, "parallel", {first_takes_them ? first.name : lanes.name});
    for (const Sketch* other : group_) unroll_copy(*other, lanes);
    std::set<std::string> fetched;
    for (const Sketch* other : has_rows && !streams ? group_ : Sketches()) {
      for (const Expr& read : other->loads) {
        const double bytes = draft_.problem.arrays.strides.at(read->name).back() * bytes_of(read.scalar());
        if (other->is_named && is_row(read) && array_of(read).kind == BufferKind::Input &&
            draft_.copy_dimension(read, steps->var) &&
            bytes > static_cast<double>(draft_.target.l2_bytes * draft_.target.threads) &&
            fetched.insert(read->name).second)
          draft_.add(other->name, "prefetch", {read->name, steps->name, kRowsAhead});
      }
    }
    // Neighbouring steps read a square, which lowering loads by rows and transposes.
    if (is_short(*steps) && hot_.statement->outer == hot_.loops.size()) {
      draft_.add(hot_.name, "unroll", {steps->name});
    } else if (transposes)
      draft_.add(hot_.name, "unroll",
                 {steps->name,
                  draft_.choose(hot_.name + ".columns", {operations_ > 40 ? 4 : std::min<int64_t>(vector, 16), 4, 8})});
    unroll_other_sweeps(lanes, *steps);
  }

  Draft& draft_;
  const Sketches& group_;
  const Sketch& hot_;
  size_t from_;
  bool may_thread_;
  size_t shared_;  // the loops that hold all of the statements
  Exprs accesses_;
  double work_ = 0;
  double operations_ = 0;  // for each step of the hottest statement
  double latency_ = 0;     // of the statements in turn
};

}  // namespace

bool run_in_lockstep(Draft& draft, const Sketches& group, size_t from, bool may_thread) {
  return Lockstep(draft, group, from, may_thread).run();
}

}  // namespace plait
