#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

constexpr int kTallestMergedValue = 600;
constexpr int64_t kShortestLongPeriod = 8;

// On counters, and on the entries of tables that those choose.
bool is_index_arithmetic(const Form& form, const Expr& value) {
  bool is_index = !contains(value, Op::Reduce) && !(contains(value, Op::Load) && contains(value, Op::Checked));
  visit(value, [&](const Expr& e) {
    return is_index = is_index && (!is_float(e.scalar()) || value->args.empty()) &&
                      (!e.is(Op::Load) || form.buffer(e->name).kind == BufferKind::Table);
  });
  return is_index;
}

// Whether it divides a counter by more than lanes can follow with a shuffle.
bool has_long_period(const Expr& value) {
  bool found = false;
  visit(value, [&](const Expr& e) {
    const bool divides = (e.is(Op::Div) || e.is(Op::Mod)) && !is_float(e.scalar()) && !contains(e, Op::Load);
    found = found || (divides && is_steady(e[1]) && !is_steady(e[0]) &&
                      e[1].integer().value_or(kUnbounded) >= kShortestLongPeriod);
    return !found && (contains(e, Op::Div) || contains(e, Op::Mod));
  });
  return found;
}

// A constant, an element that is perhaps widened, or integer arithmetic on counters: no dearer to compute than to read.
bool is_trivial(const Form& form, const Expr& value) {
  // Padding by a clamp is worth a copy if it is read often, so that is left to the schedule.
  const bool widens = value.is(Op::Cast) && is_float(value.scalar()) == is_float(value[0].scalar()) &&
                      bits_of(value.scalar()) > bits_of(value[0].scalar());
  const Expr& read = widens ? value[0] : value;
  const auto is_offset = [&](const Expr& atom) { return atom.is(Op::Opaque) && is_index_arithmetic(form, atom); };
  const bool is_element = read.is(Op::Load) && std::ranges::all_of(indices_of(read), [&](const Expr& index) {
                            return std::ranges::all_of(Linear(index).terms, [&](const auto& term) {
                              return term.atom.is(Op::Var) || (contains(term.atom, Op::Load) && is_offset(term.atom));
                            });
                          });
  const bool reshapes =
      read.is(Op::Load) && contains(read, Op::Div) && contains(read, Op::Mod) && has_long_period(read) &&
      std::ranges::none_of(indices_of(read), [](const Expr& index) { return contains(index, Op::Load); });
  return is_index_arithmetic(form, value) || ((is_element || reshapes) && !form.reads_mutable(value));
}

// Elements and integer arithmetic on them, as the columns and values of a sparse row are. Computing that again in an
// inner loop costs nothing, since it is moved back out.
bool is_look_up(const Expr& value) {
  bool is_cheap = !contains(value, Op::Reduce) && value->height < 12;
  visit(value, [&](const Expr& e) {
    const bool divides = (e.is(Op::Div) || e.is(Op::Mod)) && !e[1].is(Op::Const);
    return is_cheap = is_cheap && !divides && (!is_float(e.scalar()) || e.is(Op::Load));
  });
  return is_cheap;
}

// In select(inside and a < m, a, m), only a needs the test. With the comparison first, a chain of such steps reads each
// m under no test, and not once more under each.
Expr with_comparison_first(const Expr& e) {
  if (!e.is(Op::Select) || !e[0].is(Op::And)) return e;
  const Expr comparison = data_part(e[0]);
  const Expr guard = exact_part(e[0]);
  if (is_true(guard) || !(comparison.is(Op::Lt) || comparison.is(Op::Le)) || conjuncts(e[0]).back() != comparison ||
      std::ranges::count(comparison->args, e[2]) != 1 || !contains(e[2], Op::Select))
    return e;
  Exprs sides = comparison->args;
  Expr& candidate = sides[sides[0] == e[2] ? 1 : 0];
  candidate = select(guard, candidate, constant(e.scalar(), 0));
  return select(both(rebuild(comparison, sides), guard), e[1], e[2]);
}

