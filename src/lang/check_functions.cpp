// A call of a fn becomes one expression for each result, so it can stand wherever an expression can. A var is the value
// that it holds so far, an if chooses between two such values, and a loop is a fold over those that it changes.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "ir/exits.h"
#include "ir/index.h"
#include "lang/checker.h"
#include "lang/limits.h"

namespace plait {
namespace {

using syntax::Term;
using Statements = std::span<const syntax::Statement>;
using Elements = std::vector<std::optional<Value>>;

// Calls `action` on each statement, however deep.
void for_each_statement(Statements body, const std::function<void(const syntax::Statement&)>& action) {
  for (const syntax::Statement& each : body) {
    action(each);
    for_each_statement(each.body, action);
    for_each_statement(each.otherwise, action);
  }
}

Value with_type(const Value& value, Scalar scalar) { return value_of_parts(value.parts(scalar), value.where); }

[[noreturn]] void unwritten_error(const Term& read) {
  throw Error(ErrorKind::Bounds, read.text + " can be read before it is written", read.where,
              fmt::format("give it a first value, as in var {}: f32 = 0", read.text));
}

// The place of an element among all, under checks where data chooses it. Nothing if it is surely outside.
Expr position_in(const Local& local, const Exprs& indices, const std::function<Expr(const Expr&, int64_t)>& checked) {
  Expr position = 0;
  for (size_t d = 0; d < indices.size(); ++d) {
    const auto known = indices[d].integer();
    if (known && (*known < 0 || *known >= local.shape[d])) return {};
    position = position * local.shape[d] + (known ? indices[d] : checked(indices[d], local.shape[d] - 1));
  }
  return position;
}

[[noreturn]] void outside_error(const Term& place) {
  throw Error(ErrorKind::Bounds, fmt::format("{} falls outside {}", place.where.text(), place.text), place.where,
              "shorten the loop, or guard the access with if or select");
}

}  // namespace

bool has_break(const std::vector<syntax::Statement>& body) {
  return std::ranges::any_of(body, [](const syntax::Statement& each) {
    return each.kind == syntax::Statement::Kind::Break ||
           (each.kind == syntax::Statement::Kind::If && (has_break(each.body) || has_break(each.otherwise)));
  });
}

class FunctionBody {
 public:
  FunctionBody(Checker& checker, const syntax::Function& function) : checker_(checker), function_(function) {
    for_each_statement(function.body, [&](const syntax::Statement& each) {
      has_arrays_ = has_arrays_ || (each.kind == Kind::Var && !each.declared.extents.empty());
    });
  }

  std::vector<Value> run(Scope& scope) {
    statements(function_.body, scope);
    std::vector<Value> results = checker_.values(function_.value, scope, function_.results.size());
    for (size_t i = 0; i < function_.results.size(); ++i) results[i] = with_type(results[i], function_.results[i]);
    return results;
  }

 private:
  using Kind = syntax::Statement::Kind;
  // Runs some statements, and returns the condition under which they leave the loop around them.
  using Work = std::function<Expr()>;

  Expr block(Statements body, const Scope& outer) {
    Scope scope = outer.child();
    const size_t outside = vars_.size();
    const Expr leaves = statements(body, scope);
    vars_.resize(outside);
    return leaves;
  }

  Expr statements(Statements body, Scope& scope) {
    for (size_t i = 0; i < body.size(); ++i) {
      const Expr leaves = statement(body[i], scope);
      if (!is_false(leaves)) return either(leaves, unless(leaves, [&] { return block(body.subspan(i + 1), scope); }));
    }
    return boolean(false);
  }

  Expr statement(const syntax::Statement& s, Scope& scope) {
    checker_.count_term(s.where);
    switch (s.kind) {
      case Kind::Const: scope.names.insert_or_assign(s.declared.name, checker_.constant(s, scope)); break;
      case Kind::Let: let(s, scope); break;
      case Kind::Var: var(s, scope); break;
      case Kind::Assign: assignment(s, scope); break;
      case Kind::For: counted_loop(s, 0, scope); break;
      case Kind::While: endless_loop(s, scope); break;
      case Kind::Break:
        if (loops_ == 0) type_error("break stands in no loop", s.where, "a fn ends only at its return");
        return boolean(true);
      case Kind::If:
        return choice(
            checker_.value(s.value, scope).as_condition(), [&] { return block(s.body, scope); },
            [&] { return block(s.otherwise, scope); });
      default:
        type_error("this cannot stand in a fn", s.where, "a fn holds let, var, if, loops and assignments to its vars");
    }
    return boolean(false);
  }

