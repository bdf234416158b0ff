// Loop bounds from constraints, by Fourier-Motzkin elimination.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/index.h"
#include "schedule/placed.h"

namespace plait {
namespace {

constexpr size_t kMostConstraints = 400;
constexpr int64_t kWidestDataRange = 1 << 24;

// Whether a stage that joined the loop counts it in a way of its own, and so cannot share the fusion's members.
bool is_shared_unfused(Plan& plan, const Expr& loop, const Fusion& fusion) {
  return std::ranges::any_of(plan.stages_in(loop), [&](const Stage* stage) {
    return std::ranges::none_of(stage->body.fusions,
                                [&](const Fusion& own) { return own.inner.var == fusion.inner.var; });
  });
}

// The loops of a fusion, if they count through it in order and nothing is placed between them.
std::optional<std::vector<FusedPiece>> orderly_pieces(Plan& plan, const Part& part, const Fusion& fusion,
                                                      const ExprSet& levels) {
  std::vector<FusedPiece> pieces;
  Expr rebuilt = 0;
  for (size_t i = 0; i < part.axes.size(); ++i) {
    const Expr& var = part.axes[i].var;
    if (!mentions(fusion.counter, var)) continue;
    const int64_t stride = factor_of(fusion.counter, var).value_or(0);
    const bool follows =
        pieces.empty() ||
        (part.axes[i - 1].var == pieces.back().var && !levels.contains(pieces.back().var) && stride > 0 &&
         pieces.back().stride % stride == 0 && part.axes[i].hi == pieces.back().stride / stride);
    // A pipeline or an rfactor needs the counter itself, which the members would not give.
    const bool is_needed = (part.pipelined && mentions(part.pipelined, var)) ||
                           std::ranges::any_of(part.iterators, [&](const Expr& e) { return mentions(e, var); });
    if (stride < 1 || !follows || is_needed || is_shared_unfused(plan, var, fusion)) return std::nullopt;
    pieces.push_back({var, stride, plan.marks[var].kind, plan.marks[var].binding});
    rebuilt = rebuilt + var * stride;
  }
  return rebuilt == fusion.counter && !pieces.empty() ? std::optional(pieces) : std::nullopt;
}

// Puts a fusion's members back in place of its pieces, and notes that they run as one.
void collapse(Plan& plan, Part& part, const Fusion& fusion, const std::vector<FusedPiece>& pieces,
              std::vector<Collapse>& collapses) {
  Exprs vars;
  LoopKind kind = LoopKind::Serial;
  for (const FusedPiece& piece : pieces) {
    vars.push_back(piece.var);
    if (piece.kind == LoopKind::Parallel || (piece.kind == LoopKind::Vector && kind == LoopKind::Serial))
      kind = piece.kind;
  }
  const auto first = part.axes.begin() + static_cast<ptrdiff_t>(part.position_of(vars[0]).value_or(0));
  part.axes.insert(part.axes.erase(first, first + static_cast<ptrdiff_t>(vars.size())), {fusion.outer, fusion.inner});
  std::erase_if(part.constraints, [&](const Expr& constraint) { return mentions_any(constraint, vars); });
  plan.marks[fusion.outer.var].kind = plan.marks[fusion.inner.var].kind = kind;
  plan.stand_ins[vars.back()] = fusion.inner.var;
  for (Collapse& larger : collapses) {
    const auto place = std::ranges::find(larger.members, vars[0]);
    if (place == larger.members.end()) continue;
    larger.members.insert(larger.members.erase(place), {fusion.outer.var, fusion.inner.var});
    return;
  }
  collapses.push_back({{fusion.outer.var, fusion.inner.var}, pieces, kind});
}

std::vector<Collapse> expand_fusions(Plan& plan, Part& part, const Facts& facts, const ExprSet& levels) {
  // An extent is needed before the fusion that defines it is reached.
  for (size_t i = 0; i < part.fusions.size(); ++i) {
    const Fusion fusion = part.fusions[i];
    const Expr width = fusion.inner.hi - fusion.inner.lo;
    const auto most = facts.highest(width);
    part.substitute({{fusion.extent, max(fusion.outer.hi - fusion.outer.lo, 0) *
                                         (most ? Expr(std::max<int64_t>(*most, 1)) : max(width, 0))}});
  }
  std::vector<Collapse> collapses;
  while (!part.fusions.empty()) {
    const Fusion fusion = part.fusions.back();
    part.fusions.pop_back();
    const auto width = facts.highest(fusion.inner.hi - fusion.inner.lo);
    auto pieces = orderly_pieces(plan, part, fusion, levels);
    const auto is_member = [&](const FusedPiece& piece) {
      return std::ranges::any_of(
          collapses, [&](const Collapse& other) { return std::ranges::count(other.members, piece.var) > 0; });
    };
    const bool inside_another = pieces && std::ranges::any_of(*pieces, is_member);
    if (pieces && (inside_another ? pieces->size() > 1 : (*pieces)[0].kind >= LoopKind::Vector)) pieces.reset();
    // Threads that divide their own number by constants can be told apart later. Many divisions slow the proof.
    if (pieces && width && !inside_another && part.fusions.size() < 2 && collapses.empty() &&
        is_thread((*pieces)[0].binding))
      pieces.reset();
    if (pieces && (pieces->size() == 1 || !width)) {
      collapse(plan, part, fusion, *pieces, collapses);
    } else if (width) {
      const int64_t n = std::max<int64_t>(*width, 1);
      part.substitute({{fusion.outer.var, fusion.outer.lo + fusion.counter / n},
                       {fusion.inner.var, fusion.inner.lo + fusion.counter % n}});
    } else {
      const std::string name = plain_name(fusion.extent->name);
      schedule_error(
          fmt::format("{} fuses loops whose extents are known only at run time, so it must keep its order", name),
          plan.marks[fusion.inner.var].where,
          "split it only by factors that divide each other, keep the parts adjacent, and place nothing between them; "
          "join stages with compute_with before the fuse; or give the sizes");
    }
  }
  return collapses;
}

// Where a constraint comes from. One that elimination made follows from the others, and may be dropped.
enum class Source : uint8_t {
  Given,
  Derived,
  Weakened,  // derived, with the most that its data can be in place of the data
  Data,      // derived, and it reads memory; it serves only a loop that nothing better bounds, such as a ragged tile's
};

// e >= 0.
struct Constraint {
  Expr e;
  Source source = Source::Given;
};

// The constant among the operands of a loop's bound, which is a `tighter` of them.
Expr constant_limit(const Expr& bound, Op tighter) {
  for (const Expr& limit : !bound ? Exprs() : bound.is(tighter) ? bound->args : Exprs{bound}) {
    if (limit.is(Op::Const)) return limit;
  }
  return {};
}

class Bounds {
 public:
  explicit Bounds(const Exprs& conditions) {
    for (const Expr& condition : conditions) add(condition, Source::Given);
  }

