#include "model/cost.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "lower/coalesce.h"
#include "lower/passes.h"
#include "model/weights.h"

namespace plait {
namespace {

// These are typical of current server cores.
constexpr double kLoadsPerCycle = 2;
constexpr double kShufflesPerCycle = 1.5;
constexpr double kInstructionsPerCycle = 5;
constexpr double kDivisionCycles = 7;
constexpr double kForwardingLatency = 6;
constexpr double kReorderWindow = 250;  // instructions that can be under way
constexpr double kSetBytes = 4096;
constexpr double kWays = 8;
// Memory serves about this many cores at their full speed.
constexpr double kCoresOfMemory = 8;
constexpr double kWidestInterleave = 16;
constexpr double kMostWrittenOut = 49;  // steps of the reductions inside an expression

bool has(LoopSet loops, size_t depth) { return (loops & loop_bit(depth)) != 0; }

// How many threads work on a store, where some idle at the end.
double busy_threads(const SurveyedStore& store, const Target& target) {
  const auto parallel = std::ranges::find(store.loops, LoopKind::Parallel, &SurveyedLoop::kind);
  if (parallel == store.loops.end()) return 1;
  double tasks = parallel->trips;
  for (auto member = parallel + 1; member != store.loops.end() && member->is_fused; ++member) tasks *= member->trips;
  return std::max(tasks / std::max(std::ceil(tasks / static_cast<double>(target.threads)), 1.0), 1.0);
}

// The instructions of one store, as lowering will make them. Lanes go inside all loops, and whatever the innermost
// loops do not change is moved out of them.
class Instructions {
 public:
  Instructions(const SurveyedStore& store, const Target& target)
      : store_(store), loops_(store.loops), vector_bytes_(static_cast<double>(target.vector_bytes)), target_(target) {
    for (size_t depth = loops_.size(); depth-- > 0;) {
      const SurveyedLoop& loop = loops_[depth];
      if (loop.kind == LoopKind::Vector) {
        lanes_ |= loop_bit(depth);
      } else if (!innermost_ && (loop.kind == LoopKind::Unrolled || loop.trips == 1)) {
        copies_ |= loop_bit(depth);
      } else if (!innermost_) {
        innermost_ = depth;
      }
    }
  }

  Cost cost() {
    for (const SurveyedOperations& each : store_.operations) {
      using enum SurveyedOperations::Kind;
      const double count = each.count * runs(each.loops) * registers(each.loops, each.bytes);
      (each.kind == Arithmetic   ? cost_[Term::Arithmetic]
       : each.kind == Conversion ? cost_[Term::Shuffles]
                                 : divisions_) += count;
    }
    for (const SurveyedAccess& access : store_.accesses) add(access);
    for (const SurveyedTests& each : store_.tests) {
      if ((each.loops & (lanes_ | copies_)) == 0 && !(innermost_ && has(each.loops, *innermost_))) continue;
      cost_[Term::Tests] +=
          border_share(each.loops, each.ends) * (each.count + 1) * runs(~lanes_) * registers(lanes_, 4);
    }
    if (store_.branches != 0 && (store_.branches & lanes_) == 0) cost_[Term::Branches] = runs(store_.branches);
    const double passes = runs(~(lanes_ | copies_));
    const double entries = innermost_ ? passes / std::max(loops_[*innermost_].trips, 1.0) : passes;
    add_registers(passes);
    const double all = cost_[Term::Arithmetic] + cost_[Term::Loads] + cost_[Term::Stores] + cost_[Term::Shuffles] +
                       cost_[Term::Transposes] + cost_[Term::GatheredLanes] + cost_[Term::ScatteredLanes];
    const std::array<std::pair<double, const char*>, 6> units = {
        {{cost_[Term::Arithmetic] / static_cast<double>(target_.fma_units), "arithmetic"},
         {divisions_ * kDivisionCycles * (lanes_ != 0 ? 1 : 0.6), "division"},
         {cost_[Term::Loads] / kLoadsPerCycle, "loads"},
         {cost_[Term::Stores], "stores"},
         {(cost_[Term::Shuffles] + cost_[Term::Transposes]) / kShufflesPerCycle, "shuffles"},
         {(all + (2 * passes)) / kInstructionsPerCycle, "arithmetic"}}};
    std::tie(cost_[Term::Busiest], cost_.busiest_unit) =
        std::ranges::max(units, {}, &std::pair<double, const char*>::first);
    // Short chains overlap with the next ones.
    const double exposed = std::min(all / std::max(entries, 1.0) / kReorderWindow, 1.0);
    cost_[Term::Latency] =
        std::max((chain() * passes * exposed) - cost_[Term::Busiest] - cost_[Term::GatheredLanes], 0.0);
    cost_[Term::Iterations] = passes;
    cost_[innermost_ && loops_[*innermost_].is_uneven ? Term::UnevenEntries : Term::Entries] = entries;
    const double busy = busy_threads(store_, target_);
    for (double& count : cost_.counts) count /= busy;
    cost_[Term::Code] = all / std::max(passes, 1.0) * (store_.tests.empty() ? 1 : 3);
    return cost_;
  }

