// Neighbours that work on large arrays, each part of them on its own, run band by band. A band then stays in the cache
// from the first to the last, and is all of an intermediate that exists.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/nests.h"
#include "autoschedule/rules.h"
#include "ir/index.h"
#include "poly/order.h"

namespace plait {
namespace {

constexpr int64_t kLongestRing = 8;
constexpr double kThinnestShare = 0.02;

// A statement, or the statements of a recurrence that share a nest.
struct Member {
  Sketches sketches;
  size_t shared = 0;           // the loops around it that hold its neighbours too
  bool is_fit = false;         // it may join a run
  std::optional<size_t> loop;  // the one that is cut into bands

  [[nodiscard]] Sketch& first() const { return *sketches[0]; }
  [[nodiscard]] const LoopSketch& cut() const { return first().loops[loop.value_or(0)]; }
  [[nodiscard]] Exprs accesses() const {
    Exprs all;
    for (const Sketch* sketch : sketches) std::ranges::copy(sketch->accesses(), std::back_inserter(all));
    return all;
  }
  [[nodiscard]] bool uses(const std::string& name) const {
    return std::ranges::any_of(sketches, [&](const Sketch* each) { return each->uses(name); });
  }
  [[nodiscard]] bool writes(const std::string& name) const {
    return std::ranges::any_of(sketches, [&](const Sketch* each) { return each->writes(name); });
  }
};
using Run = std::span<const Member>;

std::vector<Member> members_of(Draft& draft, bool takes_lets) {
  std::vector<Member> members;
  for (Sketch& sketch : draft.sketches) {
    if (sketch.is_inlined) continue;
    const size_t shared = draft.shared_depth(sketch);
    const auto scatters = !std::ranges::all_of(sketch.statement->indices, is_affine);
    const auto feeds = [&](const Sketch& let) {
      return let.is_let && !let.is_inlined && sketch.sources.contains(let.statement->buffer);
    };
    // The lets that feed a scatter would be stored whole, and are usually the larger.
    const bool is_fit = sketch.is_open() && !(scatters && std::ranges::any_of(draft.sketches, feeds)) &&
                        contraction_shapes(sketch, shared, draft.target).empty();
    const auto is_beside = [&](const Sketch& other) {
      return other.is_inlined || loops_in_common(*other.statement, *sketch.statement) == 0 ||
             (loops_in_common(*other.statement, *sketch.statement) == shared && other.loops.size() == shared);
    };
    const bool is_step = shared > 1 && std::ranges::all_of(draft.sketches, is_beside);
    if (is_step && !members.empty() && loops_in_common(*members.back().first().statement, *sketch.statement) > 0) {
      members.back().sketches.push_back(&sketch);
      members.back().is_fit = members.back().is_fit && is_fit;
    } else {
      members.push_back({{&sketch}, is_step ? 0 : shared, is_fit});
    }
  }
  const auto is_mutable = [&](const std::string& name) {
    return draft.problem.algorithm.buffers.at(name).is_mutable();
  };
  for (Member& member : members) {
    const Sketch& first = member.first();
    member.is_fit = member.is_fit && (takes_lets || !first.is_let || member.sketches.size() > 1 ||
                                      std::ranges::any_of(first.sources, is_mutable));
  }
  return members;
}

// Gives a loop to each member that reaches `dimension` of `seed`, directly or through other arrays, and takes it from
// those that would read what another band writes.
void find_loops(std::span<Member> members, const std::string& seed, size_t dimension) {
  std::map<std::string, size_t> dimensions = {{seed, dimension}};
  const auto follow = [&](Member& member) {
    const std::vector<LoopSketch>& loops = member.first().loops;
    const Exprs accesses = member.accesses();
    for (const Expr& access : accesses) {
      if (!dimensions.contains(access->name)) continue;
      const auto loop = std::ranges::find(loops, access[dimensions.at(access->name)], &LoopSketch::var);
      const auto position = static_cast<size_t>(loop - loops.begin());
      if (loop == loops.end() || !loop->is_pure || position < member.shared ||
          (member.sketches.size() > 1 && position > 0))
        continue;
      member.loop = position;
      for (const Expr& other : accesses) {
        const auto index = std::ranges::find(other->args, loop->var);
        if (index != other->args.end()) dimensions.try_emplace(other->name, index - other->args.begin());
      }
      return true;
    }
    return false;
  };
  for (Member& member : members) member.loop.reset();
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (Member& member : members) has_grown = (member.is_fit && !member.loop && follow(member)) || has_grown;
  }
  std::set<std::string> written;
  for (const Member& member : members) {
    for (const Expr& access : member.loop ? member.accesses() : Exprs()) {
      if (member.writes(access->name)) written.insert(access->name);
    }
  }
  for (Member& member : members) {
    const auto strays = [&](const Expr& access) {
      return written.contains(access->name) &&
             (!dimensions.contains(access->name) || access[dimensions.at(access->name)] != member.cut().var);
    };
    if (member.loop && std::ranges::any_of(member.accesses(), strays)) member.loop.reset();
  }
}

class Bands {
 public:
  Bands(Draft& draft, Run run, const Buffer& seed, size_t dimension)
      : draft_(draft), run_(run), seed_(seed), shared_(run[0].shared), has_columns_(dimension + 1 == seed.rank()) {}

