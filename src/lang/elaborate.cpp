#include "lang/elaborate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "ir/facts.h"
#include "ir/index.h"
#include "ir/print.h"
#include "lang/checker.h"
#include "lang/limits.h"
#include "support/budget.h"

namespace plait {
namespace {

using syntax::Declaration;
using syntax::Term;
using Kind = syntax::Statement::Kind;

bool passes_by_value(const Declaration& input) { return input.extents.empty() && !input.inout; }

// `outside` and `test`. In a chain of cases, i == 2 makes i != 0 and i != 1 needless, and each would double the proof.
Expr narrowed(const Expr& outside, const Expr& test) {
  Exprs parts = conjuncts(outside);
  const auto is_implied = [&](const Expr& part) {
    return part.is(Op::Not) && part[0].is(Op::IsZero) && constant_difference(part[0][0], test[0]).value_or(0) != 0;
  };
  const bool is_shorter = test.is(Op::IsZero) && is_affine(test) && std::erase_if(parts, is_implied) > 0;
  return both(is_shorter ? all_of(parts) : outside, test);
}

class Elaborator : Checker {
 public:
  using Checker::Checker;

  Algorithm run(const syntax::Kernel& kernel, const SizeValues& known) {
    known_ = known;
    algorithm_.signature.name = kernel.name;
    Scope scope{.rank = kernel.rank};
    declare_parameters(kernel, scope);
    body(kernel, scope, "");
    for (const auto& [name, size] : known) algorithm_.signature.require_size(name);
    return std::move(algorithm_);
  }

 private:
  // What belongs to one use of a kernel.
  struct Frame {
    std::string prefix;
    size_t depth = 0;  // of instances
    std::set<std::string> labels;
    std::map<std::string, int> assignments;  // the unlabelled ones, by array
  };

  void add_size(const std::string& name, const std::string& parameter, int dimension, Scope& scope) {
    const auto known = known_.find(name);
    if (known != known_.end() && (known->second < 0 || known->second > kLargestSize)) {
      throw Error(ErrorKind::Input, fmt::format("the size {} is {}; sizes run from 0 to 2^48", name, known->second));
    }
    const Expr size = known != known_.end() ? Expr(known->second) : variable(name);
    if (size.is(Op::Var)) indices_.add_size(size);
    algorithm_.signature.sizes.push_back({name, size, parameter, dimension});
    scope.names[name] = Value{.expr = size};
  }

  // Calls `action` for each extent that introduces a size.
  void for_each_new_size(const syntax::Kernel& kernel, const Scope& scope,
                         const std::function<void(size_t input, size_t dimension)>& action) const {
    for (size_t i = 0; i < kernel.inputs.size(); ++i) {
      for (size_t d = 0; d < kernel.inputs[i].extents.size(); ++d) {
        const Term& extent = kernel.inputs[i].extents[d];
        const bool is_argument = std::ranges::count(kernel.inputs, extent.text, &Declaration::name) > 0;
        if (extent.is_bare_name() && !is_argument && find(extent.text, scope) == nullptr) action(i, d);
      }
    }
  }

  void declare_parameters(const syntax::Kernel& kernel, Scope& scope) {
    // A call tests each of them for overlap with every other array.
    limits::kWrittenArguments.check(
        kernel.outputs.size() + std::ranges::count(kernel.inputs, true, &Declaration::inout), kernel.where);
    for (const Declaration& input : kernel.inputs) {
      if (!input.scalar) add_size(input.name, input.name, -1, scope);
      if (input.scalar && passes_by_value(input))
        scope.names[input.name] = Value{.expr = variable(input.name, *input.scalar)};
    }
    for_each_new_size(kernel, scope, [&](size_t i, size_t d) {
      add_size(kernel.inputs[i].extents[d].text, kernel.inputs[i].name, static_cast<int>(d), scope);
    });
    for (const Declaration& input : kernel.inputs)
      declare_parameter(input, input.inout ? BufferKind::InOut : BufferKind::Input, scope);
    for (const Declaration& output : kernel.outputs) declare_parameter(output, BufferKind::Output, scope);
  }

