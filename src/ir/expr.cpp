#include "ir/expr.h"

#include <algorithm>
#include <array>

#include "ir/evaluate.h"
#include "ir/index.h"
#include "support/budget.h"
#include "support/error.h"

namespace plait {
namespace {

// Passes recurse over expressions, so their height must leave room on the stack.
constexpr int kTallestExpression = 4000;

// Tuning records are stored under these hashes, so an Op keeps the number that release 0.1 gave it.
constexpr auto kHashedNumbers = [] {
  constexpr std::array<std::pair<Op, Op>, 9> kReleased = {{{Op::Const, Op::Sqrt},
                                                           {Op::Fma, Op::Exp},
                                                           {Op::Log, Op::Log},
                                                           {Op::Tanh, Op::Tanh},
                                                           {Op::Erf, Op::Erf},
                                                           {Op::Sin, Op::Cos},
                                                           {Op::Pow, Op::Pow},
                                                           {Op::Eq, Op::Inlined},
                                                           {Op::Broadcast, Op::Field}}};
  std::array<uint8_t, static_cast<size_t>(Op::Field) + 1> numbers{};
  for (size_t op = 0; op < numbers.size(); ++op) numbers[op] = 128 + op;
  uint8_t next = 0;
  for (const auto& [first, last] : kReleased) {
    for (auto op = static_cast<size_t>(first); op <= static_cast<size_t>(last); ++op) numbers[op] = next++;
  }
  return numbers;
}();

class Hasher {
 public:
  void add(uint64_t word) {
    low_ = mix(low_ ^ word);
    high_ = mix(high_ + (word * 0x9e3779b97f4a7c15ULL) + 1);
  }
  [[nodiscard]] unsigned __int128 result() const { return (static_cast<unsigned __int128>(high_) << 64) | low_; }

 private:
  static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93ULL;
    x = (x ^ (x >> 29)) * 0xbf58476d1ce4e5b9ULL;
    return x ^ (x >> 32);
  }
  uint64_t low_ = 0x243f6a8885a308d3ULL;
  uint64_t high_ = 0x13198a2e03707344ULL;
};

Expr fold_or_seal(Node node) {
  const auto is_const = [](const Expr& arg) { return arg.is(Op::Const); };
  if (!can_evaluate(node.op) || !std::ranges::all_of(node.args, is_const)) return seal(std::move(node));
  std::array<int64_t, 3> values{};
  for (size_t i = 0; i < node.args.size(); ++i) values.at(i) = node.args[i]->value;
  const std::span<const int64_t> used(values.data(), node.args.size());
  return constant(node.scalar, evaluate(node.op, node.scalar, node.args[0].scalar(), used), node.lanes);
}

// And or Or of two operands, where a constant or a repeat decides it.
Expr shortcut_logic(Op op, const Expr& a, const Expr& b) {
  const bool decisive = op == Op::Or;
  if (a.is(Op::Const)) return is_true(a) == decisive ? a : b;
  if (b.is(Op::Const)) return is_true(b) == decisive ? b : a;
  return a == b ? a : Expr();
}

Expr shortcut_not(const Expr& a) {
  if (a.is(Op::Not)) return a[0];
  if (a.is(Op::NonNeg)) return lt(a[0], 0);
  if (a.is(Op::And)) return either(negate(a[0]), negate(a[1]));
  if (a.is(Op::Or)) return both(negate(a[0]), negate(a[1]));
  return {};
}

Expr shortcut_integer(Op op, const Expr& a, const Expr& b) {
  if ((op == Op::Add || op == Op::Sub || op == Op::Shl || op == Op::Shr) && b.integer() == 0) return a;
  if (op == Op::Add && a.integer() == 0) return b;
  if ((op == Op::Mul || op == Op::Div) && b.integer() == 1) return a;
  if (op == Op::Mul && a.integer() == 1) return b;
  return {};
}

Expr shortcut(Op op, const Exprs& args) {
  if (op == Op::And || op == Op::Or) return shortcut_logic(op, args[0], args[1]);
  if (op == Op::Not) return shortcut_not(args[0]);
  if (op == Op::Select) {
    if (args[0].is(Op::Const)) return is_true(args[0]) ? args[1] : args[2];
    return args[1] == args[2] ? args[1] : Expr();
  }
  return args.size() == 2 && is_integer(args[0].scalar()) ? shortcut_integer(op, args[0], args[1]) : Expr();
}

void flatten(const Expr& e, Op op, Exprs& out) {
  WorkBudget::spend();
  if (e.is(op)) {
    for (const Expr& arg : e->args) flatten(arg, op, out);
  } else if (!e.is(Op::Const) || is_true(e) == (op == Op::Or)) {
    out.push_back(e);
  }
}

// The most usual are made once.
Expr index_constant(int64_t value) {
  constexpr int64_t kReach = 16;
  static const Exprs kSmall = [] {
    Exprs small;
    for (int64_t each = -kReach; each <= kReach; ++each) small.push_back(constant(Scalar::Index, each));
    return small;
  }();
  return value >= -kReach && value <= kReach ? kSmall[value + kReach] : constant(Scalar::Index, value);
}

// A balanced tree, so that long lists stay shallow.
Expr join(Op op, std::span<const Expr> parts) {
  if (parts.empty()) return boolean(op == Op::And);
  if (parts.size() == 1) return parts[0];
  const size_t half = parts.size() / 2;
  return apply(op, {join(op, parts.first(half)), join(op, parts.subspan(half))});
}

}  // namespace

