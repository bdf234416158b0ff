// Which of a statement's loops gets its lanes, how many, and the order of the loops around them.
#include "autoschedule/lanes.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "autoschedule/transposes.h"
#include "ir/math.h"
#include "model/model.h"

namespace plait {
namespace {

using Names = std::vector<std::string>;

constexpr double kMostUnrolledSteps = 25;
constexpr double kLargestWindow = 1024;
// Lower is better: what one step of `loop` costs the loads and the store, were it the lanes.
double lane_cost(const Sketch& sketch, size_t position) {
  const LoopSketch& loop = sketch.loops[position];
  const auto inner = std::span(sketch.loops).subspan(position + 1);
  const auto cost_of = [&](const Expr& access, double weight) {
    Stride stride = stride_along(access, loop.var);
    // Channels that follow it are interleaved, not far apart.
    const Exprs cell = indices_of(access);
    const auto is_channel = [&](const LoopSketch& other) {
      return is_short(other) && mentions(cell.back(), other.var);
    };
    if (stride == Stride::Long && cell.size() > 1 && !contains(access[cell.size() - 2], Op::Load) &&
        mentions(cell[cell.size() - 2], loop.var) &&
        (cell.back().is(Op::Const) || std::ranges::any_of(inner, is_channel))) {
      stride = Stride::Short;
    }
    return stride == Stride::Long ? 6 * weight : stride == Stride::Short ? 2 * weight : 1;
  };
  double cost = cost_of(sketch.statement->target(), sketch.is_reduction() ? 0.3 : 1.5);
  for (const Expr& read : sketch.loads) cost += cost_of(read, 1);
  return cost * (loop.trips < 8 ? 8 / loop.trips : 1) * (loop.is_pure ? 1 : 1.2);
}

int64_t width_for(const Draft& draft, const Sketch& sketch, const LoopSketch& loop) {
  int64_t width = draft.lanes(sketch);
  // A short row of little arithmetic needs no loop.
  if (const auto whole = static_cast<int64_t>(loop.trips);
      loop.is_constant && loop.is_pure && !sketch.is_reduction() && std::has_single_bit(static_cast<uint64_t>(whole)) &&
      whole <= kChains * width && whole <= 256 && operations_in(sketch.value) <= 4)
    return whole;
  if (loop.trips >= 16.0 * static_cast<double>(width) && width <= 16 && operations_in(sketch.value) <= 24) width *= 2;
  return loop.is_constant ? std::min(width, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(loop.trips))))
                          : width;
}

// Several rows of an ordered reduction advance together, so that none waits for its own last step.
void jam_rows(Draft& draft, const Sketch& sketch, const Names& pure, const Names& steps) {
  if (pure.empty() || steps.empty()) return;
  draft.add(sketch.name, "unroll", {pure.back(), draft.choose(sketch.name + ".chains", {kChains, 4, 12})});
  Names order = pure;
  order.insert(order.end(), steps.begin(), steps.end());
  order.push_back(pure.back() + "_copy");
  draft.reorder(sketch.name, order);
}

// Returns the name of the loop that holds the lanes.
std::string add_lanes(Draft& draft, const Sketch& sketch, const LoopSketch& loop, int64_t width, bool may_overlap) {
  const bool is_narrow = bytes_of(sketch.value.scalar()) < std::max<int64_t>(draft.target.masked_bytes, 4) ||
                         width > 2 * draft.target.vector_bytes / 4;
  const std::string lane = loop.name + "_lane";
  if (may_overlap && is_narrow && !sketch.updates && draft.caution == 0 &&
      (!loop.is_constant || std::fmod(loop.trips, width) != 0)) {
    draft.add(sketch.name, "split", {loop.name, loop.name, lane, width, "shift_inwards"});
    draft.add(sketch.name, "vectorize", {lane});
  } else {
    draft.add(sketch.name, "vectorize", {loop.name, width});
  }
  return lane;
}