  // Gives the range of the innermost remaining loop, and removes it from the constraints.
  Range eliminate(const Expr& var) {
    std::vector<Limit> lowers;
    std::vector<Limit> uppers;
    std::vector<Constraint> tangled;
    for (const Constraint& constraint : std::exchange(open_, {})) {
      const auto factor = factor_of(constraint.e, var);
      if (factor.value_or(0) == 0) {
        (factor ? open_ : tangled).push_back(constraint);
        continue;
      }
      (*factor > 0 ? lowers : uppers).push_back({constraint.e - var * *factor, std::abs(*factor), constraint.source});
    }
    // A limit that this loop does not need may be all that ends one further out.
    for (const Limit& lower : lowers) {
      for (const Limit& upper : uppers)
        add_derived(lower.rest * upper.factor + upper.rest * lower.factor, std::max(lower.source, upper.source));
    }
    for (std::vector<Limit>* side : {&lowers, &uppers}) {
      if (std::ranges::any_of(*side, [](const Limit& limit) { return limit.source <= Source::Derived; }))
        std::erase_if(*side, [](const Limit& limit) { return limit.source == Source::Data; });
      else if (std::ranges::count(*side, Source::Data, &Limit::source) == 0)
        bounded_by_types.insert(var);
    }
    Range range{var};
    for (const auto& [rest, factor, source] : lowers)
      range.lo = range.lo ? max(range.lo, -(rest / factor)) : -(rest / factor);
    for (const auto& [rest, factor, source] : uppers)
      range.hi = range.hi ? min(range.hi, rest / factor + 1) : rest / factor + 1;
    for (const Constraint& constraint : tangled) {
      if (constraint.source == Source::Given) guards_.push_back(non_negative(constraint.e));
      const Source source = contains(constraint.e, Op::Load) ? Source::Weakened : constraint.source;
      const Expr most = extreme_over(constraint.e, {&range, 1}, Side::Highest);
      if (most) add_derived(most, source);
      // One with cases bounds no outer loop. Over the constant limits alone it may have none.
      if (!most || !contains(expand_extremes(non_negative(most)), Op::Or)) continue;
      const Range wider{var, constant_limit(range.lo, Op::Max), constant_limit(range.hi, Op::Min)};
      if (const Expr plainer = extreme_over(constraint.e, {&wider, 1}, Side::Highest)) add_derived(plainer, source);
    }
    if (open_.size() > kMostConstraints)
      throw Error(ErrorKind::Limit, "a statement's loop bounds are too intricate", {},
                  "use fewer skews and splits on it");
    return range;
  }

