#include <algorithm>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/rules.h"
#include "ir/facts.h"
#include "ir/index.h"

namespace plait {
namespace {

// Computing a let again costs no more than storing and loading it, up to about this many instructions a use.
constexpr double kCheap = 2.5;
constexpr double kMostInlinedOperations = 400;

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

// A let may turn out to be another name for an array, as padding does when nothing reads the border.
void see_through(const Draft& draft, Sketch& let) {
  if (!let.value.is(Op::Select)) return;
  Facts facts = draft.problem.algorithm.signature.facts();
  for (const LoopSketch& loop : let.loops) facts.bind(loop.var, loop.range.lo, loop.range.hi);
  if (const Expr value = facts.simplify(let.value); value.is(Op::Load)) let.set_value(value);
}

bool should_inline(Draft& draft, const Sketch& let, const std::vector<Sketch*>& readers, bool is_last_look) {
  if (!let.is_let || !let.is_named || let.start != nullptr || readers.empty() || is_rewritten_later(draft, let))
    return false;
  const bool is_view = let.value.is(Op::Load) && std::ranges::equal(indices_of(let.value), let.statement->indices);
  const auto is_unfit = [&](const Sketch* reader) {
    Statement rest = *reader->statement;
    rest.value = rest.target();
    const bool reads_elsewhere =
        std::ranges::any_of(reads_in(rest), [&](const Read& read) { return read.load->name == let.statement->buffer; });
    return reads_elsewhere || (!is_view && !contraction_shapes(*reader, 0, draft.target).empty()) ||
           reader->operations > kMostInlinedOperations;
  };
  if (let.operations > kMostInlinedOperations || std::ranges::any_of(readers, is_unfit)) return false;
  if (is_view) return true;
  const double times = evaluations_per_point(let, readers);
  // A table or a value for a whole row is looked up for less than any arithmetic.
  const double cost = let.operations + static_cast<double>(let.loads.size()) - 1;
  const bool is_gathered = std::ranges::any_of(
      let.loads, [](const Expr& read) { return !std::ranges::all_of(indices_of(read), is_affine); });
  const bool is_cheap =
      !is_gathered && times <= 30 && cost * (times - 1) <= kCheap * (cost <= 1 ? times : 1) && let.loads.size() <= 2;
  if (times > 1.1 && !is_cheap && !is_last_look) return false;
  const int64_t usual = times <= 1.1 || is_cheap ? 1 : 0;
  return (times > 30 ? usual : draft.choose(let.name + ".inline", {usual, 1 - usual})) != 0;
}

void inline_each(Draft& draft, bool is_last_look) {
  for (Sketch& let : draft.sketches) {
    if (!let.is_let || let.is_inlined) continue;
    see_through(draft, let);
    const std::vector<Sketch*> readers = draft.readers_of(let);
    if (!should_inline(draft, let, readers, is_last_look)) continue;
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

}  // namespace

bool is_rewritten_later(const Draft& draft, const Sketch& let) {
  return std::ranges::any_of(let.loads, [&](const Expr& read) {
    return std::ranges::any_of(draft.sketches, [&](const Sketch& other) {
      return !other.is_let && other.statement->buffer == read->name &&
             (other.statement->order > let.statement->order || let.statement->outer > 0);
    });
  });
}

void inline_cheap_lets(Draft& draft) {
  // Inlining one reader into another can make two reads of a let one.
  inline_each(draft, false);
  inline_each(draft, true);
}

}  // namespace plait
