// No processor foresees which rows of a large array an index array will choose, as it does those of an embedding table.
// Each vector that is read from such a row gets a hint at the same place in the row that comes some entries later.
#include <algorithm>

#include "ir/index.h"
#include "lower/passes.h"

namespace plait {
namespace {

constexpr int64_t kEntriesAhead = 12;
constexpr int64_t kNarrowestHintedBytes = 16;
// The processor follows a longer row by itself.
constexpr int64_t kLongestHintedRow = 2048;  // in bytes

bool has_far_rows(const Buffer& array, const Target& target) {
  if (!array.is_argument() || array.rank() < 2) return false;
  auto row = static_cast<double>(bytes_of(array.scalar));
  for (const Expr& extent : std::span(array.extents).subspan(1))
    row *= static_cast<double>(extent.integer().value_or(target.cache_line_bytes));
  return row >= static_cast<double>(target.cache_line_bytes) && row <= kLongestHintedRow &&
         row * static_cast<double>(array.extents[0].integer().value_or(kLargestSize)) >
             static_cast<double>(target.l2_bytes);
}

// `index` some entries later; nothing unless it reads just one entry of an index array, and nothing else that changes.
Expr later_index(const Expr& index, const Buffers& buffers) {
  ExprSet entries;
  visit(index, [&](const Expr& e) { return e.is(Op::Load) ? (entries.insert(e), false) : contains(e, Op::Load); });
  const auto is_list = [&](const Expr& entry) {
    const Buffer& list = buffers.at(entry->name);
    return list.kind == BufferKind::Input && list.rank() == 1 && is_true(entry[1]) && !entry[0].is(Op::Const);
  };
  if (entries.size() != 1 || !is_list(*entries.begin())) return {};
  const Expr& entry = *entries.begin();
  const Expr last = cast(Scalar::I64, buffers.at(entry->name).extents[0] - 1);
  const Expr place = opaque(min(cast(Scalar::I64, entry[0] + kEntriesAhead), last), {}, {});
  return substitute(index, entry, load(entry->name, entry.scalar(), {place}));
}

void add_hints(Body& body, const Lowering& lowering) {
  const Buffers& buffers = lowering.nest.buffers;
  Body result;
  ExprSet lines;
  const auto hint_at = [&](const Expr& read) {
    const int64_t bytes = bytes_of(read.scalar());
    if (!read.is(Op::Load) || read.lanes() * bytes < kNarrowestHintedBytes ||
        !has_far_rows(buffers.at(read->name), lowering.target))
      return contains(read, Op::Load);
    const Expr later = later_index(read[0], buffers);
    const int64_t line = lowering.target.cache_line_bytes / bytes;
    for (int64_t lane = 0; later && lane < read.lanes(); lane += line) {
      const Expr place = later + lane - (Linear(later).offset % line);
      if (lines.insert(load(read->name, read.scalar(), {place})).second)
        result.emplace_back(Prefetch{read->name, {place}});
    }
    return false;
  };
  for (Stmt& stmt : body) {
    for_each_body(stmt, [&](Body& inner) { add_hints(inner, lowering); });
    if (const auto* store = stmt.as<Store>()) visit(store->value, hint_at);
    result.push_back(std::move(stmt));
  }
  body = std::move(result);
}

}  // namespace

void prefetch_chosen_rows(Lowering& lowering) {
  if (lowering.target.family == Family::Cpu) add_hints(lowering.nest.body, lowering);
}

}  // namespace plait
