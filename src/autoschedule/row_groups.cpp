#include "autoschedule/row_groups.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "autoschedule/rules.h"
#include "ir/index.h"
#include "poly/order.h"

namespace plait {
namespace {

// How many rows of its root a fused stage may reach beyond a strip.
constexpr double kWidestHalo = 80;
constexpr double kWidestHaloOfABlock = 256;
constexpr double kMostChannelsOfABlock = 64;
constexpr double kShortestSignal = 1 << 15;
constexpr double kFewestRows = 8;
// Stages take turns no more often than once for this many elements.
constexpr double kFewestPoints = 128;
// A stage with fewer rows than this for each of the root's starts a group of its own.
constexpr double kCoarsest = 1.0 / 8;

// A reduction to more elements than this would spend too long on its partial results.
constexpr double kMostPartialResults = 8192;
// A let with less of its root's work needs no lanes.
constexpr double kShareWithoutLanes = 0.01;

// Whether its first loop of steps may be shared out among threads.
bool has_free_steps(const Sketch& sketch) {
  const Statement& statement = *sketch.statement;
  return statement.steps_take_lanes() && statement.outer == 0 && statement.pure < sketch.loops.size() &&
         sketch.points() / sketch.points(statement.pure) <= kMostPartialResults;
}

// The long loop of a signal. Its few channels may stand before it or after it.
std::optional<size_t> signal_loop(const Sketch& sketch) {
  const auto is_few = [](const LoopSketch& loop) { return loop.is_constant && loop.trips < kFewestRows; };
  const auto own = std::span(sketch.loops).first(sketch.statement->pure);
  const bool is_summed = has_free_steps(sketch) && std::ranges::all_of(own, is_short);
  const auto loops = is_summed ? std::span(sketch.loops) : own;
  const auto along = is_summed ? loops.begin() + std::ssize(own) : std::ranges::find_if_not(loops, is_few);
  return sketch.statement->outer == 0 && along != loops.end() && std::all_of(along + 1, loops.end(), is_few) &&
                 along->trips >= (along->is_constant ? kShortestSignal : kTypicalSize)
             ? std::optional<size_t>(along - loops.begin())
             : std::nullopt;
}

// The loop along which a stage is cut into strips: the first long one that does not hold the lanes, or a signal's one.
std::optional<size_t> row_loop(const Sketch& sketch) {
  const auto lanes = densest_loop(sketch, sketch.statement->outer);
  for (const double fewest : {2 * kFewestRows + 1, kFewestRows}) {
    for (size_t i = sketch.statement->outer; i < sketch.statement->pure; ++i) {
      if (sketch.loops[i].trips >= fewest && i != lanes) return i;
    }
  }
  if (const auto along = signal_loop(sketch)) return along;
  const size_t steps = sketch.statement->pure;
  const bool has_rows = has_free_steps(sketch) && sketch.loops[steps].trips > 2 * kFewestRows && steps != lanes &&
                        sketch.points() / sketch.loops[steps].trips >= kFewestPoints;
  return has_rows ? std::optional(steps) : std::nullopt;
}

// How `read` moves with a loop of its reader: on one dimension, by a steady step.
std::optional<Motion> follow(const Draft& draft, const Sketch& reader, const Motion& of, const Read& read) {
  const Expr& var = reader.loops[of.loop].var;
  const Exprs cell = indices_of(read.load);
  // An index that data chooses covers its whole range wherever the loop is.
  const auto moves = [&](const Expr& index) { return mentions(index, var) && !contains(index, Op::Load); };
  const auto dimension = std::ranges::find_if(cell, moves);
  if (std::ranges::count_if(cell, moves) != 1 || !is_affine(*dimension)) return std::nullopt;
  const Statement& statement = *reader.statement;
  std::vector<Range> inner = read.folds;
  for (size_t i = statement.loops.size(); i-- > 0;) {
    const LoopSketch& loop = reader.loops[i];
    if (i == of.loop) continue;
    if (i >= statement.pure || (statement.outer > of.loop && i > of.loop)) {
      inner.insert(inner.begin(), statement.loops[i]);
    } else if (i >= statement.outer && loop.is_constant && loop.trips <= 4) {
      inner.insert(inner.begin(), {loop.var, 0, 4});
    }
  }
  const Expr lo = extreme_over(*dimension, inner, Side::Lowest);
  const Expr hi = extreme_over(*dimension, inner, Side::Highest);
  // Far from any border, and small enough to be multiplied by other sizes.
  constexpr int64_t kFarSize = 1 << 14;
  ExprMap<Expr> far;
  for (const Size& size : draft.problem.algorithm.signature.sizes) far[variable(size.name)] = kFarSize;
  for (const Expr& outer : reader.variables(std::min(statement.outer, of.loop))) far[outer] = 0;
  const auto at = [&](const Expr& e, int64_t value) {
    far[var] = value;
    return e ? substitute(e, far).integer() : std::nullopt;
  };
  constexpr int64_t kSample = 16;
  const auto first = at(lo, kSample);
  const auto last = at(hi, kSample);
  const auto later = at(lo, 2 * kSample);
  if (!first || !last || !later || *later <= *first) return std::nullopt;
  const double step = static_cast<double>(*later - *first) / kSample;
  const double reach = std::max(std::abs(static_cast<double>(*first) - (step * kSample)),
                                std::abs(static_cast<double>(*last) - (step * kSample)));
  // A loop of the text gets no strips, so only what one of its iterations shares with the next counts.
  const double halo = statement.outer > of.loop ? static_cast<double>(*last - *first + 1) - step : 2 * reach;
  return Motion{static_cast<size_t>(dimension - cell.begin()), of.scale * step, of.halo + (halo / (of.scale * step)),
                of.slides || halo > 0 || step < 1};
}

// One motion that covers both; nothing if they disagree.
std::optional<Motion> joint(const std::optional<Motion>& a, const std::optional<Motion>& b) {
  if (!a || !b || a->loop != b->loop || a->scale != b->scale) return std::nullopt;
  return Motion{a->loop, a->scale, std::max(a->halo, b->halo), a->slides || b->slides};
}

class Grouper {
 public:
  Grouper(Draft& draft, bool is_bold) : draft_(draft), is_bold_(is_bold) {}

