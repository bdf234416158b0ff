// Settles where each stage runs and over which region, from readers back to producers.
#pragma once

#include <map>

#include "schedule/placed.h"
#include "schedule/slide.h"

namespace plait {

class Resolver {
 public:
  Resolver(Plan& plan, bool may_slide);

  struct Resolved {
    std::optional<Placed> start;
    std::optional<Placed> body;   // absent for a copy's fill that is not needed
    std::optional<Placed> ahead;  // the body's iterations, early; it does not run itself
    std::vector<Placed> early;    // what runs first in an iteration: reads for later ones, and prefetches
    Exprs level;                  // the loops that it is computed in
    bool follows_host = false;    // it runs after what it is placed beside, not before
    std::optional<Slide> slide;
    std::optional<size_t> ring_depth;  // a pipelined cache: the loops outside the pipeline
    std::map<size_t, int64_t> rings;   // the folds that its slide or pipeline allows

    [[nodiscard]] PlacedList running() const;
  };

  const Resolved& resolve(Stage& stage);
  // The loops from the outermost down to `level`. `inner` is a statement inside it.
  Exprs loops_of(const Level& level, const Placed* inner);
  // The lets whose values are made and used within one iteration of their own loops, and how many loops that is.
  [[nodiscard]] const std::map<std::string, size_t>& used_in_place() const { return used_in_place_; }
  [[nodiscard]] const std::map<std::string, std::pair<size_t, int64_t>>& queues() const { return queues_; }

 private:
  // The symbols of a stage's region, and what else restricts it.
  struct Region {
    std::vector<Range> context;
    Box box;
    Exprs conditions;  // on the statement's loop variables and the context
    Box demand;        // before sliding
    Facts demand_facts;
  };

  Stage& host_of(const Level& level);
  [[nodiscard]] bool is_placed_in(const Stage& stage, const Stage& host);
  [[nodiscard]] bool is_epilogue(Stage& stage);
  [[nodiscard]] std::vector<Stage*> readers_of(const Stage& producer) const;
  PlacedList placed_readers(const Stage& producer);
  PlacedList unscheduled(Stage& stage);

  Region in_place(Stage& stage);
  Region at_level(Stage& stage, Resolved& resolved);
  Region for_write_copy(Stage& stage, Resolved& resolved);
  Region as_epilogue(Stage& stage, Resolved& resolved);
  void clip(const Stage& stage, Region& region, Facts facts) const;
  void apply_region(Stage& stage, const Region& region);
  void inherit_marks(Stage& copy, const Placed& owner, size_t depth, const Box& box, const Facts& outside);
  void fold_window(const Stage& stage, const Region& region, Resolved& resolved) const;

  // read_ahead.cpp
  [[nodiscard]] bool is_cached_ahead(const Stage& cache, const Stage& owner);
  [[nodiscard]] Placed reading_from(const Stage& cache, Placed ahead) const;
  void choose_slot(const Stage& copy, Placed& placed);
  void read_ahead(Stage& stage, Resolved& resolved, Placed ahead);
  void buffer_ahead(Stage& cache, const Region& region, Resolved& resolved);
  [[nodiscard]] bool is_local(const std::string& buffer, const Stage& reader, const Exprs& loops);
  [[nodiscard]] size_t depth_inside(const Stage& host, const Placed& body, const Level& level) const;
  void add_prefetches(Stage& stage, Resolved& resolved);

  Plan& plan_;
  bool may_slide_;
  ExprSet levels_;
  std::map<std::string, std::vector<Stage*>> readers_;
  std::map<const Stage*, Resolved> resolved_;
  std::map<const Stage*, std::vector<Placed>> unscheduled_;
  std::set<const Stage*> open_;
  std::map<std::string, size_t> used_in_place_;
  std::map<std::string, std::pair<size_t, int64_t>> queues_;  // each one's depth in the nest and in iterations
};

// How many of the loops that `users` share choose the leading cell of `buffer`, alike for all of them.
size_t private_depth(const Buffer& buffer, const PlacedList& users, const Exprs& leading_cell);

}  // namespace plait