 private:
  // How often something runs that depends on `set`, for all lanes at once.
  [[nodiscard]] double runs(LoopSet set) const {
    double count = 1;
    bool is_inside = false;
    for (size_t depth = loops_.size(); depth-- > 0;) {
      if (has(lanes_, depth)) continue;
      is_inside = is_inside || (has(set, depth) && !has(copies_, depth));
      if (has(copies_, depth) ? has(set, depth) : is_inside)
        count *= std::max(loops_[depth].trips, loops_[depth].width);
    }
    return count;
  }

  [[nodiscard]] double product_of(LoopSet set) const {
    double product = 1;
    for (size_t depth = 0; depth < loops_.size(); ++depth)
      product *= has(set, depth) ? std::max(loops_[depth].width, loops_[depth].trips) : 1;
    return product;
  }

  // Lanes of pixels and channels hold every value for both.
  [[nodiscard]] double lanes_in(LoopSet set) const { return (set & lanes_) != 0 ? product_of(lanes_) : 1; }
  [[nodiscard]] double registers(LoopSet set, double bytes) const {
    return std::ceil(lanes_in(set) * bytes / vector_bytes_);
  }

  // The share of the tiles that lie at an end of the loops in `set`.
  [[nodiscard]] double border_share(LoopSet set, double ends) const {
    const LoopSet pure = set & store_.accesses.back().loops;
    double tiles = 1;
    for (size_t depth = 0; depth < loops_.size(); ++depth)
      tiles *= has((pure != 0 ? pure : set) & ~(lanes_ | copies_), depth) ? loops_[depth].trips : 1;
    return std::min(ends / std::max(tiles, 1.0), 1.0);
  }

  // The loops that move an access along a dimension that its lanes do.
  [[nodiscard]] LoopSet beside_lanes(const SurveyedAccess& access) const {
    LoopSet loops = 0;
    for (size_t d = 0; d < access.reach.size(); ++d) {
      LoopSet moving = 0;
      for (size_t depth = 0; depth < loops_.size(); ++depth)
        moving |= access.slopes[depth][d] != 0 ? loop_bit(depth) : 0;
      loops |= (moving & lanes_) != 0 ? moving : 0;
    }
    return loops != 0 ? loops : access.loops;
  }

  // The share of an access's copies that differ, where unrolled rows read each other's.
  [[nodiscard]] double distinct_share(const SurveyedAccess& access) const {
    double share = 1;
    for (size_t d = 0; d + 1 < access.reach.size() || (lanes_ & access.loops) == 0; ++d) {
      if (d == access.reach.size()) break;
      double span = access.reach[d];
      double all = span;
      for (size_t depth = 0; depth < loops_.size(); ++depth) {
        if (!has(copies_, depth) || access.slopes[depth][d] == 0 || has(access.irregular, depth)) continue;
        span += std::abs(access.slopes[depth][d]) * (loops_[depth].trips - 1);
        all *= loops_[depth].trips;
      }
      share *= std::min(span / all, 1.0);
    }
    return share;
  }