  std::vector<RowGroup> run() {
    for (Sketch& sketch : std::views::reverse(draft_.sketches)) {
      if (!sketch.is_open()) continue;
      if (sketch.statement->outer > 0 && is_threaded_host(sketch)) {
        start_group({&sketch});
      } else if (draft_.shared_depth(sketch) != sketch.statement->outer) {
        continue;
      } else if (const auto row = join(sketch) ? std::nullopt : row_loop(sketch);
                 row && std::ranges::all_of(sketch.statement->indices, is_affine)) {
        const auto lanes = densest_loop(sketch, sketch.statement->outer);
        RowMember root{&sketch, {*row}, lanes > row ? std::optional(Motion{*lanes}) : std::nullopt};
        for (size_t i = *row + 1; i < lanes && i < sketch.statement->pure && sketch.points(i + 1) >= kFewestPoints; ++i)
          root.deeper.push_back({i});
        start_group(root);
        if (groups_.size() > 1 && shares_input(groups_[groups_.size() - 2], sketch))
          merge(groups_.size() - 2, groups_.size() - 1);
      }
    }
    std::erase_if(groups_, [](const RowGroup& group) { return std::ranges::all_of(group, &RowMember::is_host); });
    return std::move(groups_);
  }

 private:
  [[nodiscard]] bool is_threaded_host(const Sketch& sketch) const {
    return draft_.shared_depth(sketch) == 0 && std::ranges::any_of(draft_.directives, [&](const Directive& directive) {
             return directive.stage == sketch.name && directive.name == "parallel" &&
                    directive.arguments[0].value == Directive::Value(sketch.loops[0].name);
           });
  }

  void start_group(RowMember root) {
    root.is_host = true;
    places_[root.sketch] = {groups_.size(), 0};
    groups_.push_back({std::move(root)});
  }

  // How `source` must move to serve its readers in one group; nothing if they do not agree.
  std::optional<RowMember> as_read_in(size_t group, Sketch& source) {
    std::optional<RowMember> joined;
    for (const Sketch* reader : draft_.readers_of(source)) {
      if (!places_.contains(reader) || places_.at(reader).first != group) continue;
      const RowMember& of = groups_[group][places_.at(reader).second];
      Statement statement = *reader->statement;
      statement.value = reader->start_value ? eq(reader->start_value, cast(reader->start_value.scalar(), reader->value))
                                            : reader->value;
      for (const Read& read : reads_in(statement)) {
        if (!source.writes(read.load->name)) continue;
        auto rows = follow(draft_, *reader, of.rows, read);
        const auto columns = of.columns ? follow(draft_, *reader, *of.columns, read) : std::nullopt;
        if (joined) rows = joint(rows, joined->rows);
        if (!rows) return std::nullopt;
        std::vector<Motion> deeper;
        for (size_t i = 0; i < of.deeper.size() && (!joined || i < joined->deeper.size()); ++i) {
          auto motion = follow(draft_, *reader, of.deeper[i], read);
          if (joined) motion = joint(motion, joined->deeper[i]);
          if (!motion || motion->slides || motion->scale != 1 || motion->loop != rows->loop + i + 1) break;
          deeper.push_back(*motion);
        }
        joined = {&source, *rows, joined ? joint(columns, joined->columns) : columns, std::move(deeper)};
      }
    }
    return joined;
  }

  static bool is_read_in(const RowGroup& group, const Sketch& source) {
    return std::ranges::any_of(group, [&](const RowMember& member) {
      return std::ranges::any_of(member.sketch->sources, [&](const std::string& name) { return source.writes(name); });
    });
  }

