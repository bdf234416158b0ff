// What a CPU may have beyond its level, and that Plait's code can use.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace plait {

// By LLVM's names for them.
using Features = std::set<std::string>;

struct Feature {
  std::string_view name;
  std::string_view level;  // the least target that may have it
  // x86 shows it in one of EAX to EDX, after CPUID's leaf 7. On Arm, `word` is a key of getauxval.
  uint32_t subleaf;
  uint32_t word;
  uint32_t bit;
};

std::span<const Feature> known_features();
// Whether a processor of `level` is also one of `least`.
bool reaches(std::string_view level, std::string_view least);
// Those of this machine's processor, whose best level is `level`.
Features host_features(std::string_view level);

struct Processor {
  std::string level;  // empty if it is older than any
  Features features;
};
// From one of LLVM's names, such as znver4 or neoverse-v1.
std::optional<Processor> processor_named(const std::string& name);

}  // namespace plait