class Merger {
 public:
  Merger(Form& form, size_t position)
      : form_(form), all_(form.statements()), position_(position), let_(all_[position]) {}

  bool run(const std::vector<size_t>& readers) {
    const bool is_free = is_trivial(form_, let_.value);
    if (readers.empty() || turns_bound_array(form_, let_) || (!is_free && !is_used_once(readers))) return false;
    for (const size_t position : readers) {
      Statement& reader = all_[position];
      if (!is_free && reads(reader.condition, let_.buffer)) move_test_into_value(reader);
      reader.is_relaxed = reader.is_relaxed && (is_free || let_.is_relaxed);
      rewrite(reader, [&](const Expr& e) {
        return e.is(Op::Load) && e->name == let_.buffer ? value_at(e) : with_comparison_first(e);
      });
    }
    return true;
  }

 private:
  [[nodiscard]] Expr value_at(const Expr& read) const {
    ExprMap<Expr> point = let_.bindings(indices_of(read));
    // The reader may have the same reductions around the read.
    visit(let_.value, [&](const Expr& e) {
      for (size_t i = 0; i < 4 && e.is(Op::Reduce); i += 3)
        point[e[i]] = variable(form_.unique(e[i]->name), e[i].scalar());
      return contains(e, Op::Reduce);
    });
    return substitute(let_.value, point);
  }

  [[nodiscard]] bool is_used_once(const std::vector<size_t>& readers) const {
    const bool is_temporary = form_.temporaries.contains(let_.buffer);
    const bool is_divided = has_long_period(let_.value) && !contains(let_.value, Op::Reduce);
    if (readers.size() > 1 || (!is_temporary && !is_divided && !contains(let_.value, Op::Reduce))) return false;
    const Statement& reader = all_[readers[0]];
    const bool is_scalar = form_.buffer(let_.buffer).rank() == let_.outer;
    if (reader.value->height + let_.value->height > kTallestMergedValue) return false;
    Expr only;
    for (const StatementRead& read : reads_in(reader)) {
      if (read.load->name != let_.buffer) continue;
      const auto is_chosen = [&](const Range& loop) {
        return std::ranges::any_of(indices_of(read.load), [&](const Expr& index) {
          return factor_of(index, loop.var).value_or(0) != 0 &&
                 std::ranges::count_if(Linear(index).terms, [](const auto& term) { return !is_steady(term.atom); }) ==
                     1;
        });
      };
      const bool is_once = std::ranges::all_of(reader.loops, is_chosen) && std::ranges::all_of(read.folds, is_chosen);
      if ((only && read.load != only) || read.loops < reader.loops.size() ||
          (!is_once && !(is_scalar && is_look_up(let_.value))))
        return false;
      only = read.load;
    }
    // An earlier merge may have folded the read away.
    if (!only) return false;
    // The lets of the text are left to the schedule, unless the reader's loops would be split for one, or skip most of
    // it.
    const auto skips = [](const Expr& index) {
      return std::ranges::any_of(Linear(index).terms,
                                 [](const auto& term) { return !is_steady(term.atom) && std::abs(term.factor) > 1; });
    };
    if (!is_temporary && !is_divided && std::ranges::none_of(indices_of(only), skips)) return false;
    const Expr value = substitute(let_.value, let_.bindings(indices_of(only)));
    bool is_in_place = std::ranges::any_of(reader.indices, [&](const Expr& e) { return reads(e, let_.buffer); });
    visit(reader.value, [&](const Expr& e) {
      // A range may read only what never changes.
      const bool bounds = e.is(Op::Reduce) && (reads(e[1], let_.buffer) || reads(e[2], let_.buffer));
      is_in_place = is_in_place || (bounds && form_.reads_mutable(value));
      return contains(e, Op::Reduce);
    });
    if ((is_in_place && (contains(value, Op::Reduce) || form_.reads_mutable(value))) ||
        (reads(reader.condition, let_.buffer) && !may_move_test(reader, value)))
      return false;
    return sees_same_arrays(readers[0], value);
  }

