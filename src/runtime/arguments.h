// The values of one call, by name.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/array.h"

namespace plait {

struct Arguments {
  std::map<std::string, Array> arrays;
  std::map<std::string, int64_t> scalars;  // scalar arguments and all sizes, encoded as support/scalar.h says

  [[nodiscard]] Arguments clone() const {
    Arguments copy{.scalars = scalars};
    for (const auto& [name, array] : arrays) copy.arrays.emplace(name, array.clone());
    return copy;
  }
};

}  // namespace plait