  void let(const syntax::Statement& s, Scope& scope) {
    Scope inner = scope.child();
    Exprs point;
    for (const Term& dimension : s.targets[0].operands) {
      if (inner.names.contains(dimension.text)) type_error(dimension.text + " names two dimensions", dimension.where);
      inner.names[dimension.text] = Value{.expr = point.emplace_back(checker_.fresh_variable(dimension.text))};
    }
    ++checker_.open_folds_;
    const std::vector<Value> values = checker_.values(s.value, inner, s.targets.size());
    --checker_.open_folds_;
    for (size_t i = 0; i < values.size(); ++i) {
      const Scalar scalar = values[i].settled_type();
      const Value value = with_type(values[i], scalar);
      scope.names.insert_or_assign(s.targets[i].text, point.empty()
                                                          ? Meaning(value)
                                                          : std::make_shared<Local>(Local{scalar, {}, {value}, point}));
    }
  }

  void var(const syntax::Statement& s, Scope& scope) {
    std::optional<Value> first = s.has_value ? std::optional(checker_.value(s.value, scope)) : std::nullopt;
    const auto made = std::make_shared<Local>(Local{s.declared.scalar ? *s.declared.scalar : first->settled_type()});
    size_t count = 1;
    for (const Term& extent : s.declared.extents) {
      const auto length = checker_.index(extent, scope, "an extent").integer();
      if (length.value_or(0) <= 0)
        type_error("an extent in a fn is a positive constant", extent.where, "use a kernel for arrays of other sizes");
      limits::kLocalElements.check(*length, extent.where);
      limits::kLocalElements.check(count *= made->shape.emplace_back(*length), s.where);
    }
    if (first) first = with_type(*first, made->scalar);
    made->elements.assign(count, first);
    scope.names.insert_or_assign(s.declared.name, vars_.emplace_back(made));
  }

  [[nodiscard]] Local& written(const Term& place, const Scope& scope) const {
    const auto* local = std::get_if<std::shared_ptr<Local>>(&checker_.resolve(place, scope, "declare it with var"));
    if (local == nullptr || !(*local)->point.empty())
      type_error(place.text + " cannot be written", place.where, "a fn writes only its own vars; copy it into one");
    return **local;
  }

  struct Write {
    Local* local;
    Expr position;
    Value value;
  };

  // The writes of `s` for each value of the new names among its indices.
  void find_writes(const syntax::Statement& s, const Scope& scope, std::vector<Write>& writes) {
    for (const Term& place : s.targets) {
      const Local& local = written(place, scope);
      for (size_t d = 0; d < std::min(place.operands.size(), local.shape.size()); ++d) {
        const Term& name = place.operands[d];
        if (!name.is_bare_name() || checker_.find(name.text, scope) != nullptr) continue;
        Scope inner = scope.child();
        for (int64_t i = 0; i < local.shape[d]; ++i) {
          inner.names[name.text] = Value{.expr = i};
          find_writes(s, inner, writes);
        }
        return;
      }
    }
    const std::string op = s.text.substr(0, s.text.size() - 1);
    if (!op.empty() && s.targets.size() > 1)
      type_error(s.text + " takes one place", s.where, "write a statement for each");
    const std::vector<Value> values =
        op.empty() ? checker_.values(s.value, scope, s.targets.size())
                   : std::vector{accumulated(op, checker_.value(s.targets[0], scope),
                                             checker_.addend(op, s.value, scope), s.value.where)};
    for (size_t i = 0; i < values.size(); ++i) {
      const Term& place = s.targets[i];
      Local& local = written(place, scope);
      const Expr position =
          position_in(local, checker_.subscripts(place, local.shape.size(), scope),
                      [&](const Expr& index, int64_t last) { return Checker::ensured(index, 0, last, place.where); });
      if (!position) outside_error(place);
      writes.push_back({&local, position, with_type(values[i], local.scalar)});
    }
  }

  void assignment(const syntax::Statement& s, const Scope& scope) {
    std::vector<Write> writes;
    find_writes(s, scope, writes);
    for (const auto& [local, position, value] : writes) {
      for (int64_t i = 0; std::optional<Value>& element : local->elements) {
        const Expr is_it = eq(position, i++);
        if (!is_false(is_it) && (element || is_true(is_it)))
          element = is_true(is_it) ? value : selection(is_it, value, *element, s.where);
      }
    }
  }

