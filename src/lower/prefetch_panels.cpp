// The weights that binding has packed come from memory, a panel at a time, and many tiles of rows then read each panel.
// Those tiles fetch the next panel between them, at an even pace, so that memory and arithmetic are busy together.
#include <algorithm>
#include <ranges>

#include "ir/index.h"
#include "lower/passes.h"

namespace plait {
namespace {

// How far ahead a panel that is read only once is fetched.
constexpr int64_t kBytesAhead = 8192;
constexpr int64_t kMostLinesOfAStep = 32;

class PanelHints {
 public:
  explicit PanelHints(Lowering& lowering) : lowering_(lowering) {}

  void run(Body& body) {
    for (Stmt& stmt : body) {
      if (const auto* allocate = stmt.as<Allocate>(); allocate != nullptr && allocate->address)
        kept_.insert(allocate->name);
      auto* loop = stmt.as<For>();
      if (loop != nullptr && loop->kind >= LoopKind::Vector) continue;
      if (loop != nullptr) around_.push_back(loop);
      const auto is_sequential = [](const Stmt& inner) {
        return inner.as<For>() != nullptr && inner.as<For>()->kind < LoopKind::Vector;
      };
      if (loop != nullptr && loop->kind == LoopKind::Serial && !any_statement(loop->body, is_sequential)) {
        add_hints();
      } else {
        for_each_body(stmt, [this](Body& inner) { run(inner); });
      }
      if (loop != nullptr) around_.pop_back();
    }
  }

 private:
  // The read of a kept array in a sum of the innermost loop, without the counters inside that loop.
  [[nodiscard]] Expr panel_read() const {
    Expr found;
    ExprMap<Expr> firsts;
    walk(std::as_const(around_.back()->body), [&](const Stmt& stmt) {
      if (const auto* loop = stmt.as<For>()) firsts[loop->var] = loop->lo;
      const auto* store = stmt.as<Store>();
      if (store == nullptr || !reads(store->value, store->buffer)) return;
      for (const Read& read : reads_in(store->value)) {
        if (kept_.contains(read.load->name) && mentions(read.load, around_.back()->var)) found = read.load;
      }
    });
    return found ? substitute(found, firsts) : found;
  }

  void add_hints() {
    const Expr read = panel_read();
    const int64_t step = read ? factor_of(read[0], around_.back()->var).value_or(0) : 0;
    const int64_t line = read ? lowering_.target.cache_line_bytes / bytes_of(read.scalar()) : 1;
    if (step < line || step > kMostLinesOfAStep * line) return;
    // From the inside out, loops run along the panel, and then read it again.
    auto loop = around_.rbegin();
    Expr start = read[0];
    int64_t size = step;
    for (; loop != around_.rend() && factor_of(read[0], (*loop)->var) == size; ++loop) {
      const auto trips = constant_difference((*loop)->hi, (*loop)->lo);
      if (!trips) break;
      start = substitute(start, (*loop)->var, (*loop)->lo);
      size *= *trips;
    }
    Expr tile = 0;
    Expr tiles = 1;
    for (; loop != around_.rend() && !mentions(tuple({read, tiles}), (*loop)->var); ++loop) {
      tile = tile + ((*loop)->var - (*loop)->lo) * tiles;
      tiles = tiles * ((*loop)->hi - (*loop)->lo);
    }
    if (contains(tiles, Op::Load)) return;
    Body hints;
    const auto add = [&](const Expr& first, int64_t elements) {
      for (int64_t at = 0; at < elements; at += line) hints.emplace_back(Prefetch{read->name, {first + at}});
    };
    if (tiles == 1) {
      add(read[0] + (kBytesAhead / bytes_of(read.scalar())), step);
    } else {
      const int64_t most = (step + 1) / std::max<int64_t>(tiles.integer().value_or(2), 2);
      const Expr pace = (step - 1) / max(tiles, 2) + 1;
      const Expr steps = tile * (size / step) + (read[0] - start) / step;
      add(start + size + steps * pace, std::max<int64_t>(most, 1));
    }
    Body& inner = around_.back()->body;
    inner.insert(inner.begin(), hints.begin(), hints.end());
  }

  Lowering& lowering_;
  std::set<std::string> kept_;
  std::vector<For*> around_;
};

}  // namespace

void prefetch_panels(Lowering& lowering) {
  const auto is_kept = [](const Stmt& stmt) { return stmt.as<Allocate>() != nullptr && stmt.as<Allocate>()->address; };
  if (lowering.options.half == Half::Run && any_statement(lowering.nest.body, is_kept)) {
    simplify(lowering);
    PanelHints(lowering).run(lowering.nest.body);
  }
}

}  // namespace plait
