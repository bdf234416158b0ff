// Expressions: immutable, shared graphs that compare by structure.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "support/scalar.h"

namespace plait {

// Arithmetic has the meaning that docs/language.md gives it, on every lane.
enum class Op : uint8_t {
  Const,  // value: the bits, the same in every lane
  Var,    // name
  // Arithmetic. Operands have the result's type, but for a shift's count, which is any integer.
  Add,
  Sub,
  Mul,
  Div,
  Mod,
  Min,
  Max,
  BitAnd,
  BitOr,
  BitXor,
  Shl,
  Shr,
  Neg,
  Abs,
  Floor,
  Ceil,
  Round,
  Sqrt,
  PopCount,
  LeadingZeros,
  Fma,
  // The functions that ir/math.h defines. The last three take two operands.
  Exp,
  Exp2,
  Expm1,
  Sigmoid,
  Log,
  Log2,
  Log10,
  Log1p,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Erf,
  Erfc,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Cbrt,
  Rsqrt,
  Atan2,
  Hypot,
  Pow,
  Eq,
  Lt,
  Le,
  // Until lowering, these three evaluate only the operands that they need.
  And,
  Or,
  Select,
  Not,
  Cast,
  Bitcast,
  // Index algebra; see ir/index.h. On Index, Min and Max take any number of operands.
  Sum,     // value + the sum of numbers[i] * args[i]
  NonNeg,  // args[0] >= 0
  IsZero,  // args[0] == 0
  // An integer args[0] as an Index that algebra cannot see through, known to lie in args[1]..=args[2].
  Opaque,
  // The same, but the range is enforced as the kernel runs; name: the error message; value: one if it is no array's own
  // range, so that the interpreter must test it too.
  Checked,
  // name[args...], and last a predicate; where that is false nothing is read and the result is unspecified.
  // value: a tag that tells apart reads of one cell at different times. With lanes, consecutive cells.
  Load,
  Reduce,   // args: counter, lo, hi, accumulator, start, step; value: whether it runs backwards; numbers: one if its
            // numerics are relaxed
  Inlined,  // args[0], which is the let `name` at the point args[1...]
  Tuple,    // the start or the step of a Reduce that carries several values
  Member,   // value: which of the tuple args[0]
  Trips,    // the end of a loop that may stop early; see ir/exits.h
  Tree,     // args[0], a step of a tree_sum, whose term has the position args[1]; see ir/tree_sums.h
  // Only after lowering.
  Broadcast,  // args[0] in every lane
  Shuffle,    // lane i is lane numbers[i] of the operands laid end to end; an operand may be a scalar
  Gather,     // name[args[0] + args[1]] under the predicate args[2]; a scalar Index plus a vector of i32 or i64
  Dot,        // args[2] plus, in each lane, the products of the neighbouring narrow numbers of args[0] and args[1]
  Field,      // a field of the plait_array argument `name`; value: the ArrayField; numbers[0]: the dimension
};

// Present: the pointer is not null. Address: data + byte_offset. Type: code | bits << 8 | lanes << 16.
// Extent and Stride may be read only when HasShape says so; without HasStrides, a Stride is unspecified.
enum class ArrayField : uint8_t { Present, Address, Device, Rank, Type, HasShape, HasStrides, Extent, Stride };

struct Node;

class Expr {
 public:
  Expr() = default;
  explicit Expr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}
  Expr(int64_t index);  // NOLINT(google-explicit-constructor): index arithmetic reads as arithmetic
  Expr(int index) : Expr(int64_t{index}) {}  // NOLINT(google-explicit-constructor)

  const Node* operator->() const { return node_.get(); }
  const Node& operator*() const { return *node_; }
  explicit operator bool() const { return node_ != nullptr; }
  const Expr& operator[](size_t operand) const;
  bool operator==(const Expr& other) const;

  [[nodiscard]] bool is(Op op) const;
  [[nodiscard]] Scalar scalar() const;
  [[nodiscard]] int lanes() const;
  // The value of an integer or bool constant.
  [[nodiscard]] std::optional<int64_t> integer() const;

 private:
  std::shared_ptr<const Node> node_;
};

struct Node {
  Op op = Op::Const;
  Scalar scalar = Scalar::Index;
  int lanes = 1;
  int64_t value = 0;
  std::string name;
  std::vector<Expr> args;
  std::vector<int64_t> numbers;