  Expr choice(const Expr& test, const Work& then, const Work& otherwise) {
    if (test.is(Op::Const)) return is_true(test) ? then() : otherwise();
    const auto under = [&](const Work& work, bool wanted) {
      checker_.lazy_tests_.emplace_back(test, wanted);
      const Expr leaves = work();
      checker_.lazy_tests_.pop_back();
      return leaves;
    };
    std::vector<Elements> other;
    for (const auto& each : vars_) other.push_back(each->elements);
    const Expr first = under(then, true);
    for (size_t i = 0; i < other.size(); ++i) std::swap(other[i], vars_[i]->elements);
    const Expr second = under(otherwise, false);
    for (size_t i = 0; i < other.size(); ++i) {
      for (size_t at = 0; std::optional<Value>& element : vars_[i]->elements) {
        const std::optional<Value>& chosen = other[i][at++];
        element = chosen && element ? std::optional(selection(test, *chosen, *element, {})) : std::nullopt;
      }
    }
    return either(both(test, first), both(negate(test), second));
  }

  Expr unless(const Expr& test, const Work& work) {
    return choice(negate(test), work, [] { return boolean(false); });
  }

  // The loops of `s` from its range `depth` on.
  Expr counted_loop(const syntax::Statement& s, size_t depth, const Scope& scope) {
    if (depth == s.ranges.size()) return body_of_loop(s, scope);
    Scope inner = scope.child();
    const bool may_leave = has_break(s.body);
    ++checker_.open_folds_;
    const Range loop = checker_.open_range(s.ranges[depth], inner,
                                           may_leave ? Checker::Counting::Upwards : Checker::Counting::AsWritten);
    --checker_.open_folds_;
    const Work rest = [&] { return counted_loop(s, depth + 1, inner); };
    const auto length = constant_difference(loop.hi, loop.lo);
    if (!has_arrays_ || !length || *length > static_cast<int64_t>(limits::kLocalElements.most))
      return folded(s, scope, loop, may_leave ? boolean(true) : Expr(), [&] { return negate(rest()); });
    // Written out, the loop gives each of its accesses an element of its own.
    const Expr counter = std::get<Value>(inner.names.at(s.ranges[depth].name)).expr;
    Expr leaves = boolean(false);
    for (int64_t i = 0; i < *length; ++i) {
      const Expr at = loop.reversed ? loop.hi - 1 - i : loop.lo + i;
      inner.names[s.ranges[depth].name] = Value{.expr = substitute(counter, loop.var, at)};
      leaves = either(leaves, unless(leaves, rest));
    }
    return leaves;
  }

  void endless_loop(const syntax::Statement& s, const Scope& scope) {
    const auto test = [&] { return checker_.value(s.value, scope).as_condition(); };
    folded(s, scope, {checker_.fresh_variable("turn"), 0}, test(), [&] {
      const Expr leaves = body_of_loop(s, scope);
      return both(negate(leaves), test());
    });
  }

  Expr body_of_loop(const syntax::Statement& s, const Scope& scope) {
    limits::kLoops.check(++loops_, s.where);
    const Expr leaves = block(s.body, scope);
    --loops_;
    return leaves;
  }