// Whether the steps of a reduction move some load along the lanes, or down a few rows.
bool has_window(const Sketch& sketch, const LoopSketch& lanes) {
  const auto is_shifted = [&](const Expr& index) {
    const auto is_in = [&](bool pure) {
      return std::ranges::any_of(
          sketch.loops, [&](const LoopSketch& loop) { return loop.is_pure == pure && mentions(index, loop.var); });
    };
    return is_in(true) && is_in(false);
  };
  return std::ranges::any_of(sketch.loads, [&](const Expr& read) {
    return mentions(read, lanes.var) && std::ranges::any_of(indices_of(read), is_shifted);
  });
}

// Whether every channel of a pixel gets the same arithmetic, on its own channel of what is read.
bool treats_alike(const Sketch& sketch, const LoopSketch& pixels, const LoopSketch& channels) {
  bool is_alike = true;
  visit(sketch.value, [&](const Expr& e) {
    const bool is_test = (e.is(Op::IsZero) || e.is(Op::NonNeg)) && mentions(e, channels.var);
    const bool is_costly = (is_transcendental(e->op) || e.is(Op::Div) || e.is(Op::Sqrt)) && is_float(e.scalar());
    return is_alike = is_alike && !is_test && !(is_costly && mentions(e, pixels.var) && !mentions(e, channels.var));
  });
  return is_alike;
}

// Whether the ends of `lanes` need tests or clamps, which slow the whole of the tiles that hold them.
bool has_borders(const Sketch& sketch, const LoopSketch& lanes) {
  bool found = false;
  visit(sketch.value, [&](const Expr& e) {
    const bool limits = e.is(Op::NonNeg) || ((e.is(Op::Min) || e.is(Op::Max)) && e.scalar() == Scalar::Index);
    return !(found = found || (limits && mentions(e, lanes.var)));
  });
  return found;
}

// Whether each step brings a new row of the lanes from memory, as a sum down the columns of a matrix does.
bool streams_rows(const Sketch& sketch, const LoopSketch& lanes) {
  return std::ranges::any_of(sketch.loads, [&](const Expr& read) {
    const auto steps = [&](const LoopSketch& loop) { return !loop.is_pure && mentions(read, loop.var); };
    return mentions(read, lanes.var) && std::ranges::any_of(sketch.loops, steps);
  });
}

// A scatter can still move a row, or a pixel's channels, together.
void vectorize_scatter(Draft& draft, const Sketch& sketch, const LoopSketch& last) {
  if (stride_along(sketch.statement->target(), last.var) == Stride::Unit && last.trips > 1) {
    const bool is_whole = last.is_constant && last.trips <= 16;
    return is_whole ? draft.add(sketch.name, "vectorize", {last.name})
                    : draft.add(sketch.name, "vectorize", {last.name, width_for(draft, sketch, last)});
  }
  if (is_tight(sketch)) draft.add(sketch.name, "unroll", {last.name, kChains});
}

// A statement's loops other than that of its lanes, by what they do.
struct Roles {
  Roles(const Sketch& sketch, const std::vector<size_t>& inner, std::optional<size_t> lanes) {
    for (const size_t i : inner) {
      const LoopSketch& loop = sketch.loops[i];
      if (!loop.is_pure) {
        steps.push_back(loop.name);
        step_count *= loop.trips;
        steps_are_constant = steps_are_constant && loop.is_constant;
      } else if (i != lanes || only_gathers(sketch, i)) {
        const bool follows_lanes =
            lanes && (i > *lanes || (!sketch.loops[*lanes].is_pure && i + 1 == sketch.statement->pure && i > 0));
        (is_short(loop) && follows_lanes && channels.size() < 2 ? channels : pure).push_back(loop.name);
      }
    }
  }
  [[nodiscard]] bool steps_are_few() const { return steps_are_constant && step_count <= kMostUnrolledSteps; }

  Names pure;
  Names channels;
  Names steps;
  double step_count = 1;
  bool steps_are_constant = true;
};

// Steps whose range is data cannot leave the loops that choose that range.
bool is_ragged(const Sketch& sketch) { return contains(inside(sketch.statement->loops), Op::Load); }

