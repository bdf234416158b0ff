// What a nest should cost on a target, worked out without running it.
#pragma once

#include <string>
#include <vector>

#include "model/cost.h"
#include "model/operations.h"
#include "target/target.h"

namespace plait {

struct Model {
  struct Loop {
    std::string name;
    size_t depth = 0;
    double trips = 0;
    double footprint = 0;  // the bytes that all of its iterations touch
  };
  // What a cache must fetch from the level behind it, starting empty.
  struct Level {
    std::string name;
    double capacity = 0;
    double traffic = 0;
    double seconds = 0;  // spent waiting for that
  };
  struct Stage {
    std::string name;
    double points = 0;
    double registers = 0;  // the vector registers that its innermost loop keeps alive
    double work = 0;       // its time with no waiting for memory, in a unit that all stages share
  };

  double flops = 0;
  double accessed_bytes = 0;  // by every load and store
  double on_chip_bytes = 0;   // what moves from one cache to the next, or between a scratchpad and registers
  // For a machine with no cache: what is read straight from arguments, and what the copies and stages hold at once.
  double argument_reads = 0;
  double held_bytes = 0;
  std::vector<Loop> loops;
  std::vector<Level> levels;  // L1, L2, L3
  std::vector<Stage> stages;

  double peak_flops = 0;        // each second, in this nest's types; 0 if it has no floats
  double bandwidth = 0;         // bytes a second from memory
  double roofline_seconds = 0;  // at peak arithmetic or memory bandwidth, whichever takes longer
  bool is_memory_bound = false;
  double seconds = 0;  // with what this nest's lanes, latencies, threads and caches make of that
  std::string limit;   // what that time is mostly spent on
  Cost cost;

  [[nodiscard]] double intensity() const { return levels.back().traffic > 0 ? flops / levels.back().traffic : 0; }
  [[nodiscard]] double reuse() const { return levels.back().traffic > 0 ? accessed_bytes / levels.back().traffic : 0; }
};

Model model_of(const Nest& nest, const Target& target, const TypicalSizes& typical = {});

}  // namespace plait