  // `step` returns whether the loop goes on, and `enters` is absent if it always does. Returns whether it stopped
  // early.
  Expr folded(const syntax::Statement& s, const Scope& scope, Range loop, const Expr& enters, const Work& step) {
    std::vector<Local*> changed;
    for_each_statement(s.body, [&](const syntax::Statement& each) {
      for (const Term& place : each.kind == Kind::Assign ? std::span(each.targets) : std::span<const Term>()) {
        const auto* local = std::get_if<std::shared_ptr<Local>>(checker_.find(place.text, scope));
        if (local != nullptr && (*local)->point.empty() && std::ranges::count(changed, local->get()) == 0)
          changed.push_back(local->get());
      }
    });
    const auto held = [&](const Expr& going) {
      Exprs parts = enters ? Exprs{going} : Exprs();
      for (const Local* local : changed) {
        for (const std::optional<Value>& element : local->elements) {
          for (const Expr& part : element.value_or(literal_value(__int128{0}, {})).parts(local->scalar))
            parts.push_back(plain(part));
        }
      }
      return parts;
    };
    const Exprs starts = held(enters);
    const bool is_single = starts.size() == 1 && !enters;
    // Gives the elements that have a value the ones in `whole`.
    const auto take = [&](const Expr& whole) {
      size_t next = enters ? 1 : 0;
      for (Local* local : changed) {
        for (std::optional<Value>& element : local->elements) {
          Exprs parts(is_complex(local->scalar) ? 2 : 1);
          for (Expr& part : parts) part = is_single ? whole : member(whole, next++, part_type(local->scalar));
          if (element) element = value_of_parts(parts, {});
        }
      }
    };
    const Expr state = variable(checker_.fresh_name("state"), is_single ? starts[0].scalar() : Scalar::Tuple);
    std::vector<Elements> before;
    for (const Local* local : changed) before.push_back(local->elements);
    take(state);
    ++checker_.open_folds_;
    const Exprs steps = held(step());
    --checker_.open_folds_;
    const bool surely_runs = !enters && constant_difference(loop.hi, loop.lo) > 0;
    for (size_t i = 0; i < changed.size() && !surely_runs; ++i) changed[i]->elements = before[i];
    if (enters) loop.hi = trips(member(state, 0, Scalar::Bool), loop.hi);
    if (starts.empty()) return boolean(false);
    const Expr last = is_single ? fold(loop, state, starts[0], steps[0], checker_.relaxed_)
                                : fold(loop, state, tuple(starts), tuple(steps));
    take(last);
    return enters ? negate(member(last, 0, Scalar::Bool)) : boolean(false);
  }

  Checker& checker_;
  const syntax::Function& function_;
  std::vector<std::shared_ptr<Local>> vars_;  // those in scope
  size_t loops_ = 0;
  bool has_arrays_ = false;
};

std::vector<Value> Checker::call_function(const syntax::Function& function, const Term& term, const Scope& scope) {
  if (term.operands.size() != function.arguments.size()) {
    type_error(fmt::format("{} takes {}, not {}", term.text, counted(function.arguments.size(), "operand", "operands"),
                           term.operands.size()),
               term.where);
  }
  Scope inner{.rank = function.rank};
  for (size_t i = 0; i < term.operands.size(); ++i) {
    const syntax::Declaration& formal = function.arguments[i];
    const Value actual = value(term.operands[i], scope);
    inner.names[formal.name] = formal.scalar ? with_type(actual, *formal.scalar) : actual;
  }
  try {
    std::vector<Value> results = FunctionBody(*this, function).run(inner);
    for (Value& result : results) result.where = term.where;
    return results;
  } catch (Error& error) {
    // The fault may lie in the types that this call gives.
    if (error.notes.empty() && error.kind == ErrorKind::Type &&
        std::ranges::any_of(function.arguments, &syntax::Declaration::is_untyped))
      error.notes.push_back(fmt::format("That is in the call {} on line {}.", term.where.text(), term.where.line()));
    throw;
  }
}

Value Checker::read_local(const Local& local, const Term& term, const Scope& scope) {
  const Exprs indices = subscripts(term, local.shape.size() + local.point.size(), scope);
  if (!local.point.empty()) {
    ExprMap<Expr> point;
    for (size_t d = 0; d < indices.size(); ++d) point[local.point[d]] = indices[d];
    const Exprs parts = local.elements[0]->parts(local.scalar);
    // Its folds get names of their own, for an index may hold another read of it.
    for (const Expr& part : parts) {
      visit(part, [&](const Expr& e) {
        for (size_t i = 0; i < 4 && e.is(Op::Reduce); i += 3)
          point.try_emplace(e[i], variable(fresh_name(e[i]->name), e[i].scalar()));
        return contains(e, Op::Reduce);
      });
    }
    return value_of_parts(substitute(parts, point), term.where);
  }
  const Expr position =
      position_in(local, indices, [&](const Expr& index, int64_t last) { return ensured(index, 0, last, term.where); });
  Value result = with_type(literal_value(__int128{0}, term.where), local.scalar);
  if (is_false(where_needed())) return result;
  if (!position) outside_error(term);
  for (int64_t i = 0; const std::optional<Value>& element : local.elements) {
    const Expr is_it = eq(position, i++);
    if (is_false(is_it)) continue;
    if (!element) unwritten_error(term);
    // The tests of the others make the check of the index.
    result = is_true(is_it) || (i == 1 && std::ranges::count(local.shape, 1) == 0)
                 ? *element
                 : selection(is_it, *element, result, term.where);
  }
  return result;
}

}  // namespace plait
