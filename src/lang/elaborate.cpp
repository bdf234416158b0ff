// The part of the Elaborator that follows a kernel's blocks, lets, loops and tests.
#include "lang/elaborate.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/exits.h"
#include "ir/index.h"
#include "lang/elaborator.h"
#include "lang/limits.h"
#include "support/budget.h"

namespace plait {
namespace {

using syntax::Term;
using Kind = syntax::Statement::Kind;

// `outside` and `test`. In a chain of cases, i == 2 makes i != 0 and i != 1 needless, and each would double the proof.
Expr narrowed(const Expr& outside, const Expr& test) {
  Exprs parts = conjuncts(outside);
  const auto is_implied = [&](const Expr& part) {
    return part.is(Op::Not) && part[0].is(Op::IsZero) && constant_difference(part[0][0], test[0]).value_or(0) != 0;
  };
  const bool is_shorter = test.is(Op::IsZero) && is_affine(test) && std::erase_if(parts, is_implied) > 0;
  return both(is_shorter ? all_of(parts) : outside, test);
}

}  // namespace

Algorithm Elaborator::run(const syntax::Kernel& kernel, const SizeValues& known) {
  known_ = known;
  algorithm_.signature.name = kernel.name;
  Scope scope{.rank = kernel.rank};
  declare_parameters(kernel, scope);
  body(kernel, scope, "");
  for (const auto& [name, size] : known) algorithm_.signature.require_size(name);
  return std::move(algorithm_);
}

void Elaborator::body(const syntax::Kernel& kernel, const Scope& arguments, const std::string& name) {
  Instance instance{.name = name, .kernel = kernel.name, .depth = loops_.size()};
  for (const auto& [argument, meaning] : arguments.names) {
    if (const auto* view = std::get_if<View>(&meaning)) {
      instance.arrays[argument] = array_behind(view->buffer);
    } else if (const Expr& size = std::get<Value>(meaning).expr; size && size.scalar() == Scalar::Index) {
      instance.sizes[argument] = size;
    }
  }
  algorithm_.instances.push_back(std::move(instance));
  const bool relaxed =
      std::ranges::any_of(kernel.body, [](const auto& s) { return s.kind == Kind::Numerics && s.text == "relaxed"; });
  algorithm_.exact = algorithm_.exact && !relaxed;
  const bool relaxed_outside = std::exchange(relaxed_, relaxed);
  Frame outside = std::exchange(frame_, {.prefix = name.empty() ? "" : name + ".", .depth = frame_.depth + 1});
  block(kernel.body, arguments, true);
  frame_ = std::move(outside);
  relaxed_ = relaxed_outside;
}

Expr Elaborator::block(const std::vector<syntax::Statement>& statements, const Scope& outer, bool top_level) {
  Scope scope = outer.child();
  const Expr outside = condition_;
  Expr leaves = boolean(false);
  for (const syntax::Statement& each : statements) {
    if (!top_level && (each.kind == Kind::Numerics || each.kind == Kind::Require))
      type_error("this belongs at the kernel's top level", each.where, "move it out of the loop or branch");
    placing_errors(each.where, [&] {
      const Expr leaves_here = statement(each, scope);
      leaves = either(leaves, leaves_here);
      condition_ = both(condition_, negate(leaves_here));
    });
  }
  condition_ = outside;
  return leaves;
}

Expr Elaborator::statement(const syntax::Statement& s, Scope& scope) {
  count_term(s.where);
  slice_ends_.clear();
  const std::string& name = s.declared.name;
  switch (s.kind) {
    case Kind::Numerics: break;
    case Kind::Require: requirement(s, scope); break;
    case Kind::Assert:
      check_as_it_runs(value(s.value, scope).as_condition(),
                       fmt::format("the assertion on line {} does not hold", s.where.line()), s.where);
      break;
    case Kind::Const: scope.names.insert_or_assign(name, constant(s, scope)); break;
    case Kind::Let: let(s, scope); break;
    case Kind::Var: scope.names.insert_or_assign(name, var(s, scope)); break;
    case Kind::View: scope.names.insert_or_assign(name, view_of(s.value, scope, name, "view")); break;
    case Kind::For: counted_loop(s, scope); break;
    case Kind::While: endless_loop(s, scope); break;
    case Kind::If: return branch(s, scope);
    case Kind::Instance: instance(s, scope); break;
    case Kind::Assign: is_instance(s, scope) ? instance(s, scope) : assignment(s, scope); break;
    case Kind::Break:
      if (!frame_.going) type_error("break stands in no loop", s.where, "put the rest of the kernel under an if");
      set_flag(frame_.going, boolean(false), s.where);
      return boolean(true);
  }
  return boolean(false);
}

void Elaborator::requirement(const syntax::Statement& s, const Scope& scope) {
  const Expr condition = value(s.value, scope).as_condition();
  if (!indices_.mentions_only_sizes(condition) && !is_affine(condition))
    type_error("a require is a condition on sizes", s.value.where, "test data with if or select");
  require(condition, fmt::format("the requirement {} does not hold", s.value.where.text()), s.where);
}

// A check belongs to an expression, so it is the value of a var that nothing reads.
void Elaborator::check_as_it_runs(const Expr& condition, const std::string& message, const Span& where) {
  if (is_true(condition)) return;
  const Buffer& fault = add_buffer({.name = fresh_name("fault"),
                                    .scalar = Scalar::I64,
                                    .kind = BufferKind::Var,
                                    .leading = variables_of(loops_),
                                    .where = where});
  const Expr fails = opaque(cast(Scalar::I32, negate(condition)), 0, 1);
  const Expr check = seal({.op = Op::Checked, .value = 1, .name = message, .args = {fails, 0, 0}});
  set_flag(load(fault.name, fault.scalar, fault.leading), plain(check), where);
}

void Elaborator::let(const syntax::Statement& s, Scope& scope) {
  Scope inner = scope.child();
  for (const Term& dimension : s.targets[0].operands) {
    if (inner.names.contains(dimension.text)) type_error(dimension.text + " names two dimensions", dimension.where);
    open_dimensions_.push_back(fresh_variable(dimension.text));
    inner.names[dimension.text] = Value{.expr = open_dimensions_.back()};
  }
  std::vector<Reduced> results;
  if (s.value.kind == Term::Kind::Reduction && s.targets.size() == 1) {
    results.push_back(reduction(s.value, inner));
  } else {
    for (const Value& each : values(s.value, inner, s.targets.size())) results.push_back({{}, each});
  }
  for (size_t i = 0; const auto& [reductions, whole] : results) {
    const std::string& name = s.targets[i++].text;
    const Exprs parts = whole.parts(whole.settled_type());
    const auto stage = [&](size_t part, const std::string& suffix) {
      std::variant<Expr, Reduction> value = plain(parts[part]);
      if (!reductions.empty()) value = reductions[part];
      return results.size() + parts.size() == 2 ? emit_let(frame_.prefix + name, s.where, open_dimensions_, value)
                                                : emit_let_apart(frame_.prefix + name + suffix, s.where, value);
    };
    View view = stage(0, parts.size() == 1 ? "" : ".real");
    if (parts.size() == 2) view.imag = std::make_shared<View>(stage(1, ".imag"));
    scope.names.insert_or_assign(name, std::move(view));
  }
  open_dimensions_.clear();
}

// A loop's bound is read whatever the tests around the loop say, so its flag always gets a value.
Expr Elaborator::new_flag(const Span& where, bool first_value) {
  const Buffer& flag = add_buffer({.name = fresh_name("going"),
                                   .scalar = Scalar::Bool,
                                   .kind = BufferKind::Var,
                                   .leading = variables_of(loops_),
                                   .where = where});
  const Expr going = load(flag.name, Scalar::Bool, flag.leading);
  const Expr outside = std::exchange(condition_, boolean(true));
  if (first_value || !is_true(outside)) set_flag(going, boolean(first_value), where);
  condition_ = outside;
  return going;
}

void Elaborator::set_flag(const Expr& flag, const Expr& value, const Span& where) {
  Statement statement = statement_here(fresh_name("going"), where, {});
  statement.buffer = flag->name;
  statement.indices = indices_of(flag);
  statement.value = value;
  emit(std::move(statement));
}

void Elaborator::counted_loop(const syntax::Statement& s, const Scope& scope) {
  Scope inner = scope.child();
  const size_t outside = loops_.size();
  const Expr going = has_break(s.body) ? new_flag(s.where, true) : Expr();
  for (const syntax::Range& range : s.ranges) {
    Range loop = open_range(range, inner, going ? Counting::Upwards : Counting::AsWritten);
    if (going) loop.hi = trips(going, loop.hi, variables_of(std::span(loops_).subspan(outside)));
    loops_.push_back(loop);
  }
  limits::kLoops.check(loops_.size(), s.where);
  const Expr enclosing = std::exchange(frame_.going, going);
  block(s.body, inner);
  frame_.going = enclosing;
  loops_.resize(outside);
}

void Elaborator::endless_loop(const syntax::Statement& s, const Scope& scope) {
  const Expr going = new_flag(s.where, false);
  const auto test = [&] { set_flag(going, value(s.value, scope).as_condition(), s.value.where); };
  test();
  loops_.push_back({fresh_variable("turn"), 0, trips(going, {})});
  limits::kLoops.check(loops_.size(), s.where);
  const Expr enclosing = std::exchange(frame_.going, going);
  const Expr outside = condition_;
  condition_ = both(outside, negate(block(s.body, scope)));
  test();
  condition_ = outside;
  frame_.going = enclosing;
  loops_.pop_back();
}

Expr Elaborator::branch(const syntax::Statement& s, const Scope& scope) {
  const Expr outside = condition_;
  const Expr test = frozen(value(s.value, scope).as_condition(), s.value.where);
  condition_ = narrowed(outside, test);
  const Expr then = block(s.body, scope);
  condition_ = both(outside, negate(test));
  const Expr otherwise = block(s.otherwise, scope);
  condition_ = outside;
  return either(both(test, then), both(negate(test), otherwise));
}

Algorithm elaborate(const Module& module, const syntax::Kernel& kernel, const SizeValues& known,
                    const Bindings& bindings) {
  const WorkBudget budget(steps_for_phase(0));
  Algorithm algorithm = Elaborator(module, bindings).run(kernel, known);
  for (const Parameter& parameter : algorithm.signature.parameters) {
    if (parameter.is_const && parameter.kind == Parameter::Kind::Array)
      algorithm.buffers.at(parameter.name).is_known_ahead = bindings.contains(kBoundForm);
  }
  return algorithm;
}

}  // namespace plait
