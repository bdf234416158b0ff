// The enumerator: every tiling of a statement that its dependences may allow, judged by the cost.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "autoschedule/estimator.h"
#include "ir/index.h"
#include "ir/tree_sums.h"
#include "poly/products.h"

namespace plait {
namespace {

constexpr double kMostUnrolledSteps = 27;
constexpr double kMostUnrolledRows = 9;
constexpr double kMostOperationsInTile = 800;
constexpr int64_t kMostLanesInTile = 256;
constexpr int64_t kVectorsOfALongSum = 24;
// Those that differ only in their numbers are kept this many at a time, so that a refusal leaves others to try.
constexpr size_t kMostOfOneKind = 5;
constexpr size_t kMostKept = 24;
// A statement with less of the kernel's work than this gets no tile of rows.
constexpr double kColdShare = 0.003;

Positions without(Positions loops, size_t loop) {
  std::erase(loops, loop);
  return loops;
}

Positions operator+(Positions loops, const Positions& more) {
  loops.insert(loops.end(), more.begin(), more.end());
  return loops;
}

bool is_whole(const LoopSketch& loop, int64_t factor) {
  return loop.is_constant && static_cast<double>(factor) >= loop.trips;
}

constexpr double kBytesOfAShortRow = 8192;

class Enumerator {
 public:
  Enumerator(const Draft& draft, const Sketch& sketch, const Positions& inner)
      : draft_(draft),
        sketch_(sketch),
        inner_(inner),
        estimator_(draft, sketch, inner),
        scatters_(!std::ranges::all_of(sketch.statement->indices, is_affine)),
        is_cold_(sketch.work() * sketch.pieces < kColdShare * draft.problem.work) {
    for (const size_t i : inner) (sketch.loops[i].is_pure ? pure_ : steps_).push_back(i);
  }

  std::vector<Tiling> run() {
    Tiling plain{.order = inner_, .factors = std::vector<int64_t>(sketch_.loops.size(), 1)};
    keep(plain);
    if (scatters_ || estimator_.plain.carried != 0) with_order_kept(plain);
    if (!scatters_) {
      with_rows(plain);
      for (const size_t i : inner_) {
        if (!may_have_lanes(i)) continue;
        for (const int64_t width : widths_for(i)) with_lanes(plain, i, width);
      }
    }
    std::vector<Tiling> best;
    for (auto& [kind, members] : kinds_) std::ranges::move(members, std::back_inserter(best));
    std::ranges::stable_sort(best, {}, [](const Tiling& each) { return each.cost.cycles(); });
    // One of each kind stays, however slow: the proof may refuse all that are faster.
    std::set<Tiling::Kind> seen;
    size_t count = 0;
    std::erase_if(best, [&](const Tiling& each) {
      ++count;
      return !seen.insert(each.kind(sketch_)).second && count > kMostKept;
    });
    return best;
  }

 private:
  // One after the other, such rows are one stream. Side by side, each ends before the processor has begun to fetch
  // ahead.
  [[nodiscard]] bool has_short_rows_in_memory(size_t rows) const {
    return sketch_.statement->value.is(Op::Tree) && std::ranges::any_of(sketch_.loads, [&](const Expr& read) {
             const std::vector<double>& strides = draft_.problem.arrays.strides.at(read->name);
             const auto dimension = dimension_along(read, loop(rows).var);
             const double bytes = bytes_of(read.scalar());
             return dimension && strides.back() * bytes > static_cast<double>(draft_.target.l3_bytes) &&
                    strides[*dimension] * bytes <= kBytesOfAShortRow;
           });
  }

  [[nodiscard]] const LoopSketch& loop(size_t i) const { return sketch_.loops[i]; }

  [[nodiscard]] bool bounds_ragged_loop(size_t i) const {
    return std::ranges::any_of(
        inner_, [&](size_t other) { return estimator_.is_ragged(other) && estimator_.is_bounded_by(other, i); });
  }

  [[nodiscard]] bool may_have_lanes(size_t i) const {
    return (loop(i).is_pure || sketch_.statement->steps_take_lanes()) &&
           (estimator_.plain.carried & loop_bit(i)) == 0 && !(loop(i).is_constant && loop(i).trips < kShortLoop) &&
           !bounds_ragged_loop(i) &&
           (loop(i).is_pure || i == steps_.back() ||
            std::ranges::none_of(steps_, [&](size_t s) { return estimator_.is_ragged(s); }));
  }

