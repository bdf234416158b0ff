#include "ir/interpreter.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "ir/evaluate.h"
#include "ir/exits.h"
#include "ir/math.h"
#include "ir/tree_sums.h"
#include "support/interrupts.h"

namespace plait {
namespace {

struct ShapeHash {
  size_t operator()(const Shape& cell) const noexcept {
    size_t hash = 0;
    for (const int64_t index : cell) hash = (hash * 1000003) + static_cast<size_t>(index);
    return hash;
  }
};

struct LetValues;

// What every name means at one moment. A let keeps a copy, and so sees its operands as they were where it stands.
struct Scope {
  std::vector<int64_t> variables;
  std::vector<std::optional<Array>> arrays;
  std::vector<std::shared_ptr<LetValues>> lets;
  std::vector<Shape> owners;  // for each var, the iteration that its present cells belong to
};

// An expression with its names resolved to positions in a Scope.
struct Code {
  const Node* node = nullptr;
  std::vector<const Code*> args;
  size_t slot = 0;
  size_t leading = 0;
  const Code* definition = nullptr;  // of a transcendental function, whose operands are the variables in `formals`
  std::vector<size_t> formals;
  // Functions that call each other share their operands, which would otherwise be computed exponentially often.
  bool is_shared = false;
  mutable int64_t last_value = 0;
  mutable uint64_t last_moment = 0;
  mutable std::vector<int64_t> members;  // of a tuple
};

struct LetValues {
  const Code* value = nullptr;
  std::vector<size_t> point;
  Scope scope;
  std::unordered_map<Shape, int64_t, ShapeHash> known;
};

class Interpreter {
 public:
  Interpreter(const Algorithm& algorithm, const Arguments& arguments) : algorithm_(algorithm) {
    for (const auto& [name, buffer] : algorithm.buffers) {
      buffer_slots_[name] = buffers_.size();
      buffers_.push_back(&buffer);
    }
    for (const Statement& statement : algorithm.statements) prepare(statement);
    for (const Requirement& requirement : algorithm.signature.requirements) compile(requirement.condition);
    for (const Buffer* buffer : buffers_) std::ranges::for_each(buffer->extents, [&](const Expr& e) { compile(e); });
    bind(arguments);
  }

  void run() {
    for (const Requirement& requirement : algorithm_.signature.requirements) {
      if (requirement.loops.empty() && value(requirement.condition) == 0) {
        throw Error(ErrorKind::Input, requirement.message, requirement.where);
      }
    }
    run(0, steps_.size(), 0);
  }

 private:
  struct Step {
    const Statement* statement;
    size_t buffer;
    size_t loops;  // those that run here; a let's own do not
    const Code* value;
    const Code* condition;
    std::vector<const Code*> indices;
  };

  void prepare(const Statement& statement) {
    const size_t buffer = buffer_slots_.at(statement.buffer);
    const bool is_let = buffers_[buffer]->kind == BufferKind::Let;
    for (const Range& loop : statement.loops) {
      for (const Expr& e : {loop.var, loop.lo, loop.hi}) {
        if (e) compile(e);
      }
    }
    if (is_let && statement.is_start) return;
    const bool is_fold = is_let || statement.value.is(Op::Tree);
    const Expr result =
        is_fold ? as_expression(statement.has_start ? &statement - 1 : nullptr, statement) : statement.value;
    Step step{&statement, buffer,
              is_let    ? statement.outer
              : is_fold ? statement.pure
                        : statement.loops.size(),
              compile(result), compile(statement.condition)};
    for (const Expr& index : statement.indices) step.indices.push_back(compile(index));
    steps_.push_back(std::move(step));
  }

