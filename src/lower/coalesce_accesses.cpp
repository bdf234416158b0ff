// A vector access whose lanes are a stride apart is a column of a matrix. Neighbouring columns in straight-line code
// are read and written by rows instead, and interleaved or transposed in registers.
#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <numeric>

#include "ir/index.h"
#include "lower/coalesce.h"
#include "lower/lanes.h"
#include "lower/passes.h"
#include "lower/transpose.h"

namespace plait {
namespace {

constexpr int64_t kWidestInterleave = 16;
constexpr int64_t kFewestTransposedColumns = 4;

bool is_column(const Expr& e) { return e.is(Op::Gather) && e->value == static_cast<int64_t>(Spread::Even); }

// Columns that differ only by a constant in where they start.
struct Matrix {
  std::string buffer;
  Expr origin;
  Expr stride;
  Expr predicate;
  int lanes = 0;

  std::map<int64_t, Expr> reads;   // of what it holds before the run
  std::map<int64_t, Expr> writes;  // the last value of each column
  bool is_written = false;
  size_t last_write = 0;
  std::shared_ptr<const Origin> writer;
  bool is_alone =
      true;  // its columns do not overlap, and no other access in the run touches the array while it changes

  [[nodiscard]] int64_t step() const { return stride.integer().value_or(kUnbounded); }
};

class Coalescer {
 public:
  Coalescer(Lowering& lowering, Body run) : lowering_(lowering), run_(std::move(run)) {}

  Body result() {
    survey();
    for (size_t position = 0; position < run_.size(); ++position) {
      Stmt& stmt = run_[position];
      for_each_expr(stmt, [&](Expr& e) {
        if (contains(e, Op::Gather))
          e = rewrite(e, [&](const Expr& node) { return is_column(node) ? read(node) : node; });
      });
      auto* store = stmt.as<Store>();
      if (store != nullptr && store->value.lanes() > 1) store->value = with_shared_taps(store->value, lowering_.target);
      Matrix* matrix = store != nullptr ? matrix_of(*store) : nullptr;
      if (matrix == nullptr) {
        out_.push_back(std::move(stmt));
        continue;
      }
      const bool is_last = !matrix->is_alone || position == matrix->last_write;
      matrix->writes[Linear(store->indices[0]).offset] = matrix->is_alone ? named(store->value, false) : store->value;
      if (is_last) write(*matrix);
    }
    return std::move(out_);
  }

 private:
  Matrix& matrix_at(const std::string& buffer, const Expr& index, const Expr& stride, const Expr& predicate,
                    int lanes) {
    const Expr origin = index - Linear(index).offset;
    const auto found = std::ranges::find_if(matrices_, [&](const Matrix& m) {
      return m.buffer == buffer && m.origin == origin && m.stride == stride && m.predicate == predicate &&
             m.lanes == lanes;
    });
    return found != matrices_.end() ? *found : matrices_.emplace_back(Matrix{buffer, origin, stride, predicate, lanes});
  }

  Matrix& matrix_of(const Expr& column) {
    return matrix_at(column->name, column[0], stride_of_offsets(column[1]), column[2], column.lanes());
  }

  Matrix* matrix_of(const Store& store) {
    const Expr stride = store.offsets && !store.atomic ? stride_of_offsets(store.offsets) : Expr();
    // Lanes that share an element have no rows.
    return stride && stride != 0
               ? &matrix_at(store.buffer, store.indices[0], stride, store.predicate, store.value.lanes())
               : nullptr;
  }

  // The rows of an array never overlap, and the variables that step through them are named after it.
  static bool are_apart(const Matrix& matrix, int64_t columns) {
    if (matrix.stride.is(Op::Const)) return columns <= std::abs(matrix.step());
    const Linear sum(matrix.stride);
    const std::string name = sum.terms.size() == 1 && sum.offset == 0 ? plain_name(sum.terms[0].atom->name) : "";
    return columns == 1 || name.starts_with(matrix.buffer + ".stride") || name == plain_name(matrix.buffer) + "_span";
  }

