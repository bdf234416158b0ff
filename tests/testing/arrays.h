// Arrays to and from plain numbers.
#pragma once

#include <utility>
#include <vector>

#include "runtime/array.h"

namespace plait {

using Numbers = std::vector<double>;

inline Array array_of(Scalar scalar, Shape shape, const Numbers& numbers) {
  Array array(scalar, std::move(shape));
  for (int64_t i = 0; i < array.count(); ++i) {
    array.set(i, is_float(scalar) ? encode_float(scalar, numbers.at(i)) : static_cast<int64_t>(numbers.at(i)));
  }
  return array;
}

inline Numbers numbers_of(const Array& array) {
  Numbers numbers(array.count());
  for (int64_t i = 0; i < array.count(); ++i) {
    const int64_t bits = array.get(i);
    numbers[i] = is_float(array.scalar()) ? decode_float(array.scalar(), bits) : static_cast<double>(bits);
  }
  return numbers;
}

}  // namespace plait
