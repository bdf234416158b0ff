// `d[y + r] += g[y] * w[r]` becomes, for each element Y, the updates of r with y = Y - r, in their old order.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

// With a longer window, the scatter already runs along rows, and a gather would spend long at its ragged ends.
constexpr int64_t kLongestScatteredWindow = 64;

struct Clamp {
  Expr raw;
  Expr lo;
  Expr hi;
};

std::optional<Clamp> as_clamp(const Expr& index) {
  Clamp clamp{index};
  while ((clamp.raw.is(Op::Min) || clamp.raw.is(Op::Max)) && clamp.raw->args.size() == 2) {
    const size_t limit = is_steady(clamp.raw[0]) ? 0 : 1;
    Expr& side = clamp.raw.is(Op::Min) ? clamp.hi : clamp.lo;
    if (side || !is_steady(clamp.raw[limit])) return std::nullopt;
    side = clamp.raw[limit];
    clamp.raw = Expr(clamp.raw[1 - limit]);
  }
  return clamp.lo && clamp.hi ? std::optional(clamp) : std::nullopt;
}

class Gatherer {
 public:
  Gatherer(Form& form, Statement statement, size_t depth) : form_(form), s_(std::move(statement)), depth_(depth) {}

  // The gather, and after it the scatters that clamps leave at the edges.
  Statements run() {
    const auto is_other_cell = [&](const Read& read) {
      return read.load->name == s_.buffer && read.load != s_.target();
    };
    const auto is_moving = [](const Range& loop) { return !is_steady(loop.lo) || !is_steady(loop.hi); };
    if (!reads(s_.value, s_.buffer) || std::ranges::any_of(reads_in(s_), is_other_cell) ||
        std::ranges::any_of(own(), is_moving) || !std::ranges::all_of(s_.indices, is_exact))
      return {};
    for (size_t d = 0; d < s_.indices.size(); ++d) cut_edges(d);
    bool changed = false;
    for (size_t d = 0; d < s_.indices.size(); ++d) {
      const auto moves = [&](const Range& loop) { return mentions(s_.indices[d], loop.var); };
      if (std::ranges::count_if(own(), moves) < 2) continue;
      if (!restate(d)) return {};
      changed = true;
    }
    s_.outer = s_.pure = s_.loops.size();
    edges_.insert(edges_.begin(), s_);
    return changed ? edges_ : Statements();
  }

 private:
  [[nodiscard]] std::span<const Range> own() const { return std::span(s_.loops).subspan(depth_); }

  // The elements at the ends of a clamp get updates of their own. Those between get just one for each step.
  void cut_edges(size_t d) {
    const Expr index = s_.indices[d];
    const auto clamp = as_clamp(index);
    const Expr far = clamp ? extreme_over(clamp->raw, own(), Side::Highest) : Expr();
    if (!far) return;
    const Expr is_thin = le(clamp->hi, clamp->lo);
    for (const Expr& test :
         {le(clamp->raw, select(is_thin, far, clamp->lo)), both(negate(is_thin), le(clamp->hi, clamp->raw))}) {
      Statement& edge = edges_.emplace_back(s_);
      edge.stage = form_.unique(plain_name(s_.stage) + "_edge");
      edge.condition = both(test, edge.condition);
      ExprMap<Expr> names;
      for (const Range& loop : own()) names[loop.var] = form_.new_loop(loop.var);
      form_.substitute(edge, names);
      form_.edges.insert(edge.stage);
    }
    s_.condition = both(within(clamp->raw, clamp->lo + 1, clamp->hi), s_.condition);
    s_.transform([&](const Expr& e) { return substitute(e, index, clamp->raw); });
  }

  [[nodiscard]] size_t position_of(const Expr& var) const {
    return std::ranges::find(s_.loops, var, &Range::var) - s_.loops.begin();
  }

  void replace(const Expr& var, const Expr& value) {
    s_.transform([&](const Expr& e) { return substitute(e, var, value); });
  }