  const Code* compile(const Expr& e) {
    if (const auto found = compiled_.find(e); found != compiled_.end()) {
      found->second->is_shared = e->height > 3;
      return found->second;
    }
    Code code{.node = &*e};
    for (const Expr& arg : e->args) code.args.push_back(compile(arg));
    if (e.is(Op::Var)) code.slot = variable_count_++;
    if (e.is(Op::Load)) {
      code.slot = buffer_slots_.at(e->name);
      code.leading = buffers_[code.slot]->leading.size();
    }
    if (is_transcendental(e->op)) {
      Exprs formals;
      for (size_t i = 0; i < e->args.size(); ++i) formals.push_back(variable(fmt::format("#{}", i), e.scalar()));
      for (const Expr& formal : formals) code.formals.push_back(compile(formal)->slot);
      code.definition = compile(define_transcendental(e->op, formals));
    }
    return compiled_[e] = &codes_.emplace_back(std::move(code));
  }

  void bind(const Arguments& arguments) {
    scope_.variables.resize(variable_count_);
    scope_.arrays.resize(buffers_.size());
    scope_.lets.resize(buffers_.size());
    scope_.owners.resize(buffers_.size());
    for (const auto& [e, code] : compiled_) {
      if (e.is(Op::Var) && arguments.scalars.contains(e->name))
        scope_.variables[code->slot] = arguments.scalars.at(e->name);
    }
    for (size_t slot = 0; slot < buffers_.size(); ++slot) {
      const Buffer& buffer = *buffers_[slot];
      if (buffer.is_argument()) scope_.arrays[slot] = arguments.arrays.at(buffer.name).parts();
      if (buffer.kind != BufferKind::Table) continue;
      Array& table = scope_.arrays[slot].emplace(buffer.scalar, shape_of(buffer));
      for (int64_t position = 0; position < table.count(); ++position) table.set(position, buffer.table[position]);
    }
  }

  Shape shape_of(const Buffer& buffer) {
    Shape shape;
    for (const Expr& extent : buffer.extents) shape.push_back(std::max<int64_t>(value(extent), 0));
    return shape;
  }

  int64_t value(const Expr& e) { return value_apart(*compiled_.at(e), scope_); }

  // For a scope that has just changed, or is not the present one.
  int64_t value_apart(const Code& code, Scope& scope) {
    ++moment_;
    const int64_t result = value(code, scope);
    ++moment_;
    return result;
  }

  // Runs steps `first` to `last`, which share `depth` loops.
  void run(size_t first, size_t last, size_t depth) {
    while (first < last) {
      if (steps_[first].loops == depth) {
        execute(steps_[first++]);
        continue;
      }
      const Range& loop = steps_[first].statement->loops[depth];
      size_t stop = first + 1;
      while (stop < last && steps_[stop].loops > depth && steps_[stop].statement->loops[depth].var == loop.var) ++stop;
      const int64_t lo = value(loop.lo);
      const int64_t hi = value(loop.hi);
      const size_t slot = compiled_.at(loop.var)->slot;
      const Expr going = going_of(loop.hi);
      for (int64_t i = lo; i < hi && (is_true(going) || value(going) != 0); ++i) {
        check_interrupt();
        scope_.variables[slot] = loop.reversed ? hi - 1 - (i - lo) : i;
        run(first, stop, depth + 1);
      }
      first = stop;
    }
  }

  void execute(const Step& step) {
    ++moment_;
    if (value(*step.condition, scope_) == 0) return;
    const Buffer& buffer = *buffers_[step.buffer];
    if (buffer.kind == BufferKind::Let) return define(step);
    if (buffer.kind == BufferKind::Var) renew(step);
    const int64_t position = locate(step.buffer, std::span(step.indices).subspan(buffer.leading.size()), scope_);
    const int64_t result = value(*step.value, scope_);
    array_in(scope_, step.buffer).set(position, result);
  }

  void renew(const Step& step) {
    const Buffer& buffer = *buffers_[step.buffer];
    Shape iteration;
    for (size_t d = 0; d < buffer.leading.size(); ++d) iteration.push_back(value(*step.indices[d], scope_));
    if (scope_.arrays[step.buffer] && scope_.owners[step.buffer] == iteration) return;
    scope_.arrays[step.buffer].emplace(buffer.scalar, shape_of(buffer));
    scope_.owners[step.buffer] = iteration;
  }