  bool write() {
    double elements = 0;
    for (const Member& member : run_) {
      if (member.uses(seed_.name)) elements = std::max(elements, member.first().points(shared_));
    }
    elements = std::min(elements, draft_.problem.arrays.strides.at(seed_.name).back());
    // One that only fills a border saves nothing.
    const auto users = std::ranges::count_if(run_, [&](const Member& member) {
      return member.uses(seed_.name) && member.first().points(shared_) > kThinnestShare * elements;
    });
    // The steps of a loop come back to their rows, which then gain even from staying in L1.
    const int64_t room = shared_ > 0 && !has_columns_ ? 2 * draft_.target.l1_bytes : draft_.target.l2_bytes / 2;
    if (users < 2 || elements * bytes_of(seed_.scalar) <= static_cast<double>(room)) return false;
    const int64_t width = usual_width(elements);
    Grouping grouping{{run_[0].first().name + ".band", kLargeGain}};
    for (const Member& member : run_) std::ranges::copy(member.sketches, std::back_inserter(grouping.members));
    const auto offers = [&](bool shares_steps) {
      grouping.write = [&] { write_members(shares_steps ? width_of_steps() : width, shares_steps); };
      return offer(draft_, grouping);
    };
    return width > 0 && ((has_steps() && offers(true)) || offers(false));
  }

 private:
  // Columns come in runs of a few cache lines; rows in groups that can take lanes or run side by side.
  [[nodiscard]] int64_t usual_width(double elements) const {
    const Target& target = draft_.target;
    const double extent = run_[0].cut().trips;
    const auto fills_threads = [&](int64_t width) { return extent >= static_cast<double>(2 * width * target.threads); };
    const int64_t run = elements > extent ? 4 * target.cache_line_bytes : target.l1_bytes / 16;
    if (has_columns_) return fills_threads(run / bytes_of(seed_.scalar)) ? run / bytes_of(seed_.scalar) : 0;
    const double row_bytes = elements / extent * bytes_of(seed_.scalar);
    const bool needs_lanes = std::ranges::any_of(run_, [&](const Member& member) {
      return member.first().statement->outer == shared_ + 2 && member.first().loops.size() == shared_ + 2;
    });
    const auto has_lanes_along_rows = [&](const Member& member) {
      const Sketch& first = member.first();
      return first.statement->outer == shared_ && (!first.is_reduction() || first.statement->steps_take_lanes());
    };
    const auto fitting = static_cast<int64_t>(std::bit_floor(
        static_cast<uint64_t>(std::clamp(static_cast<double>(target.l1_bytes) / 2 / row_bytes, 1.0, 16.0))));
    if (std::ranges::all_of(run_, has_lanes_along_rows) && fills_threads(fitting)) return fitting;
    if (fills_threads(16) && 16 * row_bytes <= 2 * static_cast<double>(target.l2_bytes)) return 16;
    if (needs_lanes && extent >= kJammedRows)
      return extent >= static_cast<double>(kJammedRows * target.threads) ? kJammedRows : 0;
    return fills_threads(1) ? 1 : 0;
  }

  // Whether recurrences run down the columns. All members can then take each step together.
  [[nodiscard]] bool has_steps() const {
    const auto is_recurrence = [&](const Member& member) { return member.first().statement->outer > shared_; };
    const auto is_plain = [&](const Member& member) {
      return member.sketches.size() == 1 && member.first().loops.size() <= shared_ + 2;
    };
    return has_columns_ && seed_.rank() == 2 && std::ranges::any_of(run_, is_recurrence) &&
           std::ranges::all_of(run_, is_plain);
  }

  [[nodiscard]] int64_t width_of_steps() const {
    const double extent = run_[0].cut().trips;
    const auto threads = static_cast<double>(draft_.target.threads);
    const double bands = std::ceil(extent * bytes_of(seed_.scalar) / kCacheWayBytes / threads) * threads;
    return static_cast<int64_t>(std::ceil(extent / bands / 64)) * 64;
  }

