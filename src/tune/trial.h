// One candidate schedule and what became of it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tune/numbers.h"

namespace plait {

// The name under which every candidate and winner is written.
constexpr const char* kTuned = "tuned";

enum class Outcome : uint8_t { Measured, Slow, Pruned, Refused, Failed, Wrong, Crashed, TimedOut };
constexpr std::array<std::string_view, 8> kOutcomeNames = {"measured",          "slow",  "pruned",  "refused",
                                                           "failed_to_compile", "wrong", "crashed", "timed_out"};
inline std::string_view to_string(Outcome outcome) { return kOutcomeNames.at(static_cast<size_t>(outcome)); }

struct Trial {
  std::string schedule;  // .plait text that defines kTuned; it is the candidate's identity
  std::string space;     // "auto" or the schedule whose params were searched; empty if it came from neither
  Numbers choices;       // those that are not the defaults
  std::vector<float> features;

  Outcome outcome = Outcome::Measured;
  std::string detail;
  // Timed in alternation, so their ratio holds up when the machine's speed drifts.
  double seconds = 0;
  double auto_seconds = 0;
  Numbers figures;  // only under limits

  [[nodiscard]] bool is_timed() const { return outcome <= Outcome::Slow && seconds > 0 && auto_seconds > 0; }
  [[nodiscard]] double speedup() const { return is_timed() ? auto_seconds / seconds : 0; }
};

// Bounds on the figures of a candidate's report.
struct Limits {
  Numbers most;
  Numbers least;

  [[nodiscard]] bool empty() const { return most.empty() && least.empty(); }
  // The first that `figures` break, in words; empty if they keep them all. Throws an input error if one is unknown.
  [[nodiscard]] std::string breach(const Numbers& figures) const;
};

// All that a measurement depends on.
struct Key {
  std::string algorithm;
  std::string sizes;
  std::string types;
  std::string layout;
  std::string target;
  std::string threads;
  std::string numerics;
  std::string compiler;
};
constexpr auto kKeyParts = std::to_array<std::pair<const char*, std::string Key::*>>({{"algorithm", &Key::algorithm},
                                                                                      {"sizes", &Key::sizes},
                                                                                      {"types", &Key::types},
                                                                                      {"layout", &Key::layout},
                                                                                      {"target", &Key::target},
                                                                                      {"threads", &Key::threads},
                                                                                      {"numerics", &Key::numerics},
                                                                                      {"compiler", &Key::compiler}});

struct Record {
  Key key;
  bool is_winner = false;
  Trial trial;
};

}  // namespace plait