  // How many of its copies and taps lie side by side.
  [[nodiscard]] double neighbours(const SurveyedAccess& access) const {
    // Where each lane has a small matrix, all of its elements do.
    const double step = std::abs(lane_step(access));
    const auto is_near = [&](double distance) {
      return distance == 1 || (distance > 0 && distance < step && step <= kWidestInterleave);
    };
    double count = 1;
    for (size_t d = 0; d < access.reach.size(); ++d)
      count *= d + 1 == access.reach.size() || is_near(access.strides[d]) ? access.reach[d] : 1;
    count = std::min<double>(count, access.count * (access.repeats > kMostWrittenOut ? 1 : access.repeats));
    for (size_t depth = 0; depth < loops_.size(); ++depth)
      count *=
          has(copies_ & ~access.irregular, depth) && is_near(std::abs(access.steps[depth])) ? loops_[depth].trips : 1;
    return count;
  }

  // The elements from one lane to the next; 1 where the lanes of two loops fill a run together.
  [[nodiscard]] double lane_step(const SurveyedAccess& access) const {
    double step = 0;
    double inner = 1;
    for (size_t depth = loops_.size(); depth-- > 0;) {
      if (!has(lanes_, depth)) continue;
      if (std::abs(access.steps[depth] / inner) > std::abs(step)) step = access.steps[depth] / inner;
      inner *= loops_[depth].width;
    }
    return step;
  }

  [[nodiscard]] bool is_unaligned(const SurveyedAccess& access) const {
    bool is_shifted = !access.reach.empty() && access.reach.back() > 1;
    for (size_t depth = 0; depth < loops_.size(); ++depth) {
      is_shifted =
          is_shifted || (!has(lanes_, depth) && loops_[depth].trips > 1 &&
                         std::fmod(access.steps[depth] * access.element_bytes,
                                   std::min(lanes_in(access.loops) * access.element_bytes, vector_bytes_)) != 0);
    }
    return is_shifted;
  }

  void add(const SurveyedAccess& access) {
    const bool may_change = access.buffer == store_.accesses.back().buffer && !access.is_target;
    const double times = runs(access.loops | access.held | (may_change && innermost_ ? loop_bit(*innermost_) : 0)) *
                         access.count * access.repeats * distinct_share(access);
    const double vectors = times * registers(access.loops, access.element_bytes);
    const double step = lane_step(access);
    const double lanes = lanes_in(access.loops);
    const double side_by_side = neighbours(access);
    double& moves = cost_[access.writes ? Term::Stores : Term::Loads];
    const bool is_irregular = (access.irregular & lanes_) != 0;
    const bool is_table = !access.writes && access.elements * access.element_bytes <= 4 * vector_bytes_;
    if ((access.loops & lanes_) == 0) {
      moves += times;
      if (access.writes && lanes_ != 0) cost_[Term::LaneSums] += times;
    } else if (is_irregular && is_table) {
      cost_[Term::Shuffles] += 3 * vectors;
    } else if (is_irregular && access.is_smooth && !access.writes && std::abs(step) <= 2 && lanes >= 8 &&
               (access.element_bytes == 4 || access.element_bytes == 1)) {
      // The lanes are picked from a window of two vectors.
      moves += 2 * times * registers(access.loops, 4);
      cost_[Term::Shuffles] += 5 * times * registers(access.loops, 4);
    } else if (!is_irregular && std::abs(step) <= 1) {
      moves += vectors;
      if (is_unaligned(access))
        cost_[Term::SplitLines] += vectors * std::min(lanes * access.element_bytes, vector_bytes_) / 64;
      cost_[Term::Shuffles] += step == 1 ? 0 : vectors;
    } else if (!is_irregular &&
               (access.writes ? std::abs(step) <= std::min(side_by_side, kWidestInterleave) && std::fmod(step, 8) != 0
                              : std::abs(step) <= kWidestShuffledStride)) {
      moves += vectors * std::max(std::abs(step) / side_by_side, 1.0);
      cost_[Term::Shuffles] += vectors * std::max(std::abs(step) - 1, 1.0) * (access.element_bytes < 4 ? 1.5 : 1);
    } else if (!is_irregular && std::abs(step) <= kWidestShuffledStride && step == std::round(step) &&
               target_.masked_bytes > 0 && access.element_bytes >= static_cast<double>(target_.masked_bytes)) {
      // Dense stores, with masks that leave the gaps alone.
      moves += vectors * std::abs(step);
      cost_[Term::Shuffles] += vectors * std::abs(step);
    } else if (!is_irregular && side_by_side >= 4 && access.element_bytes >= 2 && lanes >= 4 &&
               step == std::round(step)) {
      // Rows are loaded in parts of a register, and transposed.
      const double square = std::min(side_by_side, lanes);
      moves += times * lanes / square * std::max(square * access.element_bytes / 32, 1.0);
      cost_[Term::Transposes] += vectors * std::log2(lanes) * std::max(lanes / square / 2, 1.0);
    } else {
      cost_[access.writes ? Term::ScatteredLanes : Term::GatheredLanes] +=
          times * lanes /
          (access.writes
               ? 1
               : std::min(side_by_side, std::max((access.element_bytes == 4 ? 6.5 : 4.0) / access.element_bytes, 1.0)));
    }
    // Most clamped vectors at a border are still a load and a shuffle.
    if ((access.clamped & lanes_) != 0 && !is_irregular)
      cost_[Term::GatheredLanes] += border_share(access.clamped & beside_lanes(access), 2) * times * lanes / 4;
    double rows = 1;
    for (size_t depth = 0; depth < loops_.size(); ++depth) {
      const double bytes = std::abs(access.steps[depth]) * access.element_bytes;
      rows *= has(lanes_ | copies_, depth) && bytes > 0 && std::fmod(bytes, kSetBytes) == 0 ? loops_[depth].trips : 1;
    }
    if (rows > kWays && !(access.writes && store_.latency > 0))
      cost_[Term::Conflicts] += runs(access.loops & ~copies_) * rows;
  }

