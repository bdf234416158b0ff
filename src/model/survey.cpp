#include "model/survey.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "ir/evaluate.h"
#include "ir/index.h"
#include "lower/passes.h"
#include "lower/small_sizes.h"
#include "model/operations.h"
#include "normalize/form.h"
#include "poly/products.h"

namespace plait {
namespace {

// A slope is measured over this many iterations, so that x // 2 shows as a half.
constexpr int64_t kSlopeSteps = 8;
// The value of an integer from data that bounds a loop.
constexpr int64_t kTypicalRow = 32;
constexpr int64_t kWidestStencil = 64;
constexpr int64_t kLongestPattern = 4;

// `whole` with a typical value for each datum. Two neighbours in one array are the ends of a row.
Expr with_typical_data(const Iteration& at, const Expr& whole) {
  const std::vector<Read> reads = reads_in(whole);
  ExprMap<Expr> values;
  for (const Read& read : reads) {
    const Expr& e = read.load;
    const auto is_before = [&](const Read& other) {
      return other.load->name == e->name && e->args.size() > 1 &&
             constant_difference(e[e->args.size() - 2], other.load[e->args.size() - 2]) == 1;
    };
    const auto length = at.lengths.find(e->name);
    const int64_t usual = length != at.lengths.end() && e.scalar() == Scalar::I64 ? length->second : kTypicalRow;
    if (is_integer(e.scalar()))
      values[e] = constant(e.scalar(), std::ranges::any_of(reads, is_before) ? 2 * usual : usual);
  }
  return rewrite(substitute(whole, values), [&](const Expr& e) {
    if ((e.is(Op::Opaque) || e.is(Op::Checked)) && e[0].integer()) return Expr(e[0]->value);
    if (e.is(Op::Var) && e.scalar() == Scalar::Index) return Expr(at.value(e));
    return e.is(Op::Var) && is_integer(e.scalar()) ? constant(e.scalar(), kTypicalRow) : e;
  });
}

int64_t trips_of(const Iteration& at, const Expr& lo, const Expr& hi) {
  if (!contains(hi, Op::Opaque) && !contains(lo, Op::Opaque)) return std::max<int64_t>(at.value(hi) - at.value(lo), 0);
  try {
    const int64_t guess = with_typical_data(at, hi - lo).integer().value_or(0);
    return guess > 0 && guess < kLargestSize ? guess : kTypicalRow;
  } catch (const Error& error) {
    // A product of typical sizes may overflow.
    if (error.kind != ErrorKind::Limit) throw;
    return kTypicalRow;
  }
}

// An index as it is away from the borders.
Expr unclamped(const Expr& index) {
  if (!index.is(Op::Min) && !index.is(Op::Max)) return index;
  const auto moves = [](const Expr& e) { return !normal::is_steady(e); };
  return std::ranges::count_if(index->args, moves) == 1 ? unclamped(*std::ranges::find_if(index->args, moves)) : index;
}

Expr tests_on_data(const Expr& condition) {
  Exprs tests = conjuncts(condition);
  std::erase_if(tests, [](const Expr& test) { return !contains(test, Op::Load); });
  return all_of(tests);
}

// Moves the loop at a depth by some iterations, and returns how many.
using Advance = std::function<int64_t(size_t depth, int64_t direction)>;

class StoreSurveyor {
 public:
  StoreSurveyor(const Store& store, const Exprs& loops, Iteration& at, const SurveyedArrays& arrays)
      : store_(store), at_(at), arrays_(arrays) {
    for (size_t depth = 0; depth < loops.size(); ++depth) sets_[loops[depth]] = loop_bit(depth);
  }

  // `guard` holds the tests on data that are made for this store.
  void run(SurveyedStore& result, const Expr& guard, const Advance& advance) {
    const Expr target = load(store_.buffer, store_.value.scalar(), store_.indices);
    Exprs parts = {store_.value, guard};
    parts.insert(parts.end(), store_.indices.begin(), store_.indices.end());
    for (const Expr& part : parts) {
      for (const Read& read : reads_in(part)) note(result, read, false, target);
    }
    note(result, {target}, true, target);
    for (size_t depth = 0; depth < result.loops.size(); ++depth) measure_slopes(result, depth, advance);
    for (size_t i = 0; i < cells_.size(); ++i) {
      SurveyedAccess& access = result.accesses[i];
      const std::vector<double>& own = arrays_.strides.at(access.buffer);
      access.elements = own.back();
      access.strides = {own.begin(), own.end() - 1};
      for (const std::vector<double>& slopes : access.slopes)
        access.steps.push_back(std::inner_product(slopes.begin(), slopes.end(), own.begin(), 0.0));
    }
    find_recurrence(result, target);
    ExprSet seen;
    for (const Expr& e : {store_.value, guard, target}) count_operations(result, e, 1, seen);
  }