  Exprs guards() {
    for (const Constraint& constraint : open_) {
      if (constraint.source == Source::Given) guards_.push_back(non_negative(constraint.e));
    }
    return guards_;
  }

  ExprSet bounded_by_types;  // at one end, by nothing but the most that some data can be

 private:
  // factor * var + rest >= 0, or rest - factor * var >= 0.
  struct Limit {
    Expr rest;
    int64_t factor;
    Source source;
  };

  void add_derived(const Expr& e, Source source) {
    if (!contains(e, Op::Load)) return add(non_negative(e), std::clamp(source, Source::Derived, Source::Weakened));
    add(non_negative(e), Source::Data);
    if (const Expr timeless = extreme_over(e, {}, Side::Highest)) add(non_negative(timeless), Source::Weakened);
  }

  void add(const Expr& condition, Source source) {
    for (const Expr& part : conjuncts(condition)) {
      const Exprs pieces = conjuncts(expand_extremes(part));
      if (part.is(Op::IsZero)) {
        add(both(non_negative(part[0]), non_negative(-part[0])), source);
      } else if (std::ranges::all_of(pieces, [](const Expr& piece) { return piece.is(Op::NonNeg); })) {
        for (const Expr& piece : pieces) keep({piece[0], source});
      } else if (part.is(Op::NonNeg)) {
        keep({part[0], source});
      } else if (source == Source::Given) {
        guards_.push_back(part);
      }
    }
  }

  void keep(const Constraint& constraint) {
    for (Constraint& other : open_) {
      if (const auto gap = constant_difference(constraint.e, other.e)) {
        other = {*gap < 0 ? constraint.e : other.e, std::min(constraint.source, other.source)};
        return;
      }
    }
    open_.push_back(constraint);
  }

  std::vector<Constraint> open_;
  Exprs guards_;
};

}  // namespace

Placed place(Plan& plan, const Stage& stage, Part part, const std::vector<Range>& context, const ExprSet& levels) {
  Facts facts = plan.algorithm.signature.facts();
  for (const Range& loop : context) {
    if (part.position_of(loop.var)) {
      schedule_error(fmt::format("{} is computed inside the loop {}, which it also shares", plain_name(stage.name),
                                 plain_name(loop.var->name)),
                     stage.first_loop_directive.value_or(part.statement.where),
                     "remove the compute_at or the compute_with");
    }
    facts.bind(loop.var, loop.lo, loop.hi);
  }
  Placed placed{.stage = &stage,
                .path = context,
                .collapses = expand_fusions(plan, part, facts, levels),
                .attached = context.size(),
                .rank = stage.rank};

  const ExprMap<Expr> values = part.bindings();
  const Statement& statement = part.statement;
  Exprs tests;
  for (const Expr& test : conjuncts(statement.condition)) {
    part.constraints.push_back(substitute(affine_part(test), values));
    if (!is_affine(test)) tests.push_back(substitute(test, values));
  }
  Bounds bounds(part.constraints);
  std::vector<Range> own;
  const auto refuse = [&](const Expr& var) {
    schedule_error(fmt::format("the bounds of {} in {} depend on data that loops inside it choose",
                               part.axes[part.position_of(var).value_or(0)].name, plain_name(stage.name)),
                   stage.first_loop_directive.value_or(statement.where), "keep it inside those loops");
  };
  for (const Axis& axis : std::views::reverse(part.axes)) {
    const Range& range = own.emplace_back(bounds.eliminate(axis.var));
    if (!range.lo || !range.hi) refuse(axis.var);
  }
  for (const Range& loop : std::views::reverse(own)) {
    const Range& added = placed.path.emplace_back(Range{loop.var, facts.simplify(loop.lo), facts.simplify(loop.hi)});
    // All that a type can hold is a bound, but not one to loop over.
    if (bounds.bounded_by_types.contains(loop.var) && facts.lowest(added.hi - added.lo) > kWidestDataRange)
      refuse(loop.var);
    facts.bind(added.var, added.lo, added.hi);
  }
  placed.guards = conjuncts(facts.simplify(all_of(bounds.guards())));

  placed.store = {.buffer = statement.buffer,
                  .indices = substitute(statement.indices, values),
                  .value = substitute(statement.value, values),
                  .predicate = all_of(tests),
                  .atomic = stage.atomic && statement.reorderable,
                  .origin = std::make_shared<Origin>(Origin{statement, part.iterators, stage.role, context.size()})};
  placed.pipelined = part.pipelined;
  return placed;
}

}  // namespace plait