  // Results that the innermost loop keeps, and the smallest set of operands that they share.
  void add_registers(double passes) {
    const SurveyedAccess& write = store_.accesses.back();
    const LoopSet parts = store_.is_reorderable && (write.loops & lanes_) == 0 ? lanes_ : 0;
    const double kept =
        stays() ? write.count * product_of(write.loops & copies_) * registers(write.loops | parts, write.element_bytes)
                : 0;
    double operands = 0;
    double fewest = kept;
    double waiting = 0;
    for (const SurveyedAccess& access : store_.accesses) {
      const double own =
          product_of(access.loops & write.loops & copies_) * registers(access.loops, write.element_bytes);
      if (!access.is_target && own < kept) fewest = std::min(fewest, own);
      operands += access.is_target ? 0 : 1;
      // The vectors of steps that are written out wait in registers for the next copy or iteration.
      const LoopSet later = (write.loops & copies_) | (innermost_ ? loop_bit(*innermost_) : 0);
      const bool is_shared = (access.loops & lanes_) != 0 && (later & ~access.loops) != 0;
      if (is_shared && !stays())
        waiting += product_of(access.loops & copies_) * registers(access.loops, access.element_bytes);
    }
    double widest = 1;
    double operations = 0;
    for (const SurveyedOperations& each : store_.operations) {
      widest = std::max(widest, registers(each.loops, each.bytes));
      operations += each.count;
    }
    // The parts of a wide value are computed side by side.
    const double live = std::min(std::sqrt(operations + operands), 8.0) * (operations > 4 ? widest : 1);
    cost_.registers = kept + (fewest < kept ? fewest : 0) + waiting + live;
    cost_[Term::Spills] = passes * std::max(cost_.registers - static_cast<double>(target_.vector_registers), 0.0) *
                          std::max(operations / 4, 2.0);
  }

  [[nodiscard]] bool stays() const { return innermost_ && !has(store_.accesses.back().loops, *innermost_); }

