// A dense, row-major array that owns its memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "plait/runtime.h"
#include "support/scalar.h"

namespace plait {

using Shape = std::vector<int64_t>;

// The machine's memory in bytes, which no array may exceed.
size_t physical_memory();
// The size of an array. Throws a limit error if the machine cannot hold it, and an input error for a negative extent.
size_t checked_bytes(Scalar scalar, const Shape& shape);

// Copies share their memory; clone() does not.
class Array {
 public:
  // Zeroed, and aligned to a cache line. Throws a limit error if the memory cannot be had.
  Array(Scalar scalar, Shape shape);
  // Ends at a page that faults when touched, and starts after one, as far as the page size allows.
  static Array guarded(Scalar scalar, Shape shape);

  [[nodiscard]] Array clone() const;
  // The same memory as real numbers: a complex array gets a last dimension of two. get() and set() need this.
  [[nodiscard]] Array parts() const;
  [[nodiscard]] Scalar scalar() const { return scalar_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] int64_t count() const { return count_; }
  [[nodiscard]] size_t bytes() const { return static_cast<size_t>(count_) * bytes_of(scalar_); }
  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  // Valid while this object stays where it is.
  [[nodiscard]] plait_array view() const;
  // "f32[3, 4]"
  [[nodiscard]] std::string type_name() const;

  // Elements by row-major position, encoded as support/scalar.h says.
  [[nodiscard]] int64_t get(int64_t position) const;
  void set(int64_t position, int64_t bits);
  [[nodiscard]] Shape cell_at(int64_t position) const;

 private:
  Array(Scalar scalar, Shape shape, bool guard);

  Scalar scalar_;
  Shape shape_;
  int64_t count_;
  std::shared_ptr<std::byte> memory_;
};

// Floats in [-1, 1), signed integers in [-128, 128), unsigned ones in [0, 256). The same for one seed everywhere.
void fill_random(Array& array, uint64_t seed);
// A pattern that no correct kernel leaves behind by chance.
void poison(Array& array);

// An element as text, with enough digits to tell it from its neighbours.
std::string format_element(Scalar scalar, int64_t bits);
std::string format_element(const Array& array, int64_t position);

// How `got` first differs from `wanted`, as in "[1, 2] is 3, not 4"; empty if it does not. Any NaN equals any other.
// With `exact` the bits must match; without, floats may differ by what reordered sums explain.
std::string describe_difference(const Array& got, const Array& wanted, bool exact);

}  // namespace plait
