#include <algorithm>
#include <bit>
#include <numeric>
#include <span>

#include "ir/index.h"
#include "lower/lanes.h"
#include "lower/passes.h"
#include "lower/transpose.h"

namespace plait {
namespace {

constexpr int64_t kWidestInterleave = 16;

// The constant step between the lanes of a store that is neither dense nor masked; 0 for any other statement.
int64_t stride_of_store(const Stmt& stmt) {
  const auto* store = stmt.as<Store>();
  const auto offsets = store != nullptr && store->offsets && is_true(store->predicate)
                           ? lanes_of_constant(store->offsets)
                           : std::nullopt;
  if (!offsets) return 0;
  for (size_t lane = 0; lane < offsets->size(); ++lane) {
    if ((*offsets)[lane] != (*offsets)[1] * static_cast<int64_t>(lane)) return 0;
  }
  return (*offsets)[1];
}

// One dense store for `group`, if its members start at consecutive cells.
std::optional<Store> joined(std::span<const Stmt> group) {
  const Store& first = *group[0].as<Store>();
  const auto stride = std::ssize(group);
  Exprs values;
  for (const Stmt& stmt : group) {
    const auto* store = stmt.as<Store>();
    if (stride_of_store(stmt) != stride || store->buffer != first.buffer ||
        store->value.lanes() != first.value.lanes() ||
        constant_difference(store->indices[0], first.indices[0]) != std::ssize(values) ||
        reads(store->value, first.buffer)) {
      return std::nullopt;
    }
    values.push_back(store->value);
  }
  const int64_t lanes = first.value.lanes();
  std::vector<int64_t> picks;
  for (int64_t cell = 0; cell < stride * lanes; ++cell) picks.push_back((cell % stride * lanes) + (cell / stride));
  return Store{first.buffer, first.indices, shuffle(values, picks)};
}

// The distance between the lanes of a store, if each is in a row of its own, at least `length` long.
Expr row_step(const Stmt& stmt, int64_t length) {
  if (const int64_t stride = stride_of_store(stmt); stride != 0) return stride >= length ? Expr(stride) : Expr();
  const auto* store = stmt.as<Store>();
  if (store == nullptr || !store->offsets || !is_true(store->predicate) || !store->offsets.is(Op::Mul)) return {};
  // An argument's rows never overlap.
  const Expr& step = store->offsets[1];
  std::vector<int64_t> rows(store->value.lanes());
  std::iota(rows.begin(), rows.end(), 0);
  const bool is_stride = lanes_of_constant(store->offsets[0]) == rows && step.is(Op::Broadcast) &&
                         step[0].is(Op::Cast) && step[0][0].is(Op::Var) &&
                         step[0][0]->name.starts_with(store->buffer + ".stride");
  return is_stride ? step[0][0] : Expr();
}

// How many statements from the first store neighbouring columns of one tile: a power of two that divides the lanes, or
// that they divide if they fill whole pieces.
int64_t columns_in_tile(std::span<const Stmt> body, int64_t vector_bytes) {
  const auto* first = body[0].as<Store>();
  if (first == nullptr || !first->offsets) return 0;
  const int64_t bytes = bytes_of(first->value.scalar());
  const int64_t lanes = first->value.lanes();
  const int64_t most = lanes * bytes % kPieceBytes == 0 ? vector_bytes / bytes : std::gcd(lanes, vector_bytes / bytes);
  int64_t count = 0;
  for (; count < std::min(most, std::ssize(body)) && row_step(body[count], count + 1); ++count) {
    const Store& store = *body[count].as<Store>();
    if (store.buffer != first->buffer || store.offsets != first->offsets || reads(store.value, store.buffer) ||
        contains(store.value, Op::Gather) || constant_difference(store.indices[0], first->indices[0]) != count)
      break;
  }
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(count)));
}

// A dense store for each row, in place of a scatter for each column.
Body by_rows(std::span<const Stmt> columns, Lowering& lowering) {
  const Store& first = *columns[0].as<Store>();
  const int64_t n = std::ssize(columns);
  Body result;
  Exprs values;
  for (const Stmt& column : columns) values.push_back(column.as<Store>()->value);
  const Exprs rows = transposed(std::move(values), [&](const Expr& value) {
    result.emplace_back(
        Let{variable(lowering.fresh_name("turning" + std::to_string(result.size())), value.scalar(), value.lanes()),
            value});
    return result.back().as<Let>()->var;
  });
  for (int64_t row = 0; row < std::ssize(rows); ++row)
    result.emplace_back(Store{first.buffer, {first.indices[0] + row_step(columns[0], n) * row}, rows[row]});
  return result;
}

void interleave_in(Body& body, Lowering& lowering) {
  Body result;
  for (size_t i = 0; i < body.size();) {
    const int64_t stride = stride_of_store(body[i]);
    const int64_t n = columns_in_tile(std::span(body).subspan(i), lowering.target.vector_bytes);
    const bool fills_vectors =
        n > 1 && stride % n == 0 && n * bytes_of(body[i].as<Store>()->value.scalar()) > kPieceBytes;
    const bool may_join = stride > 1 && stride <= kWidestInterleave && i + stride <= body.size() && !fills_vectors;
    if (auto dense = may_join ? joined(std::span(body).subspan(i, stride)) : std::nullopt) {
      result.emplace_back(*std::move(dense));
      i += stride;
    } else if (n > 1) {
      append(result, by_rows(std::span(body).subspan(i, n), lowering));
      i += n;
    } else {
      for_each_body(body[i], [&](Body& inner) { interleave_in(inner, lowering); });
      result.push_back(std::move(body[i++]));
    }
  }
  body = std::move(result);
}

}  // namespace

void interleave_stores(Lowering& lowering) { interleave_in(lowering.nest.body, lowering); }

}  // namespace plait