// Each lane sums a part of the steps.
void vectorize_steps(Draft& draft, const Sketch& sketch, const LoopSketch& loop, Roles roles) {
  auto& [order, channels, steps, step_count, steps_are_constant] = roles;
  const auto then = [&](const Names& more) { order.insert(order.end(), more.begin(), more.end()); };
  std::erase(steps, loop.name);
  const int64_t width = std::min(draft.lanes(sketch), width_for(draft, sketch, loop));
  draft.add(sketch.name, "vectorize", {loop.name, width});
  const bool shares_steps = !channels.empty() && loop.trips >= 4.0 * static_cast<double>(width);
  if (!shares_steps) then(channels);
  then(steps);
  then({loop.name});
  if (loop.trips >= 16.0 * static_cast<double>(width) && sketch.operations < 24 && !shares_steps)
    draft.add(sketch.name, "unroll",
              {loop.name, draft.choose(sketch.name + ".partials", {sketch.siblings.size() > 1 ? 2 : 4, 2, 8})});
  for (const std::string& name : shares_steps ? channels : Names()) {
    order.push_back(name);
    draft.add(sketch.name, "unroll", {name});
  }
  if (shares_steps) order.push_back(loop.name + "_lane");
  draft.reorder(sketch.name, order);
}

int64_t usual_width(const Draft& draft, const Sketch& sketch, const LoopSketch& loop, const Roles& roles,
                    bool is_window) {
  const int64_t vector = draft.lanes(sketch);
  double accumulators = 1.0 + static_cast<double>(sketch.siblings.size());
  for (const LoopSketch& other : sketch.loops)
    accumulators *= std::ranges::count(roles.channels, other.name) > 0 ? other.trips : 1;
  const uint64_t registers = std::max<int64_t>(vector * bytes_of(sketch.value.scalar()) / draft.target.vector_bytes, 1);
  const auto room = static_cast<uint64_t>(loop.trips / (is_ragged(sketch)           ? 1
                                                        : has_borders(sketch, loop) ? 16
                                                                                    : 4)) /
                    vector;
  const auto wanted = static_cast<uint64_t>(
      roles.steps_are_few() ? 4 : std::max(kChains / accumulators / std::ceil((sketch.operations + 1) / 12), 1.0));
  const auto chains = static_cast<int64_t>(std::bit_floor(std::min(wanted / registers, room)));
  int64_t usual = std::max(width_for(draft, sketch, loop), is_window && roles.step_count > 4 ? chains * vector : 0);
  // Several rows from memory are fetched soonest if each load moves on by one cache line.
  if (!is_window && !roles.steps_are_few() &&
      sketch.points() * bytes_of(sketch.value.scalar()) > static_cast<double>(draft.target.l3_bytes) / 2)
    usual = std::min(usual, std::max(vector, draft.target.cache_line_bytes / bytes_of(sketch.value.scalar())));
  return usual;
}

