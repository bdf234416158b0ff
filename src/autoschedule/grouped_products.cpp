// A product whose weights have a scale for each group is a sum over the groups, of short products. Those run a tile at
// a time inside that sum, so that their results never leave the nearest cache.
#include <fmt/format.h>

#include <algorithm>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/rules.h"

namespace plait {
namespace {

constexpr int64_t kRowsOfAGroupTile = 4;

class GroupedProduct {
 public:
  GroupedProduct(Draft& draft, Sketch& inner, Sketch& outer) : draft_(draft), inner_(inner), outer_(outer) {}

  void run() {
    const auto read = std::ranges::find(outer_.loads, inner_.statement->buffer, [](const Expr& e) { return e->name; });
    if (read == outer_.loads.end() || outer_.loads_of((*read)->name) != 1 || outer_.statement->pure == 0 ||
        outer_.loops.size() != inner_.statement->pure || outer_.loops.size() != outer_.statement->pure + 1)
      return;
    for (const LoopSketch& loop : outer_.loops) {
      const Exprs cell = indices_of(*read);
      const auto place = std::ranges::find(cell, loop.var);
      if (place == cell.end()) return;
      twins_.push_back(place - cell.begin());
    }
    const size_t lanes = twins_[outer_.statement->pure - 1];
    const auto shapes = contraction_shapes(inner_, 0, draft_.target);
    const auto shape = std::ranges::find(shapes, lanes, &ContractionShape::lanes);
    if (shape == shapes.end() || !are_panels_packed_ahead(inner_, *shape) ||
        shape->batches != std::vector{twins_.back()})
      return;
    offer(draft_, {{outer_.name + ".groups", 0}, {&inner_, &outer_}, [&] { write(*shape); }});
  }

 private:
  void write(const ContractionShape& shape) {
    const Target& target = draft_.target;
    const int64_t width = target.vector_bytes / 4 * (target.vector_registers / 8);
    const LoopSketch& lanes = outer_.loops[outer_.statement->pure - 1];
    const std::string& groups = outer_.loops.back().name;
    Sketch block = inner_;
    std::vector<std::string> order;
    std::vector<std::string> inside = {groups};
    const auto tile = [&](size_t position, int64_t size) {
      const std::string& name = outer_.loops[position].name;
      order.push_back(draft_.fresh(name + "b"));
      draft_.add(outer_.name, "split", {name, order.back(), name, size});
      inside.insert(inside.begin() + 1, name);
      block.loops[twins_[position]].trips = std::min(outer_.loops[position].trips, static_cast<double>(size));
    };
    tile(outer_.statement->pure - 1, width);
    for (size_t position = 0; position + 1 < outer_.statement->pure; ++position) {
      if (twins_[position] != shape.rows) {
        order.push_back(outer_.loops[position].name);
        block.loops[twins_[position]].trips = 1;
      }
    }
    if (const auto rows = std::ranges::find(twins_, shape.rows); rows != twins_.end())
      tile(rows - twins_.begin(), draft_.choose(outer_.name + ".group_rows", {kRowsOfAGroupTile, 2, 6}));
    block.loops[twins_.back()].trips = 1;
    block.pieces = inner_.points() / block.points();
    order.insert(order.end(), inside.begin(), inside.end());
    draft_.reorder(outer_.name, order);
    for (const Expr& read : outer_.loads) pack_scales(read, lanes, order[0], width);
    draft_.add(outer_.name, "vectorize", {lanes.name});
    if (draft_.is_worth_threads(inner_.work())) draft_.add(outer_.name, "parallel", {order[0]});
    draft_.add(inner_.name, "compute_at", {outer_.name, groups});
    schedule_contraction_in_block(draft_, block, 0, {outer_.name, ""}, shape.lane_dimension);
  }

  void pack_scales(const Expr& read, const LoopSketch& lanes, const std::string& level, int64_t width) {
    const auto along = draft_.copy_dimension(read, lanes.var, {});
    if (!along || !outer_.ahead.contains(read->name) || outer_.loads_of(read->name) != 1) return;
    const std::string copy = draft_.fresh(read->name + "_packed");
    draft_.add(outer_.name, "cache_read", {read->name, copy, level});
    draft_.add(copy, "compute_root");
    draft_.add(copy, "split_storage", {*along, "panel", "lane", width});
    std::vector<Directive::Value> layout = {"panel"};
    for (size_t d = 0; d < indices_of(read).size(); ++d) {
      if (const std::string name = fmt::format("d{}", d); name != *along) layout.emplace_back(name);
    }
    layout.emplace_back("lane");
    draft_.add(copy, "reorder_storage", layout);
  }

  Draft& draft_;
  Sketch& inner_;
  Sketch& outer_;
  std::vector<size_t> twins_;  // for each loop of the outer sum, that of the inner
};

}  // namespace

void fuse_grouped_products(Draft& draft) {
  for (Sketch& inner : draft.sketches) {
    const auto stands_alone = [](const Sketch& each) {
      return each.is_open() && each.is_reduction() && each.statement->outer == 0 && !each.statement->value.is(Op::Tree);
    };
    const std::vector<Sketch*> readers =
        inner.is_let && stands_alone(inner) ? draft.readers_of(inner) : std::vector<Sketch*>();
    if (readers.size() == 1 && stands_alone(*readers[0])) GroupedProduct(draft, inner, *readers[0]).run();
  }
}

}  // namespace plait
