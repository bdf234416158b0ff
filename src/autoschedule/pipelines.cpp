#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "autoschedule/rules.h"
#include "ir/index.h"
#include "model/model.h"

namespace plait {
namespace {

// Computing a let again costs no more than storing and loading it, up to about this many instructions a use.
constexpr double kCheap = 2.5;
constexpr double kMostInlinedOperations = 400;
// How many rows of its root a fused stage may reach beyond a strip.
constexpr double kWidestHalo = 40;
constexpr double kFewestRows = 8;

bool is_rewritten_later(const Draft& draft, const Sketch& let) {
  return std::ranges::any_of(let.loads, [&](const Expr& read) {
    return std::ranges::any_of(draft.sketches, [&](const Sketch& other) {
      return !other.is_let && other.statement->buffer == read->name &&
             (other.statement->order > let.statement->order || let.statement->outer > 0);
    });
  });
}

// How many times each point of `let` would be computed if it were inlined.
double evaluations_per_point(const Sketch& let, const std::vector<Sketch*>& readers) {
  double evaluations = 0;
  for (const Sketch* reader : readers) {
    ExprSet seen;
    for (const Read& read : reads_in(reader->value)) {
      if (read.load->name != let.statement->buffer || !seen.insert(read.load).second) continue;
      double times = reader->points();
      for (const Range& fold : read.folds)
        times *= static_cast<double>(constant_difference(fold.hi, fold.lo).value_or(kTypicalSize));
      evaluations += times;
    }
  }
  return evaluations / let.points();
}

bool should_inline(Draft& draft, const Sketch& let, const std::vector<Sketch*>& readers) {
  if (!let.is_let || !let.is_named || let.start != nullptr || readers.empty() || is_rewritten_later(draft, let))
    return false;
  const auto is_unfit = [&](const Sketch* reader) {
    Statement rest = *reader->statement;
    rest.value = rest.target();
    const bool reads_elsewhere =
        std::ranges::any_of(reads_in(rest), [&](const Read& read) { return read.load->name == let.statement->buffer; });
    return reads_elsewhere || is_contraction(*reader, 0) || operations_in(reader->value) > kMostInlinedOperations;
  };
  if (std::ranges::any_of(readers, is_unfit)) return false;
  const double times = evaluations_per_point(let, readers);
  // A table or a value for a whole row is looked up for less than any arithmetic.
  const double cost = operations_in(let.value) + static_cast<double>(let.loads.size()) - 1;
  const bool is_gathered = std::ranges::any_of(
      let.loads, [](const Expr& read) { return !std::ranges::all_of(indices_of(read), is_affine); });
  if (times <= 1.1) return true;
  return !is_gathered && times <= 30 && cost * (times - 1) <= kCheap * (cost <= 1 ? times : 1) && let.loads.size() <= 2;
}

// The loop along which a stage is cut into strips: the first long one that does not hold the lanes.
std::optional<size_t> row_loop(const Sketch& sketch) {
  const auto lanes = lane_loop(sketch, 0);
  for (size_t i = 0; i < sketch.statement->pure; ++i) {
    if (sketch.loops[i].trips >= kFewestRows && i != lanes) return i;
  }
  return std::nullopt;
}

// A stage that is computed inside the rows of a root.
struct Member {
  Sketch* root = nullptr;
  size_t row = 0;    // its own loop that follows the root's rows
  double scale = 1;  // its rows for each of the root's
  double halo = 0;   // in the root's rows
  bool slides = false;
};

class Fusion {
 public:
  explicit Fusion(Draft& draft) : draft_(draft) {}

  void run() {
    for (Sketch& sketch : std::views::reverse(draft_.sketches)) {
      if (!sketch.is_named || sketch.is_inlined || sketch.is_scheduled || sketch.statement->outer > 0) continue;
      if (const auto member = join(sketch)) {
        members_[&sketch] = *member;
      } else if (const auto row = row_loop(sketch); row && std::ranges::all_of(sketch.statement->indices, is_affine)) {
        members_[&sketch] = {&sketch, *row};
      }
    }
    for (Sketch& sketch : draft_.sketches) {
      std::vector<Sketch*> group;
      for (Sketch& other : draft_.sketches) {
        if (&other != &sketch && members_.contains(&other) && members_.at(&other).root == &sketch)
          group.push_back(&other);
      }
      if (!group.empty()) write(sketch, group);
    }
  }