  // The cycles from one pass through the innermost loop to the next.
  [[nodiscard]] double chain() const {
    const SurveyedAccess& write = store_.accesses.back();
    const double steps = product_of(copies_ & ~write.loops);
    const bool has_partials = store_.is_reorderable && lanes_ != 0 && (write.loops & lanes_) == 0 &&
                              product_of(copies_) <= kMostPartialVectors;
    if (stays()) return store_.latency * (has_partials ? 1 : steps);
    bool is_carried = innermost_ && has(store_.carried, *innermost_);
    // The last copy of an unrolled step feeds the first of the next iteration.
    for (size_t depth = 0; innermost_ && depth < loops_.size(); ++depth) {
      is_carried = is_carried || (has(copies_ & store_.carried, depth) &&
                                  write.steps[*innermost_] == write.steps[depth] * loops_[depth].trips);
    }
    if (!is_carried) return 0;
    return (store_.latency * product_of(copies_ & store_.carried)) + kForwardingLatency;
  }

  const SurveyedStore& store_;
  const std::vector<SurveyedLoop>& loops_;
  double vector_bytes_;
  const Target& target_;
  LoopSet lanes_ = 0;
  LoopSet copies_ = 0;
  std::optional<size_t> innermost_;  // of the loops that remain loops
  double divisions_ = 0;
  Cost cost_;
};

// The share of a store's lines that come in runs too short for a prefetcher.
double jumping_share(const SurveyedStore& store, const Target& target) {
  constexpr double kForeseenRun = 256;
  constexpr double kMostStreams = 32;
  const auto line = static_cast<double>(target.cache_line_bytes);
  double lines = 0;
  double all = 1;
  for (const SurveyedAccess& access : store.accesses) {
    if (access.is_target && !access.writes) continue;
    all += store.footprint(access, 0, line) / line;
    double run = access.element_bytes;
    double rows = 1;
    for (size_t depth = store.loops.size(); depth-- > 0 && rows <= kMostStreams;) {
      const double bytes = std::abs(access.steps[depth]) * access.element_bytes;
      if (bytes > std::max(2 * run, line)) rows *= store.loops[depth].trips;
      if (bytes > 0 && bytes <= std::max(2 * run, line)) run += bytes * (store.loops[depth].trips - 1);
    }
    if (rows > kMostStreams) lines += store.footprint(access, 0, line) / line * std::min(kForeseenRun / run, 1.0);
  }
  return lines / all;
}

// How many rows a store works on at once.
double streams_of(const SurveyedStore& store) {
  double streams = 0;
  for (const SurveyedAccess& access : store.accesses) {
    double rows = access.is_target && !access.writes ? 0 : 1;
    for (size_t depth = 0; depth < store.loops.size(); ++depth) {
      const bool is_apart = std::abs(access.steps[depth]) * access.element_bytes > 256;
      rows *= store.loops[depth].kind >= LoopKind::Vector && is_apart ? store.loops[depth].trips : 1;
    }
    streams += rows;
  }
  return streams;
}

const SurveyedLoop* parallel_loop(const SurveyedStore& store) {
  const auto found = std::ranges::find(store.loops, LoopKind::Parallel, &SurveyedLoop::kind);
  return found == store.loops.end() ? nullptr : &*found;
}

// Threads that take parts of the same rows write to the lines that their neighbours fetch ahead.
double lines_at_seams(const SurveyedStore& store, size_t parallel, const Target& target) {
  constexpr double kLinesFetchedAhead = 8;
  const SurveyedAccess& write = store.accesses.back();
  const double part = std::abs(write.steps[parallel]) * write.element_bytes;
  double rows = 0;
  double visits = 1;
  for (size_t depth = 0; depth < store.loops.size(); ++depth) {
    visits *= depth == parallel || (depth > parallel && write.steps[depth] == 0) ? 1 : store.loops[depth].trips;
    if (depth > parallel && part > 0 && std::abs(write.steps[depth]) * write.element_bytes > part) rows = visits;
  }
  // A few tasks are dealt out in turn, and many in runs.
  const double tasks = store.loops[parallel].trips / static_cast<double>(target.threads);
  return rows * (tasks < 8 ? tasks : 1) * std::clamp(part / 64, 1.0, kLinesFetchedAhead);
}

// The dimension along which the threads share out an access; -1 if one thread makes it, and -2 if all do.
ptrdiff_t cut_of(const SurveyedStore& store, const SurveyedAccess& access) {
  const SurveyedLoop* loop = parallel_loop(store);
  if (loop == nullptr) return -1;
  const std::vector<double>& slopes = access.slopes[loop - store.loops.data()];
  const auto moved = std::ranges::find_if(slopes, [](double slope) { return slope != 0; });
  return moved == slopes.end() ? -2 : moved - slopes.begin();
}

// What a read finds in another core's cache, because a writer in the same loop shares the array out differently.
double lines_from_other_cores(Stores stores, const SurveyedStore& reader, const SurveyedAccess& read,
                              const Target& target) {
  double most = 0;
  for (const SurveyedStore& writer : stores) {
    const SurveyedAccess& write = writer.accesses.back();
    if (write.buffer != read.buffer || cut_of(writer, write) == cut_of(reader, read)) continue;
    const size_t common =
        std::ranges::mismatch(reader.loops, writer.loops, {}, &SurveyedLoop::loop, &SurveyedLoop::loop).in1 -
        reader.loops.begin();
    if (std::ranges::count(std::span(reader.loops).first(common), LoopKind::Parallel, &SurveyedLoop::kind) == 0)
      most = std::max(
          most, std::min(lines_of_steps(reader, read, common, target), lines_of_steps(writer, write, common, target)));
  }
  return most / 2;
}

void add_parallel_steps(const Survey& survey, Stores stores, Cost& cost, const Target& target) {
  const SurveyedLoop* last = nullptr;
  for (const SurveyedStore& store : stores) {
    const SurveyedLoop* own = parallel_loop(store);
    if (own == nullptr) continue;
    const size_t depth = own - store.loops.data();
    double steps = last == nullptr || last->loop != own->loop ? 1 : 0;
    for (const SurveyedLoop& loop : std::span(store.loops).first(depth)) steps *= loop.trips;
    cost[Term::ParallelSteps] += steps;
    const auto allocated = survey.allocation_depths.find(store.accesses.back().buffer);
    // A scatter comes back to its rows, as the steps of a loop do.
    const bool revisits = depth > 0 || store.accesses.back().irregular != 0;
    if (allocated == survey.allocation_depths.end() || allocated->second <= depth)
      cost[revisits ? Term::SharedLines : Term::Seams] += lines_at_seams(store, depth, target);
    last = own;
  }
  for (const SurveyedStore& store : last != nullptr ? stores : Stores()) {
    for (const SurveyedAccess& access : store.accesses)
      cost[Term::SharedLines] += access.writes ? 0 : lines_from_other_cores(stores, store, access, target);
  }
}

// Of the stores in one outermost loop.
Cost cost_of_nest(const Survey& survey, Stores stores, const Traffic& traffic, double whole_bytes,
                  const Target& target) {
  Cost cost;
  double serial = 0;
  double jumps = 0;
  const SurveyedStore* heaviest = stores.data();
  double most = 0;
  for (const SurveyedStore& store : stores) {
    const Cost own = cost_in_core(store, target);
    const double cycles = own.cycles() * busy_threads(store, target);
    if (cycles > std::exchange(most, std::max(most, cycles))) heaviest = &store;
    serial += cycles;
    jumps += cycles * jumping_share(store, target);
    cost += own;
  }
  const double busy = std::max(serial / std::max(cost.cycles(), 1.0), 1.0);
  add_parallel_steps(survey, stores, cost, target);
  const auto line = static_cast<double>(target.cache_line_bytes);
  const std::array capacities = {target.l1_bytes, target.l2_bytes, target.l3_bytes};
  double waiting = 0;
  for (size_t level = 0; level < capacities.size(); ++level) {
    const bool is_shared = level + 1 == capacities.size();
    // Other data and other programs take their part of a cache.
    const double capacity = static_cast<double>(capacities.at(level)) * (is_shared ? 0.5 : 0.85);
    // What fits is still there from the last call.
    if (whole_bytes <= capacity * (is_shared ? 1 : busy)) break;
    const double bytes = traffic.fetched(stores, 0, capacity, is_shared ? 1 : static_cast<double>(target.threads)) /
                         (is_shared ? std::min(busy, kCoresOfMemory) : busy);
    cost.counts.at(static_cast<size_t>(Term::L1Lines) + level) = bytes / line;
    waiting = std::max(waiting, bytes / kBandwidths.at(level));
  }
  cost[Term::NearJumps] = jumps / std::max(serial, 1.0) * cost[Term::L1Lines];
  cost[Term::Jumps] = jumps / std::max(serial, 1.0) * cost[Term::L2Lines];
  cost[Term::Streams] = cost[Term::L2Lines] * std::log2(std::max(streams_of(*heaviest) / 4, 1.0));
  cost[Term::Waiting] = std::max(waiting - cost[Term::Busiest] - cost[Term::GatheredLanes] - cost[Term::Latency], 0.0);
  return cost;
}

}  // namespace

const char* name_of(Term term) {
  static constexpr std::array<const char*, kTerms> kNames = {"busiest unit",
                                                             "arithmetic",
                                                             "loads",
                                                             "stores",
                                                             "unaligned vectors",
                                                             "shuffles",
                                                             "transposes",
                                                             "gathers",
                                                             "scatters",
                                                             "borders",
                                                             "branches on data",
                                                             "latency",
                                                             "spills",
                                                             "loop overhead",
                                                             "short loops",
                                                             "uneven loops",
                                                             "sums across lanes",
                                                             "cache conflicts",
                                                             "code size",
                                                             "traffic into L1",
                                                             "traffic into L2",
                                                             "traffic into L3",
                                                             "strided traffic into L1",
                                                             "strided traffic",
                                                             "many streams",
                                                             "waiting for memory",
                                                             "lines that threads fight over",
                                                             "traffic between cores",
                                                             "parallel steps",
                                                             "starting threads"};
  return kNames.at(static_cast<size_t>(term));
}

Cost& Cost::operator+=(const Cost& other) {
  if (other[Term::Busiest] > (*this)[Term::Busiest]) busiest_unit = other.busiest_unit;
  for (size_t i = 0; i < kTerms; ++i) counts.at(i) += other.counts.at(i);
  registers = std::max(registers, other.registers);
  return *this;
}

double Cost::cycles() const { return std::inner_product(counts.begin(), counts.end(), kWeights.begin(), 0.0); }

const char* Cost::limit() const {
  Cost spent;
  for (size_t i = 0; i < kTerms; ++i) spent.counts.at(i) = counts.at(i) * kWeights.at(i);
  for (const Term part : {Term::Arithmetic, Term::Loads, Term::Stores, Term::Shuffles})
    spent[Term::Busiest] += std::exchange(spent[part], 0);
  spent[std::ranges::max({Term::L1Lines, Term::L2Lines, Term::L3Lines}, {}, [&](Term each) { return spent[each]; })] +=
      std::exchange(spent[Term::Waiting], 0);
  // Units that wait for longer than they work are not the limit, whatever the weights.
  if ((*this)[Term::Latency] > (*this)[Term::Busiest]) spent[Term::Latency] += std::exchange(spent[Term::Busiest], 0);
  const auto most = static_cast<Term>(std::ranges::max_element(spent.counts) - spent.counts.begin());
  return spent[most] == 0 ? "nothing" : most == Term::Busiest ? busiest_unit : name_of(most);
}

Cost cost_in_core(const SurveyedStore& store, const Target& target) { return Instructions(store, target).cost(); }

double lines_of_steps(const SurveyedStore& store, const SurveyedAccess& access, size_t depth, const Target& target) {
  const auto line = static_cast<double>(target.cache_line_bytes);
  double lines = std::min(store.footprint(access, depth, line), static_cast<double>(target.l2_bytes)) / line;
  for (const SurveyedLoop& loop : std::span(store.loops).first(depth)) lines *= loop.trips;
  return lines;
}

Cost cost_of(const Survey& survey, const Target& target) {
  const Traffic traffic(survey, target);
  const double whole_bytes = traffic.footprint(survey.stores, 0);
  Cost cost;
  for_each_child(survey.stores, 0,
                 [&](Stores nest) { cost += cost_of_nest(survey, nest, traffic, whole_bytes, target); });
  cost[Term::Teams] = cost[Term::ParallelSteps] > 0 ? 1 : 0;
  return cost;
}

}  // namespace plait
