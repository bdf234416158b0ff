#include "model/survey.h"

#include <algorithm>
#include <cmath>

#include "ir/evaluate.h"
#include "ir/index.h"
#include "lower/small_sizes.h"

namespace plait {
namespace {

// A slope is measured over this many iterations, so that x // 2 shows as a half.
constexpr int64_t kSlopeSteps = 8;
// The trips of a loop over data, and the reach of an index that data chooses from a wider range.
constexpr int64_t kTypicalDataRange = 256;

class Surveyor : Iteration {
 public:
  Surveyor(const Nest& nest, const TypicalSizes& typical) : Iteration{typical.usual, typical.own}, nest_(nest) {
    at.merge(small_sizes(nest));
  }

  Survey run() {
    scan(nest_.body);
    return std::move(survey_);
  }

 private:
  [[nodiscard]] int64_t trips(const Expr& lo, const Expr& hi) const {
    return contains(hi, Op::Opaque) || contains(lo, Op::Opaque) ? kTypicalDataRange / 8
                                                                : std::max<int64_t>(value(hi) - value(lo), 0);
  }

  void scan(const Body& body) {
    for (const Stmt& stmt : body) {
      if (const auto* store = stmt.as<Store>()) add(*store);
      if (const auto* branch = stmt.as<If>(); branch != nullptr && value(branch->condition) != 0) scan(branch->body);
      if (const auto* allocate = stmt.as<Allocate>()) {
        double& bytes = survey_.allocated_bytes[allocate->name] = bytes_of(allocate->scalar);
        for (const Expr& extent : nest_.storage.at(allocate->name).extents) bytes *= static_cast<double>(value(extent));
        survey_.allocation_depths[allocate->name] = loops_.size();
        survey_.memories[allocate->name] = allocate->memory;
        scan(allocate->body);
      }
      if (const auto* loop = stmt.as<For>()) {
        const int64_t count = trips(loop->lo, loop->hi);
        loops_.push_back({loop, static_cast<double>(count)});
        offsets_.push_back(std::max<int64_t>(count - 1, 0) / 2);
        at[loop->var] = value(loop->lo) + offsets_.back();
        scan(loop->body);
        loops_.pop_back();
        offsets_.pop_back();
      }
    }
  }

  // Moves the loop at `depth`; those inside it keep their distance from their lower bounds.
  void advance(size_t depth, int64_t steps) {
    at[loops_[depth].loop->var] += steps;
    for (size_t inner = depth + 1; inner < loops_.size(); ++inner)
      at[loops_[inner].loop->var] = value(loops_[inner].loop->lo) + offsets_[inner];
  }

  [[nodiscard]] double data_reach(const Expr& index, const std::vector<Range>& folds) {
    double reach = 1;
    for (const Range& fold : folds) {
      at[fold.var] = value(fold.lo);
      reach += static_cast<double>(std::abs(factor_of(index, fold.var).value_or(1)) *
                                   std::max<int64_t>(trips(fold.lo, fold.hi) - 1, 0));
    }
    return contains(index, Op::Opaque) ? kTypicalDataRange : reach;
  }