Expr::Expr(int64_t index) : Expr(index_constant(index)) {}

Expr seal(Node node) {
  WorkBudget::spend();
  Hasher hasher;
  hasher.add(uint64_t{kHashedNumbers[static_cast<size_t>(node.op)]} | (static_cast<uint64_t>(node.scalar) << 8) |
             (static_cast<uint64_t>(node.lanes) << 16) | (node.args.size() << 40));
  hasher.add(node.value);
  for (const char letter : node.name) hasher.add(letter);
  for (const int64_t number : node.numbers) hasher.add(number);
  node.variables = 0;
  node.height = 0;
  node.ops = static_cast<unsigned __int128>(1) << static_cast<int>(node.op);
  for (const Expr& arg : node.args) {
    hasher.add(static_cast<uint64_t>(arg->hash));
    hasher.add(static_cast<uint64_t>(arg->hash >> 64));
    node.variables |= arg->variables;
    node.ops |= arg->ops;
    node.height = std::max(node.height, arg->height + 1);
  }
  if (node.height > kTallestExpression) {
    throw Error(ErrorKind::Limit,
                "an expression is more than " + std::to_string(kTallestExpression) + " operations deep", {},
                "name parts of it with let, and do not inline them");
  }
  node.hash = hasher.result();
  if (node.op == Op::Var) node.variables = uint64_t{1} << (node.hash & 63);
  return Expr(std::make_shared<const Node>(std::move(node)));
}

Expr constant(Scalar scalar, int64_t bits, int lanes) {
  return seal({.op = Op::Const, .scalar = scalar, .lanes = lanes, .value = wrap_integer(scalar, bits)});
}

Expr float_constant(Scalar scalar, double value, int lanes) {
  return constant(scalar, encode_float(scalar, value), lanes);
}

Expr boolean(bool value, int lanes) {
  static const Expr kFalse = constant(Scalar::Bool, 0);
  static const Expr kTrue = constant(Scalar::Bool, 1);
  return lanes > 1 ? constant(Scalar::Bool, value ? 1 : 0, lanes) : value ? kTrue : kFalse;
}

Expr variable(std::string name, Scalar scalar, int lanes) {
  return seal({.op = Op::Var, .scalar = scalar, .lanes = lanes, .name = std::move(name)});
}

Expr apply(Op op, Exprs args) {
  int lanes = 1;
  for (const Expr& arg : args) lanes = std::max(lanes, arg.lanes());
  if (lanes > 1) {
    for (Expr& arg : args) arg = broadcast(arg, lanes);
  }
  const Scalar operand = args[op == Op::Select ? 1 : 0].scalar();
  if (op != Op::Shl && op != Op::Shr && args.back().scalar() != operand) internal_error("operands of mixed types");
  if (operand == Scalar::Index && op != Op::Select) return apply_to_indices(op, std::move(args));
  if (Expr simpler = shortcut(op, args)) return simpler;
  const bool compares = op == Op::Eq || op == Op::Lt || op == Op::Le;
  return fold_or_seal({.op = op, .scalar = compares ? Scalar::Bool : operand, .lanes = lanes, .args = std::move(args)});
}

Expr cast(Scalar to, const Expr& e) {
  if (e.scalar() == to) return e;
  const bool only_renamed = e.is(Op::Cast) && is_integer(e.scalar()) && is_integer(e[0].scalar()) &&
                            lowest_of(e.scalar()) <= lowest_of(e[0].scalar()) &&
                            highest_of(e.scalar()) >= highest_of(e[0].scalar());
  if (only_renamed && is_integer(to)) return cast(to, e[0]);
  return fold_or_seal({.op = Op::Cast, .scalar = to, .lanes = e.lanes(), .args = {e}});
}

Expr bitcast(Scalar to, const Expr& e) {
  if (e.scalar() == to) return e;
  if (e.is(Op::Bitcast)) return bitcast(to, e[0]);
  return fold_or_seal({.op = Op::Bitcast, .scalar = to, .lanes = e.lanes(), .args = {e}});
}

Expr select(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return apply(Op::Select, {condition, then, otherwise});
}

