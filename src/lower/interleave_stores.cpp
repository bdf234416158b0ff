#include <algorithm>
#include <span>

#include "ir/index.h"
#include "lower/lanes.h"
#include "lower/passes.h"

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

void interleave_in(Body& body) {
  Body result;
  for (size_t i = 0; i < body.size();) {
    const int64_t stride = stride_of_store(body[i]);
    const bool may_join = stride > 1 && stride <= kWidestInterleave && i + stride <= body.size();
    if (auto dense = may_join ? joined(std::span(body).subspan(i, stride)) : std::nullopt) {
      result.emplace_back(*std::move(dense));
      i += stride;
    } else {
      for_each_body(body[i], interleave_in);
      result.push_back(std::move(body[i++]));
    }
  }
  body = std::move(result);
}

}  // namespace

void interleave_stores(Lowering& lowering) { interleave_in(lowering.nest.body); }

}  // namespace plait
