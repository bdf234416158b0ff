// The scheduled loop nest: what the proof judges, the passes lower and the back ends read.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/algorithm.h"
#include "ir/expr.h"

namespace plait {

struct Layout;
struct Nest;
struct Stmt;
using Body = std::vector<Stmt>;

enum class LoopKind : uint8_t { Serial, Parallel, Vector, Unrolled };
enum class Memory : uint8_t { Auto, Register, Stack, Heap, Shared };
// The part of a GPU that runs a loop. Every bound loop is also parallel, but for a matrix tile's steps.
enum class Binding : uint8_t {
  None,
  BlockX,
  BlockY,
  BlockZ,
  ThreadX,
  ThreadY,
  ThreadZ,
  Threads,  // all of a block's, in turn
  MatrixRows,
  MatrixColumns,
  MatrixSteps,
  Launch,  // only during lowering: a loop of one iteration around each launch
};
constexpr bool is_block(Binding b) { return b >= Binding::BlockX && b <= Binding::BlockZ; }
constexpr bool is_thread(Binding b) { return b >= Binding::ThreadX && b <= Binding::Threads; }
constexpr bool is_matrix(Binding b) { return b >= Binding::MatrixRows && b <= Binding::MatrixSteps; }

std::string_view to_string(LoopKind kind);
std::string_view to_string(Memory memory);
std::string_view to_string(Binding binding);

// One of the loops that a fused loop was split into. `stride` is its weight in the fused counter.
struct FusedPiece {
  Expr var;
  int64_t stride = 1;
  LoopKind kind = LoopKind::Serial;
  Binding binding = Binding::None;
};

struct For {
  Expr var;
  Expr lo;
  Expr hi;
  LoopKind kind = LoopKind::Serial;
  Body body;
  // A vector or unrolled loop stays within `width` iterations from `base`.
  Expr base;
  int64_t width = 0;
  // A fused loop stays affine by standing here as its members: this loop and the next `members - 1` inside it.
  size_t members = 1;
  std::vector<FusedPiece> pieces;
  Binding binding = Binding::None;
  // If it is given, a parallel loop runs on one thread unless this holds. Only a scheduled nest has it.
  Expr only_if;
};

struct If {
  Expr condition;
  Body body;
  Body otherwise;
};

// Names a value for the rest of the enclosing body.
struct Let {
  Expr var;
  Expr value;
};

// Memory for `body`. Nest::storage has its shape until lowering makes indices count from its corner; then `extents`
// does, and after flattening `elements`.
struct Allocate {
  std::string name;
  Scalar scalar = Scalar::F32;
  Memory memory = Memory::Auto;
  Exprs extents;
  Expr elements;
  bool zeroed = false;  // it may be read before it is written; on the stack it must then hold some definite value
  Body body;
  Expr address;  // if it is given, the memory is the caller's, and outlives the call; see lower/halves.h
};

enum class Role : uint8_t {
  Compute,    // an instance of the algorithm
  CopyIn,     // fills a copy from its source
  CopyOut,    // stores a copy back
  ReadAhead,  // does some of an instance's reads early
};

// What a store stands for.
struct Origin {
  Statement statement;
  Exprs iterators;  // the values of the statement's loop variables, then of its derived ones
  Role role = Role::Compute;
  size_t episode = 0;  // each iteration of this many outer loops computes its points anew

  [[nodiscard]] ExprMap<Expr> bindings() const { return statement.bindings(iterators); }
};

// buffer[indices] = value, where the predicate holds. With lanes, the cells are consecutive, or `offsets` further on.
struct Store {
  std::string buffer;
  Exprs indices;
  Expr value;
  Expr predicate = boolean(true);
  Expr offsets;
  bool atomic = false;  // reading the cell in `value` and writing it are one step
  std::shared_ptr<const Origin> origin;
};

// Ends the call with an input error unless the condition holds on every lane.
struct Assert {
  Expr condition;
  std::string message;
  Expr found;  // these two are optional
  Expr expected;
  bool out_of_memory = false;  // it is that error instead
};

// Leaves the innermost loop, whose later iterations would do nothing. It stands alone as the other side of a test that
// holds all of that loop's work. The last pass of lowering makes it a part of the loop's bound.
struct Break {
  std::string loop;  // the counter's name; a pass that has removed that loop has made this needless
};

struct Prefetch {
  std::string buffer;
  Exprs indices;
};

// The profile's counters are i64s, a cache line apart.
constexpr size_t kMostCounters = 8192;
constexpr size_t kCounterSpacing = 8;

// Atomically changes one of the profile's counters: adds `amount`, adds that multiple of the clock, or keeps the
// larger.
struct Count {
  size_t counter = 0;
  Expr amount;
  enum class Kind : uint8_t { Add, AddClock, Max } kind = Kind::Add;
};

// What only a GPU does; only lowering for one makes these. A cell is written as a Load of it.
struct DeviceStep {
  enum class Kind : uint8_t {
    Barrier,         // the block's threads wait for each other
    Exchange,        // results[0] = operands[0] as the lane operands[1] has it
    LoadMatrices,    // 8x8 tiles into `results`; each lane gives the first cell of a row; count: whether to transpose
    MatrixMultiply,  // results += A * B, where `operands` are this lane's part of A and then of B
    LoadWide,        // results = the aligned cells from operands[0] on
    StoreWide,       // the aligned cells from results[0] on = operands
    CopyAsync,       // starts to copy `count` aligned cells from operands[0] to results[0]
    CommitCopies,    // closes a group of those
    AwaitCopies,     // until no more than `count` groups are under way
  } kind = Kind::Barrier;
  Exprs results;
  Exprs operands;
  int64_t count = 0;
};

// Runs one group of a kernel. Each of the group's parameters gets a value, or the first element of an array as a Load.
// Flattening adds the arrays' strides.
struct Invoke {
  std::string name;
  std::shared_ptr<const Nest> callee;
  std::vector<std::pair<std::string, Expr>> arguments;
  std::string main_stage;  // for a profile
};

struct Stmt : std::variant<For, If, Let, Allocate, Store, Assert, Break, Prefetch, Count, DeviceStep, Invoke> {
  using variant::variant;

