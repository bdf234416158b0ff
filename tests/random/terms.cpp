#include "random/terms.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace plait {
namespace {

std::string offset_by(const std::string& text, int offset) {
  return offset == 0 ? text : fmt::format("{} {} {}", text, offset < 0 ? '-' : '+', std::abs(offset));
}

std::string times(int factor, const std::string& name) {
  return factor == 1 ? name : fmt::format("{} * {}", factor, name);
}

std::string converted(Scalar to, const std::string& text) { return fmt::format("{}({})", to_string(to), text); }

bool grows_like(const Extent& a, const Extent& b) { return (a.h > 0) == (b.h > 0) && (a.w > 0) == (b.w > 0); }

}  // namespace

std::string Extent::text() const {
  if (h == 0 && w == 0) return std::to_string(constant);
  return offset_by(h > 0 ? times(h, "H") : times(w, "W"), constant);
}

Scalar Terms::scalar() {
  using enum Scalar;
  if (flavour_ == Flavour::Affine) return U64;
  return dice_.pick({F32, F32, F32, F32, I32, I32, I32, U8, U8, I16, U16, I8, U32, I64, U64, F64, F16, BF16});
}

std::string Terms::index_from_data(const Extent& extent) {
  in_index_ = true;
  const std::string data = leaf(dice_.pick({Scalar::U8, Scalar::I16, Scalar::I32}));
  in_index_ = false;
  if (dice_.percent(60)) return fmt::format("clamp(i64({}), 0, {})", data, extent.plus(-1).text());
  return fmt::format("i64({}) % {}", data, extent.constant);
}

std::string Terms::index(const Extent& extent, bool is_last, std::vector<std::string>& used,
                         std::vector<std::string>* guards) {
  std::vector<Counter> alike;
  std::vector<Counter> short_ones;
  for (const Counter& counter : counters) {
    if (std::ranges::count(used, counter.name) > 0) continue;
    if (grows_like(counter.hi, extent)) alike.push_back(counter);
    if (grows_like(counter.hi, {})) short_ones.push_back(counter);
  }
  const bool has_cells = extent.constant > 0;
  if (has_cells && flavour_ == Flavour::Mixed && !in_index_ && dice_.percent(is_tame ? 1 : 5))
    return index_from_data(extent);
  if (counters.empty() || (has_cells && dice_.percent(alike.empty() ? (is_tame ? 90 : 50) : (is_tame ? 0 : 4))))
    return std::to_string(dice_.between(0, extent.constant - 1));

  const Counter main = alike.empty()                                ? dice_.pick(counters)
                       : is_last || dice_.percent(is_tame ? 0 : 30) ? alike.back()
                                                                    : alike[0];
  used.push_back(main.name);
  const int factor = extent.h + extent.w > main.hi.h + main.hi.w && dice_.percent(80) ? 2 : 1;
  std::string text = times(factor, main.name);
  int least = factor * main.lo;
  Extent most = {factor * main.hi.h, factor * main.hi.w, factor * (main.hi.constant - 1)};
  if (!short_ones.empty() && short_ones.back().name != main.name && dice_.percent(45)) {
    used.push_back(short_ones.back().name);
    text += " + " + used.back();
    most = most.plus(short_ones.back().hi.constant - 1);
  }
  const int slack = extent.constant - 1 - most.constant;
  if (most.h <= extent.h && most.w <= extent.w && slack >= -least && dice_.percent(is_tame ? 97 : 88)) {
    text = offset_by(text, dice_.between(-least, std::min(slack, 3)));
    const int oddness = is_tame ? 2 : 6;
    if (dice_.percent(oddness)) return fmt::format("{} - ({})", extent.plus(-1).text(), text);
    return dice_.percent(oddness) ? fmt::format("({}) // {}", text, dice_.between(2, 3)) : text;
  }
  text = offset_by(text, dice_.between(-2, 2));
  if (guards != nullptr && dice_.percent(35)) {
    guards->push_back(fmt::format("0 <= {} < {}", text, extent.text()));
    return text;
  }
  if (dice_.percent(grows_like(extent, {}) ? 50 : 5)) return fmt::format("({}) % {}", text, extent.constant);
  return fmt::format("clamp({}, 0, {})", text, extent.plus(-1).text());
}

std::string Terms::place(const Source& source, std::vector<std::string>* guards) {
  std::vector<std::string> indices;
  std::vector<std::string> used;
  for (const Extent& extent : source.shape)
    indices.push_back(index(extent, &extent == &source.shape.back(), used, guards));
  return indices.empty() ? source.name : fmt::format("{}[{}]", source.name, fmt::join(indices, ", "));
}

std::string Terms::read(Scalar scalar, size_t source) {
  sources[source].is_read = true;
  std::vector<std::string> guards;
  std::string text = place(sources[source], &guards);
  if (sources[source].scalar != scalar) text = converted(scalar, text);
  return guards.empty() ? text : fmt::format("select({}, {}, {})", fmt::join(guards, " and "), text, literal(scalar));
}

std::string Terms::literal(Scalar scalar) {
  if (is_float(scalar)) return dice_.pick({"0.5", "3.0", "-1.25", "0.1", "7.0", "0.0"});
  return std::to_string(dice_.pick({1, 2, 3, 4, 5, 7, 8, 10, 37, 127}));
}

std::string Terms::leaf(Scalar scalar) {
  if (!counters.empty() && dice_.percent(8)) return converted(scalar, dice_.pick(counters).name);
  if (flavour_ == Flavour::Mixed && dice_.percent(3)) return converted(scalar, dice_.pick({"gain", "W"}));
  // The newest source makes chains of stages; the first is an input, which is always readable.
  const size_t source = dice_.percent(45) ? sources.size() - 1 : dice_.below(sources.size());
  return read(scalar, sources[source].name == unreadable ? 0 : source);
}

