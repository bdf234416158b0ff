// Lanes for an innermost loop of the text that holds several statements.
#include <algorithm>

#include "autoschedule/nests.h"
#include "ir/index.h"
#include "poly/products.h"

namespace plait {
namespace {

constexpr double kTightLoop = 12;  // instructions
// With this much arithmetic for each gather, lanes pay even in a short loop.
constexpr double kOperationsOfAGather = 4;
constexpr int64_t kStrip = 256;

class SharedLanes {
 public:
  SharedLanes(Draft& draft, const Sketches& sharing, const Sketch& leader)
      : draft_(draft),
        sharing_(sharing),
        leader_(leader),
        depth_(leader.loops.size() - 1),
        loop_(leader.loops[depth_]) {}

  void write() {
    const auto scatters = [&](const Sketch* each) {
      return std::ranges::any_of(each->statement->indices, [&](const Expr& index) { return is_irregular(index); });
    };
    const auto is_plain = [&](const Sketch* each) {
      return each->loops.size() == depth_ + 1 && densest_loop(*each, depth_);
    };
    const auto first_scatter = std::ranges::find_if(sharing_, scatters);
    const Sketches before(sharing_.begin(), first_scatter);
    if (before.empty() || !std::ranges::all_of(before, is_plain)) return;
    if (first_scatter != sharing_.end()) return write_strips(before, {first_scatter, sharing_.end()});
    const bool has_lanes = wants_lanes(sharing_) && draft_.attempt([&] {
      draft_.add(leader_.name, "vectorize", {loop_.name, draft_.lanes(leader_)});
    });
    // Counting would take a good part of a tight loop's time.
    if (!has_lanes && work_of(sharing_, depth_) < kTightLoop * loop_.trips) {
      if (loop_.trips >= 16) draft_.add(leader_.name, "unroll", {loop_.name, 4});
      if (loop_.trips <= 8 && loop_.is_constant) draft_.add(leader_.name, "unroll", {loop_.name});
    }
    for (Sketch* each : sharing_) each->is_scheduled = true;
  }

 private:
  // A counter that is checked, or added to data, still moves in steps.
  [[nodiscard]] bool is_irregular(const Expr& index) const {
    return !is_affine(index) && mentions(index, loop_.var) &&
           !factor_of(as_unwrapped(index.is(Op::Checked) ? index[0] : index), loop_.var);
  }

  // A ragged loop is mostly short, and wins back its gathers only with much arithmetic.
  bool wants_lanes(const Sketches& statements) {
    const Expr& end = leader_.statement->loops[depth_].hi;
    ExprSet dense;
    ExprSet gathered;
    double operations = 0;
    for (const Sketch* each : statements) {
      operations += each->operations;
      for (const Expr& read : each->loads) {
        if (!draft_.problem.algorithm.buffers.at(read->name).leading.empty()) continue;
        const Stride stride = stride_along(read, loop_.var);
        if (stride == Stride::Unit || stride == Stride::Long) (stride == Stride::Unit ? dense : gathered).insert(read);
      }
    }
    if (!end || !contains(end, Op::Load) || gathered.size() <= dense.size()) return true;
    const int64_t usual = operations >= kOperationsOfAGather * static_cast<double>(gathered.size()) ? 1 : 0;
    return draft_.choose(leader_.name + ".ragged_lanes", {usual, 1 - usual}, kLargeGain) != 0;
  }

  void write_strips(const Sketches& before, const Sketches& after) {
    if (!after[0]->is_open() || std::ranges::count(before, &leader_) == 0 || loop_.trips < 16 ||
        work_of(before, depth_) < kTightLoop * loop_.trips || !wants_lanes(before) ||
        draft_.choose(leader_.name + ".strips", {1, 0}, kClearGain) == 0)
      return;
    const bool is_written = draft_.attempt([&] {
      draft_.add(leader_.name, "split", {loop_.name, draft_.fresh(loop_.name + "b"), loop_.name, kStrip});
      draft_.add(after[0]->name, "fission", {loop_.name});
      draft_.add(leader_.name, "vectorize", {loop_.name, draft_.lanes(leader_)});
    });
    for (Sketch* each : is_written ? before : Sketches()) each->is_scheduled = true;
    for (Sketch* each : is_written ? after : Sketches())
      each->is_scheduled = each->is_scheduled || each->loops.size() == depth_ + 1;
  }

  Draft& draft_;
  const Sketches& sharing_;
  const Sketch& leader_;
  size_t depth_;
  const LoopSketch& loop_;
};

}  // namespace

void vectorize_shared_loops(Draft& draft, const Sketches& group) {
  ExprSet done;
  for (const Sketch* sketch : group) {
    if (!sketch->is_named || sketch->is_scheduled || sketch->loops.empty() ||
        draft.shared_depth(*sketch) < sketch->loops.size() || !done.insert(sketch->loops.back().var).second)
      continue;
    const Sketches sharing = sharing_loop(group, *sketch, sketch->loops.size() - 1);
    SharedLanes(draft, sharing, *sketch).write();
  }
}

}  // namespace plait
