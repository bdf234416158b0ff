// `for c { total[r] += a[r, c]; out[r, c] = total[r] }` is the scan of each row, as `for r, c` would say. A loop around
// whole arrays goes inside theirs wherever each element depends on itself alone.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

class Interchange {
 public:
  // The loop of steps is at `depth`, and `body` is all that it holds.
  Interchange(Form& form, std::span<Statement> body, size_t depth)
      : form_(form), body_(body), depth_(depth), steps_(body[0].loops[depth]), names_(body.size()) {}

  bool run() {
    const auto seed = std::ranges::find_if(body_, [&](const Statement& each) { return !form_.is_let(each); });
    if (seed == body_.end() || seed->loops.size() == depth_ + 1 || form_.is_risky(inside({&steps_, 1})) ||
        !std::ranges::all_of(body_, [&](const Statement& each) { return is_fit(each, seed->loops.size()); }))
      return false;
    for (const Range& loop : inner_loops(*seed)) {
      if (!is_steady(loop.lo) || !is_steady(loop.hi)) return false;
      rows_.push_back({names_[seed - body_.begin()][loop.var] = form_.new_loop(loop.var), loop.lo, loop.hi});
    }
    note_accesses(seed - body_.begin());
    // Each round finds the loops of at least one more statement.
    for (size_t round = 1; round < body_.size(); ++round) {
      for (size_t i = 0; i < body_.size(); ++i) match_loops(i);
    }
    for (size_t i = 0; i < body_.size(); ++i) {
      if (names_[i].empty() || !runs_over_rows(i) || !keeps_to_its_row(i)) return false;
    }
    const auto is_column = [&](const Expr& access) {
      const Exprs cell = indices_of(access);
      return mentions(access, rows_.back().var) && !mentions(cell.back(), rows_.back().var) &&
             mentions(cell.back(), steps_.var);
    };
    if (body_.size() == 1 && std::ranges::none_of(accesses_, is_column)) return false;
    commit();
    return true;
  }

 private:
  [[nodiscard]] std::span<const Range> inner_loops(const Statement& statement) const {
    return std::span(statement.loops).subspan(depth_ + 1);
  }

  [[nodiscard]] bool is_fit(const Statement& statement, size_t loops) const {
    if (statement.loops.size() != loops) return false;
    if (!form_.is_let(statement)) return form_.buffer(statement.buffer).leading.size() <= depth_;
    return !form_.is_risky(statement) &&
           &form_.statements()[form_.users(statement.buffer).back()] < std::to_address(body_.end());
  }

  void note_accesses(size_t i) {
    for (const Read& access : accesses_in(body_[i])) accesses_.push_back(substitute(access.load, names_[i]));
  }

  // An array that it shares with a matched statement says which row each of its loops is.
  void match_loops(size_t i) {
    if (!names_[i].empty()) return;
    ExprMap<Expr> names;
    for (const Read& access : accesses_in(body_[i])) {
      const Expr& own = access.load;
      const auto known = std::ranges::find(accesses_, own->name, [](const Expr& each) { return each->name; });
      if (known == accesses_.end() || std::ranges::count(body_, own->name, &Statement::buffer) == 0) continue;
      for (size_t d = 0; d + 1 < own->args.size(); ++d) {
        const auto is_row = [&](const Range& row) { return constant_difference((*known)[d], row.var).has_value(); };
        for (const Range& loop : std::ranges::any_of(rows_, is_row) ? inner_loops(body_[i]) : std::span<Range>()) {
          if (const auto shift = constant_difference(own[d], loop.var))
            names.try_emplace(loop.var, (*known)[d] - *shift);
        }
      }
    }
    if (names.size() < rows_.size()) return;
    names_[i] = std::move(names);
    note_accesses(i);
  }

  [[nodiscard]] bool runs_over_rows(size_t i) const {
    const Statement& statement = body_[i];
    const auto has_loop = [&](const Range& row) {
      return std::ranges::any_of(inner_loops(statement), [&](const Range& loop) {
        const auto shift = constant_difference(names_[i].at(loop.var), row.var);
        return shift && (!loop.lo || (loop.lo == row.lo + *shift && loop.hi == row.hi + *shift));
      });
    };
    const Expr runs = all_of({exact_part(inside(std::span(statement.loops).first(depth_ + 1))), inside(rows_)});
    return std::ranges::all_of(rows_, has_loop) &&
           form_.implies(runs, substitute(all_of(form_.buffer(statement.buffer).defined_where), names_[i]));
  }

  [[nodiscard]] bool keeps_to_its_row(size_t i) const {
    const Expr target = substitute(body_[i].target(), names_[i]);
    const auto is_kept = [&](const Range& row) {
      const auto index = std::ranges::find_if(
          target->args, [&](const Expr& e) { return e.scalar() == Scalar::Index && constant_difference(e, row.var); });
      return index != target->args.end() && std::ranges::all_of(accesses_, [&](const Expr& access) {
               return access->name != target->name ||
                      (form_.is_let(body_[i]) ? access == target : access[index - target->args.begin()] == *index);
             });
    };
    return std::ranges::all_of(rows_, is_kept);
  }

  // The lets become scalars of the innermost loop.
  void commit() {
    std::vector<Range> loops(body_[0].loops.begin(), body_[0].loops.begin() + static_cast<ptrdiff_t>(depth_));
    loops.insert(loops.end(), rows_.begin(), rows_.end());
    loops.push_back(steps_);
    const Exprs point = variables_of(loops);
    for (size_t i = 0; i < body_.size(); ++i) {
      Statement& statement = body_[i];
      form_.substitute(statement, names_[i]);
      rewrite(statement, [&](const Expr& e) {
        const bool is_local = e.is(Op::Load) && form_.buffer(e->name).kind == BufferKind::Let &&
                              std::ranges::count(body_, e->name, &Statement::buffer) > 0;
        return is_local ? load(e->name, e.scalar(), point) : e;
      });
      statement.loops = loops;
      statement.outer = statement.pure = loops.size();
      if (!form_.is_let(statement)) continue;
      Buffer& let = form_.buffer(statement.buffer);
      statement.indices = let.leading = point;
      let.dimensions.clear();
      let.defined_where.clear();
    }
  }

  Form& form_;
  std::span<Statement> body_;
  size_t depth_;
  Range steps_;
  std::vector<Range> rows_;
  std::vector<ExprMap<Expr>> names_;  // for each statement, its inner loops in terms of the rows
  Exprs accesses_;
};

}  // namespace

bool bring_rows_out(Form& form) {
  bool changed = false;
  Statements& all = form.statements();
  for (size_t first = 0, last = 0; first < all.size(); first = last) {
    // The innermost loop that holds statements with loops of their own.
    size_t outer = all[first].outer;
    if (outer > 0 && outer == all[first].loops.size())
      outer = form.shared_depth(first) == 0 ? outer - 1
              : first + 1 < all.size()      ? loops_in_common(all[first], all[first + 1])
                                            : 0;
    for (last = first + 1; last < all.size() && outer > 0 && loops_in_common(all[first], all[last]) >= outer;) ++last;
    if (outer > 0 && (first == 0 || loops_in_common(all[first - 1], all[first]) < outer))
      changed = Interchange(form, std::span(all).first(last).subspan(first), outer - 1).run() || changed;
  }
  return changed;
}

}  // namespace plait::normal
