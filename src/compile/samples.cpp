#include "compile/samples.h"

#include <algorithm>

#include "ir/index.h"
#include "symbolic/steering.h"

namespace plait {
namespace {

enum class Pattern : uint8_t { Indices, Offsets, LongOffsets, Counting, Zeros, Ones, Masks, Small, Random };

// `least` and `most` are the shortest and the longest dimension of any argument.
void apply_pattern(Array& array, Pattern pattern, int64_t least, int64_t most) {
  std::vector<int64_t> values;
  for (int64_t i = 0; i < array.count(); ++i) {
    const int64_t random = array.get(i) & 0xff;
    switch (pattern) {
      case Pattern::Indices: values.push_back(random * least / 256); break;
      case Pattern::Offsets: values.push_back(random * (least + 1) / 256); break;
      case Pattern::LongOffsets: values.push_back(random * (most + 1) / 256); break;
      case Pattern::Counting: values.push_back(i); break;
      case Pattern::Zeros: values.push_back(0); break;
      case Pattern::Ones: values.push_back(1); break;
      case Pattern::Masks: values.push_back((random * (least + 1) / 256) - 1); break;
      case Pattern::Small: values.push_back(random / 32); break;
      case Pattern::Random: return;
    }
  }
  if (pattern == Pattern::Offsets || pattern == Pattern::LongOffsets) std::ranges::sort(values);
  for (int64_t i = 0; i < array.count(); ++i) array.set(i, wrap_integer(array.scalar(), values[i]));
}

}  // namespace

Arguments sample_arguments(const Algorithm& algorithm, const Arguments& given, const SizeValues& sizes, int pattern) {
  Arguments samples = complete_arguments(algorithm, given, sizes, {.seed = static_cast<uint64_t>(pattern) + 1});
  int64_t least = kUnbounded;
  int64_t most = 1;
  for (const auto& [name, array] : samples.arrays) {
    for (const int64_t extent : array.shape()) {
      least = std::min(least, std::max<int64_t>(extent, 1));
      most = std::max(most, extent);
    }
  }
  const std::set<std::string> steering = symbolic::steering_names(algorithm);
  for (const Parameter& parameter : algorithm.signature.parameters) {
    const std::string& name = parameter.name;
    if (!steering.contains(name) || !is_integer(parameter.scalar) || parameter.kind == Parameter::Kind::Size ||
        given.arrays.contains(name) || given.scalars.contains(name))
      continue;
    const bool is_array = parameter.kind == Parameter::Kind::Array;
    Array values = is_array ? samples.arrays.at(name) : Array(parameter.scalar, {});
    if (!is_array) values.set(0, samples.scalars.at(name));
    apply_pattern(values, static_cast<Pattern>(pattern % kSamplePatterns), std::min(least, most), most);
    if (!is_array) samples.scalars[name] = values.get(0);
  }
  return samples;
}

}  // namespace plait