  void add(const Store& store) {
    SurveyedStore& result = survey_.stores.emplace_back(SurveyedStore{&store, loops_});
    std::vector<Exprs> cells;
    const auto note = [&](const Read& read, bool writes) {
      const Exprs cell = indices_of(read.load);
      SurveyedAccess access{read.load->name, bytes_of(read.load.scalar()), writes};
      for (const Expr& index : cell) access.reach.push_back(data_reach(index, read.folds));
      for (size_t i = 0; i < cells.size() && !writes; ++i) {
        SurveyedAccess& other = result.accesses[i];
        const auto is_near = [](const Expr& a, const Expr& b) { return constant_difference(a, b).has_value(); };
        if (other.buffer != access.buffer || !std::ranges::equal(cell, cells[i], is_near)) continue;
        for (size_t d = 0; d < cell.size(); ++d) {
          other.reach[d] = std::max(
              other.reach[d], access.reach[d] + static_cast<double>(std::abs(value(cell[d]) - value(cells[i][d]))));
        }
        ++other.count;
        return;
      }
      result.accesses.push_back(std::move(access));
      cells.push_back(cell);
    };
    for (const Read& read : reads_in(store.value)) note(read, false);
    for (const Expr& index : store.indices)
      std::ranges::for_each(reads_in(index), [&](const Read& read) { note(read, false); });
    note({load(store.buffer, store.value.scalar(), store.indices)}, true);

    for (size_t depth = 0; depth < loops_.size(); ++depth) {
      const int64_t steps =
          std::clamp<int64_t>(static_cast<int64_t>(loops_[depth].trips) - 1 - offsets_[depth], 1, kSlopeSteps);
      for (const double sign : {-1.0, 1.0}) {
        for (size_t i = 0; i < cells.size(); ++i) {
          auto& slopes = result.accesses[i].slopes;
          if (sign < 0) slopes.emplace_back(cells[i].size());
          for (size_t d = 0; d < cells[i].size(); ++d)
            slopes.back()[d] += sign * static_cast<double>(value(cells[i][d])) / static_cast<double>(steps);
        }
        advance(depth, sign < 0 ? steps : -steps);
      }
    }
  }

  const Nest& nest_;
  Survey survey_;
  std::vector<SurveyedLoop> loops_;
  std::vector<int64_t> offsets_;
};

}  // namespace

int64_t Iteration::value(const Expr& e) const {
  if (e.is(Op::Const)) return e->value;
  if (e.is(Op::Var) && e.scalar() == Scalar::Index) {
    const auto found = at.find(e);
    return found != at.end() ? found->second : typical_size;
  }
  if (e.is(Op::Checked)) return value(e[0]);
  if (e.is(Op::Sum)) {
    auto total = static_cast<uint64_t>(e->value);
    for (size_t i = 0; i < e->args.size(); ++i) total += static_cast<uint64_t>(e->numbers[i]) * value(e[i]);
    return static_cast<int64_t>(total);
  }
  if (e.is(Op::Select)) return value(e[value(e[0]) != 0 ? 1 : 2]);
  const bool on_indices =
      !e->args.empty() && can_evaluate(e->op) && (e[0].scalar() == Scalar::Index || e[0].scalar() == Scalar::Bool);
  if (!on_indices) return e.scalar() == Scalar::Bool ? 1 : 0;
  int64_t result = value(e[0]);
  if (e->args.size() == 1) return evaluate(e->op, e.scalar(), e[0].scalar(), std::array{result});
  for (size_t i = 1; i < e->args.size(); ++i)
    result = evaluate(e->op, e.scalar(), e[0].scalar(), std::array{result, value(e[i])});
  return result;
}

bool SurveyedAccess::moves(size_t depth) const {
  return std::ranges::any_of(slopes[depth], [](double slope) { return slope != 0; });
}

double SurveyedStore::executions() const {
  double count = 1;
  for (const SurveyedLoop& loop : loops) count *= loop.trips;
  return count;
}

double SurveyedStore::footprint(const SurveyedAccess& access, size_t depth, double line_bytes) const {
  double bytes = access.reach.empty() ? access.element_bytes : 1;
  for (size_t d = 0; d < access.reach.size(); ++d) {
    double span = access.reach[d];
    double distinct = span;
    for (size_t inner = depth; inner < loops.size(); ++inner) {
      span += std::abs(access.slopes[inner][d]) * std::max(loops[inner].trips - 1, 0.0);
      if (access.slopes[inner][d] != 0) distinct *= std::max(loops[inner].trips, 1.0);
    }
    const bool is_last = d + 1 == access.reach.size();
    bytes *= is_last ? std::min(std::ceil(span * access.element_bytes / line_bytes), distinct) * line_bytes
                     : std::min(span, distinct);
  }
  return bytes;
}

Survey survey(const Nest& nest, const TypicalSizes& typical) { return Surveyor(nest, typical).run(); }

}  // namespace plait
