#include "random/kernel_text.h"

#include <fmt/ranges.h>

namespace plait {
namespace {

std::string declared(const std::string& name, Scalar scalar, const std::string& shape) {
  return fmt::format("{}: {}{}", name, to_string(scalar), shape.empty() ? "" : "[" + shape + "]");
}

// `pattern` gives the indices from the row, the column, and the numbers of rows and of columns.
Matrix laid_out(const std::string& name, Scalar scalar, const std::string& rows, const std::string& columns,
                const std::string& pattern = "{0}, {1}") {
  return {scalar, rows, columns, [=](const std::string& row, const std::string& column) {
            return fmt::format("{}[{}]", name, fmt::format(fmt::runtime(pattern), row, column, rows, columns));
          }};
}

}  // namespace

std::string Matrix::as(Scalar to, const std::string& row, const std::string& column) const {
  return to == scalar ? at(row, column) : fmt::format("{}({})", to_string(to), at(row, column));
}

std::string KernelText::file() const {
  return definitions_ +
         fmt::format("kernel subject(H: size, W: size, K: size, {}){} {{\n{}}}\nschedule base for subject {{  }}\n",
                     fmt::join(inputs_, ", "),
                     outputs_.empty() ? "" : fmt::format(" -> ({})", fmt::join(outputs_, ", ")), body_);
}

std::string KernelText::argument(Scalar scalar, const std::string& shape, bool is_inout) {
  const std::string name = fresh(is_inout ? "state" : "in");
  inputs_.push_back((is_inout ? "inout " : "") + declared(name, scalar, shape));
  return name;
}

std::string KernelText::result(Scalar scalar, const std::string& shape) {
  const std::string name = fresh("out");
  outputs_.push_back(declared(name, scalar, shape));
  return name;
}

std::string KernelText::variable(Scalar scalar, const std::string& shape) {
  const std::string name = fresh("v");
  line("var {}", declared(name, scalar, shape));
  return name;
}

std::string KernelText::table(Scalar scalar, int rows, int columns) {
  const auto row_of = [&](int count) {
    std::vector<std::string> values;
    for (int i = 0; i < count; ++i) {
      const int number = dice_.between(is_float(scalar) || is_signed(scalar) ? -9 : 0, dice_.pick({9, 9, 120}));
      values.push_back(is_float(scalar) ? fmt::format("{}", number / 8.0) : std::to_string(number));
    }
    return fmt::format("[{}]", fmt::join(values, ", "));
  };
  std::vector<std::string> all;
  for (int i = 0; i < rows && columns > 0; ++i) all.push_back(row_of(columns));
  const std::string name = fresh("table");
  line("const {} = {}",
       declared(name, scalar, columns > 0 ? fmt::format("{}, {}", rows, columns) : std::to_string(rows)),
       columns > 0 ? fmt::format("[{}]", fmt::join(all, ", ")) : row_of(rows));
  return name;
}

Matrix KernelText::input(Scalar scalar, const std::string& rows, const std::string& columns) {
  using Layout = std::pair<const char*, const char*>;
  const auto [shape, indices] = dice_.percent(58) ? Layout{"{0}, {1}", "{0}, {1}"}
                                                  : dice_.pick<Layout>({
                                                        {"{1}, {0}", "{1}, {0}"},
                                                        {"{1}, {0}", "{1}, {0}"},
                                                        {"{1}, {0}", "{1}, {0}"},
                                                        {"({0}) * ({1})", "({0}) * ({3}) + ({1})"},
                                                        {"{0}, 2 * ({1})", "{0}, 2 * ({1})"},
                                                        {"2 * ({0}), ({1}) + 3", "2 * ({0}) + 1, ({1}) + 2"},
                                                        {"{0}, {1}, 3", "{0}, {1}, 1"},
                                                        {"2, {0}, {1}", "1, {0}, {1}"},
                                                        {"{0}, {1}", "{0}, ({3}) - 1 - ({1})"},
                                                    });
  return laid_out(argument(scalar, fmt::format(fmt::runtime(shape), rows, columns)), scalar, rows, columns, indices);
}

Matrix KernelText::let(Scalar scalar, const std::string& rows, const std::string& columns, const std::string& value) {
  const std::string name = fresh("f");
  line("let {}[y, x] = {}", name, value);
  return laid_out(name, scalar, rows, columns);
}

Matrix KernelText::writable(Scalar scalar, const std::string& rows, const std::string& columns,
                            const std::string& start) {
  const std::string shape = rows + ", " + columns;
  const bool is_stored = start.empty() || dice_.percent(70);
  const std::string name = start.empty() ? argument(scalar, shape, true)
                           : is_stored   ? result(scalar, shape)
                                         : variable(scalar, shape);
  if (!start.empty()) line("{}[y, x] = {}", name, start);
  if (is_stored) last_stored_ = name + "[y, x]";
  return laid_out(name, scalar, rows, columns);
}

void KernelText::output(const Matrix& source) {
  const std::string value = source.at("y", "x");
  if (value == last_stored_) return;
  const auto& [scalar, rows, columns, cell] = source;
  const std::string loops = fmt::format("for y in 0..{}, x in 0..{}", rows, columns);
  switch (dice_.between(0, 19)) {
    case 0:
    case 1: return line("{}[x, y] = {}", result(scalar, columns + ", " + rows), value);
    case 2:
      return line("{} {{ {}[y * ({}) + x] = {} }}", loops, result(scalar, fmt::format("({}) * ({})", rows, columns)),
                  columns, value);
    case 3:
      return line("{} {{ {}[y + 1, 2 * x] = {} }}", loops,
                  argument(scalar, fmt::format("({}) + 1, 2 * ({})", rows, columns), true), value);
    case 4: return line("{}[y, x] += {}", argument(scalar, rows + ", " + columns, true), value);
    case 5:
      return line("{} {{ {}[x + x // {}, y] = {} }}", loops,
                  argument(scalar, fmt::format("2 * ({}), {}", columns, rows), true), dice_.pick({2, 3, 4, 8}), value);
    default: return line("{}[y, x] = {}", result(scalar, rows + ", " + columns), value);
  }
}

}  // namespace plait