Expr broadcast(const Expr& e, int lanes) {
  if (e.lanes() == lanes) return e;
  if (e.lanes() != 1) internal_error("vectors of different widths meet");
  if (e.is(Op::Const)) return constant(e.scalar(), e->value, lanes);
  return seal({.op = Op::Broadcast, .scalar = e.scalar(), .lanes = lanes, .args = {e}});
}

Expr shuffle(Exprs sources, std::vector<int64_t> picks) {
  const int lanes = static_cast<int>(picks.size());
  bool identity = sources.size() == 1 && sources[0].lanes() == lanes;
  for (int lane = 0; identity && lane < lanes; ++lane) identity = picks[lane] == lane;
  if (identity) return sources[0];
  const Scalar scalar = sources[0].scalar();
  return seal(
      {.op = Op::Shuffle, .scalar = scalar, .lanes = lanes, .args = std::move(sources), .numbers = std::move(picks)});
}

Expr tuple(Exprs members) { return seal({.op = Op::Tuple, .scalar = Scalar::Tuple, .args = std::move(members)}); }

Expr member(const Expr& tuple, size_t number, Scalar scalar) {
  if (tuple.is(Op::Tuple)) return tuple[number];
  return seal({.op = Op::Member, .scalar = scalar, .value = static_cast<int64_t>(number), .args = {tuple}});
}

Expr load(std::string buffer, Scalar scalar, Exprs indices, const Expr& predicate, int lanes) {
  if (is_false(predicate)) return constant(scalar, 0, lanes);
  indices.push_back(is_true(predicate) ? boolean(true) : predicate);
  return seal(
      {.op = Op::Load, .scalar = scalar, .lanes = lanes, .name = std::move(buffer), .args = std::move(indices)});
}

Expr operator+(const Expr& a, const Expr& b) { return apply(Op::Add, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return apply(Op::Sub, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return apply(Op::Mul, {a, b}); }
Expr operator/(const Expr& a, const Expr& b) { return apply(Op::Div, {a, b}); }
Expr operator%(const Expr& a, const Expr& b) { return apply(Op::Mod, {a, b}); }
Expr operator-(const Expr& a) { return apply(Op::Neg, {a}); }
Expr min(const Expr& a, const Expr& b) { return apply(Op::Min, {a, b}); }
Expr max(const Expr& a, const Expr& b) { return apply(Op::Max, {a, b}); }
Expr eq(const Expr& a, const Expr& b) { return apply(Op::Eq, {a, b}); }
Expr lt(const Expr& a, const Expr& b) { return apply(Op::Lt, {a, b}); }
Expr le(const Expr& a, const Expr& b) { return apply(Op::Le, {a, b}); }
Expr both(const Expr& a, const Expr& b) { return apply(Op::And, {a, b}); }
Expr either(const Expr& a, const Expr& b) { return apply(Op::Or, {a, b}); }
Expr negate(const Expr& condition) { return apply(Op::Not, {condition}); }
Expr all_of(const Exprs& conditions) { return join(Op::And, conditions); }
Expr any_of(const Exprs& conditions) { return join(Op::Or, conditions); }

Exprs conjuncts(const Expr& condition) {
  Exprs out;
  flatten(condition, Op::And, out);
  return out;
}

Exprs disjuncts(const Expr& condition) {
  Exprs out;
  flatten(condition, Op::Or, out);
  return out;
}

Expr rebuild(const Expr& e, Exprs args) {
  if (args == e->args) return e;
  if (e.is(Op::Sum)) {
    Linear sum;
    sum.offset = e->value;
    for (size_t i = 0; i < args.size(); ++i) sum.add(args[i], e->numbers[i]);
    return sum.expr();
  }
  if (e.is(Op::Cast)) return cast(e.scalar(), args[0]);
  if (e.is(Op::Bitcast)) return bitcast(e.scalar(), args[0]);
  if (e.is(Op::Broadcast)) return broadcast(args[0], e.lanes());
  if (e.is(Op::Opaque)) return opaque(args[0], args[1], args[2]);
  if (e.is(Op::Member)) return member(args[0], e->value, e.scalar());
  if (e->op <= Op::IsZero) return apply(e->op, std::move(args));
  if (e.is(Op::Load) && is_false(args.back())) return constant(e.scalar(), 0, e.lanes());
  Node node = *e;
  node.args = std::move(args);
  return seal(std::move(node));
}

Expr same_value(const Expr& a, const Expr& b) {
  if (!is_float(a.scalar())) return eq(a, b);
  const Scalar bits = a.scalar() == Scalar::F64 ? Scalar::U64 : a.scalar() == Scalar::F32 ? Scalar::U32 : Scalar::U16;
  return either(eq(bitcast(bits, a), bitcast(bits, b)), negate(eq(a, a)));
}

}  // namespace plait