  // The loop of `member` that is not cut, if it has one of its own.
  [[nodiscard]] const LoopSketch* steps_of(const Member& member) const {
    const std::vector<LoopSketch>& loops = member.first().loops;
    return loops.size() == shared_ + 2 ? &loops[member.loop == shared_ ? shared_ + 1 : shared_] : nullptr;
  }

  void write_members(int64_t width, bool shares_steps) {
    const std::string band = draft_.fresh("band");
    const bool may_thread = !draft_.is_threaded(run_[0].first());
    double work = 0;
    for (const Member& member : run_) {
      const Sketch& first = member.first();
      const LoopSketch* steps = shares_steps ? steps_of(member) : nullptr;
      draft_.add(first.name, "split", {member.cut().name, band, member.cut().name, width});
      std::vector<std::string> order = {band};
      for (size_t outer = shared_; outer < member.loop; ++outer) order.push_back(first.loops[outer].name);
      draft_.reorder(first.name, order);
      if (steps != nullptr && member.loop == shared_) draft_.reorder(first.name, {steps->name, member.cut().name});
      if (&member != run_.data()) {
        const Member& before = *(&member - 1);
        const LoopSketch* joined = steps != nullptr ? steps_of(before) : nullptr;
        draft_.add(first.name, "compute_with", {before.sketches.back()->name, joined != nullptr ? joined->name : band});
        rejoin(member, steps != nullptr ? member.cut().name : first.loops.back().name);
      }
      for (const Sketch* sketch : member.sketches) work += sketch->work(shared_);
      write_member(member, width, shares_steps);
    }
    // The first pass over a band waits for memory, unless the last one asks for the next band.
    const auto reader =
        std::ranges::find_if(std::views::reverse(run_), [&](const Member& each) { return each.uses(seed_.name); });
    if (seed_.kind == BufferKind::Input && !has_columns_ && reader->first().statement->outer == shared_ &&
        reader->first().is_reduction() && reader->first().statement->steps_take_lanes())
      prefetch_rows(draft_, reader->first(), reader->cut(), width);
    const std::string& last = run_.back().sketches.back()->name;
    for (const auto& [name, buffer] : draft_.problem.algorithm.buffers) {
      if (!stays_inside(buffer)) continue;
      draft_.add(name, "store_at", {last, band});
      if (shares_steps) fold(buffer);
    }
    if (may_thread && draft_.is_worth_threads(work, run_[0].first().points() / run_[0].first().points(shared_)))
      draft_.add(last, "parallel", {band});
  }

  // Its first statement has left the others behind.
  void rejoin(const Member& member, const std::string& innermost) {
    std::string before;
    const auto join = [&](const std::string& stage) {
      if (!before.empty()) draft_.add(stage, "compute_with", {before, innermost});
      before = stage;
    };
    for (const Sketch* sketch : member.sketches) {
      join(sketch->name);
      for (const Statement* sibling : sketch->siblings) join(sibling->stage);
    }
  }

  void write_member(const Member& member, int64_t width, bool shares_steps) {
    const size_t position = member.loop.value_or(0);
    std::vector<Sketch> pieces;
    for (const Sketch* sketch : member.sketches) {
      LoopSketch& loop = pieces.emplace_back(*sketch).loops[position];
      pieces.back().pieces = std::ceil(loop.trips / static_cast<double>(width));
      loop.trips = static_cast<double>(width);
      loop.is_constant = true;
    }
    Sketches group;
    for (Sketch& piece : pieces) group.push_back(&piece);
    if (shares_steps) return draft_.add(pieces[0].name, "vectorize", {member.cut().name, draft_.lanes(pieces[0])});
    // With a whole row of the band in its lanes, a recurrence keeps the row before in registers.
    const bool goes_down = has_columns_ && pieces.size() == 1 && pieces[0].statement->outer > shared_ &&
                           position == shared_ + 1 && pieces[0].loops.size() == position + 1 &&
                           pieces[0].operations < 8;
    if (goes_down) return draft_.add(pieces[0].name, "vectorize", {member.cut().name, width});
    if ((pieces[0].statement->outer <= shared_ || !run_in_lockstep(draft_, group, shared_, false)) &&
        pieces.size() == 1)
      schedule_statement(draft_, pieces[0], shared_, false);
  }

  [[nodiscard]] bool is_member(const Sketch& sketch) const {
    return std::ranges::any_of(run_,
                               [&](const Member& each) { return std::ranges::count(each.sketches, &sketch) > 0; });
  }

