// A statement as the cost sees it, under any tiling.
#pragma once

#include <limits>

#include "autoschedule/draft.h"

namespace plait {

using Positions = std::vector<size_t>;

class Estimator {
 public:
  // The tilings are of the loops `inner`.
  Estimator(const Draft& draft, const Sketch& sketch, const Positions& inner);

  [[nodiscard]] bool is_bounded_by(size_t loop, size_t other) const {
    return mentions(bounds_[loop], sketch_.loops[other].var);
  }
  [[nodiscard]] bool is_ragged(size_t loop) const { return contains(bounds_[loop], Op::Load); }

  // Memory is left out if the core alone takes more cycles than `limit`.
  Cost cost(const Tiling& tiling, double limit = std::numeric_limits<double>::infinity());

  SurveyedStore plain;
  // A vector that it loads overlaps the one that it has just stored, and so waits until that is in the cache.
  bool rereads_stores = false;

 private:
  struct Piece {
    size_t loop;
    double stride;
    SurveyedLoop surveyed;
  };

  void note_siblings();
  [[nodiscard]] double lines_moved(const Tiling& tiling) const;
  void add_serial(const Tiling& tiling, size_t i);
  void lay_out(SurveyedStore& store) const;

  const Target& target_;
  const Sketch& sketch_;
  Exprs bounds_;
  std::map<std::string, size_t> shared_out_;
  Positions outer_;
  bool is_light_ = false;  // beside another statement in its loop, which decides where the data lies
  std::vector<Piece> pieces_;
  std::vector<SurveyedTests> tails_;
  Survey survey_;
};

// Whether data, or two loops together, choose the element, so that two iterations of `loop` may meet in one.
bool may_meet(const Sketch& sketch, const LoopSketch& loop);

}  // namespace plait