  void add_test(SurveyedStore& result, const Expr& test, double count, double ends) {
    const LoopSet loops = loops_of(test);
    const auto like = std::ranges::find(result.tests, loops, &SurveyedTests::loops);
    like != result.tests.end() ? void(like->count += count) : result.tests.push_back({loops, count, ends});
  }

  LoopSet loops_of(const Expr& e) {
    if (const auto known = sets_.find(e); known != sets_.end()) return known->second;
    LoopSet loops = 0;
    for (const Expr& arg : e.is(Op::Inlined) ? std::span(e->args).first(1) : std::span(e->args)) loops |= loops_of(arg);
    return sets_[e] = loops;
  }

 private:
  LoopSet irregular_loops(const Expr& index) {
    LoopSet loops = 0;
    visit(index, [&](const Expr& e) {
      const bool is_data = e.is(Op::Opaque) || (e.is(Op::Checked) && !contains(e, Op::Load));
      // A counter that is added to data still moves in steps.
      for (const Linear::Term& term :
           is_data ? Linear(as_unwrapped(e.is(Op::Checked) ? e[0] : e)).terms : std::vector<Linear::Term>())
        loops |= term.atom.is(Op::Var) ? 0 : loops_of(term.atom);
      // The steps of a ratio such as 147 * m // 160 follow no short pattern.
      const bool divides = (e.is(Op::Div) || e.is(Op::Mod)) && e[1].integer().value_or(0) > kLongestPattern;
      for (const Linear::Term& term : divides ? Linear(e[0]).terms : std::vector<Linear::Term>())
        loops |= std::abs(term.factor) > 1 && term.factor % e[1]->value != 0 && e[1]->value % term.factor != 0
                     ? loops_of(term.atom)
                     : 0;
      return !is_data;
    });
    return loops;
  }

  // Those that move an index that data has a part in. Beside a counter, data is taken to be a small displacement.
  LoopSet drifting_loops(const Expr& index) {
    LoopSet direct = 0;
    visit(index, [&](const Expr& e) {
      direct |= e.is(Op::Cast) && is_float(e.scalar()) && !contains(e, Op::Load) ? loops_of(e) : 0;
      return !e.is(Op::Load);
    });
    return direct != 0 ? direct : irregular_loops(index);
  }

  void note(SurveyedStore& result, const Read& read, bool writes, const Expr& target) {
    const Exprs cell = indices_of(read.load);
    SurveyedAccess access{read.load->name, bytes_of(read.load.scalar()), writes};
    access.loops = loops_of(read.load);
    access.is_target = read.load == target;
    access.reach.assign(cell.size(), 1);
    for (const Range& fold : read.folds) {
      at_.at[fold.var] = at_.value(fold.lo);
      const auto trips = static_cast<double>(std::max<int64_t>(trips_of(at_, fold.lo, fold.hi), 1));
      access.repeats *= mentions(read.load, fold.var) ? trips : 1;
      if (mentions(read.load, fold.var) && trips > kLongestWrittenOutReduction) access.held = loops_of(store_.value);
      for (size_t d = 0; d < cell.size(); ++d)
        access.reach[d] += static_cast<double>(std::abs(factor_of(cell[d], fold.var).value_or(1))) * (trips - 1);
    }
    for (const Expr& index : cell) {
      access.irregular |= irregular_loops(index);
      const bool is_bent = contains(index, Op::Min) || contains(index, Op::Max);
      access.clamped |= is_bent ? loops_of(index) : 0;
      // A remainder that is not taken away wraps round anywhere.
      if (contains(index, Op::Mod) && !is_affine(index)) access.irregular |= loops_of(index);
      access.is_smooth = access.is_smooth && std::ranges::all_of(reads_in(index), [&](const Read& part) {
                           return arrays_.index_tables.contains(part.load->name);
                         });
    }
    for (size_t i = 0; i < cells_.size() && !writes; ++i) {
      SurveyedAccess& other = result.accesses[i];
      const auto is_near = [](const Expr& a, const Expr& b) {
        return std::abs(constant_difference(unclamped(a), unclamped(b)).value_or(kUnbounded)) <= kWidestStencil;
      };
      if (other.buffer != access.buffer || other.is_target != access.is_target ||
          !std::ranges::equal(cell, cells_[i], is_near))
        continue;
      for (size_t d = 0; d < cell.size(); ++d) {
        const auto apart = static_cast<double>(std::abs(at_.value(cell[d]) - at_.value(cells_[i][d])));
        other.reach[d] = std::max(other.reach[d], access.reach[d] + apart);
      }
      other.count += seen_.insert(read.load).second ? 1 : 0;
      return;
    }
    seen_.insert(read.load);
    result.accesses.push_back(std::move(access));
    cells_.push_back(cell);
  }

