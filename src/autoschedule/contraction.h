// The schedule of one contraction: its register tile, cache blocks, copies and threads.
#pragma once

#include "autoschedule/contraction_shape.h"
#include "autoschedule/rules.h"
#include "lower/dot_products.h"

namespace plait {

class Contraction {
 public:
  // Inside a block of rows, `outer` is where panels that serve all blocks are packed.
  Contraction(Draft& draft, const Sketch& sketch, ContractionShape shape, bool may_thread,
              std::optional<Place> outer = {});
  void write(bool with_copies);
  // The one stage that reads the result, cell for cell, runs in the tile that finishes it.
  void add_epilogue();

 private:
  using Names = std::vector<std::string>;

  [[nodiscard]] bool is_turned() const { return shape_.lane_dimension + 1 != sketch_.statement->indices.size(); }

  [[nodiscard]] double product_of(std::span<const size_t> positions) const { return trips_of(sketch_, positions); }

  // contraction.cpp
  void put_lanes_last(const std::string& buffer, Names dimensions);
  [[nodiscard]] bool has_epilogue() const;
  [[nodiscard]] Names names_of(const std::vector<size_t>& positions) const;
  [[nodiscard]] bool shares_panels() const;
  std::string loop_for_threads(const Names& order, size_t outside_tiles);
  int64_t part_with_own_panels(const std::string& parallel, const std::string& row_tile);

  // contraction_sizes.cpp
  [[nodiscard]] int group_of_products() const;
  [[nodiscard]] bool has_window() const;
  // Panels that are packed already are read from start to end.
  [[nodiscard]] bool reads_straight() const { return is_packed_ahead_ && streams_ && !outer_; }
  void choose_tile();
  void choose_blocks();

  // contraction_copies.cpp
  [[nodiscard]] int copied_bytes(const Expr& read) const;
  [[nodiscard]] bool is_converted(const Expr& read) const;
  [[nodiscard]] bool is_only_read(const Expr& read) const;
  [[nodiscard]] bool serves_every_iteration(const Expr& panel) const;
  void pack(const Expr& panel, const std::string& level);
  void prefetch_stream(const Expr& panel, const std::string& level);
  void prepare_rows(const Expr& read, const std::string& level);
  void pack_rows(const Expr& read, const std::string& level);
  // Returns the copy's outermost loop.
  std::string order_packing(const Buffer& source, const std::string& copy, const std::string& lanes, Names order,
                            const std::string& last, const std::string& grouped);

  Draft& draft_;
  const Target& target_;
  const Sketch& sketch_;
  ContractionShape shape_;
  const LoopSketch& lanes_;
  const LoopSketch& rows_;
  const LoopSketch& last_step_;
  std::optional<Place> outer_;
  std::vector<NarrowProduct> products_;
  ExprMap<Expr> conversions_;
  bool is_packed_ahead_;  // binding the kernel packs its panels
  int group_;             // the steps that one dot instruction takes
  int64_t vector_;
  double threads_;
  int64_t tile_rows_ = 1;
  int64_t tile_vectors_ = 1;
  int64_t block_lanes_ = 1;
  int64_t block_steps_ = 0;  // 0 if one block holds them all
  bool packs_ = false;
  bool is_skinny_ = false;
  bool streams_ = false;  // the rows run inside the tiles of lanes
  bool threads_take_blocks_ = false;
  std::string tile_;  // the innermost loop outside a tile
};

}  // namespace plait
