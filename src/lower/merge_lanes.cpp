// A vector loop over a few channels fills no register. With the vector loop over pixels around it, it does.
#include <algorithm>

#include "ir/index.h"
#include "lower/passes.h"

namespace plait {
namespace {

constexpr int64_t kMostChannels = 4;

bool is_vector(const Stmt& stmt) { return stmt.as<For>() != nullptr && stmt.as<For>()->kind == LoopKind::Vector; }

// Whether `body` only stores, and lane after lane fills consecutive cells.
bool fills_cells_in_order(const Body& body, const For& pixels, const For& channels) {
  return std::ranges::all_of(body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    return store != nullptr && factor_of(store->indices[0], channels.var) == 1 &&
           factor_of(store->indices[0], pixels.var) == channels.width;
  });
}

// `index` as it is away from the borders. Masks can tell the lanes that a clamp holds back from the others.
Expr unclamped_index(const Expr& index, const Expr& pixel) {
  const auto moves = [&](const Expr& e) { return mentions(e, pixel); };
  Expr result = index;
  for (const auto& [atom, factor] : Linear(index).terms) {
    Expr core = atom;
    while ((core.is(Op::Min) || core.is(Op::Max)) && std::ranges::count_if(core->args, moves) == 1)
      core = Expr(*std::ranges::find_if(core->args, moves));
    if (factor_of(core, pixel) == 1) result = result + (core - atom) * factor;
  }
  return result;
}

// Dense accesses would be gathers if channels were in the lanes and pixels were not evenly spaced, as at a border.
// A look-up for each channel is a gather anyway.
bool is_evenly_spaced(const Body& body, const Expr& pixel, const Expr& channel, const Target& target) {
  bool is_even = true;
  const auto looks_up = [&](const Linear::Term& term) {
    return term.atom.is(Op::Opaque) && mentions(term.atom, channel);
  };
  // At a border whose place is known, a shuffle picks the elements.
  const auto is_known = [&](const Linear::Term& term) {
    return !mentions(term.atom, pixel) ||
           (is_affine(term.atom) && substitute(term.atom, {{pixel, 0}, {channel, 0}}).is(Op::Const));
  };
  const auto note = [&](const Expr& e) {
    if (e.is(Op::Load))
      is_even =
          is_even &&
          (factor_of(target.can_mask(e.scalar()) ? unclamped_index(e[0], pixel) : e[0], pixel) ||
           std::ranges::all_of(Linear(e[0]).terms, is_known) || std::ranges::any_of(Linear(e[0]).terms, looks_up)) &&
          !mentions(e[1], pixel);
    return is_even;
  };
  walk(body, [&](const Stmt& stmt) { for_each_expr(stmt, [&](const Expr& e) { visit(e, note); }); });
  return is_even;
}

// Whether every access is to consecutive cells or to one, of a type that the target can mask.
bool is_dense(const Body& body, const For& pixels, const For& channels, const Target& target) {
  bool all = true;
  const auto note = [&](const Expr& e) {
    if (!e.is(Op::Load) || !mentions_any(e, {pixels.var, channels.var})) return all;
    return all = all && target.can_mask(e.scalar()) && factor_of(e[0], channels.var) == 1 &&
                 factor_of(unclamped_index(e[0], pixels.var), pixels.var) == channels.width;
  };
  for (const Stmt& stmt : body) {
    all = all && target.can_mask(stmt.as<Store>()->value.scalar());
    visit(stmt.as<Store>()->value, note);
  }
  return all;
}

Body merged(For pixels, const Target& target) {
  // The test of a partial vector becomes a mask, where the target has them.
  const If* tail = pixels.body.size() == 1 ? pixels.body[0].as<If>() : nullptr;
  const bool is_masked =
      tail != nullptr && tail->otherwise.empty() && is_affine(tail->condition) && target.masked_bytes > 0;
  const Body& inside = is_masked ? tail->body : pixels.body;
  const For* channels = inside.size() == 1 ? inside[0].as<For>() : nullptr;
  if (channels == nullptr || channels->kind != LoopKind::Vector ||
      !fills_cells_in_order(channels->body, pixels, *channels) ||
      !is_evenly_spaced(channels->body, pixels.var, channels->var, target) ||
      (is_masked && !is_dense(channels->body, pixels, *channels, target))) {
    // Borders are rare, and a rolled loop keeps their code small.
    pixels.kind = LoopKind::Serial;
    return only(std::move(pixels));
  }
  // One vector for each channel's worth of cells keeps the width a power of two.
  Body vectors;
  for (int64_t first = 0; first < pixels.width * channels->width; first += pixels.width) {
    Body body = is_masked ? guarded(tail->condition, channels->body) : channels->body;
    const Expr cell = pixels.var + first;
    const Expr pixel = cell / channels->width;
    substitute(body, {{pixels.var, pixel}, {channels->var, cell - pixel * channels->width}});
    vectors.emplace_back(For{pixels.var, 0, pixels.width, LoopKind::Vector, std::move(body), 0, pixels.width});
  }
  return vectors;
}

}  // namespace

bool may_share_lanes(const For& outer) {
  const For* inner = outer.body.size() == 1 ? outer.body[0].as<For>() : nullptr;
  return inner != nullptr && inner->kind == LoopKind::Vector && inner->width > 1 && inner->width <= kMostChannels &&
         !any_statement(inner->body, is_vector);
}

void merge_lanes(Lowering& lowering) {
  rewrite(lowering.nest.body, [&](Stmt stmt) {
    const bool is_nested = is_vector(stmt) && any_statement(stmt.as<For>()->body, is_vector);
    return is_nested ? merged(std::move(*stmt.as<For>()), lowering.target) : only(std::move(stmt));
  });
}

}  // namespace plait