  void measure_slopes(SurveyedStore& result, size_t depth, const Advance& advance) {
    for (size_t i = 0; i < cells_.size(); ++i) {
      std::vector<double>& slopes = result.accesses[i].slopes.emplace_back();
      for (const Expr& index : cells_[i]) slopes.push_back(static_cast<double>(at_.value(index)));
    }
    const auto steps = static_cast<double>(advance(depth, 1));
    const auto is_drifting = [&](const Expr& index) { return drifting_loops(index) != 0; };
    for (size_t i = 0; i < cells_.size(); ++i) {
      for (size_t d = 0; d < cells_[i].size(); ++d) {
        double& slope = result.accesses[i].slopes[depth][d];
        slope = (static_cast<double>(at_.value(cells_[i][d])) - slope) / steps;
        if (slope != 0) continue;
        // Data is taken to go on to a neighbour, as it does in a resampling or a sorted list.
        LoopSet drifting = drifting_loops(cells_[i][d]);
        // A warp is taken to keep rows as rows.
        const LoopSet alike = cells_[i].size() == store_.indices.size() ? loops_of(store_.indices[d]) : 0;
        if ((drifting & alike) != 0 && std::ranges::count_if(cells_[i], is_drifting) > 1) drifting &= alike;
        if ((drifting & loop_bit(depth)) != 0) slope = 1;
      }
    }
    advance(depth, -1);
  }

  void find_recurrence(SurveyedStore& result, const Expr& target) {
    const SurveyedAccess& write = result.accesses.back();
    const auto is_recent = [&](const Expr& read) {
      if (read->name != store_.buffer) return false;
      bool is_carried = read == target;
      for (size_t depth = 0; depth < result.loops.size() && read != target; ++depth) {
        double lag = 0;
        for (size_t d = 0; d < store_.indices.size() && lag >= 0; ++d) {
          const auto behind = static_cast<double>(constant_difference(store_.indices[d], read[d]).value_or(kUnbounded));
          const double slope = write.slopes[depth][d];
          if (behind != 0)
            lag = slope != 0 && behind / slope > 0 && behind / slope <= 2 && std::fmod(behind, slope) == 0 ? 1 : -1;
        }
        result.carried |= lag > 0 ? loop_bit(depth) : 0;
        is_carried = is_carried || lag > 0;
      }
      return is_carried;
    };
    result.latency = latency_of(store_.value, is_recent);
  }

  void count_operations(SurveyedStore& result, const Expr& whole, double repeats, ExprSet& seen) {
    visit(whole, [&](const Expr& e) {
      if (!seen.insert(e).second || is_repeated_check(e)) return false;
      if (e.is(Op::Reduce)) {
        count_operations(result, e[4], repeats, seen);
        const auto steps = static_cast<double>(trips_of(at_, e[1], e[2]));
        // A reduction that stays a loop waits for each of its steps.
        if (steps > kLongestWrittenOutReduction)
          result.operations.push_back({.loops = loops_of(e), .bytes = 1, .count = 8 * steps * repeats});
        count_operations(result, e[5], repeats * steps, seen);
        return false;
      }
      const bool is_clamp = (e.is(Op::Min) || e.is(Op::Max)) && e.scalar() == Scalar::Index;
      if ((is_clamp || e.is(Op::NonNeg) || e.is(Op::IsZero)) && is_affine(e)) add_test(result, e, repeats, 2);
      const OperationProfile profile = profile_of(e);
      if (profile.instructions == 0) return true;
      int bytes = bytes_of(e.scalar());
      for (const Expr& arg : e->args) bytes = std::max(bytes, bytes_of(arg.scalar()));
      const SurveyedOperations own{profile.kind, loops_of(e), e.is(Op::Select) ? bytes_of(e.scalar()) : bytes};
      auto like = std::ranges::find_if(result.operations, [&](const SurveyedOperations& other) {
        return other.kind == own.kind && other.loops == own.loops && other.bytes == own.bytes;
      });
      if (like == result.operations.end()) like = result.operations.insert(like, own);
      like->count += repeats * profile.instructions;
      return true;
    });
  }