  void define(const Step& step) {
    auto let = std::make_shared<LetValues>(LetValues{.value = step.value});
    for (size_t d = step.statement->outer; d < step.indices.size(); ++d) let->point.push_back(step.indices[d]->slot);
    let->scope.variables = scope_.variables;
    let->scope.arrays.resize(buffers_.size());
    let->scope.lets.resize(buffers_.size());
    for (const StatementRead& read : reads_in(*step.statement)) {
      const size_t slot = buffer_slots_.at(read.load->name);
      const std::optional<Array>& array = scope_.arrays[slot];
      if (slot != step.buffer) let->scope.lets[slot] = scope_.lets[slot];
      if (array && !let->scope.arrays[slot])
        let->scope.arrays[slot] = buffers_[slot]->is_mutable() ? array->clone() : *array;
    }
    scope_.lets[step.buffer] = std::move(let);
  }

  Array& array_in(Scope& scope, size_t slot) {
    std::optional<Array>& array = scope.arrays[slot];
    // Only an index that depends on data can read a var before anything has been written to it.
    if (!array) array.emplace(buffers_[slot]->scalar, shape_of(*buffers_[slot]));
    return *array;
  }

  int64_t locate(size_t slot, std::span<const Code* const> indices, Scope& scope) {
    int64_t position = 0;
    for (size_t d = 0; d < indices.size(); ++d) {
      const int64_t index = value(*indices[d], scope);
      const int64_t extent = array_in(scope, slot).shape()[d];
      if (index < 0 || index >= extent) {
        throw Error(ErrorKind::Input, fmt::format("index {} is outside dimension {} of {}, whose extent is {}", index,
                                                  d, plain_name(buffers_[slot]->name), extent));
      }
      position = (position * extent) + index;
    }
    return position;
  }

  int64_t read(const Code& code, Scope& scope) {
    const auto indices = std::span(code.args).subspan(code.leading, code.args.size() - 1 - code.leading);
    if (buffers_[code.slot]->kind != BufferKind::Let) {
      const int64_t position = locate(code.slot, indices, scope);
      return array_in(scope, code.slot).get(position);
    }
    Shape point;
    for (const Code* index : indices) point.push_back(value(*index, scope));
    LetValues& let = *scope.lets[code.slot];
    if (const auto found = let.known.find(point); found != let.known.end()) return found->second;
    for (size_t d = 0; d < point.size(); ++d) let.scope.variables[let.point[d]] = point[d];
    return let.known[point] = value_apart(*let.value, let.scope);
  }

  std::vector<int64_t> members_of(const Code& code, Scope& scope) {
    const int64_t single = value(code, scope);
    return code.node->scalar == Scalar::Tuple ? code.members : std::vector{single};
  }

  int64_t fold(const Code& code, Scope& scope) {
    const Code& step = *code.args[5];
    const Code& state = *code.args[3];
    const int64_t lo = value(*code.args[1], scope);
    const int64_t hi = value(*code.args[2], scope);
    const bool may_stop = !is_true(going_of(code.node->args[2]));
    std::vector<int64_t> total = members_of(*code.args[4], scope);
    std::optional<TreeTotal<int64_t>> tree;
    if (const Scalar scalar = code.node->scalar; step.node->op == Op::Tree)
      tree.emplace(code.node->args[5], 0,
                   [scalar](int64_t a, int64_t b) { return evaluate(Op::Add, scalar, scalar, std::array{a, b}); });
    for (int64_t i = lo; i < hi && (!may_stop || total[0] != 0); ++i) {
      check_interrupt();
      scope.variables[code.args[0]->slot] = code.node->value != 0 ? hi - 1 - (i - lo) : i;
      int64_t& own = tree ? tree->partial(i) : total[0];
      scope.variables[state.slot] = own;
      if (code.node->scalar == Scalar::Tuple) state.members = total;
      own = value_apart(step, scope);
      if (code.node->scalar == Scalar::Tuple) total = step.members;
    }
    code.members = total;
    return tree ? tree->total() : total[0];
  }