  [[nodiscard]] std::vector<int64_t> widths_for(size_t i) const {
    const int64_t natural = draft_.lanes(sketch_);
    const int64_t one = draft_.target.vector_bytes / std::max(bytes_of(sketch_.value.scalar()), 4);
    std::vector<int64_t> widths = {natural, 2 * natural};
    if (loop(i).is_pure && !steps_.empty() && !is_cold_) widths.insert(widths.end(), {4 * natural, 8 * natural});
    if (estimator_.rereads_stores) widths.push_back(4 * natural);
    if (!loop(i).is_pure) widths = {natural};
    const auto jumps = [&](const SurveyedAccess& access) {
      return std::abs(access.steps[i]) > 1 || (access.irregular & loop_bit(i)) != 0;
    };
    if (std::ranges::any_of(estimator_.plain.accesses, jumps))
      widths.insert(widths.end(), {one, std::min<int64_t>(one, 8)});
    const auto trips = static_cast<int64_t>(loop(i).trips);
    for (int64_t& width : widths) {
      if (loop(i).is_constant && width > trips)
        width = trips > natural ? (trips + natural - 1) / natural * natural
                                : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(trips)));
    }
    std::ranges::sort(widths);
    widths.erase(std::ranges::unique(widths).begin(), widths.end());
    // A short run whose place moves with the loops around it would leave half of the lanes idle.
    const bool is_short_run = !loop(i).is_constant && !loop(i).range.lo && trips <= natural;
    std::erase_if(widths, [&](int64_t width) { return width > (is_short_run ? natural : kMostLanesInTile); });
    return widths;
  }

  // A scatter can still move a row together, and a tight loop of any kind gains from copies.
  void with_order_kept(const Tiling& plain) {
    const size_t last = inner_.back();
    Tiling tiling = plain;
    tiling.tile = {last};
    tiling.factors[last] = 4;
    if (loop(last).trips >= 16) keep(tiling);
    // Short loops at the inside are written out.
    Tiling whole = plain;
    while (!whole.order.empty() && is_short(loop(whole.order.back())) && whole.tile.size() < 2) {
      whole.factors[whole.order.back()] = static_cast<int64_t>(loop(whole.order.back()).trips);
      whole.tile.insert(whole.tile.begin(), whole.order.back());
      whole.order.pop_back();
      keep(whole);
    }
    if (!scatters_) return;
    with_scattered_lanes(plain);
    if (!whole.tile.empty() && !whole.order.empty()) with_scattered_lanes(whole);
  }

  // On the last of its loops, inside those that are written out.
  void with_scattered_lanes(Tiling tiling) {
    const size_t last = tiling.order.back();
    const auto steps_along = [&](const Expr& index) {
      return factor_of(as_unwrapped(index.is(Op::Checked) ? index[0] : index), loop(last).var).value_or(0) != 0;
    };
    const auto is_step = [&](size_t i) { return !loop(i).is_pure; };
    if (loop(last).trips < 2 || !std::ranges::all_of(tiling.tile, is_step) ||
        (may_meet(sketch_, loop(last)) && std::ranges::none_of(sketch_.statement->indices, steps_along)))
      return;
    tiling.lanes = last;
    tiling.tile.push_back(last);
    for (const int64_t width : widths_for(last)) {
      tiling.factors[last] = width;
      keep(tiling);
    }
  }

  void with_lanes(Tiling tiling, size_t lanes, int64_t width) {
    tiling.lanes = lanes;
    tiling.factors[lanes] = width;
    // Short loops further in, such as a pixel's channels, stay together.
    Positions channels;
    for (const size_t i : pure_) {
      if (i != lanes && is_short(loop(i)) && channels.size() < 2 &&
          (i > lanes || (i == pure_.back() && !loop(lanes).is_pure)))
        channels.push_back(i);
    }
    for (const size_t i : channels) tiling.factors[i] = static_cast<int64_t>(loop(i).trips);
    with_rows(tiling);
    if (width < draft_.lanes(sketch_) || channels.size() != 1 || channels[0] != lanes + 1 ||
        !treats_alike(loop(lanes), loop(channels[0])))
      return;
    tiling.has_channel_lanes = true;
    tiling.order = without(inner_, channels[0]);
    tiling.tile = {lanes, channels[0]};
    keep(tiling);
    double steps = 1;
    while (!loop(tiling.order.back()).is_pure && loop(tiling.order.back()).is_constant &&
           (steps *= loop(tiling.order.back()).trips) <= kMostUnrolledSteps) {
      tiling.factors[tiling.order.back()] = static_cast<int64_t>(loop(tiling.order.back()).trips);
      tiling.tile.insert(tiling.tile.begin(), tiling.order.back());
      tiling.order.pop_back();
      keep(tiling);
    }
  }

