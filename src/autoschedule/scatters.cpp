// The lets that only a scatter reads are computed a block at a time, just before it needs them.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "autoschedule/rules.h"
#include "ir/index.h"

namespace plait {
namespace {

constexpr double kFedPoints = 512;

// A let, with its counters that stand still in a block and the one that the blocks cut.
using Feeder = std::pair<Sketch*, Exprs>;

// The counters of `let` that follow those of its reader; a null one for each that none follows.
Exprs followed(const Sketch& let, const Sketch& reader, const Exprs& counters) {
  Exprs own(counters.size());
  for (const Read& read : reads_in(*reader.statement)) {
    for (size_t i = 0; i < counters.size() && let.writes(read.load->name); ++i) {
      if (const auto d = counters[i] ? dimension_along(read.load, counters[i]) : std::nullopt)
        own[i] = let.loops[*d].var;
    }
  }
  return own;
}

std::vector<Feeder> feeders_of(Draft& draft, const Sketch& scatter, size_t outer, size_t cut) {
  std::vector<Feeder> feeders;
  for (Sketch& let : std::views::reverse(draft.sketches)) {
    if (!let.is_let || !let.is_open() || let.statement->outer != outer ||
        let.statement->order > scatter.statement->order)
      continue;
    Exprs counters;
    for (const Sketch* reader : draft.readers_of(let)) {
      const auto fed = std::ranges::find(feeders, reader, &Feeder::first);
      counters = reader->statement == scatter.statement ? followed(let, *reader, scatter.variables(cut + 1))
                 : fed != feeders.end()                 ? followed(let, *reader, fed->second)
                                                        : Exprs();
      if (counters.empty() || !std::ranges::all_of(counters, [](const Expr& e) { return bool(e); })) {
        counters.clear();
        break;
      }
    }
    if (!counters.empty()) feeders.emplace_back(&let, counters);
  }
  return feeders;
}

}  // namespace

void feed_scatter(Draft& draft, const Sketch& scatter, const std::string& stage, const std::vector<size_t>& inner,
                  const Tiling& tiling) {
  const auto is_long = [&](size_t i) { return scatter.points(i) >= 4 * kFedPoints; };
  const auto position = std::find_if(inner.rbegin(), inner.rend(), is_long);
  if (std::ranges::all_of(scatter.statement->indices, is_affine) || position == inner.rend()) return;
  const LoopSketch& loop = scatter.loops[*position];
  const double trips = std::ceil(kFedPoints / scatter.points(*position + 1));
  const std::vector<Feeder> feeders = feeders_of(draft, scatter, inner[0], *position);
  const auto write = [&] {
    const std::string block = trips > 1 ? draft.fresh(loop.name + "b") : loop.name;
    if (trips > 1)
      draft.add(stage, "split",
                {loop.name, block, loop.name,
                 static_cast<int64_t>(std::ceil(trips / static_cast<double>(tiling.factors[*position])))});
    for (const auto& [let, counters] : feeders) {
      draft.add(let->name, "compute_at", {stage, block});
      Sketch piece = *let;
      for (LoopSketch& own : piece.loops) {
        if (std::ranges::count(counters, own.var) == 0) continue;
        own.trips = own.var == counters.back() ? trips : 1;
        own.is_constant = true;
      }
      piece.pieces = let->points() / piece.points();
      schedule_statement(draft, piece, inner[0], false);
    }
  };
  const auto lets = std::views::keys(feeders);
  if (!feeders.empty()) offer(draft, {{}, {lets.begin(), lets.end()}, write});
}

}  // namespace plait