  const Store& store_;
  Iteration& at_;
  const SurveyedArrays& arrays_;
  ExprMap<LoopSet> sets_;
  std::vector<Exprs> cells_;
  ExprSet seen_;
};

class Surveyor : Iteration {
 public:
  Surveyor(const Nest& nest, const TypicalSizes& typical) : Iteration{typical.usual, typical.own}, nest_(nest) {
    at.merge(small_sizes(nest));
  }

  Survey run() {
    for (const auto& [name, buffer] : nest_.buffers) {
      if (!buffer.is_internal()) lay_out(buffer, buffer.extents, {});
    }
    walk(nest_.body, [&](const Stmt& stmt) {
      if (const auto* store = stmt.as<Store>()) guess_lengths(store->origin->statement);
    });
    survey_.sizes = static_cast<const Iteration&>(*this);
    scan(nest_.body);
    return std::move(survey_);
  }

 private:
  // A scalar that says how much of an array is in use: the iterations of the loops around it share that array out.
  void guess_lengths(const Statement& statement) {
    const Buffer& array = nest_.buffers.at(statement.buffer);
    for (size_t d = array.leading.size();
         d < statement.indices.size() && d < array.leading.size() + array.extents.size(); ++d) {
      const Expr& index = statement.indices[d].is(Op::Checked) ? statement.indices[d][0] : statement.indices[d];
      const auto loop = std::ranges::find(statement.loops, index, &Range::var);
      const std::vector<Read> reads =
          loop != statement.loops.end() && loop->lo == 0 ? reads_in(loop->hi) : std::vector<Read>();
      if (reads.size() != 1 || !nest_.buffers.contains(reads[0].load->name)) continue;
      const Buffer& length = nest_.buffers.at(reads[0].load->name);
      int64_t share = value(array.extents[d - array.leading.size()]);
      for (const Range& outer :
           std::span(statement.loops).first(std::min(length.leading.size(), statement.loops.size())))
        share /= std::max<int64_t>(trips_of(*this, outer.lo, outer.hi), 1);
      if (length.dimensions.empty() && share > kTypicalRow) lengths[length.name] = share;
    }
  }

  // A dimension that is stored in tiles counts as its innermost part does. What is local to a loop with lanes has a
  // copy for each, side by side.
  void lay_out(const Buffer& buffer, const Exprs& extents, std::vector<StoredDimension> layout) {
    for (size_t d = layout.size(); d < extents.size(); ++d) layout.push_back({"", d});
    std::vector<double>& strides = survey_.arrays.strides[buffer.name] = std::vector<double>(extents.size() + 1, 0);
    double elements = 1;
    for (const StoredDimension& stored : std::views::reverse(layout)) {
      if (stored.divisor == 1) strides[stored.dimension] = elements;
      elements *= static_cast<double>(
          stored.size != 0 ? stored.size : std::max<int64_t>(value(extents[stored.dimension]) / stored.divisor, 1));
      // Long rows are padded, and so never fall on one set of a cache.
      if (buffer.is_internal() && std::fmod(elements * bytes_of(buffer.scalar), 1024) == 0) elements += 16;
    }
    const bool is_in_lanes = std::ranges::count(loops_, LoopKind::Vector, &SurveyedLoop::kind) > 0;
    for (size_t d = 0; d < (is_in_lanes ? extents.size() : buffer.leading.size()); ++d)
      strides[d] = extents[d] == 1 ? 1 : strides[d];
    strides.back() = elements;
  }