  template <typename T>
  [[nodiscard]] T* as() {
    return std::get_if<T>(this);
  }
  template <typename T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(this);
  }
};

// One dimension in memory: (cell - corner) // divisor % size of a buffer's dimension, with no % if size is 0.
struct StoredDimension {
  std::string name;
  size_t dimension = 0;
  int64_t divisor = 1;
  int64_t size = 0;
  int64_t multiple = 1;  // its extent is rounded up to a multiple of this
};

// Where the cells of a let, var or copy live.
struct Storage {
  Exprs corner;
  Exprs extents;
  Exprs ends;                  // no cell in use is this high; absent where the extent is all that is known
  std::vector<int64_t> folds;  // for each dimension its ring's length, or 0
  std::vector<StoredDimension> layout;
  size_t lifetime = 0;  // no value outlives an iteration of this many outer loops
  // Hints that shorten the proof.
  size_t window = 0;    // values are used within an iteration of this many loops, at least `lifetime`
  bool slides = false;  // they are often used in a later iteration than made them
  // On a GPU.
  int64_t swizzle = 0;                   // rows trade groups of this many cells, to spread them over the banks
  bool is_conversion = false;            // it holds another's registers in the layout that its reader wants
  std::shared_ptr<const Layout> owners;  // once lowered: which register of which thread holds each cell
};

// All of an array with these extents, in the order of its dimensions.
Storage dense_storage(const Exprs& extents);

// How far a nest has been lowered. Each phase lacks what the earlier ones do, and lower/verify.cpp enforces that.
enum class Phase : uint8_t {
  Scheduled,  // as proved: lazy operators, reductions and checks in expressions, and stores under tests on data
  Expanded,   // none of those; a load says itself where it is not needed, and indices count from their storage's corner
  Shaped,     // no fused loops; vector and unrolled loops run from 0 to their width
  Flat,       // one index for each access, in elements; every allocation has its size and memory
  Unrolled,   // no unrolled loops; only from here on may a value have lanes
  Vectorized,  // no vector loops, and no transcendental functions
  Widened,     // f16 is only cast from or to f32, and bf16 only moved
  Final,       // no opaque indices
};

// What a pipeline's queue holds, in the variables of the statement that it serves.
struct ReadAhead {
  Expr read;
  Expr guard;  // elsewhere it holds 0
};

struct Nest {
  Phase phase = Phase::Scheduled;
  Signature signature;
  Buffers buffers;
  std::map<std::string, Storage> storage;
  std::map<std::string, Statement> inlined;  // the lets that Op::Inlined names
  std::map<std::string, ReadAhead> queues;
  Body entry;  // once lowered: checks the arguments, and names the sizes and strides
  // If the arrays are many, `entry` does not compare them in pairs. A back end then sorts these by NAME.begin, leaving
  // out those where NAME.empty holds, and fails with overlap_message at one that starts before another's NAME.end.
  std::vector<std::string> sorted_arguments;
  Body body;
  std::map<std::string, Span> places;  // of the directives that marked its loops and placed its storage, by name
  // If the kernel is cut into groups: the same program with an Invoke for each, in which equal groups share a nest.
  std::shared_ptr<const Nest> calls;
};

// The first Invoke of each nest that `body` runs.
std::vector<const Invoke*> distinct_invokes(const Body& body);

// Gives arguments that the normal form reshaped their declared dimensions again.
void restore_declared_shapes(Nest& nest);

// The bodies and expressions that belong to `stmt` itself.
void for_each_body(Stmt& stmt, const std::function<void(Body&)>& action);
void for_each_body(const Stmt& stmt, const std::function<void(const Body&)>& action);
void for_each_expr(Stmt& stmt, const std::function<void(Expr&)>& action);
void for_each_expr(const Stmt& stmt, const std::function<void(const Expr&)>& action);

// Every statement at any depth, parents first.
void walk(Body& body, const std::function<void(Stmt&)>& action);
void walk(std::span<const Stmt> body, const std::function<void(const Stmt&)>& action);
// Replaces each statement, children first, by what `rule` returns.
void rewrite(Body& body, const std::function<Body(Stmt)>& rule);
void substitute(Body& body, const ExprMap<Expr>& replacements);

// Where a run-time check in the statement's own expressions ends the call. Elsewhere it belongs to points of lets that
// may not be used, and its index is clamped.
Expr where_checks_count(const Stmt& stmt);

// Whether any statement at any depth passes `test`.
bool any_statement(std::span<const Stmt> body, const std::function<bool(const Stmt&)>& test);

inline std::string overlap_message(const std::string& array) {
  return array + " overlaps another argument, and one of the two is written";
}

Body only(Stmt stmt);
void append(Body& body, Body more);
// `body` under `condition`, with no test where that is a constant.
Body guarded(const Expr& condition, Body body);

}  // namespace plait