  // Whether all channels get the same arithmetic, so that none would compute another's too.
  [[nodiscard]] bool treats_alike(const LoopSketch& pixels, const LoopSketch& channels) const {
    bool is_alike = true;
    visit(sketch_.value, [&](const Expr& e) {
      const bool is_test = (e.is(Op::IsZero) || e.is(Op::NonNeg)) && mentions(e, channels.var);
      const bool is_data = (e.is(Op::Opaque) || e.is(Op::Checked)) && mentions(e, pixels.var) &&
                           (e.is(Op::Checked) || !mentions(e, channels.var));
      const bool is_resampled =
          (e.is(Op::Div) || e.is(Op::Mod)) && e.scalar() == Scalar::Index && mentions(e, pixels.var);
      return is_alike = is_alike && !is_test && !is_data && !is_resampled;
    });
    return is_alike;
  }

  void with_rows(const Tiling& base) {
    with_steps(base);
    Positions rows = pure_;
    std::erase_if(rows, [&](size_t i) { return base.factors[i] > 1 || loop(i).trips < 2 || bounds_ragged_loop(i); });
    for (const size_t i : is_cold_ ? Positions() : rows) {
      const auto is_shared = [&](const SurveyedAccess& access) { return (access.loops & loop_bit(i)) == 0; };
      const auto reuses = [&](const SurveyedAccess& access) {
        const bool is_vector = !base.lanes || (access.loops & loop_bit(*base.lanes)) != 0;
        return (is_shared(access) && is_vector) || access.count > 2 || std::abs(access.steps[i]) == 1;
      };
      const bool is_few = loop(i).is_constant && loop(i).trips <= kMostUnrolledRows;
      if (!is_few && steps_.empty() && (!base.lanes || std::ranges::none_of(estimator_.plain.accesses, reuses)))
        continue;
      // Long sums that share nothing are best read one after the other, each in several vectors of partial results.
      if (base.lanes && !loop(*base.lanes).is_pure && !is_few &&
          (std::ranges::none_of(estimator_.plain.accesses, is_shared) || has_short_rows_in_memory(i)) &&
          loop(*base.lanes).trips >= static_cast<double>(kVectorsOfALongSum * base.factors[*base.lanes]))
        continue;
      Tiling tiling = base;
      for (const int64_t copies : {2, 4, 8, 16}) {
        const int64_t most = is_across(tiling, i)                                        ? 16
                             : steps_.empty()                                            ? 2
                             : base.lanes && loop(*base.lanes).is_pure && has_streams(i) ? 4
                                                                                         : 8;
        if (static_cast<double>(copies) > loop(i).trips || copies > most) break;
        tiling.factors[i] = copies;
        if (!is_whole(loop(i), copies)) with_steps(tiling);
        // A few less may leave no tail.
        if (copies != 8 || !loop(i).is_constant || steps_.empty() || std::fmod(loop(i).trips, 8) == 0) continue;
        const auto divides = [&](int64_t fewer) { return std::fmod(loop(i).trips, fewer) == 0; };
        const std::array<int64_t, 3> fewer = {7, 6, 5};
        if (const auto* even = std::ranges::find_if(fewer, divides); even != fewer.end()) {
          tiling.factors[i] = *even;
          with_steps(tiling);
        }
      }
      tiling.factors[i] = static_cast<int64_t>(loop(i).trips);
      if (is_few || (loop(i).is_constant && loop(i).trips == 16)) with_steps(tiling);
    }
  }

  // Whether each of its iterations reads rows of its own, step after step.
  [[nodiscard]] bool has_streams(size_t i) const {
    return std::ranges::any_of(estimator_.plain.accesses, [&](const SurveyedAccess& access) {
      const auto slides = [&](size_t step) { return std::abs(access.steps[step]) == std::abs(access.steps[i]); };
      return !access.is_target && (access.loops & loop_bit(i)) != 0 && std::popcount(access.loops) > 2 &&
             std::ranges::none_of(steps_, slides);
    });
  }