  int64_t checked(const Code& code, Scope& scope) {
    const int64_t index = value(*code.args[0], scope);
    // locate() checks the others.
    if (code.node->value != 0 && (index < value(*code.args[1], scope) || index > value(*code.args[2], scope)))
      throw Error(ErrorKind::Input, fmt::format("{} (found {})", code.node->name, index));
    return index;
  }

  // A definition shares its subexpressions heavily, so each is computed once.
  int64_t shared_value(const Code& code, Scope& scope, std::unordered_map<const Code*, int64_t>& known) {
    if (code.args.empty()) return value(code, scope);
    if (const auto found = known.find(&code); found != known.end()) return found->second;
    std::array<int64_t, 3> values{};
    for (size_t i = 0; i < code.args.size(); ++i) values.at(i) = shared_value(*code.args[i], scope, known);
    const Node& node = *code.node;
    return known[&code] = evaluate(node.op, node.scalar, node.args[0].scalar(), {values.data(), code.args.size()});
  }

  int64_t arithmetic(const Code& code, Scope& scope) {
    const Node& node = *code.node;
    std::array<int64_t, 3> values{};
    for (size_t i = 0; i < std::min(code.args.size(), values.size()); ++i) values[i] = value(*code.args[i], scope);
    if (code.definition == nullptr)
      return evaluate(node.op, node.scalar, node.args[0].scalar(), {values.data(), code.args.size()});
    for (size_t i = 0; i < code.formals.size(); ++i) scope.variables[code.formals[i]] = values[i];
    std::unordered_map<const Code*, int64_t> known;
    return shared_value(*code.definition, scope, known);
  }

  int64_t value(const Code& code, Scope& scope) {
    if (!code.is_shared) return compute(code, scope);
    if (code.last_moment != moment_) code.last_value = compute(code, scope);
    code.last_moment = moment_;
    return code.last_value;
  }

  int64_t compute(const Code& code, Scope& scope) {
    const Node& node = *code.node;
    const auto operand = [&](size_t i) { return value(*code.args[i], scope); };
    switch (node.op) {
      case Op::Const: return node.value;
      case Op::Var: return scope.variables[code.slot];
      case Op::Load: return read(code, scope);
      case Op::Reduce: return fold(code, scope);
      case Op::Select: return operand(operand(0) != 0 ? 1 : 2);
      case Op::And: return operand(0) != 0 ? operand(1) : 0;
      case Op::Or: return operand(0) != 0 ? 1 : operand(1);
      case Op::Opaque:
      case Op::Tree:
      case Op::Inlined: return operand(0);
      case Op::Checked: return checked(code, scope);
      case Op::Trips: return operand(1);
      case Op::Member: return members_of(*code.args[0], scope)[node.value];
      case Op::Tuple: {
        std::vector<int64_t> members;
        for (size_t i = 0; i < code.args.size(); ++i) members.push_back(operand(i));
        code.members = std::move(members);
        return 0;
      }
      case Op::Sum: {
        auto total = static_cast<uint64_t>(node.value);
        for (size_t i = 0; i < code.args.size(); ++i) total += static_cast<uint64_t>(node.numbers[i]) * operand(i);
        return static_cast<int64_t>(total);
      }
      case Op::Min:
      case Op::Max: {
        int64_t best = operand(0);
        for (size_t i = 1; i < code.args.size(); ++i)
          best = evaluate(node.op, node.scalar, node.scalar, std::array{best, operand(i)});
        return best;
      }
      default: return arithmetic(code, scope);
    }
  }

  const Algorithm& algorithm_;
  std::vector<const Buffer*> buffers_;
  std::map<std::string, size_t> buffer_slots_;
  std::deque<Code> codes_;
  ExprMap<Code*> compiled_;
  uint64_t moment_ = 1;  // advances whenever a name may come to mean something else
  size_t variable_count_ = 0;
  std::vector<Step> steps_;
  Scope scope_;
};

}  // namespace

void interpret(const Algorithm& algorithm, Arguments& arguments) { Interpreter(algorithm, arguments).run(); }

}  // namespace plait