  bool restate(size_t d) {
    std::vector<Range> movers;
    std::ranges::copy_if(own(), std::back_inserter(movers),
                         [&](const Range& loop) { return mentions(s_.indices[d], loop.var); });
    const auto length = [](const Range& loop) { return constant_difference(loop.hi, loop.lo).value_or(kUnbounded); };
    const auto factor = [&](const Range& loop) { return factor_of(s_.indices[d], loop.var).value_or(0); };
    std::ranges::stable_sort(movers, std::greater{},
                             [&](const Range& loop) { return std::pair(std::abs(factor(loop)), length(loop)); });
    const Range along = movers[0];
    Range window = movers[1];
    const int64_t stride = factor(along);
    const auto is_shared = [&](const Expr& index) {
      return index != s_.indices[d] && mentions_any(index, {along.var, window.var});
    };
    if (movers.size() > 2 || stride < 1 || std::abs(factor(window)) != 1 ||
        std::ranges::any_of(s_.indices, is_shared) ||
        (length(window) > kLongestScatteredWindow && length(window) != kUnbounded))
      return false;
    const int64_t sign = factor(window);
    if (stride > 1) {
      // Each remainder of the window is a phase, whose elements no other reaches.
      if (length(window) == kUnbounded || length(window) <= stride) return length(window) <= stride;
      const Range phase{variable(form_.unique("phase")), 0, stride, window.reversed};
      const Range turns{form_.new_loop(window.var), 0, divide_up(length(window), stride), window.reversed};
      const size_t place = position_of(window.var);
      s_.loops[place] = phase;
      s_.loops.insert(s_.loops.begin() + static_cast<ptrdiff_t>(place), turns);
      if (length(window) % stride != 0) s_.condition = both(lt(window.var, window.hi), s_.condition);
      replace(window.var, window.lo + turns.var * stride + phase.var);
      window = turns;
    }
    const Expr sum = along.var + window.var * sign;
    const std::array pair = {along, window};
    Range element{form_.new_loop(along.var), extreme_over(sum, pair, Side::Lowest),
                  extreme_over(sum, pair, Side::Highest) + 1};
    // The window now counts through the iterations that `along` did.
    const size_t first = position_of(along.var);
    const size_t second = position_of(window.var);
    if (first < second) s_.loops[first] = {window.var, window.lo, window.hi, along.reversed != (sign > 0)};
    s_.loops.erase(s_.loops.begin() + static_cast<ptrdiff_t>(first < second ? second : first));
    s_.condition = both(inside({&along, 1}), s_.condition);
    replace(along.var, element.var - window.var * sign);
    // Tests on the element alone, such as those that cut off the edges, bound it.
    Exprs tests = conjuncts(both(inside({&element, 1}), s_.condition));
    std::erase_if(tests, [&](const Expr& test) { return !is_steady(substitute(test, element.var, 0)); });
    if (const auto box = box_of(all_of(tests), {element.var})) element = box->loops[0];
    s_.condition = form_.unless_implied(inside({&element, 1}), s_.condition);
    s_.loops.insert(s_.loops.begin() + static_cast<ptrdiff_t>(depth_), element);
    return true;
  }

  Form& form_;
  Statement s_;
  size_t depth_;
  Statements edges_;
};

}  // namespace

bool gather_scatters(Form& form) {
  bool changed = false;
  Statements& all = form.statements();
  for (size_t position = 0; position < all.size(); ++position) {
    const size_t depth = form.shared_depth(position);
    if (form.is_let(all[position]) || depth >= all[position].outer || form.edges.contains(all[position].stage))
      continue;
    Statements parts = Gatherer(form, all[position], depth).run();
    // It pays only if the gather's loops then become its dimensions and steps.
    if (parts.empty() || !own_loops_from(form, parts[0], depth)) continue;
    all.insert(all.erase(all.begin() + static_cast<ptrdiff_t>(position)), parts.begin(), parts.end());
    changed = true;
  }
  if (changed) form.tidy();
  return changed;
}

}  // namespace plait::normal