  // Whether some access runs along `i` and across the lanes, so that a square of it can be transposed.
  [[nodiscard]] bool is_across(const Tiling& tiling, size_t i) const {
    return tiling.lanes && std::ranges::any_of(estimator_.plain.accesses, [&](const SurveyedAccess& access) {
             return std::abs(access.steps[i]) == 1 && std::abs(access.steps[*tiling.lanes]) > 4;
           });
  }

  [[nodiscard]] bool partial_sums_fit(const Tiling& tiling) const {
    if (!tiling.lanes || loop(*tiling.lanes).is_pure) return true;
    const int64_t cells = std::accumulate(tiling.factors.begin(), tiling.factors.end(), int64_t{1}, std::multiplies());
    return cells == tiling.factors[*tiling.lanes] ||
           4 * cells * (std::ssize(sketch_.siblings) + 1) * bytes_of(sketch_.value.scalar()) <=
               3 * draft_.target.vector_registers * draft_.target.vector_bytes;
  }

  void with_steps(Tiling base) {
    // The partial sums of a tree_sum stay in registers if each step takes all of them.
    const bool is_tree = sketch_.statement->value.is(Op::Tree);
    if (is_tree && base.lanes && !loop(*base.lanes).is_pure) {
      const LoopSketch& steps = loop(*base.lanes);
      const auto most = steps.is_constant ? std::bit_ceil(static_cast<uint64_t>(steps.trips)) : UINT64_MAX;
      base.factors[*base.lanes] = static_cast<int64_t>(std::min<uint64_t>(lanes_of_tree(sketch_.value), most));
    }
    if (!is_tree || partial_sums_fit(base)) with_orders(base);
    if (steps_.empty()) return;
    const bool has_step_lanes = base.lanes && !loop(*base.lanes).is_pure;
    const size_t last = has_step_lanes ? *base.lanes : steps_.back();
    Tiling tiling = base;
    if (has_step_lanes) {
      if (is_tree) return;
      tiling.factors[last] *= 4;
      if (static_cast<double>(tiling.factors[last]) * 2 <= loop(last).trips) with_orders(tiling);
      return;
    }
    double all = 1;
    for (const size_t i : std::views::reverse(steps_)) {
      all *= loop(i).trips;
      if (!loop(i).is_constant || all > kMostUnrolledSteps) break;
      tiling.factors[i] = static_cast<int64_t>(loop(i).trips);
      with_orders(tiling);
    }
    if (tiling.factors[last] > 1 || estimator_.is_ragged(last) || is_tree) return;
    for (const int64_t copies : {4, 8}) {
      tiling.factors[last] = copies;
      if (static_cast<double>(copies) * 2 <= loop(last).trips && base.lanes) with_orders(tiling);
    }
  }

  void with_orders(Tiling tiling) {
    const auto remaining = [&](Positions loops) {
      std::erase_if(loops, [&](size_t i) {
        return i == tiling.lanes || (tiling.factors[i] > 1 && is_whole(loop(i), tiling.factors[i]));
      });
      return loops;
    };
    const auto copied = [&](Positions loops) {
      std::erase_if(loops, [&](size_t i) { return i == tiling.lanes || tiling.factors[i] == 1; });
      return loops;
    };
    const Positions lanes = tiling.lanes ? Positions{*tiling.lanes} : Positions();
    const Positions pure = remaining(pure_);
    const Positions steps = remaining(steps_);
    tiling.tile = (steps.empty() ? copied(pure_) + copied(steps_) : copied(steps_) + copied(pure_)) + lanes;
    const auto try_order = [&](Positions order) {
      tiling.order = std::move(order);
      keep(tiling);
    };
    if (tiling.lanes && !loop(*tiling.lanes).is_pure) return try_order(pure + steps + lanes);
    // Copies of a long loop of steps pay only where they save stores, or make a square to transpose.
    const bool has_step_copies = !steps.empty() && tiling.factors[steps.back()] > 1;
    if (!has_step_copies || is_across(tiling, steps.back())) try_order(pure + lanes + steps);
    if (lanes.empty() || (!steps.empty() && estimator_.is_ragged(lanes[0]))) return;
    if (!steps.empty()) try_order(pure + steps + lanes);
    // What depends on the lanes alone then leaves the innermost loop.
    const auto is_hoisted = [&](const SurveyedAccess& access) {
      return (access.loops & loop_bit(lanes[0])) != 0 && (access.loops & loop_bit(pure.back())) == 0;
    };
    if (!pure.empty() && !is_cold_ && !has_step_copies && !estimator_.is_ragged(lanes[0]) &&
        std::ranges::any_of(estimator_.plain.accesses, is_hoisted))
      try_order(without(pure, pure.back()) + lanes + Positions{pure.back()} + steps);
  }

