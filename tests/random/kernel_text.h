// A kernel that is being written, and the matrices that its stages pass on.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <vector>

#include "random/dice.h"
#include "support/scalar.h"

namespace plait {

// Anything with rows and columns, however it is stored. Extents and indices are text.
struct Matrix {
  Scalar scalar = Scalar::F32;
  std::string rows;
  std::string columns;
  std::function<std::string(const std::string& row, const std::string& column)> cell;

  [[nodiscard]] std::string at(const std::string& row, const std::string& column) const { return cell(row, column); }
  [[nodiscard]] std::string as(Scalar to, const std::string& row, const std::string& column) const;
};

class KernelText {
 public:
  explicit KernelText(Dice& dice) : dice_(dice) {}

  // The kernel `subject`, with the sizes H, W and K, and an empty schedule `base`.
  [[nodiscard]] std::string file() const;

  std::string fresh(const char* prefix) { return prefix + std::to_string(++names_made_); }
  template <typename... Parts>
  void line(fmt::format_string<Parts...> pattern, Parts&&... parts) {
    body_ += "  " + fmt::format(pattern, std::forward<Parts>(parts)...) + "\n";
  }
  // Puts a fn or a kernel before the subject.
  void define(const std::string& text) { definitions_ += text + "\n"; }
  // These declare an array and return its name. `shape` is empty for a scalar.
  std::string argument(Scalar scalar, const std::string& shape, bool is_inout = false);
  std::string result(Scalar scalar, const std::string& shape);
  std::string variable(Scalar scalar, const std::string& shape);
  std::string table(Scalar scalar, int rows, int columns = 0);

  // A new argument in some layout.
  Matrix input(Scalar scalar, const std::string& rows, const std::string& columns);
  // A let whose value is `value` at (y, x).
  Matrix let(Scalar scalar, const std::string& rows, const std::string& columns, const std::string& value);
  // A var, an output or an inout argument that can be updated in place. It starts as `start`, if that is given.
  Matrix writable(Scalar scalar, const std::string& rows, const std::string& columns, const std::string& start);
  // Stores `source` in some layout, unless it is an argument or an output already.
  void output(const Matrix& source);

 private:
  Dice& dice_;
  int names_made_ = 0;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::string last_stored_;
  std::string definitions_;
  std::string body_;
};

}  // namespace plait
