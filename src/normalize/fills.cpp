// Fills that need no pass of their own.
//
// `o[r, c] = a[r, c]` and then `o[r, c] += o[r, c - 1]` are one pass: the recurrence computes what it starts from, and
// the fill keeps only the elements that the recurrence does not reach.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/check_algorithm.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

// A dearer value is better off in a pass of its own, which always has lanes.
constexpr int kTallestAbsorbedValue = 8;

bool is_plain_fill(const Form& form, const Statement& fill) {
  const auto own = std::span(fill.loops).subspan(fill.outer);
  const auto is_box = [](const Range& loop) { return is_steady(loop.lo) && is_steady(loop.hi); };
  return !form.is_let(fill) && is_true(fill.condition) && fill.indices == variables_of(own) &&
         std::ranges::all_of(own, is_box) && fill.value->height <= kTallestAbsorbedValue && !form.is_risky(fill) &&
         !contains(fill.value, Op::Reduce) && !has_slow_part(fill.value) && !reads(fill.value, fill.buffer);
}

// The elements that `sweep` writes, if they are a box and it writes each once.
std::optional<std::vector<Range>> box_written_by(const Statement& sweep, const Statement& fill) {
  const auto own = std::span(sweep.loops).subspan(fill.outer);
  if (own.size() != fill.indices.size() || !is_true(sweep.condition)) return std::nullopt;
  std::vector<Range> box;
  ExprSet used;
  for (size_t d = 0; d < own.size(); ++d) {
    const Expr& index = sweep.indices[d];
    const auto loop =
        std::ranges::find_if(own, [&](const Range& each) { return constant_difference(index, each.var).has_value(); });
    if (loop == own.end() || !is_steady(loop->lo) || !is_steady(loop->hi) || !used.insert(loop->var).second)
      return std::nullopt;
    box.push_back({fill.indices[d], loop->lo + index - loop->var, loop->hi + index - loop->var});
  }
  return box;
}

// Whether `read` can find an element that the sweep has yet to write.
bool may_read_ahead(const Form& form, const Statement& sweep, const StatementRead& read, size_t depth) {
  ExprMap<Expr> names;
  for (const Range& loop : std::span(sweep.loops).subspan(depth)) names[loop.var] = variable(loop.var->name + "'");
  const Exprs now = variables_of(sweep.loops);
  const Expr meets = all_equal(indices_of(read.load), substitute(sweep.indices, names));
  return !is_exact(meets) || !form.is_impossible({all_of({exact_part(form.domain(sweep, read)),
                                                          substitute(exact_part(form.domain(sweep)), names), meets,
                                                          precedes(sweep, now, sweep, substitute(now, names), true)})});
}

// The fill of all that lies around `box`: the start and the end of each dimension.
Statements borders_of(Form& form, Statement fill, const std::vector<Range>& box) {
  Statements borders;
  for (size_t d = 0; d < box.size(); ++d) {
    Range& loop = fill.loops[fill.outer + d];
    for (const bool is_start : {true, false}) {
      if (is_start ? loop.lo == box[d].lo : loop.hi == box[d].hi) continue;
      Statement& border = borders.emplace_back(fill);
      Range& part = border.loops[fill.outer + d];
      is_start ? part.hi = min(loop.hi, box[d].lo) : part.lo = max(loop.lo, box[d].hi);
      if (borders.size() == 1) continue;
      border.stage = form.unique(plain_name(fill.stage) + "_edge");
      ExprMap<Expr> names;
      for (const Range& each : box) names[each.var] = form.new_loop(each.var);
      form.substitute(border, names);
    }
    loop = box[d];
  }
  return borders;
}

void absorb(Form& form, size_t first, size_t second, size_t end) {
  Statement& fill = form.statements()[first];
  Statement& sweep = form.statements()[second];
  const auto box = box_written_by(sweep, fill);
  const auto is_hazard = [&](const StatementRead& read) {
    return read.load->name == fill.buffer && read.load != sweep.target() &&
           may_read_ahead(form, sweep, read, fill.outer);
  };
  const auto changes_value = [&](const Statement& other) { return reads(fill.value, other.buffer); };
  if (!box || std::ranges::any_of(std::span(form.statements()).first(end).subspan(first + 1), changes_value) ||
      std::ranges::any_of(reads_in(sweep), is_hazard))
    return;
  const auto own = std::span(fill.loops).subspan(fill.outer);
  const auto is_within = [](const Range& whole, const Range& part) {
    return constant_difference(part.lo, whole.lo) >= 0 && constant_difference(whole.hi, part.hi) >= 0;
  };
  if (!std::ranges::equal(own, *box, is_within)) return;
  ExprMap<Expr> element;
  for (size_t d = 0; d < own.size(); ++d) element[own[d].var] = sweep.indices[d];
  sweep.value = substitute(sweep.value, sweep.target(), substitute(fill.value, element));
  sweep.combine.reset();
  sweep.reorderable = false;
  const Statements rest = borders_of(form, fill, *box);
  const auto place = form.statements().erase(form.statements().begin() + static_cast<ptrdiff_t>(first));
  form.statements().insert(place, rest.begin(), rest.end());
}

}  // namespace

void drop_dead_fills(Form& form) {
  Statements& all = form.statements();
  for (size_t position = all.size(); position-- > 0;) {
    const Statement& fill = all[position];
    const Buffer& array = form.buffer(fill.buffer);
    if (!fill.value.is(Op::Const) || array.dimensions.empty() || form.is_let(fill) || array.kind == BufferKind::InOut)
      continue;
    const std::vector<size_t> users = form.users(fill.buffer);
    const auto is_overwrite = [&](size_t user) {
      return all[user].buffer == fill.buffer && !reads(all[user], fill.buffer);
    };
    // The first write of an array shows through only where no later one is sure to have replaced it.
    if (users[0] != position || users.size() < 2 || !std::ranges::any_of(std::span(users).subspan(1), is_overwrite) ||
        form.is_risky(fill) || !is_written_without(form.algorithm, fill))
      continue;
    all.erase(all.begin() + static_cast<ptrdiff_t>(position));
  }
  form.tidy();
}

void absorb_fills(Form& form) {
  const Statements& all = form.statements();
  for (size_t first = all.size(); first-- > 0;) {
    const Statement& fill = all[first];
    if (!is_plain_fill(form, fill)) continue;
    const std::vector<size_t> users = form.users(fill.buffer);
    const auto next = std::ranges::upper_bound(users, first);
    if (next == users.end()) continue;
    const Statement& sweep = all[*next];
    size_t end = *next + 1;
    while (end < all.size() && loops_in_common(sweep, all[end]) > fill.outer) ++end;
    if (sweep.buffer == fill.buffer && sweep.is_relaxed == fill.is_relaxed && sweep.outer > fill.outer &&
        loops_in_common(fill, sweep) == fill.outer && (next + 1 == users.end() || *(next + 1) >= end))
      absorb(form, first, *next, end);
  }
  form.tidy();
}

}  // namespace plait::normal