 private:
  // How `read`, in a member, moves with the root's rows: on one dimension, by a steady step.
  [[nodiscard]] std::optional<Member> follow(const Sketch& reader, const Read& read) const {
    const Member& of = members_.at(&reader);
    const Expr& row = reader.loops[of.row].var;
    const Exprs cell = indices_of(read.load);
    const auto moves = [&](const Expr& index) { return mentions(index, row); };
    const auto dimension = std::ranges::find_if(cell, moves);
    if (std::ranges::count_if(cell, moves) != 1 || !is_affine(*dimension)) return std::nullopt;
    std::vector<Range> inner(reader.statement->loops.begin() + static_cast<ptrdiff_t>(reader.statement->pure),
                             reader.statement->loops.end());
    inner.insert(inner.end(), read.folds.begin(), read.folds.end());
    for (size_t i = 0; i < reader.statement->pure; ++i) {
      if (i != of.row && reader.loops[i].is_constant && reader.loops[i].trips <= 4)
        inner.push_back({reader.loops[i].var, 0, 4});
    }
    const Expr lo = extreme_over(*dimension, inner, Side::Lowest);
    const Expr hi = extreme_over(*dimension, inner, Side::Highest);
    ExprMap<Expr> far;
    for (const Size& size : draft_.problem.algorithm.signature.sizes) far[variable(size.name)] = kLargestSize;
    const auto at = [&](const Expr& e, int64_t value) {
      far[row] = value;
      return e ? substitute(e, far).integer() : std::nullopt;
    };
    constexpr int64_t kRow = 16;
    const auto first = at(lo, kRow);
    const auto last = at(hi, kRow);
    const auto later = at(lo, 2 * kRow);
    if (!first || !last || !later || *later <= *first) return std::nullopt;
    const double step = static_cast<double>(*later - *first) / kRow;
    const double reach = std::max(std::abs(static_cast<double>(*first) - (step * kRow)),
                                  std::abs(static_cast<double>(*last) - (step * kRow)));
    return Member{of.root, static_cast<size_t>(dimension - cell.begin()), of.scale * step,
                  of.halo + (2 * reach / (of.scale * step)), of.slides || reach > 0 || step < 1};
  }

  std::optional<Member> join(const Sketch& let) {
    if (!let.is_let || is_rewritten_later(draft_, let)) return std::nullopt;
    std::optional<Member> joined;
    for (const Sketch* reader : draft_.readers_of(let)) {
      if (!members_.contains(reader)) return std::nullopt;
      Statement statement = *reader->statement;
      statement.value = reader->value;
      for (const Read& read : reads_in(statement)) {
        if (read.load->name != let.statement->buffer) continue;
        const auto member = follow(*reader, read);
        if (!member ||
            (joined && (joined->root != member->root || joined->row != member->row || joined->scale != member->scale)))
          return std::nullopt;
        joined = Member{member->root, member->row, member->scale, std::max(member->halo, joined ? joined->halo : 0),
                        member->slides || (joined && joined->slides)};
      }
    }
    // Rows that are the let's last dimension would leave it no lanes.
    const bool keeps_lanes = joined && (joined->row + 1 < let.loops.size() || let.loops.size() == 1);
    return keeps_lanes && joined->halo <= kWidestHalo ? joined : std::nullopt;
  }

  void vectorize_within_row(Sketch& sketch) {
    std::vector<size_t> inner(sketch.loops.size());
    std::iota(inner.begin(), inner.end(), 0);
    const size_t row = members_.at(&sketch).row;
    std::erase(inner, row);
    Sketch single = sketch;
    single.loops[row].trips = 1;
    single.loops[row].is_constant = true;
    std::vector<std::string> order = {sketch.loops[row].name};
    for (size_t i = 0; i < row; ++i) order.push_back(sketch.loops[i].name);
    draft_.reorder(sketch.name, order);
    vectorize_statement(draft_, single, inner);
    sketch.is_scheduled = true;
  }

  void write(Sketch& root, const std::vector<Sketch*>& group) {
    if (draft_.choose(root.name + ".fuse", {1, 0}, true) == 0) return;
    const LoopSketch& rows = root.loops[members_.at(&root).row];
    double work = root.work();
    double halo = 0;
    for (const Sketch* member : group) {
      work += member->work();
      halo = std::max(halo, members_.at(member).halo);
    }
    // Each strip computes its halo again, so strips are as tall as sharing them out evenly allows.
    const bool is_threaded = draft_.is_worth_threads(work);
    const auto threads = static_cast<double>(draft_.target.threads);
    const double each = std::clamp(std::floor(rows.trips / threads / (32 * std::max(halo, 1.0))), 1.0, 8.0);
    const auto height = static_cast<int64_t>(std::ceil(rows.trips / (threads * each)));
    vectorize_within_row(root);
    const std::string strip = is_threaded ? draft_.fresh(rows.name + "o") : "";
    if (is_threaded) {
      draft_.add(root.name, "split",
                 {rows.name, strip, rows.name, draft_.choose(root.name + ".strip", {height, 16, 64})});
      draft_.add(root.name, "parallel", {strip});
    }
    for (Sketch* member : std::views::reverse(group)) {
      draft_.add(member->name, "compute_at", {root.name, rows.name});
      if (members_.at(member).slides)
        is_threaded ? draft_.add(member->name, "store_at", {root.name, strip}) : draft_.add(member->name, "store_root");
      vectorize_within_row(*member);
    }
  }

  Draft& draft_;
  std::map<const Sketch*, Member> members_;
};

}  // namespace

void inline_cheap_lets(Draft& draft) {
  for (Sketch& let : draft.sketches) {
    if (!let.is_let) continue;
    const std::vector<Sketch*> readers = draft.readers_of(let);
    if (!should_inline(draft, let, readers)) continue;
    let.is_inlined = true;
    draft.add(let.name, "inline");
    Statement definition = *let.statement;
    definition.value = let.value;
    for (Sketch* reader : readers) {
      reader->set_value(rewrite(reader->value, [&](const Expr& e) {
        return e.is(Op::Load) && e->name == definition.buffer
                   ? inline_read(e, nullptr, definition, draft.problem.algorithm.buffers, "'")
                   : e;
      }));
    }
  }
}

void fuse_by_rows(Draft& draft) { Fusion(draft).run(); }

}  // namespace plait
