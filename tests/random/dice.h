// Random choices that are the same for one seed wherever one compiler builds the tests.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>
#include <utility>
#include <vector>

namespace plait {

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t bits() { return engine_(); }
  // Both ends are included.
  int between(int lo, int hi) { return lo + static_cast<int>(bits() % (hi - lo + 1)); }
  size_t below(size_t count) { return bits() % count; }
  bool percent(int chance) { return between(0, 99) < chance; }

  template <typename T>
  T pick(std::initializer_list<T> options) {
    return std::data(options)[below(options.size())];
  }
  template <typename T>
  T pick(const std::vector<T>& options) {
    return options[below(options.size())];
  }
  template <typename T>
  void shuffle(std::vector<T>& list) {
    for (size_t i = list.size(); i > 1; --i) std::swap(list[i - 1], list[below(i)]);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace plait