  void scan(const Body& body) {
    for (const Stmt& stmt : body) {
      if (const auto* store = stmt.as<Store>()) add(*store);
      if (const auto* branch = stmt.as<If>(); branch != nullptr && may_pass(branch->condition)) {
        guards_.push_back(branch->condition);
        uncounted_ = both(uncounted_, tests_on_data(branch->condition));
        scan(branch->body);
        guards_.pop_back();
        uncounted_ = boolean(true);
      }
      if (const auto* allocate = stmt.as<Allocate>()) {
        const Storage& storage = nest_.storage.at(allocate->name);
        double& bytes = survey_.allocated_bytes[allocate->name] = bytes_of(allocate->scalar);
        for (const Expr& extent : storage.extents) bytes *= static_cast<double>(value(extent));
        lay_out(nest_.buffers.at(allocate->name), storage.extents, storage.layout);
        survey_.allocation_depths[allocate->name] = loops_.size();
        survey_.memories[allocate->name] = allocate->memory;
        scan(allocate->body);
      }
      if (const auto* loop = stmt.as<For>()) scan(*loop);
    }
  }

  // A test on a remainder passes every few iterations. One that leaves out the diagonal fails just in the middle.
  [[nodiscard]] bool may_pass(const Expr& test) const {
    return std::ranges::all_of(conjuncts(test), [&](const Expr& part) {
      const auto is_compared = [&](const SurveyedLoop& loop) {
        return loop.trips > kLongestPattern && loop.kind < LoopKind::Vector && mentions(part, loop.loop->var);
      };
      const bool is_beside = part.is(Op::Not) || (part.is(Op::NonNeg) && value(part[0]) == -1);
      return value(part) != 0 || contains(part, Op::Mod) || !is_affine(part) ||
             (is_beside && std::ranges::any_of(loops_, is_compared));
    });
  }

  void scan(const For& loop) {
    const int64_t count = trips_of(*this, loop.lo, loop.hi);
    const bool is_fused = members_left_ > 0;
    const size_t members_before = std::exchange(members_left_, is_fused ? members_left_ - 1 : loop.members - 1);
    const bool is_uneven =
        contains(loop.hi, Op::Opaque) ||
        (!loops_.empty() && mentions(loop.hi - loop.lo, loops_.back().loop->var) && !contains(loop.hi, Op::Min));
    loops_.push_back({&loop, static_cast<double>(count), loop.kind, static_cast<double>(std::max(loop.width, count)),
                      is_uneven, is_fused});
    // The middle one of three is often a pivot.
    offsets_.push_back(count <= 3 && loop.kind != LoopKind::Vector ? 0 : std::max<int64_t>(count - 1, 0) / 2);
    loops_.back().middle = at[loop.var] = value(loop.lo) + offsets_.back();
    scan(loop.body);
    loops_.pop_back();
    offsets_.pop_back();
    members_left_ = members_before;
  }

  // The loops inside the one that moves keep their distance from their lower bounds.
  int64_t advance(size_t depth, int64_t direction) {
    const int64_t steps =
        std::clamp<int64_t>(static_cast<int64_t>(loops_[depth].trips) - 1 - offsets_[depth], 1, kSlopeSteps);
    at[loops_[depth].loop->var] += steps * direction;
    for (size_t inner = depth + 1; inner < loops_.size(); ++inner)
      at[loops_[inner].loop->var] = value(loops_[inner].loop->lo) + offsets_[inner];
    return steps;
  }