  void survey() {
    std::set<std::string> written;
    std::set<std::string> touched_otherwise;
    std::map<const Matrix*, std::set<int64_t>> columns;
    for (size_t position = 0; position < run_.size(); ++position) {
      for_each_expr(run_[position], [&](const Expr& whole) {
        visit(whole, [&](const Expr& e) {
          if (is_column(e)) matrix_of(e).reads[*columns[&matrix_of(e)].insert(Linear(e[0]).offset).first] = {};
          if (!is_column(e) && (e.is(Op::Load) || e.is(Op::Gather))) touched_otherwise.insert(e->name);
          return contains(e, Op::Load) || contains(e, Op::Gather);
        });
      });
      const auto* store = run_[position].as<Store>();
      if (store == nullptr) continue;
      written.insert(store->buffer);
      Matrix* matrix = matrix_of(*store);
      if (matrix == nullptr) touched_otherwise.insert(store->buffer);
      if (matrix == nullptr) continue;
      matrix->is_written = true;
      matrix->writer = store->origin;
      matrix->last_write = position;
      columns[matrix].insert(Linear(store->indices[0]).offset);
    }
    for (Matrix& matrix : matrices_) {
      const auto is_changing = [&](const Expr& e) {
        return contains(e, Op::Gather) ||
               std::ranges::any_of(written, [&](const std::string& name) { return reads(e, name); });
      };
      const auto is_rival = [&](const Matrix& other) { return &other != &matrix && other.buffer == matrix.buffer; };
      const int64_t width = *columns[&matrix].rbegin() - *columns[&matrix].begin() + 1;
      matrix.is_alone = !is_changing(matrix.origin) && !is_changing(matrix.stride) && !is_changing(matrix.predicate) &&
                        (!written.contains(matrix.buffer) ||
                         (!touched_otherwise.contains(matrix.buffer) && std::ranges::none_of(matrices_, is_rival) &&
                          (are_apart(matrix, width) || is_in_bands(matrix, columns[&matrix]))));
    }
  }

  // With a constant stride, columns may be far apart and still have no element in common.
  static bool is_in_bands(const Matrix& matrix, const std::set<int64_t>& columns) {
    if (!matrix.stride.is(Op::Const) || matrix.step() == 0) return false;
    std::set<int64_t> elements;
    for (const int64_t column : columns) {
      for (int lane = 0; lane < matrix.lanes; ++lane) elements.insert(column + (lane * matrix.step()));
    }
    return elements.size() == columns.size() * matrix.lanes;
  }

  Expr named(const Expr& value, bool is_step) {
    if (value.is(Op::Var) || value.is(Op::Const)) return value;
    const Expr var = variable(lowering_.fresh_name((is_step ? "transposing" : "column") + std::to_string(out_.size())),
                              value.scalar(), value.lanes());
    out_.emplace_back(Let{var, value});
    return var;
  }

  [[nodiscard]] int64_t most_columns(Scalar scalar) const { return lowering_.target.vector_bytes / bytes_of(scalar); }

  // How many of `columns` follow each other from `first`, up to `most`.
  static int64_t run_length(const std::map<int64_t, Expr>& columns, int64_t first, int64_t most, bool are_new) {
    int64_t count = 0;
    while (count < most && columns.contains(first + count) && (!are_new || !columns.at(first + count))) ++count;
    return count;
  }

  Expr read(const Expr& column) {
    Matrix alone{column->name, column[0] - Linear(column[0]).offset, stride_of_offsets(column[1]), column[2],
                 column.lanes()};
    const int64_t at = Linear(column[0]).offset;
    alone.reads[at] = {};
    Matrix& matrix = matrix_of(column).is_alone && matrix_of(column).reads.contains(at) ? matrix_of(column) : alone;
    if (matrix.writes.contains(at)) return matrix.writes.at(at);
    // Its neighbours come with it, in groups that count from the first of them.
    while (!matrix.reads.at(at)) {
      int64_t first = at;
      while (matrix.reads.contains(first - 1) && !matrix.reads.at(first - 1)) --first;
      const Exprs vectors = read_from(matrix, first, column);
      for (int64_t i = 0; i < std::ssize(vectors); ++i)
        matrix.reads[first + i] = matrix.is_written ? named(vectors[i], false) : vectors[i];
    }
    return matrix.reads.at(at);
  }

  Exprs read_from(const Matrix& matrix, int64_t first, const Expr& like) {
    const Expr start = matrix.origin + first;
    const Scalar scalar = like.scalar();
    const bool is_masked = matrix.predicate.lanes() > 1;
    const int64_t width = std::abs(matrix.step());
    const int64_t count = run_length(matrix.reads, first, std::min(width, most_columns(scalar)), true);
    if (width <= kWidestShuffledStride && (!is_masked || lowering_.target.can_mask(scalar))) {
      std::vector<std::vector<int64_t>> offsets(std::max<int64_t>(count, 1), std::vector<int64_t>(matrix.lanes));
      for (int64_t i = 0; i < std::ssize(offsets); ++i) {
        for (int lane = 0; lane < matrix.lanes; ++lane) offsets[i][lane] = i + (lane * matrix.step());
      }
      return shuffled_loads(like, start, offsets, matrix.predicate);
    }
    if (is_masked)
      return {seal({.op = Op::Gather,
                    .scalar = scalar,
                    .lanes = matrix.lanes,
                    .name = matrix.buffer,
                    .args = {start, like[1], like[2]}})};
    const auto n = static_cast<int>(std::bit_floor(static_cast<uint64_t>(count)));
    const bool transposes = n >= kFewestTransposedColumns && std::has_single_bit(static_cast<unsigned>(matrix.lanes)) &&
                            matrix.lanes * bytes_of(scalar) >= kPieceBytes && scalar != Scalar::Bool;
    Exprs rows;
    for (int lane = 0; lane < matrix.lanes; ++lane)
      rows.push_back(load(matrix.buffer, scalar, {start + matrix.stride * lane}, matrix.predicate, transposes ? n : 1));
    if (transposes) return transposed(std::move(rows), [this](const Expr& value) { return named(value, true); });
    std::vector<int64_t> picks(matrix.lanes);
    std::iota(picks.begin(), picks.end(), 0);
    return {shuffle(rows, picks)};
  }

