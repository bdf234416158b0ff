// A vector as wide as a cache line nearly always straddles two, which costs two loads. The taps of a stencil overlap,
// so the first and the last are loaded, and those between are shuffled out of them.
#include <algorithm>
#include <numeric>

#include "ir/index.h"
#include "lower/coalesce.h"

namespace plait {
namespace {

struct Taps {
  Expr first;
  std::map<int64_t, Expr> loads;  // by their distance from the first that was seen
};

}  // namespace

Expr with_shared_taps(const Expr& value, const Target& target) {
  if (target.vector_bytes < target.cache_line_bytes) return value;
  std::vector<Taps> rows;
  visit(value, [&](const Expr& e) {
    const int bytes = e.is(Op::Load) ? bytes_of(e.scalar()) : 0;
    if (bytes < 4 || !is_true(e[1]) || e.lanes() * bytes % target.vector_bytes != 0) return contains(e, Op::Load);
    const auto is_near = [&](const Taps& row) {
      return row.first->name == e->name && row.first.lanes() == e.lanes() &&
             std::abs(constant_difference(e[0], row.first[0]).value_or(kUnbounded)) <= target.vector_bytes / bytes / 2;
    };
    const auto found = std::ranges::find_if(rows, is_near);
    Taps& row = found != rows.end() ? *found : rows.emplace_back(Taps{e});
    row.loads[constant_difference(e[0], row.first[0]).value_or(0)] = e;
    return false;
  });
  ExprMap<Expr> shuffled;
  for (const Taps& row : rows) {
    if (row.loads.size() < 3) continue;
    const auto& [lowest, low] = *row.loads.begin();
    const auto& [highest, high] = *row.loads.rbegin();
    for (const auto& [offset, read] : row.loads) {
      std::vector<int64_t> picks(read.lanes());
      std::iota(picks.begin(), picks.end(), offset - lowest);
      for (int64_t& pick : picks) pick += pick < read.lanes() ? 0 : read.lanes() - (highest - lowest);
      if (offset != lowest && offset != highest) shuffled[read] = shuffle({low, high}, picks);
    }
  }
  return shuffled.empty() ? value : substitute(value, shuffled);
}

}  // namespace plait