  void add(const Store& store) {
    SurveyedStore& result = survey_.stores.emplace_back(SurveyedStore{&store, loops_});
    result.is_reorderable = store.origin->statement.steps_take_lanes();
    std::set<std::string>& tables = survey_.arrays.index_tables;
    const auto is_table = [&](const Read& read) { return tables.contains(read.load->name); };
    if (nest_.buffers.at(store.buffer).kind == BufferKind::Let && std::ranges::all_of(reads_in(store.value), is_table))
      tables.insert(store.buffer);
    Exprs vars;
    for (const SurveyedLoop& loop : loops_) vars.push_back(loop.loop->var);
    StoreSurveyor surveyor(store, vars, *this, survey_.arrays);
    const Expr test = tests_on_data(store.predicate);
    result.branches =
        surveyor.loops_of(both(uncounted_, std::exchange(last_test_, test) != test ? test : boolean(true)));
    surveyor.run(result, std::exchange(uncounted_, boolean(true)), std::bind_front(&Surveyor::advance, this));
    // A partial tile in registers runs as a whole one.
    const auto memory = survey_.memories.find(store.buffer);
    const bool is_padded = memory != survey_.memories.end() && memory->second == Memory::Register;
    for (const Expr& guard : is_padded ? Exprs() : conjuncts(all_of(guards_))) surveyor.add_test(result, guard, 1, 1);
    for (const SurveyedLoop& loop : loops_) {
      if (!is_padded && loop.kind >= LoopKind::Vector && !(loop.loop->hi - loop.loop->lo).is(Op::Const))
        surveyor.add_test(result, lt(loop.loop->var, loop.loop->hi), 1, 1);
    }
    // A loop whose start moves takes what is inside it along.
    for (size_t inner = loops_.size(); inner-- > 0;) {
      LoopSet outer = 0;
      for (size_t depth = 0; depth < inner; ++depth)
        outer |= mentions(loops_[inner].loop->lo, vars[depth]) ? loop_bit(depth) : 0;
      const auto widen = [&](LoopSet& set) { set |= (set & loop_bit(inner)) != 0 ? outer : 0; };
      widen(result.branches);
      for (SurveyedAccess& access : result.accesses) widen(access.loops);
      for (SurveyedOperations& operations : result.operations) widen(operations.loops);
    }
  }

  const Nest& nest_;
  Survey survey_;
  std::vector<SurveyedLoop> loops_;
  std::vector<int64_t> offsets_;
  Exprs guards_;
  Expr uncounted_ = boolean(true);  // the first store under a test on data pays for it
  Expr last_test_ = boolean(true);
  size_t members_left_ = 0;
};

}  // namespace

int64_t Iteration::value(const Expr& e) const {
  if (e.is(Op::Const)) return e->value;
  if (e.is(Op::Var) && e.scalar() == Scalar::Index) {
    const auto found = at.find(e);
    return found != at.end() ? found->second : typical_size;
  }
  if (e.is(Op::Checked)) return value(as_unwrapped(e[0]));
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
  // Lanes run inside all other loops.
  auto inside = std::views::iota(size_t{0}, loops.size()) |
                std::views::filter([&](size_t each) { return each >= depth || loops[each].kind == LoopKind::Vector; });
  // Dimensions whose neighbours share lines, such as pixels and their channels, make one run.
  double run = access.element_bytes;
  double pieces = 1;
  double runs = 1;
  for (size_t d = 0; d < access.reach.size(); ++d) {
    double span = access.reach[d];
    double distinct = span;
    for (const size_t inner : inside) {
      span += std::abs(access.slopes[inner][d]) * std::max(loops[inner].trips - 1, 0.0);
      if (access.slopes[inner][d] != 0) distinct *= std::max(loops[inner].trips, 1.0);
    }
    const double stride = access.strides[d] * access.element_bytes;
    const bool is_dense = stride == access.element_bytes || (stride < line_bytes && access.strides.back() == 1);
    run += is_dense ? (span - 1) * stride : 0;
    (is_dense ? pieces : runs) *= std::min(span, distinct);
  }
  // A loop that moves along several dimensions still visits one place in each iteration.
  double visits = std::accumulate(access.reach.begin(), access.reach.end(), 1.0, std::multiplies());
  for (const size_t inner : inside) visits *= access.moves(inner) ? std::max(loops[inner].trips, 1.0) : 1;
  return access.reach.empty() ? run
                              : std::min(runs * std::min(std::ceil(run / line_bytes), pieces), visits) * line_bytes;
}

SurveyedStore survey_store(const Store& store, const Expr& condition, const Exprs& loops, const Iteration& at,
                           const SurveyedArrays& arrays) {
  SurveyedStore result{.loops = std::vector<SurveyedLoop>(loops.size())};
  Iteration moving = at;
  StoreSurveyor surveyor(store, loops, moving, arrays);
  surveyor.run(result, tests_on_data(condition), [&](size_t depth, int64_t direction) {
    moving.at[loops[depth]] += direction * kSlopeSteps;
    return kSlopeSteps;
  });
  result.branches = surveyor.loops_of(tests_on_data(condition));
  return result;
}

Survey survey(const Nest& nest, const TypicalSizes& typical) { return Surveyor(nest, typical).run(); }

}  // namespace plait