  // Filled in by seal().
  unsigned __int128 hash = 0;  // wide enough to stand for the structure
  unsigned __int128 ops = 0;   // one bit for each Op at or below this node
  uint64_t variables = 0;      // a Bloom filter of the variables below
  int height = 0;
};

inline const Expr& Expr::operator[](size_t operand) const { return node_->args[operand]; }
inline bool Expr::operator==(const Expr& other) const {
  return node_ == other.node_ || (node_ && other.node_ && node_->hash == other.node_->hash);
}
inline bool Expr::is(Op op) const { return node_->op == op; }
inline Scalar Expr::scalar() const { return node_->scalar; }
inline int Expr::lanes() const { return node_->lanes; }
inline std::optional<int64_t> Expr::integer() const {
  return is(Op::Const) && !is_float(scalar()) ? std::optional(node_->value) : std::nullopt;
}

struct ExprHash {
  size_t operator()(const Expr& e) const noexcept { return static_cast<size_t>(e->hash); }
};
template <typename T>
using ExprMap = std::unordered_map<Expr, T, ExprHash>;
using ExprSet = std::unordered_set<Expr, ExprHash>;
using Exprs = std::vector<Expr>;

// Finishes a node exactly as it is. The functions below also fold constants and keep Index forms canonical.
Expr seal(Node node);

Expr constant(Scalar scalar, int64_t bits, int lanes = 1);
Expr float_constant(Scalar scalar, double value, int lanes = 1);
Expr boolean(bool value, int lanes = 1);
// The part of a name from a '#' on makes it unique and is not printed.
Expr variable(std::string name, Scalar scalar = Scalar::Index, int lanes = 1);

// An operation whose type follows from its operands. Scalar operands are broadcast to the others' lanes.
Expr apply(Op op, Exprs args);
Expr cast(Scalar to, const Expr& e);
Expr bitcast(Scalar to, const Expr& e);
Expr select(const Expr& condition, const Expr& then, const Expr& otherwise);
Expr broadcast(const Expr& e, int lanes);
Expr shuffle(Exprs sources, std::vector<int64_t> picks);
Expr tuple(Exprs members);
Expr member(const Expr& tuple, size_t number, Scalar scalar);
Expr load(std::string buffer, Scalar scalar, Exprs indices, const Expr& predicate = boolean(true), int lanes = 1);

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);  // rounds down on integers
Expr operator%(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
Expr eq(const Expr& a, const Expr& b);
// Whether `a` is the very value `b`: NaN is NaN, and the two zeros differ.
Expr same_value(const Expr& a, const Expr& b);
Expr lt(const Expr& a, const Expr& b);
Expr le(const Expr& a, const Expr& b);
Expr both(const Expr& a, const Expr& b);
Expr either(const Expr& a, const Expr& b);
Expr negate(const Expr& condition);
Expr all_of(const Exprs& conditions);
Expr any_of(const Exprs& conditions);

inline bool is_true(const Expr& e) { return e.is(Op::Const) && e->value != 0; }
inline bool is_false(const Expr& e) { return e.is(Op::Const) && e->value == 0; }
inline bool contains(const Expr& e, Op op) { return ((e->ops >> static_cast<int>(op)) & 1) != 0; }
inline Exprs indices_of(const Expr& load) { return {load->args.begin(), load->args.end() - 1}; }

// The operands of nested Ands, or of nested Ors, in order.
Exprs conjuncts(const Expr& condition);
Exprs disjuncts(const Expr& condition);

// `e` with other operands.
Expr rebuild(const Expr& e, Exprs args);

// Visits each distinct node once, parents first. Returning false skips a node's operands.
void visit(const Expr& e, const std::function<bool(const Expr&)>& visitor);
// Rebuilds `e` from the leaves up, passing each distinct node through `rule`.
Expr rewrite(const Expr& e, const std::function<Expr(const Expr&)>& rule);
// Replaces subexpressions, outermost first and all at once.
Expr substitute(const Expr& e, const ExprMap<Expr>& replacements);
Expr substitute(const Expr& e, const Expr& from, const Expr& to);
Exprs substitute(const Exprs& list, const ExprMap<Expr>& replacements);
bool mentions(const Expr& e, const Expr& var);
bool mentions_any(const Expr& e, const Exprs& vars);
bool reads(const Expr& e, const std::string& buffer);

}  // namespace plait
