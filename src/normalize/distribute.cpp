#include <algorithm>
#include <utility>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

constexpr size_t kMostReordered = 8;

class Distributor {
 public:
  explicit Distributor(Form& form) : form_(form), all_(form.statements()) {}

  // The statements `first` to `last` share `depth` loops.
  void run(size_t first, size_t last, size_t depth) {
    for (size_t end = first; first < last; first = end) {
      for (++end; end < last && loops_in_common(all_[first], all_[end]) > depth;) ++end;
      if (end - first > 1) split_loop(first, end, depth);
    }
  }

  bool changed = false;

 private:
  void split_loop(size_t first, size_t last, size_t depth) {
    std::vector<std::vector<StatementRead>> accesses;
    for (size_t i = first; i < last; ++i) accesses.push_back(accesses_in(all_[i]));
    std::vector<size_t> ends;
    const bool may_stop = contains(all_[first].loops[depth].hi, Op::Trips);
    for (size_t i = first, end = may_stop ? last : first + 1; i < last; ++i) {
      const size_t begin = ends.empty() ? first : ends.back();
      for (size_t later = last - 1; later >= end; --later) {
        if (are_tied(all_[i], accesses[i - first], all_[later], accesses[later - first], depth)) end = later + 1;
      }
      // A let inside a recurrence would have to keep a value for each of its steps.
      for (size_t later = last - 1; later >= end && end - begin > 1 && form_.is_let(all_[i]); --later) {
        if (reads(all_[later], all_[i].buffer)) end = later + 1;
      }
      if (i + 1 == end) ends.push_back(end++);
    }
    for (size_t piece = 1; piece < ends.size(); ++piece) give_own_loops(ends[piece - 1], ends[piece], depth);
    for (const size_t end : ends) {
      const size_t begin = std::exchange(first, end);
      if (!may_stop && bring_source_forward(begin, end, depth)) {
        run(begin, end, depth);
      } else {
        run(begin, end, depth + 1);
      }
    }
  }

  // Of `o[i] -= f; o[i + 1] += f`, the second reaches each element first, and so can run whole before the other.
  bool bring_source_forward(size_t first, size_t last, size_t depth) {
    const auto body = std::span(all_).first(last).subspan(first);
    const auto is_source = [&](const Statement& late) {
      const std::vector<StatementRead> own = accesses_in(late);
      return !form_.is_let(late) && std::ranges::none_of(body, [&](const Statement& other) {
        return &other != &late && (reads_let(late, other) || are_tied(late, own, other, accesses_in(other), depth));
      });
    };
    const auto source = body.size() > kMostReordered ||
                                std::ranges::any_of(body, [&](const Statement& each) { return form_.is_risky(each); })
                            ? body.end()
                            : std::find_if(body.begin() + 1, body.end(), is_source);
    if (source == body.end()) return false;
    const double order = body[0].order;
    std::rotate(body.begin(), source, source + 1);
    for (size_t i = 0; i < body.size(); ++i) body[i].order = order + static_cast<double>(i);
    give_own_loops(first + 1, last, depth);
    return true;
  }

  [[nodiscard]] bool reads_let(const Statement& reader, const Statement& let) const {
    return form_.is_let(let) && reads(reader, let.buffer);
  }

  // Its storage would have to hold what all iterations of the loop make, and cannot or should not.
  [[nodiscard]] bool stays_local(const Buffer& buffer, const Statement& user, size_t depth) const {
    if (buffer.leading.size() <= depth || user.loops.size() < buffer.leading.size()) return false;
    const auto origin = form_.temporaries.find(buffer.name);
    return form_.pinned.contains(origin != form_.temporaries.end() ? origin->second : buffer.name) ||
           !is_exact(inside(std::span(user.loops).first(buffer.leading.size()).subspan(depth)));
  }

  [[nodiscard]] bool are_tied(const Statement& early, const std::vector<StatementRead>& of_early, const Statement& late,
                              const std::vector<StatementRead>& of_late, size_t depth) const {
    for (const StatementRead& a : of_early) {
      for (const StatementRead& b : of_late) {
        if (a.load->name != b.load->name || (&a != &of_early.back() && &b != &of_late.back())) continue;
        const Buffer& buffer = form_.buffer(a.load->name);
        if (stays_local(buffer, early, depth) ||
            (buffer.is_mutable() && !commute(early, late, buffer.name) && runs_back(early, a, late, b, depth)))
          return true;
      }
    }
    return false;
  }

  // Whether both are dense reductions into `array` whose order is free. Scatters do better side by side.
  [[nodiscard]] static bool commute(const Statement& a, const Statement& b, const std::string& array) {
    const auto reduces = [&](const Statement& each) {
      return each.buffer == array && std::ranges::all_of(each.indices, is_exact) &&
             each.loops.size() > each.indices.size();
    };
    if (!reduces(a) || !reduces(b) || a.indices == b.indices) return false;
    const auto combine = free_update(a);
    return combine && combine == free_update(b);
  }

  // Whether `late` can reach an element first, in one iteration of the loops outside `depth`.
  [[nodiscard]] bool runs_back(const Statement& early, const StatementRead& a, const Statement& late,
                               const StatementRead& b, size_t depth) const {
    const Exprs cell = indices_of(a.load);
    const auto picks_cell = [&](const Range& loop) {
      for (size_t d = 0; d < cell.size(); ++d) {
        if (cell[d] == b.load[d] && constant_difference(cell[d], loop.var)) return true;
      }
      return false;
    };
    if (std::ranges::all_of(std::span(early.loops).first(loops_in_common(early, late)).subspan(depth), picks_cell) &&
        early.order < late.order)
      return false;
    ExprMap<Expr> names;
    for (const auto& loops : {std::span(late.loops).subspan(depth), std::span(b.folds)}) {
      for (const Range& loop : loops) names[loop.var] = variable(loop.var->name + "'");
    }
    Exprs parts = {
        exact_part(form_.domain(early, a)), substitute(exact_part(form_.domain(late, b)), names),
        precedes(late, substitute(variables_of(late.loops), names), early, variables_of(early.loops), false)};
    for (size_t d = 0; d < cell.size(); ++d) {
      if (is_exact(cell[d]) && is_exact(b.load[d])) parts.push_back(eq(cell[d], substitute(b.load[d], names)));
    }
    return !form_.is_impossible({all_of(parts)});
  }

  void give_own_loops(size_t first, size_t last, size_t depth) {
    ExprMap<Expr> names;
    for (Statement& statement : std::span(all_).first(last).subspan(first)) {
      for (const Range& loop : std::span(statement.loops).first(statement.outer).subspan(depth)) {
        if (!names.contains(loop.var)) names[loop.var] = form_.new_loop(loop.var);
      }
      form_.substitute(statement, names);
    }
    changed = true;
  }

  Form& form_;
  Statements& all_;
};

}  // namespace

bool distribute_loops(Form& form) {
  for (size_t i = 0; i < form.statements().size(); ++i) form.statements()[i].order = static_cast<double>(i);
  Distributor distributor(form);
  distributor.run(0, form.statements().size(), 0);
  return distributor.changed;
}

}  // namespace plait::normal