  // A test may read only what never changes, so it becomes a select between the new value and the old one.
  [[nodiscard]] bool may_move_test(const Statement& reader, const Expr& test) const {
    const auto reads_target = [&](const Expr& e) {
      return std::ranges::any_of(reads_in(e), [&](const Read& read) {
        return read.load == reader.target() && is_true(read.condition) && read.folds.empty() && !read.is_under_data;
      });
    };
    // The element is then read under none of the tests, and an earlier one may be why its index exists.
    const bool has_element =
        std::ranges::all_of(reader.indices, is_exact) || conjuncts(data_part(reader.condition)).size() == 1;
    return !form_.is_let(reader) && has_element && !form_.is_risky(reader.target()) &&
           is_true(affine_part(data_part(reader.condition))) && (reads_target(test) || reads_target(reader.value));
  }

  static void move_test_into_value(Statement& reader) {
    reader.value = select(data_part(reader.condition), reader.value, reader.target());
    reader.condition = exact_part(reader.condition);
  }

  [[nodiscard]] bool sees_same_arrays(size_t position, const Expr& value) const {
    const Statement& reader = all_[position];
    // The reader's loops may hold statements after it, which run before its later iterations.
    size_t end = position + 1;
    while (end < all_.size() && loops_in_common(reader, all_[end]) > let_.outer) ++end;
    for (const Read& read : reads_in(value)) {
      for (size_t i = position_ + 1; i < end; ++i) {
        if (all_[i].buffer != read.load->name || !form_.buffer(read.load->name).is_mutable()) continue;
        // Within one iteration the reader reads before it writes, and its own loops each have another element.
        const bool is_before_write = i == position && reader.outer == let_.outer &&
                                     (reader.loops.size() == reader.outer || read.load == reader.target());
        if (!is_before_write) return false;
      }
    }
    return true;
  }

  Form& form_;
  Statements& all_;
  size_t position_;
  const Statement let_;
};

// select(c, a, select(not c, b, z)) is select(c, a, b), which the two sides of an if leave behind.
Expr without_repeated_test(const Expr& e) {
  if (!e.is(Op::Select)) return e;
  Exprs args = e->args;
  for (const size_t side : {1, 2}) {
    const Expr holds = side == 1 ? e[0] : negate(e[0]);
    while (args[side].is(Op::Select) && (args[side][0] == holds || args[side][0] == negate(holds)))
      args[side] = Expr(args[side][args[side][0] == holds ? 1 : 2]);
  }
  return args[0].is(Op::Not) ? select(args[0][0], args[2], args[1]) : rebuild(e, args);
}

}  // namespace

bool merge_temporaries(Form& form) {
  bool changed = false;
  std::map<std::string, std::set<size_t>> readers;
  // Readers first, so that a value that is used twice on the way to one result is found to have one reader.
  for (size_t position = form.statements().size(); position-- > 0;) {
    const Statement& statement = form.statements()[position];
    std::vector<size_t> hosts(readers[statement.buffer].begin(), readers[statement.buffer].end());
    const bool is_merged = form.is_let(statement) && Merger(form, position).run(hosts);
    changed = changed || is_merged;
    if (!is_merged) hosts = {position};
    for (const StatementRead& read : reads_in(statement)) {
      if (!is_merged || read.is_in_body) readers[read.load->name].insert(hosts.begin(), hosts.end());
    }
  }
  for (Statement& statement : form.statements()) {
    if (changed && contains(statement.value, Op::Select))
      statement.value = rewrite(statement.value, without_repeated_test);
  }
  form.tidy();
  return changed;
}

}  // namespace plait::normal