  // Whether `sketch` and a group with lets would each read one large input from memory.
  [[nodiscard]] bool shares_input(const RowGroup& group, const Sketch& sketch) const {
    const auto is_shared = [&](const Expr& read) {
      const double bytes = draft_.problem.arrays.strides.at(read->name).back() * bytes_of(read.scalar());
      return bytes > static_cast<double>(draft_.target.l2_bytes) &&
             std::ranges::any_of(group, [&](const RowMember& member) { return member.sketch->uses(read->name); });
    };
    return !std::ranges::all_of(group, &RowMember::is_host) && std::ranges::any_of(sketch.loads, is_shared);
  }

  static bool run_alike(const RowMember& a, const RowMember& b, size_t depth) {
    const LoopSketch& own = a.sketch->loops[a.rows.loop + depth];
    const LoopSketch& other = b.sketch->loops[b.rows.loop + depth];
    return own.range.lo && other.range.lo && own.range.lo == other.range.lo && own.range.hi == other.range.hi;
  }

  // The hosts of the group `early` join those of `late`, if what those need of them lies in the same row.
  bool merge(size_t late, size_t early) {
    RowGroup& into = groups_[late];
    RowGroup& from = groups_[early];
    const Sketch& last = *into[0].sketch;
    const size_t outer = last.statement->outer;
    if (!is_bold_ || into[0].rows.loop < outer || from[0].rows.loop < outer || !run_alike(into[0], from[0], 0) ||
        from[0].sketch->statement->outer != outer ||
        loops_in_common(*from[0].sketch->statement, *last.statement) != outer ||
        is_signal(last) != is_signal(*from[0].sketch))
      return false;
    size_t depth = 0;
    while (depth < std::min(into[0].deeper.size(), from[0].deeper.size()) && run_alike(into[0], from[0], depth + 1))
      ++depth;
    const Sketch* first = &last;
    for (const RowMember& host : from | std::views::filter(&RowMember::is_host)) {
      first = std::min<const Sketch*>(first, host.sketch);
      if (!is_read_in(into, *host.sketch)) continue;
      const auto read = as_read_in(late, *host.sketch);
      if (!read || read->rows.slides || read->rows.halo > 0 || read->rows.scale != 1 ||
          host.sketch->statement->indices[read->rows.loop] != host.sketch->loops[host.rows.loop].var)
        return false;
      depth = std::min(depth, read->deeper.size());
    }
    // What stands between them will run after both.
    for (const Sketch& other : std::span(first, &last)) {
      const bool is_member =
          places_.contains(&other) && (places_.at(&other).first == late || places_.at(&other).first == early);
      if (!other.is_inlined && !is_member && is_read_in(into, other)) return false;
    }
    for (RowMember& member : std::exchange(from, {})) {
      places_[member.sketch] = {late, into.size()};
      into.push_back(std::move(member));
    }
    for (RowMember& member : into) {
      member.columns.reset();
      member.deeper.resize(std::min(member.deeper.size(), depth));
    }
    return true;
  }

  bool join(Sketch& let) {
    if (!let.is_let || (!is_bold_ && is_rewritten_later(draft_, let))) return false;
    std::set<size_t> reading;
    for (const Sketch* reader : draft_.readers_of(let)) {
      if (!places_.contains(reader)) return false;
      reading.insert(places_.at(reader).first);
    }
    const auto is_followed = [&](size_t each) { return as_read_in(each, let).has_value(); };
    if (reading.empty() || !std::ranges::all_of(reading, is_followed)) return false;
    const size_t group = *reading.begin();
    for (const size_t other : reading | std::views::drop(1)) {
      if (let.points() < kFewestPoints * kFewestPoints || !merge(group, other)) return false;
    }
    const std::optional<RowMember> member = as_read_in(group, let);
    if (!member) return false;
    const RowMember& joined = *member;
    // Rows that are the let's last dimension would leave it no lanes.
    const RowMember& root = groups_[group][0];
    const bool keeps_lanes = joined.rows.loop + 1 < let.loops.size() || let.loops.size() == 1 ||
                             let.work() < kShareWithoutLanes * root.sketch->work();
    if (joined.rows.scale < kCoarsest) return false;
    const double channels = let.points() / let.points(let.statement->pure) / let.loops[joined.rows.loop].trips;
    if (is_signal(*root.sketch) ? joined.rows.halo > kWidestHaloOfABlock || channels > kMostChannelsOfABlock
                                : !keeps_lanes || joined.rows.halo > kWidestHalo)
      return false;
    const bool has_strips = root.rows.loop >= root.sketch->statement->outer;
    if (has_strips ? let.statement->outer != root.sketch->statement->outer
                   : joined.rows.slides || let.statement->outer > 0)
      return false;
    places_[&let] = {group, groups_[group].size()};
    groups_[group].push_back(joined);
    return true;
  }

  Draft& draft_;
  bool is_bold_;
  std::vector<RowGroup> groups_;
  std::map<const Sketch*, std::pair<size_t, size_t>> places_;  // its group, and its position there
};

}  // namespace

bool is_signal(const Sketch& sketch) { return signal_loop(sketch).has_value(); }

std::vector<RowGroup> find_row_groups(Draft& draft, bool is_bold) { return Grouper(draft, is_bold).run(); }

}  // namespace plait