  void declare_parameter(const Declaration& declared, BufferKind kind, Scope& scope) {
    std::vector<Parameter>& parameters = algorithm_.signature.parameters;
    const bool by_value = kind == BufferKind::Input && passes_by_value(declared);
    if (std::ranges::count(parameters, declared.name, &Parameter::name) > 0 ||
        (!by_value && scope.names.contains(declared.name))) {
      type_error(fmt::format("two arguments or sizes are called {}", declared.name), declared.where,
                 "to change an input in place, mark it inout");
    }
    if (kind == BufferKind::Output && (!declared.scalar || declared.inout))
      type_error("an output cannot be a size or inout", declared.where);
    const auto passed = !declared.scalar ? Parameter::Kind::Size
                        : by_value       ? Parameter::Kind::Scalar
                                         : Parameter::Kind::Array;
    parameters.push_back({declared.name, passed, declared.scalar.value_or(Scalar::I64)});
    if (!by_value) scope.names[declared.name] = declare_array(declared, kind, declared.name, scope);
  }

  View declare_array(const Declaration& declared, BufferKind kind, const std::string& name, const Scope& scope) {
    Buffer buffer{.name = name,
                  .scalar = declared.scalar.value_or(Scalar::I64),
                  .kind = kind,
                  .leading = variables_of(loops_),
                  .where = declared.where};
    for (const Term& term : declared.extents) {
      buffer.extents.push_back(extent(term, scope, kind == BufferKind::Var));
      require(non_negative(buffer.extents.back()), fmt::format("{} has a negative extent, {}", name, term.where.text()),
              term.where);
    }
    buffer.dimensions.resize(buffer.extents.size());
    return {add_buffer(std::move(buffer)).name, variables_of(loops_), kind != BufferKind::Input};
  }

  Expr extent(const Term& term, const Scope& scope, bool may_use_loops) {
    if (term.is_bare_name()) resolve(term, scope, fmt::format("add {}: size to the kernel's arguments", term.text));
    const Expr result = index(term, scope, "an extent");
    if (!indices_.mentions_only_sizes(result) && !(may_use_loops && is_affine(result))) {
      type_error("an extent is an expression of sizes", term.where, "declare the argument as a size");
    }
    return result;
  }

  void require(const Expr& condition, const std::string& message, const Span& where) {
    const Expr needed = either(negate(affine_part(condition_)), condition);
    if (is_true(needed)) return;
    if (is_false(needed) && loops_.empty()) {
      std::vector<std::string> sizes;
      for (const auto& [name, size] : known_) sizes.push_back(fmt::format("{}={}", name, size));
      throw Error(ErrorKind::Input, sizes.empty() ? message : fmt::format("{} ({})", message, fmt::join(sizes, ", ")),
                  where);
    }
    // A repeated one could never be the first to fail.
    if (loops_.empty() && !required_.insert(needed).second) return;
    limits::kRequirements.check(algorithm_.signature.requirements.size() + 1, where);
    algorithm_.signature.requirements.push_back({needed, message, where, loops_});
  }