  // Whether it is an intermediate that only the members use. A let's siblings are stored where it is.
  [[nodiscard]] bool stays_inside(const Buffer& buffer) const {
    const auto writer = std::ranges::find_if(
        draft_.sketches, [&](const Sketch& each) { return !each.is_inlined && each.statement->buffer == buffer.name; });
    if (!buffer.is_internal() || !buffer.leading.empty() || plain_name(buffer.name) != buffer.name ||
        writer == draft_.sketches.end() || (!writer->siblings.empty() && writer->name == buffer.name))
      return false;
    return std::ranges::all_of(draft_.sketches, [&](const Sketch& other) {
      return other.is_inlined || !other.uses(buffer.name) || is_member(other);
    });
  }

  // A step needs only the few rows before it.
  void fold(const Buffer& buffer) {
    int64_t length = buffer.rank() == 2 ? 1 : kUnbounded;
    for (const Member& member : run_) {
      for (const Expr& access : member.accesses()) {
        const LoopSketch* steps = steps_of(member);
        if (access->name != buffer.name) continue;
        const auto behind = steps != nullptr ? constant_difference(steps->var, access[0]) : std::nullopt;
        length = std::max(length, behind >= 0 ? *behind + 1 : kUnbounded);
      }
    }
    if (length <= kLongestRing)
      draft_.add(buffer.name, "fold_storage",
                 {buffer.dimensions[0], static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(length)))});
  }

  Draft& draft_;
  Run run_;
  const Buffer& seed_;
  size_t shared_;
  bool has_columns_;
};

// In the order in which the kernel comes to them.
std::vector<std::string> large_arrays(const Draft& draft) {
  std::vector<std::string> names;
  for (const Sketch& sketch : draft.sketches) {
    for (const Expr& access : sketch.is_open() ? sketch.accesses() : Exprs()) {
      const double bytes = draft.problem.arrays.strides.at(access->name).back() * bytes_of(access.scalar());
      const int64_t room = sketch.statement->outer > 0 ? 2 * draft.target.l1_bytes : draft.target.l2_bytes / 2;
      if (bytes > static_cast<double>(room) && std::ranges::count(names, access->name) == 0 &&
          draft.problem.algorithm.buffers.at(access->name).leading.empty())
        names.push_back(access->name);
    }
  }
  return names;
}

// In the order in which to try them. One whose thinnest band would not stay in the cache waits for the next.
std::vector<size_t> dimensions_to_cut(const Draft& draft, const Buffer& seed, bool takes_lets) {
  // Short pieces of rows pay only where a var would be written again and again.
  std::vector<size_t> dimensions(seed.rank() - (takes_lets && seed.rank() > 1 ? 1 : 0));
  std::iota(dimensions.begin(), dimensions.end(), 0);
  const std::vector<double>& strides = draft.problem.arrays.strides.at(seed.name);
  const auto fits = [&](double elements) {
    return elements * bytes_of(seed.scalar) <= static_cast<double>(draft.target.l2_bytes) / 2;
  };
  // The thinnest band of the first dimension is one plane, and that of the second is one row of each plane.
  if (seed.rank() > 2 && !fits(strides[0]) && fits(strides.back() / strides[0] * strides[1]))
    std::swap(dimensions[0], dimensions[1]);
  return dimensions;
}

// Bands count from the start of a loop.
bool are_in_step(const Member& a, const Member& b) {
  return a.loop && b.loop && a.shared == b.shared && a.cut().range.lo == b.cut().range.lo &&
         loops_in_common(*a.first().statement, *b.first().statement) == a.shared;
}

}  // namespace

void fuse_by_bands(Draft& draft, bool takes_lets) {
  const Buffers& buffers = draft.problem.algorithm.buffers;
  std::vector<Member> members;
  for (const std::string& name : large_arrays(draft)) {
    const Buffer& seed = buffers.at(name);
    const auto is_user = [&](const Sketch& each) { return each.is_open() && each.uses(name); };
    if ((!takes_lets && !seed.is_mutable()) || std::ranges::count_if(draft.sketches, is_user) < 2) continue;
    if (members.empty()) members = members_of(draft, takes_lets);
    for (const size_t dimension : dimensions_to_cut(draft, seed, takes_lets)) {
      find_loops(members, name, dimension);
      for (auto first = members.begin(); first != members.end();) {
        auto last = first + 1;
        while (last != members.end() && are_in_step(*(last - 1), *last)) ++last;
        const std::span run(std::exchange(first, last), last);
        const auto writes = [&](const Member& member) { return member.writes(seed.name); };
        if (run.size() < 2 || !(takes_lets || std::ranges::any_of(run, writes)) ||
            !Bands(draft, run, seed, dimension).write())
          continue;
        for (Member& member : run) member.is_fit = false;
      }
    }
  }
}

}  // namespace plait
