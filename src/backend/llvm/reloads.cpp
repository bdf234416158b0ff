#include "backend/llvm/reloads.h"

#include <algorithm>

namespace plait {
namespace {

// A run of updates, each to another part of the tile.
struct Round {
  const Stmt* first = nullptr;
  ExprSet cells;
  ExprSet loads;
  int64_t bytes = 0;
};

std::vector<Round> rounds_in(std::span<const Stmt> body) {
  std::vector<Round> rounds;
  for (const Stmt& stmt : body) {
    const auto* store = stmt.as<Store>();
    if (store == nullptr || store->value.lanes() == 1 || !store->indices[0].is(Op::Const)) return {};
    const Expr cell = load(store->buffer, store->value.scalar(), store->indices, boolean(true), store->value.lanes());
    if (rounds.empty() || rounds.back().cells.contains(cell)) rounds.push_back({&stmt});
    Round& round = rounds.back();
    round.cells.insert(cell);
    round.bytes += int64_t{cell.lanes()} * bytes_of(cell.scalar());
    visit(store->value, [&](const Expr& e) {
      if (e.is(Op::Load) && e->name != store->buffer) round.loads.insert(e);
      return contains(e, Op::Load);
    });
  }
  return rounds;
}

}  // namespace

std::set<const Stmt*> places_to_reload(std::span<const Stmt> body, const Target& target) {
  const std::vector<Round> rounds = rounds_in(body);
  ExprSet loaded;
  size_t repeated = 0;
  for (const Round& round : rounds) {
    repeated = std::max<size_t>(
        repeated, std::ranges::count_if(round.loads, [&](const Expr& read) { return !loaded.insert(read).second; }));
  }
  std::set<const Stmt*> places;
  for (size_t i = 1; repeated > 1 && i < rounds.size(); ++i) {
    if (2 * rounds[i].bytes > target.vector_registers * target.vector_bytes) places.insert(rounds[i].first);
  }
  return places;
}

}  // namespace plait