std::string Terms::integer_operation(Scalar scalar, int depth) {
  const std::string a = value(scalar, depth - 1);
  const int choice = dice_.between(0, 9);
  if (choice == 0) return fmt::format("{}({})", dice_.pick({"abs", "-", "~"}), a);
  if (choice <= 2) {
    const char* operation = dice_.pick({"//", "//", "%", "*", ">>", "<<", "&", "+"});
    return fmt::format("({} {} {})", a, operation, literal(scalar));
  }
  const std::string b = value(scalar, depth - 1);
  if (choice == 3) return fmt::format("{}({}, {})", dice_.pick({"min", "max"}), a, b);
  if (choice == 4) return fmt::format("({} {} {})", a, dice_.pick({"//", "%", "<<", ">>", "&", "|"}), b);
  return fmt::format("({} {} {})", a, dice_.pick({"+", "+", "-", "*", "^"}), b);
}

std::string Terms::float_operation(Scalar scalar, int depth) {
  const std::string a = value(scalar, depth - 1);
  const int choice = dice_.between(0, 39);
  if (choice == 0) return fmt::format("{}({})", dice_.pick({"exp", "log", "tanh", "erf", "sin", "cos"}), a);
  if (choice <= 4) return fmt::format("{}({})", dice_.pick({"abs", "-", "floor", "ceil", "round", "sqrt"}), a);
  if (choice <= 10) {
    const char* operation = dice_.pick({"*", "/", "+"});
    return fmt::format("({} {} {})", a, operation, literal(scalar));
  }
  const std::string b = value(scalar, depth - 1);
  if (choice == 11 && dice_.percent(30)) return fmt::format("pow({}, {})", a, b);
  if (choice <= 13) return fmt::format("fma({}, {}, {})", a, b, leaf(scalar));
  if (choice <= 17) return fmt::format("{}({}, {})", dice_.pick({"min", "max"}), a, b);
  return fmt::format("({} {} {})", a, dice_.pick({"+", "+", "+", "-", "-", "*", "*", "/"}), b);
}

std::string Terms::value(Scalar scalar, int depth) {
  if (depth == 0 || flavour_ == Flavour::Affine) return leaf(scalar);
  if (dice_.percent(8)) return converted(scalar, value(this->scalar(), depth));
  if (dice_.percent(10)) {
    const std::string test = condition(depth - 1);
    const std::string chosen = value(scalar, depth - 1);
    return fmt::format("select({}, {}, {})", test, chosen, dice_.percent(40) ? literal(scalar) : leaf(scalar));
  }
  return is_float(scalar) ? float_operation(scalar, depth) : integer_operation(scalar, depth);
}

std::string Terms::combination(Scalar scalar, const std::vector<size_t>& operands) {
  std::string text = value(scalar, dice_.pick({0, 1, 1, 1, 2}));
  if (flavour_ == Flavour::Mixed) {
    for (const size_t source : operands) text += " + " + read(scalar, source);
    return text;
  }
  for (const size_t source : operands) text = fmt::format("({} * 77773 ^ {})", text, read(scalar, source));
  for (const Counter& counter : counters) text = fmt::format("({} * 99991 + u64({}))", text, counter.name);
  return fmt::format("({} * 1000003 ^ {})", text, dice_.between(1, 1 << 30));
}

std::string Terms::index_test() {
  if (counters.empty()) return dice_.pick({"H < W", "W % 2 == 0", "H > 2"});
  const std::string name = dice_.pick(counters).name;
  const int number = dice_.between(0, 3);
  switch (dice_.between(0, 4)) {
    case 0: return fmt::format("{} % {} == 1", name, 2 + (number / 2));
    case 1: return fmt::format("{} <= {}", name, offset_by(dice_.pick(counters).name, number - 1));
    case 2: return fmt::format("{} + {} < {}", name, number, dice_.pick({"H", "W"}));
    default: return fmt::format("{} {} {}", name, dice_.pick({">", "<=", "==", "!="}), number);
  }
}

std::string Terms::condition(int depth) {
  if (dice_.percent(15)) {
    const std::string first = condition(0);
    const char* joint = dice_.pick({"and", "or", "and not"});
    return fmt::format("({} {} {})", first, joint, condition(0));
  }
  if (flavour_ == Flavour::Affine || dice_.percent(50)) return index_test();
  const Scalar compared = scalar();
  const std::string left = value(compared, depth);
  const char* relation = dice_.pick({"<", "<=", ">", ">=", "!="});
  return fmt::format("{} {} {}", left, relation, dice_.percent(50) ? literal(compared) : leaf(compared));
}

std::string Terms::open_range(const std::string& name, const Extent& hi) {
  Counter counter{name, dice_.pick({0, 0, 0, 1}), hi};
  std::string from = std::to_string(counter.lo);
  std::string to = hi.text();
  const auto outer = std::ranges::find_if(counters, [&](const Counter& other) { return grows_like(other.hi, hi); });
  if (outer != counters.end() && dice_.percent(35)) {
    counter = {name, 0, outer->hi};
    to = outer->hi.text();
    (dice_.percent(50) ? from : to) = offset_by(outer->name, dice_.between(0, 1));
  } else if (flavour_ == Flavour::Mixed && dice_.percent(3)) {
    in_index_ = true;
    to = fmt::format("min(i64({}), {})", leaf(Scalar::U8), to);
    in_index_ = false;
  }
  counters.push_back(counter);
  return fmt::format(fmt::runtime(dice_.percent(10) ? "{} in reversed({}..{})" : "{} in {}..{}"), name, from, to);
}

}  // namespace plait
