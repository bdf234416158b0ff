// A kernel's meaning: typed statements in program order, with instances and functions inlined.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/expr.h"
#include "ir/facts.h"
#include "ir/interval.h"
#include "support/error.h"

namespace plait {

enum class BufferKind : uint8_t {
  Input,
  Output,
  InOut,
  Table,
  Var,
  Let,
  // Made by directives.
  ReadCopy,
  WriteCopy,
  Queue,
};

// Anything that can be indexed. A let or var inside loops has one leading dimension for each of them, so that every
// iteration has cells of its own; where it is stored decides how many of those exist at once.
struct Buffer {
  std::string name;
  Scalar scalar = Scalar::F32;
  BufferKind kind = BufferKind::Input;
  Exprs leading;                        // the variables of the loops around it
  std::vector<std::string> dimensions;  // the names of the other dimensions
  Exprs extents;                        // theirs, where they are declared
  std::vector<int64_t> table;
  Exprs defined_where;  // a let: conditions on its point under which none of its reads leaves an array
  std::string source;   // a copy or a clone: what it stands in for
  Span where;
  // An argument whose flat indices have been given dimensions: each extent that the caller sees, and how many of those
  // it stands for.
  struct Declared {
    Expr extent;
    size_t parts = 1;
  };
  std::vector<Declared> declared;
  bool is_complex = false;      // an argument with one more dimension, for the real and the imaginary part
  bool is_known_ahead = false;  // in a kernel that is compiled to be bound, it depends only on const arguments
  // A view, which lasts only until its bounds are proved: the element that stands behind it at `point`.
  struct Window {
    Exprs point;
    Expr element;
    bool is_whole = false;  // it shows every element of what is behind it
  };
  std::optional<Window> window;

  // The indices of `cell` in the array as it is declared.
  [[nodiscard]] Exprs declared_cell(const Exprs& cell) const;
  void restore_declared_shape();
  // An argument as its caller sees it, with a complex type if it has one.
  [[nodiscard]] Buffer as_passed() const;
  [[nodiscard]] size_t rank() const { return leading.size() + dimensions.size(); }
  [[nodiscard]] bool is_argument() const { return kind <= BufferKind::InOut; }
  [[nodiscard]] bool is_internal() const { return kind >= BufferKind::Var; }
  // Whether a cell can hold different values at different times.
  [[nodiscard]] bool is_mutable() const {
    return kind == BufferKind::Output || kind == BufferKind::InOut || kind == BufferKind::Var;
  }
  // Whether it certainly cannot, even as a copy of something else.
  [[nodiscard]] bool is_timeless() const { return kind <= BufferKind::Let && !is_mutable(); }
};
using Buffers = std::map<std::string, Buffer>;

// for loops: if condition: buffer[indices] = value. Neighbours share the loops whose variables are the same.
// A reduction is two statements: its start, and an update that reads the cell that it writes.
struct Statement {
  std::string stage;  // the name that schedules use; one with a '#' is the compiler's own
  Span where;
  double order = 0;  // its place in the program
  // Those that the text puts around it, then its own dimensions, then its reduction's. A let's own have no bounds.
  std::vector<Range> loops;
  size_t outer = 0;  // how many are of the first kind
  size_t pure = 0;   // how many are of the first two
  Exprs derived;     // variables that a schedule defines; they are not part of an instance's identity
  Expr condition = boolean(true);
  std::string buffer;
  Exprs indices;
  Expr value;
  bool is_start = false;
  bool has_start = false;     // the statement before it is its start
  bool is_relaxed = false;    // by the numerics of the kernel that it is written in
  std::optional<Op> combine;  // Add, Mul, Min or Max, if it is a reduction
  bool reorderable = false;
  bool writes_all = false;  // through views that show all of its array
  std::string helper;       // the stage that finds the extreme value for an argmin or argmax
  // A let with run-time checks: the points that are used whatever the data. Its checks count only there. A reader whose
  // use depends on data makes them again for itself.
  Expr used_where = boolean(true);