  void body(const syntax::Kernel& kernel, const Scope& arguments, const std::string& name) {
    Instance instance{.name = name, .kernel = kernel.name, .depth = loops_.size()};
    for (const auto& [argument, meaning] : arguments.names) {
      if (const auto* view = std::get_if<View>(&meaning)) {
        instance.arrays[argument] = view->buffer;
      } else if (std::get<Value>(meaning).expr.scalar() == Scalar::Index) {
        instance.sizes[argument] = std::get<Value>(meaning).expr;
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

  void block(const std::vector<syntax::Statement>& statements, const Scope& outer, bool top_level = false) {
    Scope scope = outer.child();
    for (const syntax::Statement& each : statements) {
      if (!top_level && (each.kind == Kind::Numerics || each.kind == Kind::Require)) {
        type_error("this belongs at the kernel's top level", each.where, "move it out of the loop or branch");
      }
      placing_errors(each.where, [&] { statement(each, scope); });
    }
  }

  void statement(const syntax::Statement& s, Scope& scope) {
    count_term(s.where);
    const std::string& name = s.declared.name;
    switch (s.kind) {
      case Kind::Numerics: break;
      case Kind::Require: requirement(s, scope); break;
      case Kind::Const: scope.names.insert_or_assign(name, constant(s, scope)); break;
      case Kind::Let: scope.names.insert_or_assign(name, let(s, scope)); break;
      case Kind::Var:
        scope.names.insert_or_assign(name, declare_array(s.declared, BufferKind::Var, frame_.prefix + name, scope));
        break;
      case Kind::For: loop(s, scope); break;
      case Kind::If: branch(s, scope); break;
      case Kind::Instance: instance(s, scope); break;
      case Kind::Assign: is_instance(s, scope) ? instance(s, scope) : assignment(s, scope); break;
    }
  }

  void requirement(const syntax::Statement& s, const Scope& scope) {
    const Expr condition = value(s.value, scope).as_condition();
    if (!indices_.mentions_only_sizes(condition) && !is_affine(condition)) {
      type_error("a require is a condition on sizes", s.value.where, "test data with if or select");
    }
    require(condition, fmt::format("the requirement {} does not hold", s.value.where.text()), s.where);
  }

  View let(const syntax::Statement& s, const Scope& scope) {
    Scope inner = scope.child();
    for (const Term& dimension : s.targets) {
      if (inner.names.contains(dimension.text)) type_error(dimension.text + " names two dimensions", dimension.where);
      open_dimensions_.push_back(fresh_variable(dimension.text));
      inner.names[dimension.text] = Value{.expr = open_dimensions_.back()};
    }
    std::variant<Expr, Reduction> result;
    if (s.value.kind == Term::Kind::Reduction) {
      result = reduction(s.value, inner);
    } else {
      result = plain(value(s.value, inner).settled());
    }
    return emit_let(frame_.prefix + s.declared.name, s.where, std::exchange(open_dimensions_, {}), result);
  }

  void loop(const syntax::Statement& s, const Scope& scope) {
    Scope inner = scope.child();
    const size_t outside = loops_.size();
    for (const syntax::Range& range : s.ranges) loops_.push_back(open_range(range, inner));
    limits::kLoops.check(loops_.size(), s.where);
    block(s.body, inner);
    loops_.resize(outside);
  }

  void branch(const syntax::Statement& s, const Scope& scope) {
    const Expr outside = condition_;
    const Expr test = frozen(value(s.value, scope).as_condition(), s.value.where);
    condition_ = narrowed(outside, test);
    block(s.body, scope);
    condition_ = both(outside, negate(test));
    block(s.otherwise, scope);
    condition_ = outside;
  }

  View writable(const Term& place, const Scope& scope) const {
    const std::string hint = "a new stage starts with let, and scratch storage is declared with var";
    const auto* view = std::get_if<View>(&resolve(place, scope, hint));
    if (view == nullptr || !view->writable) {
      type_error(place.text + " cannot be written", place.where, "only outputs, vars and arguments marked inout can");
    }
    return *view;
  }

  std::string stage_name(const syntax::Statement& s) {
    if (s.label.empty()) {
      const std::string& array = s.targets[0].text;
      const int number = ++frame_.assignments[array];
      return frame_.prefix + (number == 1 ? array : fmt::format("{}__{}", array, number));
    }
    if (!frame_.labels.insert(s.label).second) type_error("two statements have the label " + s.label, s.where);
    return frame_.prefix + s.label;
  }

  // The loops that new names among the indices of `place` stand for.
  std::vector<Range> implicit_loops(const Term& place, const Exprs& extents, const Scope& outer, Scope& inner) {
    std::vector<Range> loops;
    for (size_t d = 0; d < std::min(place.operands.size(), extents.size()); ++d) {
      const Term& name = place.operands[d];
      if (!name.is_bare_name() || find(name.text, outer) != nullptr) continue;
      if (inner.names.contains(name.text))
        type_error(name.text + " cannot loop over two dimensions", name.where, "write the loop with for");
      loops.push_back({fresh_variable(name.text), 0, extents[d]});
      inner.names[name.text] = Value{.expr = loops.back().var};
    }
    return loops;
  }

  void assignment(const syntax::Statement& s, const Scope& scope) {
    if (s.targets.size() > 1) type_error("only an instance of a kernel can assign to several arrays", s.where);
    const View view = writable(s.targets[0], scope);
    Scope inner = scope.child();
    const std::vector<Range> own = implicit_loops(s.targets[0], extents_of(view), scope, inner);
    open_dimensions_ = variables_of(own);
    const size_t first = algorithm_.statements.size();
    Statement statement = statement_here(stage_name(s), s.where, own);
    statement.buffer = view.buffer;
    statement.indices = cell(view, s.targets[0], inner);
    const Expr target = load(view.buffer, algorithm_.buffers.at(view.buffer).scalar, statement.indices);
    algorithm_.places.emplace(target, s.targets[0].where);
    if (s.text != "=") {
      update(std::move(statement), target, s, inner);
    } else if (s.value.kind == Term::Kind::Reduction) {
      assign_reduction(std::move(statement), target, s, inner);
    } else {
      statement.value = plain(value(s.value, inner).as(target.scalar()));
      if (!indices_read(statement)) note_reduction(statement);
      emit(std::move(statement));
    }
    if (!own.empty()) forbid_other_cells(first, view, target, s.targets[0].text);
    open_dimensions_.clear();
  }

  void update(Statement statement, const Expr& target, const syntax::Statement& s, const Scope& scope) {
    std::optional<Scalar> type = target.scalar();
    const auto step = accumulation(s.text.substr(0, 1), s.value, scope, type);
    statement.value = step(target);
    const bool reads_itself = reads(step(variable("#total", target.scalar())), target->name) || indices_read(statement);
    if (s.text != "/=" && !reads_itself) statement.combine = s.text == "*=" ? Op::Mul : Op::Add;
    emit(std::move(statement));
  }

  // p = max(p, e), p = e + p and their like are reductions, as p += e is.
  static void note_reduction(Statement& statement) {
    const Expr target = statement.target();
    Expr& value = statement.value;
    const Expr total = variable("#total", target.scalar());
    const Expr step = substitute(value, target, total);
    statement.combine = reads(step, target->name) || value.is(Op::Select) ? std::nullopt : combine_of(step, total);
    if (value->op == statement.combine && value[1] == target) value = apply(value->op, {target, value[0]});
  }

  static bool indices_read(const Statement& statement) {
    return std::ranges::any_of(statement.indices, [&](const Expr& index) { return reads(index, statement.buffer); });
  }

  void assign_reduction(Statement statement, const Expr& target, const syntax::Statement& s, const Scope& scope) {
    const Reduction parts = reduction(s.value, scope);
    const Expr step = parts.step(variable("#total", parts.start.scalar()));
    if (parts.start.scalar() == target.scalar() && !reads(step, target->name) && !indices_read(statement)) {
      return emit_reduction(std::move(statement), parts);
    }
    // The target cannot serve as the accumulator.
    const Value total{.where = s.value.where, .expr = emit_hidden_let(statement.stage, s.where, parts)};
    statement.stage = fresh_variable(statement.stage)->name;
    statement.value = total.as(target.scalar());
    emit(std::move(statement));
  }

  // Whether one iteration of the implicit loops may read what another writes. Different slices never overlap.
  [[nodiscard]] bool may_cross_iterations(const Exprs& read, const Exprs& written, size_t sliced) const {
    bool crosses = false;
    for (size_t d = 0; d < written.size(); ++d) {
      const bool loops = mentions_any(written[d], open_dimensions_);
      if (!loops && (d < sliced ? read[d] != written[d] : constant_difference(read[d], written[d]).value_or(0) != 0))
        return false;
      crosses = crosses || (loops && read[d] != written[d]);
    }
    return crosses;
  }

  // Whether the ranges keep a read to other rows than the one that is written, as a sum over the earlier ones does.
  [[nodiscard]] bool is_in_other_rows(const Statement& statement, const Read& read, const Expr& target) const {
    Facts facts;
    for (const auto& ranges : {statement.loops, read.folds}) {
      for (const Range& range : ranges) {
        const bool is_known = range.lo && is_affine(range.lo) && is_affine(range.hi);
        facts.bind(range.var, is_known ? range.lo : Expr(), is_known ? range.hi : Expr());
      }
    }
    for (size_t d = 0; const Expr& written : indices_of(target)) {
      const Expr& own = read.load[d++];
      if (!mentions_any(written, open_dimensions_) && is_affine(written) && is_affine(own) &&
          (facts.proves(lt(own, written)) || facts.proves(lt(written, own))))
        return true;
    }
    return false;
  }

  void forbid_other_cells(size_t first, const View& view, const Expr& target, const std::string& name) const {
    for (size_t i = first; i < algorithm_.statements.size(); ++i) {
      const Statement& statement = algorithm_.statements[i];
      // A let made for this statement has the statement's dimensions under other names.
      ExprMap<Expr> renamed;
      for (size_t d = 0; d < open_dimensions_.size(); ++d)
        renamed[statement.loops[statement.outer + d].var] = open_dimensions_[d];
      for (const StatementRead& read : reads_in(statement)) {
        const Expr cell = substitute(read.load, renamed);
        if (cell->name != view.buffer ||
            !may_cross_iterations(indices_of(cell), indices_of(target), view.prefix.size()) ||
            is_in_other_rows(statement, read, target))
          continue;
        const auto place = algorithm_.places.find(cell);
        type_error(fmt::format("a statement with implicit loops reads another cell of {} that it writes", name),
                   place != algorithm_.places.end() ? place->second : statement.where,
                   "write its loops with for, which fixes their order");
      }
    }
  }

  [[nodiscard]] bool is_instance(const syntax::Statement& s, const Scope& scope) const {
    const syntax::Kernel* kernel = s.value.kind == Term::Kind::Call ? module_.find_kernel(s.value.text) : nullptr;
    return kernel != nullptr && kernel->rank < scope.rank;
  }

  View slice(const Term& actual, const Declaration& formal, bool written, const Scope& scope) {
    const View* whole = actual.kind == Term::Kind::Name ? std::get_if<View>(&resolve(actual, scope)) : nullptr;
    if (whole == nullptr || (algorithm_.buffers.at(whole->buffer).kind == BufferKind::Let)) {
      type_error(formal.name + " takes an array, or a slice of one such as A[g]", actual.where,
                 "a let has no shape; copy it into a var");
    }
    View view = written ? writable(actual, scope) : *whole;
    const Scalar scalar = algorithm_.buffers.at(view.buffer).scalar;
    if (scalar != formal.scalar || extents_of(view).size() != actual.operands.size() + formal.extents.size()) {
      type_error(fmt::format("{} takes {} with {} dimensions", formal.name, to_string(formal.scalar.value_or(scalar)),
                             formal.extents.size()),
                 actual.where);
    }
    for (const Term& operand : actual.operands) {
      view.prefix.push_back(indices_.index(frozen(value(operand, scope).as_integer("an index"), operand.where)));
    }
    view.writable = written;
    return view;
  }

  void instance(const syntax::Statement& s, const Scope& scope) {
    if (!is_instance(s, scope))
      type_error(fmt::format("no kernel called {} is defined before this", s.value.text), s.value.where);
    const syntax::Kernel& kernel = *module_.find_kernel(s.value.text);
    if (s.label.empty()) type_error("an instance needs a name", s.where, "write one before it, as in first: ...");
    if (s.value.operands.size() != kernel.inputs.size() || s.targets.size() != kernel.outputs.size() ||
        s.text.size() > 1) {
      type_error(fmt::format("{} takes {} arguments and gives {} results, with =", kernel.name, kernel.inputs.size(),
                             kernel.outputs.size()),
                 s.where);
    }
    limits::kInstances.check(algorithm_.instances.size(), s.where);
    limits::kInstanceDepth.check(frame_.depth, s.where);
    const std::string name = stage_name(s);
    Scope inner{.rank = kernel.rank};
    std::vector<const Declaration*> arrays;
    for (size_t i = 0; i < kernel.inputs.size() + kernel.outputs.size(); ++i) {
      const bool is_input = i < kernel.inputs.size();
      const Declaration& formal = is_input ? kernel.inputs[i] : kernel.outputs[i - kernel.inputs.size()];
      const Term& actual = is_input ? s.value.operands[i] : s.targets[i - kernel.inputs.size()];
      if (is_input && passes_by_value(formal)) {
        inner.names[formal.name] = Value{.expr = scalar_argument(actual, formal, scope)};
      } else {
        inner.names[formal.name] = slice(actual, formal, !is_input || formal.inout, scope);
        arrays.push_back(&formal);
      }
    }
    for_each_new_size(kernel, inner, [&](size_t i, size_t d) {
      inner.names[kernel.inputs[i].extents[d].text] =
          Value{.expr = extents_of(std::get<View>(inner.names.at(kernel.inputs[i].name)))[d]};
    });
    match_arrays(arrays, inner, name, s.where);
    body(kernel, inner, name);
  }

  Expr scalar_argument(const Term& actual, const Declaration& formal, const Scope& scope) {
    if (formal.scalar) return frozen(value(actual, scope).as(*formal.scalar), actual.where);
    const Expr size = extent(actual, scope, true);
    require(non_negative(size), fmt::format("the size {} is negative", formal.name), actual.where);
    return size;
  }

  void match_arrays(const std::vector<const Declaration*>& formals, const Scope& inner, const std::string& instance,
                    const Span& where) {
    for (size_t i = 0; i < formals.size(); ++i) {
      const Declaration& formal = *formals[i];
      const View& view = std::get<View>(inner.names.at(formal.name));
      for (size_t d = 0; d < formal.extents.size(); ++d) {
        const Expr given = extents_of(view)[d];
        const Expr wanted = index(formal.extents[d], inner, "an extent");
        require(eq(given, wanted),
                fmt::format("{}: dimension {} of {} is {}, where {} is needed", instance, d, formal.name,
                            to_string(given), to_string(wanted)),
                where);
      }
      for (size_t earlier = 0; earlier < i; ++earlier) {
        const View& other = std::get<View>(inner.names.at(formals[earlier]->name));
        if (other.buffer != view.buffer || !(other.writable || view.writable)) continue;
        Exprs apart;
        for (size_t d = 0; d < std::min(view.prefix.size(), other.prefix.size()); ++d)
          apart.push_back(negate(eq(view.prefix[d], other.prefix[d])));
        const std::string message = fmt::format("{}: {} overlaps {}, and one of them is written", instance, formal.name,
                                                formals[earlier]->name);
        if (is_false(any_of(apart)) || !is_affine(any_of(apart)))
          type_error(message, where, "copy one of them into a var");
        require(any_of(apart), message, where);
      }
    }
  }

  SizeValues known_;
  Frame frame_;
  ExprSet required_;
};

}  // namespace

Algorithm elaborate(const Module& module, const syntax::Kernel& kernel, const SizeValues& known,
                    const Bindings& bindings) {
  const WorkBudget budget(steps_for_phase(0));
  return Elaborator(module, bindings).run(kernel, known);
}

}  // namespace plait
