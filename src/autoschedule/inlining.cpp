#include <algorithm>
#include <utility>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/rules.h"
#include "ir/facts.h"
#include "ir/index.h"
#include "lower/passes.h"
#include "normalize/form.h"
#include "poly/order.h"

namespace plait {
namespace {

// Computing a let again costs no more than storing and loading it, up to about this many instructions a use.
constexpr double kCheap = 2.5;
constexpr double kFewPoints = 0.1;
constexpr double kMostInlinedOperations = 400;
constexpr double kMostOperationsOfCopies = 1000;
// The search leaves a let with less of the kernel's work to the usual choice.
constexpr double kWorthTrying = 0.02;

// Up to this many steps, a reduction is as good as any other expression.
constexpr double kMostInlinedSteps = 49;

double pure_points(const Sketch& let) { return let.points() / let.points(let.statement->pure); }

// Whether a test fails in all but a few of a loop's iterations.
bool is_rare(const Expr& test, const Sketch& sketch) {
  return std::ranges::any_of(conjuncts(test), [&](const Expr& part) {
    const auto is_long = [&](const LoopSketch& loop) {
      return loop.trips > 2 * kShortLoop && mentions(part, loop.var);
    };
    return part.is(Op::IsZero) && std::ranges::any_of(sketch.loops, is_long);
  });
}

// `let` without what it does only in a row or a column, such as the ghost elements around a grid.
Sketch without_patches(Sketch let) {
  if (!contains(let.value, Op::IsZero)) return let;
  let.set_value(rewrite(let.value, [&](const Expr& e) { return e.is(Op::Select) && is_rare(e[0], let) ? e[2] : e; }));
  return let;
}

// The short loops inside the lanes are unrolled side by side, and their copies share equal reads.
std::vector<ExprMap<Expr>> copies_of(const Sketch& reader) {
  std::vector<ExprMap<Expr>> copies(1);
  for (const LoopSketch& loop : std::span(reader.loops).subspan(std::min<size_t>(reader.loops.size(), 1))) {
    if (!loop.is_pure || !is_short(loop) || copies.size() > kShortLoop) continue;
    const int64_t first = loop.range.lo ? loop.range.lo.integer().value_or(0) : 0;
    for (ExprMap<Expr>& copy : std::exchange(copies, {})) {
      for (int64_t i = 0; i < static_cast<int64_t>(loop.trips); ++i) copy[loop.var] = first + i, copies.push_back(copy);
    }
  }
  return copies;
}

// How many times each point of `let` would be computed if it were inlined.
double evaluations_per_point(const Sketch& let, const std::vector<Sketch*>& readers) {
  double evaluations = 0;
  for (const Sketch* reader : readers) {
    ExprSet seen;
    const size_t in_steps = reads_in(reader->value).size();
    const std::vector<Read> reads = reader->reads();
    const std::vector<ExprMap<Expr>> copies = copies_of(*reader);
    for (const Read& read : reads) {
      if (read.load->name != let.statement->buffer || is_rare(read.condition, *reader)) continue;
      auto times = static_cast<double>(std::ranges::count_if(
          copies, [&](const ExprMap<Expr>& copy) { return seen.insert(substitute(read.load, copy)).second; }));
      for (const LoopSketch& loop : reader->loops) {
        const bool is_in_start = static_cast<size_t>(&read - reads.data()) >= in_steps && !loop.is_pure;
        times *= is_in_start || copies[0].contains(loop.var) ? 1 : loop.trips;
      }
      for (const Range& fold : read.folds)
        times *= static_cast<double>(constant_difference(fold.hi, fold.lo).value_or(kTypicalSize));
      // The rows of a sparse matrix together read each entry once, however long they are taken to be.
      const auto is_ragged = [&](const Range& loop) {
        return loop.lo && contains(loop.hi, Op::Load) && mentions(read.load, loop.var);
      };
      // So does a read under a test, where each loop has a dimension to itself.
      const auto has_dimension = [&](const Range& loop) {
        return std::ranges::any_of(indices_of(read.load),
                                   [&](const Expr& index) { return normal::is_steady(index - loop.var); });
      };
      const bool is_once = std::ranges::any_of(reader->statement->loops, is_ragged) ||
                           (read.folds.empty() && std::ranges::all_of(reader->statement->loops, has_dimension));
      evaluations += is_once ? std::min(times, pure_points(let)) : times;
    }
  }
  return evaluations / pure_points(let);
}

bool has_few_steps(const Sketch& let) {
  const auto steps = std::span(let.loops).subspan(let.statement->pure);
  const auto is_written_out = [](const LoopSketch& loop) {
    return loop.is_constant && loop.trips <= kLongestWrittenOutReduction;
  };
  return std::ranges::all_of(steps, is_written_out) && let.points(let.statement->pure) <= kMostInlinedSteps;
}

// A let may turn out to be another name for an array, as padding does when nothing reads the border.
void see_through(const Draft& draft, Sketch& let) {
  if (!let.value.is(Op::Select)) return;
  Facts facts = draft.problem.algorithm.signature.facts();
  for (const LoopSketch& loop : let.loops) facts.bind(loop.var, loop.range.lo, loop.range.hi);
  if (const Expr value = facts.simplify(let.value); value.is(Op::Load)) let.set_value(value);
}

bool should_inline(Draft& draft, const Sketch& let, const std::vector<Sketch*>& readers, bool is_last_look) {
  if (!let.is_let || !let.is_named || !let.siblings.empty() || !has_few_steps(let) || readers.empty() ||
      !contraction_shapes(let, 0, draft.target).empty() || needs_register_tile(let, draft.target))
    return false;
  const bool is_view = let.value.is(Op::Load) && std::ranges::equal(indices_of(let.value), let.statement->indices);
  const auto is_unfit = [&](const Sketch* reader) {
    Statement rest = *reader->statement;
    rest.value = rest.target();
    const bool reads_elsewhere =
        std::ranges::any_of(reads_in(rest), [&](const Read& read) { return read.load->name == let.statement->buffer; });
    // A recurrence cannot have its loops tiled to suit a transposed read.
    const auto is_transposed = [&](const Expr& read) {
      return !let.loops.empty() && stride_along(read, let.loops.back().var) == Stride::Long;
    };
    return reads_elsewhere ||
           (reader->statement->outer > let.statement->outer && let.value.is(Op::Load) && is_transposed(let.value) &&
            !contains(let.value[0], Op::Load)) ||
           (!is_view && !contraction_shapes(*reader, 0, draft.target).empty()) ||
           reader->operations > kMostInlinedOperations ||
           let.work() / pure_points(let) * static_cast<double>(reader->loads_of(let.statement->buffer)) >
               kMostOperationsOfCopies;
  };
  if (let.operations > kMostInlinedOperations || std::ranges::any_of(readers, is_unfit)) return false;
  if (is_view) return true;
  // It takes the place of the product that it scales, so that the scales need not outlive their block of rows.
  const auto is_only_read_here = [&](const Sketch& other) {
    return other.is_let && other.is_reduction() && let.loads_of(other.statement->buffer) > 0 &&
           draft.readers_of(other).size() == 1 && !contraction_shapes(other, 0, draft.target).empty();
  };
  const auto is_stage = [&](const Expr& read) { return draft.problem.algorithm.buffers.at(read->name).is_internal(); };
  if (readers.size() > 1 && std::ranges::count_if(let.loads, is_stage) > 1 &&
      std::ranges::any_of(draft.sketches, is_only_read_here))
    return false;
  const double times = evaluations_per_point(let, readers);
  // A table or a value for a whole row is looked up for less than any arithmetic.
  const Sketch usual_let = without_patches(let);
  const double cost =
      (usual_let.work() / pure_points(let)) - (2 * let.points(let.statement->pure)) + (let.start != nullptr ? 2 : 0);
  const bool is_gathered = std::ranges::any_of(
      let.loads, [](const Expr& read) { return !std::ranges::all_of(indices_of(read), is_affine); });
  // A scatter has no lanes to compute it in.
  const auto scatters = [](const Sketch* reader) {
    return !std::ranges::all_of(reader->statement->indices, is_affine);
  };
  const auto has_no_lanes = [&](const Sketch* reader) {
    return scatters(reader) &&
           (!is_affine(reader->statement->indices.back()) ||
            (!reader->loops.empty() && is_short(reader->loops.back()))) &&
           (let.statement->outer == 0 || let.loops[0].var != reader->loops[0].var);
  };
  // Of a let that ragged rows read, most points may never be needed.
  if ((cost > kCheap || contains(let.value, Op::Select)) && !is_gathered && times > kFewPoints &&
      std::ranges::any_of(readers, has_no_lanes))
    return false;
  const bool is_cheap = !is_gathered && (cost <= 0 || std::ranges::none_of(readers, scatters)) && times <= 30 &&
                        cost * (times - 1) <= kCheap * (cost <= 1 ? times : 1) && usual_let.loads.size() <= 2;
  if (times > 1.1 && !is_cheap && !is_last_look) return false;
  const int64_t usual = times <= 1.1 || is_cheap ? 1 : 0;
  if (times > 30) return usual != 0;
  const bool is_in_doubt =
      (times > 1.1 || is_gathered || is_rewritten_later(draft, let)) && let.work() > kWorthTrying * draft.problem.work;
  // The cost sees well what it saves if each reader computes a point once, and less well what a stencil repeats.
  const double gain = usual == 0 && times <= static_cast<double>(readers.size()) ? kSlightGain : kClearGain;
  return draft.choose(let.name + ".inline", {usual, 1 - usual}, is_in_doubt ? gain : 0) != 0;
}

// Returns whether it inlined any.
bool inline_each(Draft& draft, bool is_last_look) {
  const size_t before = draft.directives.size();
  for (Sketch& let : draft.sketches) {
    if (!let.is_let || let.is_inlined) continue;
    see_through(draft, let);
    const std::vector<Sketch*> readers = draft.readers_of(let);
    if (let.is_known_ahead() || !should_inline(draft, let, readers, is_last_look)) continue;
    const auto add = [&] { draft.add(let.name, "inline"); };
    const bool is_doubtful = is_rewritten_later(draft, let);
    if (is_doubtful && (draft.target.family == Family::Gpu || let.work() < kWorthTrying * draft.problem.work)) continue;
    if (!is_doubtful && !draft.problem.is_wary) {
      add();
    } else if (!draft.attempt(add)) {
      continue;
    }
    let.is_inlined = true;
    Statement definition = *let.statement;
    definition.value = let.value;
    Statement start = let.start != nullptr ? *let.start : Statement();
    start.value = let.start_value;
    const auto inlined = [&](const Expr& e) {
      if (!e.is(Op::Load) || e->name != definition.buffer) return e;
      const Expr value =
          inline_read(e, let.start != nullptr ? &start : nullptr, definition, draft.problem.algorithm.buffers, "'");
      return value.is(Op::Inlined) ? value[0] : value;
    };
    for (Sketch* reader : readers) {
      if (reader->start_value) reader->start_value = rewrite(reader->start_value, inlined);
      reader->set_value(rewrite(reader->value, inlined));
    }
  }
  return draft.directives.size() > before;
}

}  // namespace

bool needs_register_tile(const Sketch& sketch, const Target& target) {
  const size_t pure = sketch.statement->pure;
  if (target.family == Family::Gpu || pure < 2 ||
      2 * sketch.points(pure) <= static_cast<double>(target.vector_registers))
    return false;
  const auto is_weight = [&](const Expr& read) {
    return stride_along(read, sketch.loops[pure - 1].var) == Stride::Unit &&
           !mentions(read, sketch.loops[pure - 2].var) &&
           std::ranges::all_of(std::span(sketch.loops).subspan(pure),
                               [&](const LoopSketch& step) { return mentions(read, step.var); });
  };
  return sketch.loops[pure - 1].trips > 2 * kShortLoop && sketch.loops[pure - 2].trips > kShortLoop &&
         std::ranges::any_of(sketch.loads, is_weight);
}

bool is_rewritten_later(const Draft& draft, const Sketch& let) {
  return std::ranges::any_of(let.sources, [&](const std::string& source) {
    return std::ranges::any_of(draft.sketches, [&](const Sketch& other) {
      // A let inside a loop is read only in the same iteration.
      return !other.is_let && other.statement->buffer == source && other.statement->order > let.statement->order &&
             loops_in_common(*let.statement, *other.statement) >= let.statement->outer;
    });
  });
}

void inline_cheap_lets(Draft& draft) {
  // Inlining one reader into another can make two reads of a let one.
  constexpr int kMostRounds = 6;
  inline_each(draft, false);
  join_siblings(draft, false);
  for (int round = 0; round < kMostRounds && inline_each(draft, false);) ++round;
  inline_each(draft, true);
}

}  // namespace plait
