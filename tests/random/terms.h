// Random expressions, as text, whose reads stay inside their arrays for all sizes.
#pragma once

#include <string>
#include <vector>

#include "random/dice.h"
#include "support/scalar.h"

namespace plait {

// h * H + w * W + constant, where H and W are the sizes of every random kernel.
struct Extent {
  int h = 0;
  int w = 0;
  int constant = 0;

  [[nodiscard]] Extent plus(int n) const { return {h, w, constant + n}; }
  [[nodiscard]] std::string text() const;
};

// lo <= name < hi
struct Counter {
  std::string name;
  int lo = 0;
  Extent hi;
};

// An array or let that can be read at every cell of its shape.
struct Source {
  std::string name;
  Scalar scalar = Scalar::I32;
  std::vector<Extent> shape;
  bool is_writable = false;
  bool is_read = false;
};

enum class Flavour : uint8_t {
  Mixed,
  // Affine accesses to u64s, mixed so that a value read from the wrong cell or at the wrong time always shows.
  Affine,
};

class Terms {
 public:
  Terms(Dice& dice, Flavour flavour) : dice_(dice), flavour_(flavour) {}

  Scalar scalar();
  std::string value(Scalar scalar, int depth);
  // A value that depends on each of `operands`.
  std::string combination(Scalar scalar, const std::vector<size_t>& operands);
  std::string condition(int depth);
  std::string index_test();
  // A cell of `source`. With `guards`, it is inside the array only where the tests that are added there hold.
  std::string place(const Source& source, std::vector<std::string>* guards = nullptr);
  // A range for a new counter, which is added to `counters`.
  std::string open_range(const std::string& name, const Extent& hi);

  std::vector<Source> sources;
  std::vector<Counter> counters;
  bool is_tame = false;    // indices are mostly a counter plus a constant, as in real stencils
  std::string unreadable;  // the array that a statement with implicit loops writes

 private:
  std::string index(const Extent& extent, bool is_last, std::vector<std::string>& used,
                    std::vector<std::string>* guards);
  std::string index_from_data(const Extent& extent);
  std::string read(Scalar scalar, size_t source);
  std::string leaf(Scalar scalar);
  std::string literal(Scalar scalar);
  std::string integer_operation(Scalar scalar, int depth);
  std::string float_operation(Scalar scalar, int depth);

  Dice& dice_;
  Flavour flavour_;
  bool in_index_ = false;
};

}  // namespace plait