  void write(Matrix& matrix) {
    std::map<int64_t, Expr> left = matrix.writes;
    const size_t before = out_.size();
    while (!left.empty()) {
      const int64_t first = left.begin()->first;
      for (int64_t done = write_from(matrix, left); done-- > 0;) left.erase(first + done);
    }
    for (Stmt& stmt : std::span(out_).subspan(before)) {
      if (auto* store = stmt.as<Store>()) store->origin = matrix.writer;
    }
    if (!matrix.is_alone) matrix.writes.clear();
  }

  // Writes some columns from the first, and says how many.
  int64_t write_from(const Matrix& matrix, const std::map<int64_t, Expr>& columns) {
    const auto& [first, value] = *columns.begin();
    const Expr start = matrix.origin + first;
    const int64_t bytes = bytes_of(value.scalar());
    const bool is_masked = !is_true(matrix.predicate);
    const bool can_mask = lowering_.target.can_mask(value.scalar());
    const int64_t step = matrix.step();
    const int64_t count = run_length(columns, first, std::abs(step), false);
    // A tile's width is a power of two that divides the lanes, or that they divide if they fill whole pieces.
    const int64_t most = most_columns(value.scalar());
    const auto n = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(
        std::min(count, matrix.lanes * bytes % kPieceBytes == 0 ? most : std::gcd<int64_t>(matrix.lanes, most)))));
    const bool fills_vectors = !is_masked && n > 1 && step % n == 0 && n * bytes > kPieceBytes;
    const bool is_whole = count == step && step <= kWidestInterleave && (!is_masked || can_mask);
    Exprs values;
    for (int64_t i = 0; i < std::max<int64_t>(count, 1); ++i) values.push_back(columns.at(first + i));
    if (!fills_vectors && (is_whole || (can_mask && step != 0 && std::abs(step) <= kWidestShuffledStride))) {
      interleave(matrix, start, values);
      return count;
    }
    if (n < 2 || is_masked) {
      out_.emplace_back(
          Store{matrix.buffer, {start}, value, matrix.predicate, even_offsets(matrix.stride, matrix.lanes)});
      return 1;
    }
    values.resize(n);
    const Exprs rows = transposed(std::move(values), [this](const Expr& step) { return named(step, true); });
    for (int64_t row = 0; row < std::ssize(rows); ++row)
      out_.emplace_back(Store{matrix.buffer, {start + matrix.stride * row}, rows[row]});
    return n;
  }

  // Dense stores, masked where the columns leave gaps. Each is as wide as a column, which back ends handle best.
  void interleave(const Matrix& matrix, const Expr& start, Exprs values) {
    for (Expr& value : values) value = named(value, false);
    const int64_t lanes = matrix.lanes;
    const int64_t width = std::abs(matrix.step());
    std::vector<int64_t> picks;
    std::vector<int64_t> owners;
    for (int64_t element = 0; element < width * lanes; ++element) {
      const int64_t lane = matrix.step() > 0 ? element / width : lanes - 1 - (element / width);
      const bool is_gap = element % width >= std::ssize(values);
      picks.push_back(is_gap ? 0 : (element % width * lanes) + lane);
      owners.push_back(is_gap ? lanes : lane);
    }
    const bool is_dense = std::ssize(values) == width && is_true(matrix.predicate);
    const Exprs masks = {broadcast(matrix.predicate, matrix.lanes), boolean(false, matrix.lanes)};
    const Expr lowest = start + std::min<int64_t>(matrix.step(), 0) * (lanes - 1);
    // Columns that fill no register go together.
    const int64_t piece = lanes * bytes_of(values[0].scalar()) < lowering_.target.vector_bytes ? width * lanes : lanes;
    for (int64_t first = 0; first < width * lanes; first += piece) {
      const auto part = [&](const std::vector<int64_t>& all) {
        return std::vector(all.begin() + first, all.begin() + first + piece);
      };
      out_.emplace_back(Store{matrix.buffer,
                              {lowest + first},
                              shuffle(values, part(picks)),
                              is_dense ? boolean(true) : shuffle(masks, part(owners))});
    }
  }

