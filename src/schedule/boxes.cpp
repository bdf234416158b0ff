#include <algorithm>

#include "ir/index.h"
#include "schedule/placed.h"

namespace plait {
namespace {

// A bound on `index`, tightened by those tests in `condition` that compare it with something fixed.
Expr bound_under(const Expr& index, std::span<const Range> loops, const Expr& condition, Side side) {
  Expr bound = extreme_over(index, loops, side);
  const Exprs vars = variables_of(loops);
  for (const Expr& test : conjuncts(condition)) {
    if (!test.is(Op::NonNeg) || !mentions_any(index, vars)) continue;
    const Expr limit = side == Side::Lowest ? index - test[0] : index + test[0];
    if (mentions_any(limit, vars) || !is_affine(limit)) continue;
    bound = !bound ? limit : lift_extremes(side == Side::Lowest ? max(bound, limit) : min(bound, limit));
  }
  return bound;
}

// Indices that differ only by constants. Bounding just the outermost two keeps a chain of stencils' boxes simple.
struct Taps {
  Expr first;
  Expr last;
  std::vector<Range> loops;
  Expr condition;
};

void add_tap(std::vector<Taps>& groups, const Expr& index, std::span<const Range> loops, const Expr& condition) {
  const auto is_same = [](const Range& a, const Range& b) { return a.var == b.var && a.lo == b.lo && a.hi == b.hi; };
  for (Taps& taps : groups) {
    const auto offset = constant_difference(index, taps.first);
    if (!offset || taps.condition != condition || !std::ranges::equal(taps.loops, loops, is_same)) continue;
    if (*offset < 0) taps.first = index;
    if (constant_difference(index, taps.last) > 0) taps.last = index;
    return;
  }
  groups.push_back({index, index, {loops.begin(), loops.end()}, condition});
}

// Each user's range leaves out what its own outer loops imply, and the shared ones may be wider. This gives `hull`, a
// bound on the loop at `depth`, those of one user's limits that hold for all.
Expr tightened(Expr hull, Side side, std::span<const Placed* const> users, size_t depth, const Facts& outside) {
  const bool upper = side == Side::Highest;
  const Op tighter = upper ? Op::Min : Op::Max;
  const auto bound_of = [&](const Placed* user) { return upper ? user->path[depth].hi : user->path[depth].lo; };
  const auto keeps_to = [&](const Expr& bound, const Expr& limit) {
    return upper ? le(bound, limit) : le(limit, bound);
  };
  ExprSet tried;
  for (const Placed* source : users) {
    const Expr own = bound_of(source);
    for (const Expr& limit : own.is(tighter) ? own->args : Exprs{own}) {
      if (!tried.insert(limit).second || !is_affine(limit) || outside.proves(keeps_to(hull, limit))) continue;
      const auto holds_for = [&](const Placed* user) {
        Facts facts = outside;
        facts.assume(inside(std::span(user->path).first(depth)));
        return facts.proves(keeps_to(bound_of(user), limit));
      };
      if (std::ranges::all_of(users, holds_for)) hull = apply(tighter, {hull, limit});
    }
  }
  return hull;
}

}  // namespace

void Placed::for_each_read(const std::string& buffer, const ReadAction& action) const {
  const auto scan = [&](const Expr& e, size_t depth, const Expr& known) {
    if (!e || !reads(e, buffer)) return;
    for (const Read& read : reads_in(e)) {
      if (read.load->name != buffer) continue;
      std::vector<Range> loops(path.begin(), path.begin() + static_cast<ptrdiff_t>(depth));
      loops.insert(loops.end(), read.folds.begin(), read.folds.end());
      action(indices_of(read.load), loops, both(known, read.condition));
    }
  };
  for (size_t depth = 0; depth < path.size(); ++depth) {
    scan(path[depth].lo, depth, boolean(true));
    scan(path[depth].hi, depth, boolean(true));
  }
  const Expr guard = all_of(guards);
  scan(guard, path.size(), boolean(true));
  scan(store.predicate, path.size(), guard);
  for (const Expr& index : store.indices) scan(index, path.size(), guard);
  scan(store.value, path.size(), guard);
}

std::set<std::string> Placed::buffers() const {
  std::set<std::string> names = {store.buffer};
  Exprs all = store.indices;
  all.insert(all.end(), {store.value, store.predicate, all_of(guards)});
  for (const Range& loop : path) all.insert(all.end(), {loop.lo, loop.hi});
  for (const Expr& e : all) {
    if (!e) continue;
    visit(e, [&](const Expr& node) {
      if (node.is(Op::Load)) names.insert(node->name);
      return contains(node, Op::Load);
    });
  }
  return names;
}

Box box_of(const std::string& buffer, const PlacedList& users, size_t depth, Touch touch) {
  std::vector<std::vector<Taps>> dimensions;
  const auto include = [&](const Exprs& cell, std::span<const Range> loops, const Expr& condition) {
    dimensions.resize(cell.size());
    loops = loops.subspan(std::min(depth, loops.size()));
    for (size_t d = 0; d < cell.size(); ++d) add_tap(dimensions[d], cell[d], loops, condition);
  };
  for (const Placed* user : users) {
    if (user->unsplit && depth <= user->attached) user = user->unsplit.get();
    if (touch != Touch::Writes) user->for_each_read(buffer, include);
    if (touch != Touch::Reads && user->store.buffer == buffer && user->store.value)
      include(user->store.indices, user->path, all_of(user->guards));
  }
  Box box(dimensions.size());
  for (size_t d = 0; d < box.size(); ++d) {
    for (const Taps& taps : dimensions[d]) {
      const bool is_first = &taps == dimensions[d].data();
      const Expr lo = bound_under(taps.first, taps.loops, taps.condition, Side::Lowest);
      const Expr last = bound_under(taps.last, taps.loops, taps.condition, Side::Highest);
      const Expr hi = last ? lift_extremes(last + 1) : last;
      Range& range = box[d];
      range.lo = is_first ? lo : lo && range.lo ? min(range.lo, lo) : Expr();
      range.hi = is_first ? hi : hi && range.hi ? max(range.hi, hi) : Expr();
    }
  }
  return box;
}

Box simplified(Box box, const Facts& facts) {
  for (Range& range : box) {
    if (range.lo) range.lo = facts.simplify(range.lo);
    if (range.hi) range.hi = facts.simplify(range.hi);
  }
  return box;
}

Expr steady_corner(const Range& range, const Facts& facts) {
  const auto most = range.lo.is(Op::Max) ? facts.highest(range.hi - range.lo) : std::nullopt;
  for (const Expr& corner : most ? range.lo->args : Exprs()) {
    if (facts.proves(le(range.hi - corner, *most))) return corner;
  }
  return range.lo;
}

Range common_loop(std::span<const Placed* const> users, size_t depth, const Facts& outside) {
  Range hull = users[0]->path[depth];
  bool differs = false;
  for (const Placed* user : users) {
    differs = differs || user->path[depth].lo != hull.lo || user->path[depth].hi != hull.hi;
    hull.lo = min(hull.lo, user->path[depth].lo);
    hull.hi = max(hull.hi, user->path[depth].hi);
  }
  if (!differs) return hull;
  return {hull.var, tightened(outside.simplify(hull.lo), Side::Lowest, users, depth, outside),
          tightened(outside.simplify(hull.hi), Side::Highest, users, depth, outside)};
}

std::vector<Range> common_loops(const PlacedList& users, size_t depth, Facts& facts) {
  std::vector<Range> loops;
  for (size_t i = 0; i < depth; ++i) {
    const Range loop = common_loop(users, i, facts);
    facts.bind(loop.var, loop.lo, loop.hi);
    loops.push_back(loop);
  }
  return loops;
}

size_t shared_depth(const PlacedList& users) {
  size_t depth = users[0]->path.size();
  for (const Placed* user : users) {
    const auto apart = std::ranges::mismatch(user->path, users[0]->path, {}, &Range::var, &Range::var).in1;
    depth = std::min<size_t>(depth, apart - user->path.begin());
  }
  return depth;
}

bool is_inside(const Placed& placed, const Exprs& loops) {
  return std::ranges::mismatch(loops, placed.path, {}, {}, &Range::var).in1 == loops.end();
}

}  // namespace plait