  [[nodiscard]] Expr target() const { return load(buffer, value.scalar(), indices); }
  // Whether it plainly writes each element of `array`, which is its own, for each value of the leading indices.
  [[nodiscard]] bool covers(const Buffer& array) const;
  // Whether lanes may take the steps of its reduction.
  [[nodiscard]] bool steps_take_lanes() const { return reorderable || (value.is(Op::Tree) && value->value == 0); }
  // The instances that may run. Tests on data count as true.
  [[nodiscard]] Expr domain() const { return both(inside(loops), affine_part(condition)); }
  // From its loop variables, and then its derived ones, to `values`.
  [[nodiscard]] ExprMap<Expr> bindings(const Exprs& values) const;
  // Applies `change` to each of its expressions.
  void transform(const std::function<Expr(const Expr&)>& change);
};

// One read in an expression.
struct Read {
  Expr load;
  Expr condition;              // the affine tests that guard it
  std::vector<Range> folds;    // the reductions around it, outermost first
  Expr inlined;                // the innermost inlined let that it belongs to, if any
  bool is_under_data = false;  // a test that is not affine guards it too
};
std::vector<Read> reads_in(const Expr& e);
// Those of the bounds, the condition, the indices and the value. A read in the bounds of loop n has `loops` n.
struct StatementRead : Read {
  size_t loops = 0;
  bool is_in_body = false;  // in the indices or the value, and so under the statement's condition
};
std::vector<StatementRead> reads_in(const Statement& statement);

struct Parameter {
  enum class Kind : uint8_t { Array, Scalar, Size };
  std::string name;
  Kind kind = Kind::Array;
  Scalar scalar = Scalar::I64;
  bool is_const = false;
  bool is_imaginary = false;  // a complex scalar is two parameters, and this is the second
};

// A size, and the argument that gives it.
struct Size {
  std::string name;
  Expr value;  // its variable, or a constant where it is known
  std::string parameter;
  int dimension = -1;  // -1 for a size argument
  // That extent is factor * size + offset.
  int64_t factor = 1;
  int64_t offset = 0;

  // Negative if the extent is too small for any.
  [[nodiscard]] int64_t from_extent(int64_t extent) const {
    return extent < 0 || extent < offset ? -1 : (extent - offset) / factor;
  }
};

// What a call must satisfy, wherever `loops` run.
struct Requirement {
  Expr condition;
  std::string message;  // empty for what the choice of a schedule's variant has already settled
  Span where;
  std::vector<Range> loops;
  std::string hint;  // for when no call could satisfy it
};

// How a kernel is called.
struct Signature {
  std::string name;
  std::vector<Parameter> parameters;  // as declared, then the outputs
  std::vector<Size> sizes;
  std::vector<Requirement> requirements;

  // What holds whenever the body runs.
  [[nodiscard]] Expr preconditions() const;
  [[nodiscard]] Facts facts() const;
  // Whether an argument or a size is called this. Generated code has one name space for those and for all arrays.
  [[nodiscard]] bool has_name(const std::string& wanted) const;
  // The declared type of one of `parameters`, which is complex for the first half of a complex scalar.
  [[nodiscard]] Scalar type_of(const Parameter& parameter) const;
  // Throws an input error unless the kernel has a size of this name.
  void require_size(const std::string& size) const;
};

// One use of another kernel.
struct Instance {
  std::string name;
  std::string kernel;
  std::map<std::string, std::string> arrays;  // the buffer behind each of the kernel's array arguments
  std::map<std::string, Expr> sizes;
  size_t depth = 0;  // the number of loops around it
};

struct Algorithm {
  Signature signature;
  Buffers buffers;
  std::vector<Statement> statements;
  std::vector<Instance> instances;  // the first, with an empty name, is the kernel itself
  bool exact = true;                // no part has relaxed numerics
  bool is_normal = false;           // it has been brought to the normal form
  int64_t parts = 0;                // in that form, the copies of each total that a loop shares; 0 if none does
  ExprMap<Span> places;             // where each read is written
  // The same kernel with more of its sizes known.
  std::function<Algorithm(const std::map<std::string, int64_t>&)> with_sizes;
};

// `e` with the elements behind its views in their place, through all of them or through one.
Expr through_views(const Expr& e, const Buffers& buffers);
Expr behind_view(const Expr& read, const Buffer& view);

// The value that a reduction starts from.
Expr identity_of(Op combine, Scalar scalar);
// A value that `combine` leaves every other unchanged by: for a float sum that is -0.
Expr neutral_of(Op combine, Scalar scalar);
// The operation by which `step` takes a term into `total`, perhaps under a test, if that is all that it does.
std::optional<Op> combine_of(const Expr& step, const Expr& total);
inline bool may_reorder(Op combine, Scalar scalar, bool is_relaxed) {
  return is_relaxed || !is_float(scalar) || combine >= Op::Min;
}

// A let's value at its own point as one expression. `start` is null unless it is a reduction.
Expr as_expression(const Statement* start, const Statement& update, bool is_relaxed = false);
// The value of a let in place of a read of it. `suffix` renames its reductions' counters, so that copies can nest.
Expr inline_read(const Expr& read, const Statement* start, const Statement& update, const Buffers& buffers,
                 const std::string& suffix);
Expr fold(const Range& range, const Expr& accumulator, const Expr& start, const Expr& step, bool is_relaxed = false);

}  // namespace plait
