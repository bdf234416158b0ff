// A product of a matrix with itself is the same on both sides of its diagonal, bit for bit, so one side is computed.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

// With fewer steps or rows, mirroring a result costs about as much as computing it.
constexpr int64_t kFewestMirroredSteps = 128;
constexpr int64_t kFewestMirroredRows = 96;

Expr with_factors_sorted(const Expr& whole) {
  return rewrite(whole, [](const Expr& e) {
    const bool commutes = (e.is(Op::Mul) || e.is(Op::Fma)) && e.scalar() != Scalar::Index;
    if (!commutes || e[0]->hash <= e[1]->hash) return e;
    Node swapped = *e;
    std::swap(swapped.args[0], swapped.args[1]);
    return seal(std::move(swapped));
  });
}

// The assignment that computes the lower half of `host`, which is changed to read that.
std::optional<Statement> lower_half(Form& form, Statement& host) {
  if (!host.value.is(Op::Reduce) || host.loops.size() < 2 || host.outer > 0 || form.is_risky(host) ||
      reads(host.value, host.buffer))
    return std::nullopt;
  const Exprs vars = variables_of(host.loops);
  const Expr& row = vars[vars.size() - 2];
  const Expr& column = vars.back();
  const Expr mirrored = substitute(host.value, {{row, column}, {column, row}});
  const auto is_short = [](const Range& loop, int64_t fewest) {
    return constant_difference(loop.hi, loop.lo).value_or(fewest) < fewest;
  };
  if (mirrored == host.value || with_factors_sorted(mirrored) != with_factors_sorted(host.value) ||
      is_short(Reduction(host.value).loops[0], kFewestMirroredSteps))
    return std::nullopt;
  const auto box = box_of(form.domain(host), vars);
  const auto is_plain = [](const Range& loop) { return loop.lo == 0 && is_steady(loop.hi); };
  if (!box || !is_steady(box->test) || !std::ranges::all_of(box->loops, is_plain) ||
      box->loops.back().hi != box->loops[vars.size() - 2].hi || is_short(box->loops.back(), kFewestMirroredRows))
    return std::nullopt;
  Buffer half{.name = form.unique(plain_name(host.stage) + "_half"),
              .scalar = host.value.scalar(),
              .kind = BufferKind::Var,
              .where = host.where};
  Statement lower{.stage = half.name,
                  .where = host.where,
                  .loops = box->loops,
                  .pure = vars.size(),
                  .condition = box->test,
                  .buffer = half.name,
                  .indices = vars,
                  .value = host.value,
                  .is_relaxed = host.is_relaxed};
  ExprMap<Expr> own;
  for (const Range& loop : box->loops) {
    half.dimensions.push_back(plain_name(loop.var->name));
    half.extents.push_back(max(loop.hi, 0));
    own[loop.var] = form.new_loop(loop.var);
  }
  lower.loops.back().hi = row + 1;
  const Expr below = lower.target();
  host.value = select(le(column, row), below, substitute(below, {{row, column}, {column, row}}));
  form.algorithm.buffers[half.name] = half;
  form.substitute(lower, own);
  return lower;
}

}  // namespace

void mirror_products(Form& form) {
  Statements& all = form.statements();
  for (size_t position = all.size(); position-- > 0;) {
    if (auto lower = lower_half(form, all[position]))
      all.insert(all.begin() + static_cast<ptrdiff_t>(position), *std::move(lower));
  }
  form.tidy();
}

}  // namespace plait::normal