// Each lane has elements of its own.
void vectorize_elements(Draft& draft, const Sketch& sketch, const std::vector<size_t>& inner, size_t chosen,
                        Roles roles) {
  auto& [pure, channels, steps, step_count, steps_are_constant] = roles;
  const LoopSketch& loop = sketch.loops[chosen];
  const bool steps_are_few = roles.steps_are_few();
  const auto is_across = [&](const std::string& name) { return loop_read_across(sketch, loop, name) != nullptr; };
  if (steps.empty()) std::ranges::stable_partition(pure, std::not_fn(is_across));
  Names order = pure;
  const auto then = [&](const Names& more) { order.insert(order.end(), more.begin(), more.end()); };
  const LoopSketch* across = pure.empty() ? nullptr : loop_read_across(sketch, loop, pure.back());
  if (across != nullptr && steps.empty() && channels.empty() && turn_in_registers(draft, sketch, pure, *across, loop))
    return;
  const int64_t vector = draft.lanes(sketch);
  // A filter's window stays in the cache, so its sums can stay in registers for all the steps.
  // So can those of rows that data chooses, and those whose steps read nothing new for each lane.
  const bool is_window =
      !steps.empty() && (is_ragged(sketch) || !streams_rows(sketch, loop) ||
                         ((!steps_are_constant || step_count <= kLargestWindow) && has_window(sketch, loop)));
  const int64_t usual = usual_width(draft, sketch, loop, roles, is_window);
  const std::string lane =
      add_lanes(draft, sketch, loop, draft.choose(sketch.name + ".lanes", {usual, vector, 2 * vector, 4 * vector}),
                inner.size() == sketch.loops.size() && sketch.statement->outer == 0 && !sketch.is_let);
  // A pixel's channels lie side by side, so they join the lanes and nothing is shuffled.
  if (channels.size() == 1 && steps.empty() && chosen + 2 == sketch.loops.size() &&
      treats_alike(sketch, loop, sketch.loops.back()))
    return draft.add(sketch.name, "vectorize", {channels[0]});
  Names unrolled = channels;
  if (is_window && !steps_are_few) {
    if (sketch.loops.back().is_constant && sketch.loops.back().trips <= kMostUnrolledSteps)
      unrolled.push_back(steps.back());
  } else if (!steps_are_few) {
    // A few steps at a time keep the cells in registers while the loads stay on a few rows.
    draft.add(sketch.name, "unroll", {steps.back(), draft.choose(sketch.name + ".steps", {kChains, 4, 16})});
    then(steps);
    steps = {steps.back() + "_copy"};
  } else {
    unrolled.insert(unrolled.end(), steps.begin(), steps.end());
  }
  // Loads that run across the rows are taken in squares.
  const bool transposes = steps.empty() && across != nullptr;
  then({loop.name});
  if (transposes) {
    const std::string row = draft.fresh(pure.back() + "i");
    draft.add(sketch.name, "split", {pure.back(), pure.back(), row, kTransposeTile});
    then({row});
  }
  // Channels share what each step reads and computes.
  then(steps_are_few ? channels : steps);
  then(steps_are_few ? steps : channels);
  then({lane});
  const bool is_in_order = channels.empty() && steps.empty() && !transposes && chosen == inner.back();
  if (!is_in_order) draft.reorder(sketch.name, order);
  for (const std::string& name : unrolled) draft.add(sketch.name, "unroll", {name});
}

}  // namespace

bool is_tight(const Sketch& sketch) { return operations_in(sketch.value) <= 4 && sketch.loops.back().trips >= 64; }

bool only_gathers(const Sketch& sketch, size_t position) {
  const auto loads = static_cast<double>(sketch.loads.size());
  return lane_cost(sketch, position) > (3 * loads) + 1 && operations_in(sketch.value) <= 2 * loads &&
         sketch.is_reduction();
}

std::optional<size_t> lane_loop(const Sketch& sketch, size_t from) {
  std::optional<size_t> best;
  for (size_t i = from; i < sketch.loops.size(); ++i) {
    const LoopSketch& loop = sketch.loops[i];
    if ((!loop.is_pure && !sketch.statement->reorderable) || (loop.is_constant && loop.trips < kShortLoop)) continue;
    if (!best || lane_cost(sketch, i) <= lane_cost(sketch, *best)) best = i;
  }
  return best;
}

void vectorize_statement(Draft& draft, const Sketch& sketch, const std::vector<size_t>& inner) {
  if (inner.empty()) return;
  if (!std::ranges::all_of(sketch.statement->indices, is_affine))
    return vectorize_scatter(draft, sketch, sketch.loops[inner.back()]);
  const std::optional<size_t> chosen = lane_loop(sketch, inner[0]);
  const Roles roles(sketch, inner, chosen);
  if (!chosen || only_gathers(sketch, *chosen)) {
    if (!is_ragged(sketch)) jam_rows(draft, sketch, roles.pure, roles.steps);
    return;
  }
  const LoopSketch& loop = sketch.loops[*chosen];
  if (!loop.is_pure) return vectorize_steps(draft, sketch, loop, roles);
  const Expr further_in = inside(std::span(sketch.statement->loops).subspan(*chosen + 1));
  if (!is_ragged(sketch) || roles.steps.empty() || !mentions(further_in, loop.var))
    vectorize_elements(draft, sketch, inner, *chosen, roles);
}

}  // namespace plait