  Lowering& lowering_;
  Body run_;
  Body out_;
  std::deque<Matrix> matrices_;
};

bool is_straight(const Stmt& stmt) {
  return stmt.as<Store>() != nullptr || stmt.as<Let>() != nullptr || stmt.as<Prefetch>() != nullptr;
}

// The copies of an unrolled loop each have the same temporaries, and a statement that needs none stands outside them.
// With one set for all, their statements are in one run.
void share_temporaries(Body& body) {
  const auto is_small = [](const Stmt& stmt) {
    const auto* allocate = stmt.as<Allocate>();
    return allocate != nullptr && allocate->memory != Memory::Heap;
  };
  const auto first = std::ranges::find_if(body, is_small);
  if (first == body.end()) return;
  Allocate shared{first->as<Allocate>()->name,     first->as<Allocate>()->scalar,
                  first->as<Allocate>()->memory,   {},
                  first->as<Allocate>()->elements, true};
  const auto is_copy = [&](const Stmt& stmt) { return is_small(stmt) && stmt.as<Allocate>()->name == shared.name; };
  const auto has_columns = [](const Stmt& stmt) {
    bool found = stmt.as<Store>() != nullptr && stmt.as<Store>()->offsets;
    for_each_expr(stmt, [&](const Expr& e) { found = found || contains(e, Op::Gather); });
    return found;
  };
  const auto is_other = [&](const Stmt& stmt) { return !is_straight(stmt) && !is_small(stmt); };
  if (body.size() < 2 || any_statement(body, is_other) || !any_statement(body, has_columns)) return;
  for (Stmt& stmt : body) {
    // The last copies may have fewer lanes.
    if (is_copy(stmt)) shared.elements = max(shared.elements, stmt.as<Allocate>()->elements);
    append(shared.body, is_copy(stmt) ? std::move(stmt.as<Allocate>()->body) : only(std::move(stmt)));
  }
  body = only(std::move(shared));
}

// Where a run must end, because the next statement reaches an array that changes in it in a second way.
// A run goes on past a check, unless that may be what keeps a later column inside its array.
Body::iterator end_of_run(Body::iterator first, Body::iterator last, const Lowering& lowering) {
  struct Uses {
    ExprSet ways;  // the dense accesses all count as one
    bool has_columns = false;
    bool is_written = false;
  };
  std::map<std::string, Uses> arrays;
  bool has_checks = false;
  for (auto stmt = first; stmt != last; ++stmt) {
    if (!is_straight(*stmt) && stmt->as<Assert>() == nullptr) return stmt == first ? stmt + 1 : stmt;
    bool clashes = false;
    const auto note = [&](const std::string& name, const Expr& index, const Expr& offsets, bool writes) {
      clashes =
          clashes ||
          (has_checks && offsets &&
           (contains(index, Op::Opaque) || contains(offsets, Op::Opaque) || lowering.loosely_checked.contains(name)));
      Uses& uses = arrays[name];
      const bool is_new =
          uses.ways
              .insert(offsets ? shuffle({cast(offsets.scalar(), index - Linear(index).offset), offsets}, {0, 1})
                              : Expr(0))
              .second;
      uses.has_columns = uses.has_columns || offsets;
      clashes = clashes || (uses.ways.size() > 1 && uses.has_columns && (uses.is_written ? is_new : writes));
      uses.is_written = uses.is_written || writes;
    };
    for_each_expr(*stmt, [&](const Expr& whole) {
      visit(whole, [&](const Expr& e) {
        if (e.is(Op::Load) || e.is(Op::Gather)) note(e->name, e[0], is_column(e) ? e[1] : Expr(), false);
        return contains(e, Op::Load) || contains(e, Op::Gather);
      });
    });
    if (const auto* store = stmt->as<Store>()) note(store->buffer, store->indices[0], store->offsets, true);
    if (clashes && stmt != first) return stmt;
    has_checks = has_checks || stmt->as<Assert>() != nullptr;
  }
  return last;
}

void coalesce_in(Body& body, Lowering& lowering) {
  share_temporaries(body);
  Body result;
  for (auto first = body.begin(); first != body.end();) {
    const auto last = end_of_run(first, body.end(), lowering);
    for_each_body(*first, [&](Body& inner) { coalesce_in(inner, lowering); });
    append(result, Coalescer(lowering, {std::make_move_iterator(first), std::make_move_iterator(last)}).result());
    first = last;
  }
  body = std::move(result);
}

}  // namespace

void coalesce_accesses(Lowering& lowering) {
  coalesce_in(lowering.nest.body, lowering);
  prefetch_chosen_rows(lowering);
}

}  // namespace plait