  // What a tile's copies have in common counts once.
  [[nodiscard]] double operations_in_tile(const Tiling& tiling) const {
    const int64_t natural = draft_.lanes(sketch_);
    const auto copies = [&](LoopSet loops) {
      int64_t count = 1;
      for (const size_t i : tiling.tile) {
        if ((loops & loop_bit(i)) != 0)
          count *= i == tiling.lanes ? std::max<int64_t>(tiling.factors[i] / natural, 1) : tiling.factors[i];
      }
      return static_cast<double>(count);
    };
    double size = 0;
    for (const SurveyedOperations& each : estimator_.plain.operations) size += each.count * copies(each.loops);
    for (const SurveyedAccess& each : estimator_.plain.accesses) size += each.count * copies(each.loops);
    return size;
  }

  void keep(Tiling tiling) {
    // One vector of whole pixels is the least that has lanes.
    const auto is_needed = [&](size_t i) {
      return i == tiling.lanes ? tiling.factors[i] <= draft_.lanes(sketch_) : tiling.lanes && is_short(loop(i));
    };
    const double most = kMostOperationsInTile * (std::ranges::all_of(tiling.tile, is_needed) ? 4 : 1);
    if (tiling.tile.size() > 1 && operations_in_tile(tiling) > most) return;
    std::vector<Tiling>& members = kinds_[tiling.kind(sketch_)];
    const auto is_same = [&](const Tiling& each) { return each.tile == tiling.tile && each.factors == tiling.factors; };
    if (!tiling.has_channel_lanes && std::ranges::any_of(members, is_same)) return;
    const double limit =
        members.size() == kMostOfOneKind ? members.back().cost.cycles() : std::numeric_limits<double>::infinity();
    tiling.cost = estimator_.cost(tiling, std::min(limit, 4 * least_));
    // The cost is too kind to a tile that spills most of its values.
    const auto is_step_copy = [&](size_t i) { return i != tiling.lanes && !loop(i).is_pure; };
    const bool spills = sketch_.operations <= 4 && std::ranges::any_of(tiling.tile, is_step_copy) &&
                        tiling.cost.registers > 1.5 * static_cast<double>(draft_.target.vector_registers);
    if (tiling.cost.cycles() >= limit || spills) return;
    least_ = std::min(least_, tiling.cost.cycles());
    members.insert(std::ranges::upper_bound(members, tiling.cost.cycles(), {},
                                            [](const Tiling& each) { return each.cost.cycles(); }),
                   std::move(tiling));
    if (members.size() > kMostOfOneKind) members.pop_back();
  }

  const Draft& draft_;
  const Sketch& sketch_;
  const Positions& inner_;
  Estimator estimator_;
  bool scatters_;
  bool is_cold_;
  Positions pure_;
  Positions steps_;
  double least_ = std::numeric_limits<double>::infinity();
  std::map<Tiling::Kind, std::vector<Tiling>> kinds_;
};

}  // namespace

Tiling::Kind Tiling::kind(const Sketch& sketch) const {
  Positions copied = tile;
  std::erase_if(copied, [&](size_t i) { return i == lanes || i >= sketch.statement->outer; });
  return {lanes, order, copied};
}

const std::vector<Tiling>& best_tilings(Draft& draft, const Sketch& sketch, const std::vector<size_t>& inner) {
  std::string key = fmt::format("{} {} {}", sketch.statement->stage, static_cast<uint64_t>(sketch.value->hash),
                                fmt::join(inner, " "));
  for (const LoopSketch& loop : sketch.loops) key += fmt::format(" {}{}", loop.name, loop.trips);
  key += fmt::format(" {}", sketch.pieces);
  key += draft.shared_out.contains(sketch.loops[0].var) ? " beside threads" : "";
  std::vector<Tiling>& known = draft.problem.tilings[key];
  if (known.empty()) known = Enumerator(draft, sketch, inner).run();
  return known;
}

}  // namespace plait
