#include "autoschedule/row_groups.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "autoschedule/rules.h"
#include "ir/index.h"

namespace plait {
namespace {

// How many rows of its root a fused stage may reach beyond a strip.
constexpr double kWidestHalo = 80;
constexpr double kWidestHaloOfABlock = 256;
constexpr double kShortestSignal = 1 << 15;
constexpr double kFewestRows = 8;
// Stages take turns no more often than once for this many elements.
constexpr double kFewestPoints = 128;
// A stage with fewer rows than this for each of the root's starts a group of its own.
constexpr double kCoarsest = 1.0 / 8;

// The loop along which a stage is cut into strips: the first long one that does not hold the lanes, or a signal's one.
std::optional<size_t> row_loop(const Sketch& sketch) {
  const auto lanes = densest_loop(sketch, sketch.statement->outer);
  for (const double fewest : {2 * kFewestRows + 1, kFewestRows}) {
    for (size_t i = sketch.statement->outer; i < sketch.statement->pure; ++i) {
      if (sketch.loops[i].trips >= fewest && i != lanes) return i;
    }
  }
  return is_signal(sketch) ? std::optional<size_t>(0) : std::nullopt;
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
    if (i >= statement.pure || (statement.outer > of.loop && i > of.loop)) {
      inner.insert(inner.begin(), statement.loops[i]);
    } else if (i >= statement.outer && i != of.loop && loop.is_constant && loop.trips <= 4) {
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
      }
    }
    std::erase_if(groups_, [](const RowGroup& group) { return group.size() == 1; });
    return std::move(groups_);
  }

 private:
  [[nodiscard]] bool is_threaded_host(const Sketch& sketch) const {
    return draft_.shared_depth(sketch) == 0 && std::ranges::any_of(draft_.directives, [&](const Directive& directive) {
             return directive.stage == sketch.name && directive.name == "parallel" &&
                    directive.arguments[0].value == Directive::Value(sketch.loops[0].name);
           });
  }

  void start_group(const RowMember& root) {
    places_[root.sketch] = {groups_.size(), 0};
    groups_.push_back({root});
  }

  bool join(Sketch& let) {
    if (!let.is_let || (!is_bold_ && is_rewritten_later(draft_, let))) return false;
    std::optional<size_t> group;
    RowMember joined{&let};
    for (const Sketch* reader : draft_.readers_of(let)) {
      if (!places_.contains(reader)) return false;
      const auto [own, position] = places_.at(reader);
      const RowMember& of = groups_[own][position];
      Statement statement = *reader->statement;
      statement.value = reader->start_value ? eq(reader->start_value, cast(reader->start_value.scalar(), reader->value))
                                            : reader->value;
      for (const Read& read : reads_in(statement)) {
        if (!let.writes(read.load->name)) continue;
        auto rows = follow(draft_, *reader, of.rows, read);
        const auto columns = of.columns ? follow(draft_, *reader, *of.columns, read) : std::nullopt;
        if (group) rows = joint(rows, joined.rows);
        if (!rows || group.value_or(own) != own) return false;
        std::vector<Motion> deeper;
        for (size_t i = 0; i < of.deeper.size() && (!group || i < joined.deeper.size()); ++i) {
          auto motion = follow(draft_, *reader, of.deeper[i], read);
          if (group) motion = joint(motion, joined.deeper[i]);
          if (!motion || motion->slides || motion->scale != 1 || motion->loop != rows->loop + i + 1) break;
          deeper.push_back(*motion);
        }
        joined = {&let, *rows, group ? joint(columns, joined.columns) : columns, std::move(deeper)};
        group = own;
      }
    }
    // Rows that are the let's last dimension would leave it no lanes.
    const bool keeps_lanes = joined.rows.loop + 1 < let.loops.size() || let.loops.size() == 1;
    if (!group || joined.rows.scale < kCoarsest) return false;
    const RowMember& root = groups_[*group][0];
    if (is_signal(*root.sketch) ? joined.rows.halo > kWidestHaloOfABlock || joined.rows.loop > 0 || !is_signal(let)
                                : !keeps_lanes || joined.rows.halo > kWidestHalo)
      return false;
    const bool has_strips = root.rows.loop >= root.sketch->statement->outer;
    if (has_strips ? let.statement->outer != root.sketch->statement->outer
                   : joined.rows.slides || let.statement->outer > 0)
      return false;
    places_[&let] = {*group, groups_[*group].size()};
    groups_[*group].push_back(joined);
    return true;
  }

  Draft& draft_;
  bool is_bold_;
  std::vector<RowGroup> groups_;
  std::map<const Sketch*, std::pair<size_t, size_t>> places_;  // its group, and its position there
};

}  // namespace

bool is_signal(const Sketch& sketch) {
  const auto own = std::span(sketch.loops).first(sketch.statement->pure);
  return sketch.statement->outer == 0 && !own.empty() && std::ranges::all_of(own.subspan(1), is_short) &&
         own[0].trips >= (own[0].is_constant ? kShortestSignal : kTypicalSize);
}

std::vector<RowGroup> find_row_groups(Draft& draft, bool is_bold) { return Grouper(draft, is_bold).run(); }

}  // namespace plait
