#include "random/operators.h"

#include <array>
#include <optional>

#include "random/constructs.h"
#include "random/kernel_text.h"
#include "random/loops.h"

namespace plait {
namespace {

using enum Scalar;
using fmt::format;
using Text = std::string;

// What sums of this type are taken in.
Scalar widened(Scalar scalar) {
  return is_half(scalar) ? F32 : is_integer(scalar) && bits_of(scalar) < 32 ? I32 : scalar;
}

Text cast_to(Scalar scalar, const Text& value) { return format("{}({})", to_string(scalar), value); }

class Operators {
 public:
  explicit Operators(Dice& dice) : dice_(dice), text_(dice) {}

  Text program(bool has_constructs) {
    static constexpr std::array kKinds = {
        &Operators::product,        &Operators::product,     &Operators::product,   &Operators::window,
        &Operators::window,         &Operators::window,      &Operators::reduce,    &Operators::reduce,
        &Operators::scan,           &Operators::gather,      &Operators::scatter,   &Operators::solve,
        &Operators::sweep,          &Operators::rearrange,   &Operators::pointwise, &Operators::ragged,
        &Operators::narrow_product, &Operators::convolution, &Operators::filter,    &Operators::long_window,
        &Operators::warp,           &Operators::statistics,  &Operators::shifted};
    Matrix value = text_.input(any_scalar(), extent("H"), extent("W"));
    for (int stages = dice_.pick({1, 1, 1, 1, 2, 2, 3}); stages > 0; --stages)
      value = has_constructs && (stages == 1 || dice_.percent(50)) ? random_construct(dice_, text_, value)
              : dice_.percent(35) ? random_loops(dice_, text_, value)
                                  : (this->*kKinds.at(dice_.below(kKinds.size())))(value);
    text_.output(dice_.percent(25) ? pointwise(value) : value);
    return text_.file();
  }

 private:
  Scalar any_scalar() {
    return dice_.pick({F32, F32, F32, F32, F32, F64, F16, BF16, U8, U8, U8, I8, I8, I16, U16, I32, I32, I64});
  }
  Scalar index_scalar() { return dice_.pick({I32, I32, I64, I64, U8, I16, U32}); }
  // Usually the size itself. None is ever 0.
  Text extent(const Text& size) {
    if (dice_.percent(88)) return size;
    return dice_.percent(20) ? size + " * K" : std::to_string(dice_.pick({1, 2, 3, 4, 4, 8, 16, 24, 32}));
  }
  Text range(const Text& hi) { return dice_.percent(6) ? format("reversed(0..{})", hi) : "0.." + hi; }
  Text small_number(Scalar scalar) {
    return is_float(scalar) ? dice_.pick({"0.5", "0.25", "3.0"}) : dice_.pick({"2", "3", "7"});
  }

  Matrix pointwise(const Matrix& a) {
    const Scalar wide = widened(a.scalar);
    const Text v = a.as(wide, "y", "x");
    const auto made = [&](Scalar scalar, const Text& value) { return text_.let(scalar, a.rows, a.columns, value); };
    switch (dice_.between(0, 11)) {
      case 0: return made(wide, format("max({} + {}[x], 0)", v, text_.argument(wide, a.columns)));
      case 1: return made(wide, format("{} * {}[y] + {}", v, text_.argument(wide, a.rows), text_.argument(wide, "")));
      case 2:
        return made(U8, is_float(wide) ? format("u8(clamp(round({} * 90), 0, 255))", v)
                                       : format("u8(clamp(({} + 64) >> 7, 0, 255))", v));
      case 3:
        return made(F32, format("{}(f32({}))", dice_.pick({"exp", "tanh", "erf", "sqrt", "log", "sin", "abs"}), v));
      case 4:
        return made(wide, format("select({}[y, x], {}, {})", text_.argument(Bool, a.rows + ", " + a.columns), v,
                                 small_number(wide)));
      case 5: return made(wide, format("select(x <= y + {}, {}, 0)", dice_.between(-1, 2), v));
      case 6: return made(wide, format("{} - {}", v, text_.input(any_scalar(), a.rows, a.columns).as(wide, "y", "x")));
      case 7:
        return made(a.scalar, format("select({0} > 0, {0} * {1}, {0} + {0})", a.at("y", "x"), small_number(a.scalar)));
      case 8:
        return made(wide, format("{} {} {}", v, is_float(wide) ? "/" : dice_.pick({"//", "%"}), small_number(wide)));
      case 9:
        return made(wide, format("{} + {}", v, cast_to(wide, dice_.pick({"x", "y", "x * y", "x % 3", "x // 4 - y"}))));
      default: {
        const Scalar to = any_scalar();
        return made(to, cast_to(to, a.at("y", "x")));
      }
    }
  }

  Matrix product(const Matrix& a) {
    const Scalar other = bits_of(a.scalar) == 8 ? dice_.pick({I8, I8, U8})
                         : dice_.percent(85)    ? a.scalar
                                                : any_scalar();
    const Scalar wide = widened(a.scalar);
    const Text columns = dice_.percent(12) ? "1" : extent("K");
    const bool is_gram = dice_.percent(12);
    const Matrix b = is_gram
                         ? Matrix{a.scalar, a.columns, a.rows, [a](const Text& k, const Text& x) { return a.at(x, k); }}
                         : text_.input(other, a.columns, columns);
    Text left = a.as(wide, "y", "k");
    Text right = b.as(wide, "k", "x");
    if (dice_.percent(10)) left = format("({} - {})", left, small_number(wide));
    if (dice_.percent(25)) std::swap(left, right);
    const Text term = left + " * " + right;
    const Text steps =
        dice_.percent(10) ? format("0..min({} + 1, {})", dice_.pick({"x", "y"}), a.columns) : range(a.columns);
    const int form = dice_.between(0, 11);
    if (form == 0)
      return text_.let(wide, a.rows, b.columns,
                       format("{}({} + {} for k in {})", dice_.pick({"min", "max"}), left, right, steps));
    if (form == 1)
      return text_.let(wide, a.rows, b.columns,
                       format("sum(({0} - {1}) * ({0} - {1}) for k in {2})", left, right, steps));
    if (form <= 5) return text_.let(wide, a.rows, b.columns, format("sum({} for k in {})", term, steps));
    if (form <= 7) return text_.writable(wide, a.rows, b.columns, format("sum({} for k in {})", term, steps));
    const Matrix c = text_.writable(wide, a.rows, b.columns, dice_.percent(50) ? "" : "0");
    if (dice_.percent(30)) text_.line("{} *= {}", c.at("y", "x"), small_number(wide));
    std::vector<Text> loops = {"y in 0.." + a.rows, "x in 0.." + b.columns, "k in " + range(a.columns)};
    dice_.shuffle(loops);
    const Text update = format("{} {} {}", c.at("y", "x"), dice_.pick({"+=", "+=", "-="}), term);
    const Text test =
        dice_.pick<Text>({"", "", "", "", "", "x <= y", "k != x", left + " > 0", c.at("y", "x") + " < 9"});
    text_.line("for {}, {}, {} {{ {} }}", loops[0], loops[1], loops[2],
               test.empty() ? update : format("if {} {{ {} }}", test, update));
    return c;
  }

  // Bytes or halves of words, with a constant number of steps, which may come from a table.
  Matrix narrow_product(const Matrix& a) {
    const Scalar own = is_integer(a.scalar) && bits_of(a.scalar) <= 16 ? a.scalar : dice_.pick({U8, I8, I16});
    const Scalar other = bits_of(own) == 16 ? I16 : dice_.pick({I8, I8, U8});
    const int steps = dice_.pick({2, 4, 4, 8, 12, 16, 18, 32, 64});
    const Text weight = dice_.percent(50) ? text_.table(other, steps) + "[k]"
                                          : text_.argument(other, format("{}, {}", a.columns, steps)) + "[x, k]";
    const Text sample =
        dice_.percent(50)   ? text_.argument(own, format("{}, {}, {}", a.rows, a.columns, steps)) + "[y, x, k]"
        : dice_.percent(50) ? text_.argument(own, format("{}, {}", a.rows, steps)) + "[y, k]"
                            : text_.argument(own, format("{}, {} + {}", a.rows, a.columns, steps)) + "[y, x + k]";
    return text_.let(I32, a.rows, a.columns,
                     format("sum(i32({}) * i32({}) for k in 0..{}) + {}", sample, weight, steps, a.as(I32, "y", "x")));
  }

  // A cell that may lie beyond the edge.
  Text bordered(const Matrix& a, Scalar as, const Text& y, const Text& x, int border) {
    const auto inside = [&](const Text& index, const Text& size) {
      if (index == "y" || index == "x") return index;
      if (border == 1) return format("({}) % ({})", index, size);
      return format("clamp({}, 0, {} - 1)", border == 2 ? format("abs({})", index) : index, size);
    };
    if (border != 3) return a.as(as, inside(y, a.rows), inside(x, a.columns));
    return format("select(0 <= {} < {} and 0 <= {} < {}, {}, 0)", y, a.rows, x, a.columns, a.as(as, y, x));
  }
  int any_border() { return dice_.pick({0, 0, 0, 0, 1, 2, 3, 3, 3}); }

  Matrix window(const Matrix& source) {
    const Scalar wide = source.scalar == U8 && dice_.percent(40) ? U16 : widened(source.scalar);
    const int border = any_border();
    text_.line("require {} >= 1 and {} >= 1", source.rows, source.columns);
    const int width = dice_.pick({2, 3, 3, 3, 3, 5, 5, 7, 11});
    const int height = dice_.pick({1, 1, std::min(width, 5), std::min(width, 5), 3});
    const int stride = dice_.pick({1, 1, 1, 1, 2, 2, 3});
    const bool is_padded = dice_.percent(35);
    const Matrix a =
        is_padded ? text_.let(wide, source.rows, source.columns, bordered(source, wide, "y + 0", "x + 0", border))
                  : source;
    const auto tap = [&](const Text& i, const Text& j) {
      const Text y = height == 1 && stride == 1 ? "y" : format("{} * y + {} - {}", stride, i, height / 2);
      const Text x = format("{} * x + {} * {} - {}", stride, width == 3 && height == 1 ? 2 : 1, j, width / 2);
      return is_padded ? a.at(y, x) : bordered(a, wide, y, x, border);
    };
    const auto shrunk = [&](const Text& size) {
      return stride == 1 ? size : format("({} + {}) // {}", size, stride - 1, stride);
    };
    const Text ranges = format("for i in 0..{}, j in 0..{}", height, width);
    Text value;
    if (wide == U16 || (width <= 5 && dice_.percent(30))) {
      for (int n = 0; n < height * width; n += dice_.pick({1, 1, 2}))
        value += format("{}{} * {}", n == 0 ? "" : " + ", tap(std::to_string(n / width), std::to_string(n % width)),
                        small_number(wide));
    } else if (dice_.percent(25)) {
      value = format("{}({} {})", dice_.pick({"max", "min", "sum"}), tap("i", "j"), ranges);
    } else {
      const Scalar narrow = dice_.percent(60) ? source.scalar : wide;
      const Text weights = dice_.percent(55) ? text_.table(narrow, height, width)
                                             : text_.argument(narrow, format("{}, {}", height, width));
      value = format("sum({} * {} {})", tap("i", "j"), cast_to(wide, weights + "[i, j]"), ranges);
    }
    const Matrix result = text_.let(wide, shrunk(a.rows), shrunk(a.columns), value);
    return height == 1 && dice_.percent(60)
               ? text_.let(wide, result.rows, result.columns,
                           bordered(result, wide, "y - 1", "x", 0) + " + " + bordered(result, wide, "y + 1", "x", 0))
               : result;
  }

  // Along rows or columns, with no weights.
  Matrix long_window(const Matrix& a) {
    const Scalar wide = widened(a.scalar);
    const int length = dice_.pick({13, 15, 16, 17, 23, 25, 31, 107});
    const int first = dice_.pick({0, -length / 2, 1 - length});
    const Text sign = dice_.pick({"+", "+", "-"});
    const bool is_down = dice_.percent(35);
    text_.line("require {} >= 1 and {} >= 1", a.rows, a.columns);
    const Text tap =
        bordered(a, wide, is_down ? format("y {} k", sign) : "y", is_down ? "x" : format("x {} k", sign), any_border());
    const Text term = format(fmt::runtime(dice_.pick({"{0}", "{0}", "{0}", "{0} * {0}", "abs({0} - 3)", "-{0}"})), tap);
    return text_.let(
        wide, a.rows, a.columns,
        format("{}({} for k in {}..{})", dice_.pick({"sum", "sum", "min", "max"}), term, first, first + length));
  }

  // Data chooses a place, and its neighbours are read too.
  Matrix warp(const Matrix& source) {
    const Scalar wide = widened(source.scalar);
    const Matrix a =
        dice_.percent(70) ? text_.input(dice_.pick({U8, U8, I16, F32}), source.rows, source.columns) : source;
    const Text type = dice_.pick({"i32", "i64"});
    const Text shift = text_.input(F32, a.rows, a.columns).at("y", "x");
    const Text row = format("{}(f32(y) + {} * 2)", type, shift);
    const Text column = format("{}(f32(x) - {} * 3)", type, shift);
    const int border = dice_.pick({0, 3, 3});
    text_.line("require {} >= 1 and {} >= 1", a.rows, a.columns);
    Text value = source.as(wide, "y", "x");
    for (int n = dice_.between(2, 5); n-- > 0;)
      value += " + " + bordered(a, wide, format("{} + {}", row, n / 3), format("{} + {}", column, n % 3), border);
    return text_.let(wide, a.rows, a.columns, value);
  }

  // The caller says how far all rows move, or each.
  Matrix shifted(const Matrix& a) {
    const Scalar type = dice_.pick({I8, I8, U8, I16, I32});
    const Text by = dice_.percent(50) ? text_.argument(type, "") : text_.argument(type, a.rows) + "[y]";
    text_.line("require {} >= 1 and {} >= 1", a.rows, a.columns);
    const Text column = format("x {} i64({}) + {}", dice_.pick({"+", "-"}), by, dice_.pick({0, 0, 100, -100}));
    return text_.let(a.scalar, a.rows, a.columns, bordered(a, a.scalar, "y", column, dice_.pick({0, 3})));
  }

  // Several results that read one costly let.
  Matrix statistics(const Matrix& a) {
    text_.line("require {} >= 1 and {} >= 1", a.rows, a.columns);
    const Matrix g =
        dice_.percent(50) ? window(a) : text_.let(F32, a.rows, a.columns, format("tanh({})", a.as(F32, "y", "x")));
    const Text v = g.at("y", "x");
    const Text all = format("for y in 0..{}, x in 0..{}", g.rows, g.columns);
    const Scalar wide = widened(g.scalar);
    const Text term = g.as(wide, "y", "x");
    for (int results = dice_.between(1, 3); results-- > 0;) {
      const Text kind = dice_.pick({"max", "min"});
      switch (dice_.between(0, 4)) {
        case 0: text_.line("{} = sum({} * {} {})", text_.result(wide, ""), term, term, all); break;
        case 1: text_.line("{} = {}({} {})", text_.result(g.scalar, ""), kind, v, all); break;
        case 2: text_.line("{}[x] = sum({} for y in 0..{})", text_.result(wide, g.columns), term, g.rows); break;
        case 3:
          text_.line("{}[y, x] = {} - {}", text_.result(wide, g.rows + ", " + g.columns), term,
                     bordered(g, wide, "y - 1", "x", 0));
          break;
        default:
          for (const bool is_position : dice_.percent(50) ? std::array{true, false} : std::array{false, true})
            text_.line("{}[y] = {}{}({} for x in 0..{})", text_.result(is_position ? I64 : g.scalar, g.rows),
                       is_position ? "arg" : "", kind, v, g.columns);
      }
    }
    return g;
  }

  // A window as long as an argument, which reads its neighbours or adds to them.
  Matrix filter(const Matrix& a) {
    const Scalar wide = widened(a.scalar);
    const Text length = dice_.pick({"K", "K", "4", "3"});
    const Text weight = text_.argument(wide, length) + "[k]";
    if (dice_.percent(40)) {
      const Matrix longer = text_.input(a.scalar, a.rows, format("{} + {}", a.columns, length));
      return text_.let(wide, a.rows, a.columns,
                       format("sum({} * {} for k in 0..{}) + {}", longer.as(wide, "y", "x + k"), weight, length,
                              a.as(wide, "y", "x")));
    }
    const int stride = dice_.pick({1, 1, 2});
    const Matrix to =
        text_.writable(wide, a.rows, format("{} * ({}) + {}", stride, a.columns, length), dice_.percent(50) ? "" : "0");
    const Text cell = to.at("y", format("{} * x + k", stride));
    const Text term = format("{} * {}", a.as(wide, "y", "x"), weight);
    text_.line(
        "for y in 0..{}, {} {{ {} }}", a.rows,
        format(fmt::runtime(dice_.pick({"x in 0..{0}, k in 0..{1}", "k in 0..{1}, x in 0..{0}"})), a.columns, length),
        format(fmt::runtime(dice_.pick({"{0} += {1}", "{0} += {1}", "{0} = {1} + {0} - 1"})), cell, term));
    return to;
  }

  // The rows are channels.
  Matrix convolution(const Matrix& a) {
    const Scalar wide = widened(a.scalar);
    const int width = dice_.pick({1, 3, 3, 5});
    const Text filters = extent("K");
    const bool is_last = dice_.percent(40);
    const Text weights =
        text_.argument(bits_of(a.scalar) == 8 ? I8 : a.scalar, is_last ? format("{}, {}, {}", width, a.rows, filters)
                                                                       : format("{}, {}, {}", filters, a.rows, width));
    text_.line("require {} >= 1", a.columns);
    const Text term = format("{} * {}", bordered(a, wide, "y", format("x + j - {}", width / 2), any_border()),
                             cast_to(wide, weights + (is_last ? "[j, y, o]" : "[o, y, j]")));
    const Text name = text_.fresh("f");
    text_.line("let {}[{}] = sum({} for y in 0..{}, j in 0..{})", name, is_last ? "x, o" : "o, x", term, a.rows, width);
    return {wide, is_last ? a.columns : filters, is_last ? filters : a.columns,
            [name](const Text& y, const Text& x) { return format("{}[{}, {}]", name, y, x); }};
  }

  Matrix reduce(const Matrix& a) {
    const Scalar wide = widened(a.scalar);
    const bool along_rows = dice_.percent(65);
    const Text term = dice_.percent(15)
                          ? bordered(a, wide, along_rows ? "n" : "k - 1", along_rows ? "k + 1" : "n", any_border())
                      : along_rows ? a.as(wide, "n", "k")
                                   : a.as(wide, "k", "n");
    const Text steps = "for k in " + range(along_rows ? a.columns : a.rows);
    const Text own = along_rows ? "[y]" : "[x]";
    const Text first = text_.fresh("r");
    const Text v = a.as(wide, "y", "x");
    const int form = dice_.between(0, 9);
    if (form <= 1) {
      const Text second = text_.fresh("r");
      const Text shape = form == 0 ? "exp({0} - {1})" : "({0} - {1}) * ({0} - {1})";
      text_.line("let {}[n] = {}(f32({}) {})", first, form == 0 ? "max" : "sum", term, steps);
      text_.line("let {}[n] = sum({} {})", second, format(fmt::runtime(shape), cast_to(F32, term), first + "[n]"),
                 steps);
      return text_.let(F32, a.rows, a.columns,
                       format("{} / {}{}", format(fmt::runtime(shape), cast_to(F32, v), first + own), second, own));
    }
    const Text kind = dice_.pick({"sum", "sum", "sum", "max", "min", "prod"});
    if (form == 2) {
      text_.line("{}[n] = {}({} {})", text_.result(I64, along_rows ? a.rows : a.columns),
                 dice_.pick({"argmax", "argmin"}), term, steps);
    } else if (form == 3) {
      text_.line("{} = {}({} for y in 0..{}, x in 0..{})", text_.result(wide, ""), kind, v, a.rows, a.columns);
    } else if (form == 4) {
      text_.line("{} = {}({}({} {}) for n in 0..{})", text_.result(wide, ""), dice_.pick({"sum", "max"}), kind, term,
                 steps, along_rows ? a.rows : a.columns);
    } else if (form <= 6) {
      text_.line("{}[n] = {}({} {})", text_.result(wide, along_rows ? a.rows : a.columns), kind, term, steps);
    } else if (form == 7) {
      const Text cell = format("{}[{}]", text_.argument(wide, format("{} + {}", a.rows, a.columns), true),
                               dice_.pick<Text>({"x", "y", "x + y", "x // 4", "min(x, 5)", "max(x - 3, 0)", "0"}));
      text_.line(
          "for y in 0..{}, x in 0..{} {{ {} }}", a.rows, a.columns,
          format(fmt::runtime(dice_.pick({"{0} += {1}", "{0} += {1}", "{0} = max({0}, {1})", "{0} = {1} + {0} - 1"})),
                 cell, v));
    } else {
      text_.line("let {}[n] = {}({} {})", first, kind, term, steps);
      return text_.let(wide, a.rows, a.columns, format("{} - {}{}", v, first, own));
    }
    return a;
  }

  Matrix scan(const Matrix& a) {
    const Scalar wide = widened(a.scalar);
    const Matrix s = text_.writable(wide, a.rows, a.columns, a.as(wide, "y", "x"));
    const Text here = s.at("y", "x");
    const Text rows = format("y in 1..{}", a.rows);
    switch (dice_.between(0, 5)) {
      case 0:
        text_.line("for y in 0..{}, x in 1..{} {{ {} += {} }}", a.rows, a.columns, here, s.at("y", "x - 1"));
        break;
      case 1:
        text_.line("for {} {{ {} = {} * {} + {} }}", rows, here, s.at("y - 1", "x"), small_number(wide), here);
        break;
      case 2:
        text_.line("for y in 0..{0}, x in reversed(0..{1} - 1) {{ {2} = max({2}, {3}) }}", a.rows, a.columns, here,
                   s.at("y", "x + 1"));
        break;
      case 3:
        text_.line("for {}, x in 1..{} {{ {} += min({}, min({}, {})) }}", rows, a.columns, here, s.at("y - 1", "x"),
                   s.at("y", "x - 1"), s.at("y - 1", "x - 1"));
        break;
      case 4:
        text_.line("for {}, x in 0..{} {{ {} += {} }}", rows, a.columns, here,
                   bordered(s, wide, "max(y - 1, 0)", "x + 1", 0));
        break;
      default:
        text_.line("for y in 0..{} {{", a.rows);
        const Text carry = text_.variable(wide, "");
        text_.line("  {} = 0", carry);
        text_.line("  for x in {0} {{ {1} = {1} * {2} + {3}; {3} = {1} }}", range(a.columns), carry, small_number(wide),
                   here);
        text_.line("}}");
    }
    return s;
  }

  Matrix gather(const Matrix& a) {
    const Text count = extent("K");
    const Scalar type = index_scalar();
    switch (dice_.between(0, 5)) {
      case 0: return text_.let(a.scalar, count, a.columns, a.at(text_.argument(type, count) + "[y]", "x"));
      case 1: return text_.let(a.scalar, a.rows, count, a.at("y", text_.input(type, a.rows, count).at("y", "x")));
      case 2: {
        const int cells = dice_.pick({4, 16, 32, 64, 256});
        const Scalar to = any_scalar();
        const Text table = dice_.percent(50) ? text_.table(to, cells) : text_.argument(to, std::to_string(cells));
        return text_.let(to, a.rows, a.columns, format("{}[{} & {}]", table, a.as(U8, "y", "x"), cells - 1));
      }
      case 3: {
        const Text label = text_.argument(dice_.pick({I32, I64}), count);
        const Matrix picked = text_.let(a.scalar, a.rows, count, a.at("y", label + "[x]"));
        const Matrix used = dice_.percent(40) ? pointwise(picked) : picked;
        return text_.let(used.scalar, a.rows, count, format("select({}[x] < 0, 0, {})", label, used.at("y", "x")));
      }
      case 4: {
        const Text bag = text_.argument(type, count + ", 3");
        return text_.let(widened(a.scalar), count, a.columns,
                         format("sum({} for k in 0..3)", a.as(widened(a.scalar), bag + "[y, k]", "x")));
      }
      default:
        return text_.let(a.scalar, a.rows, a.columns,
                         a.at("y", format("clamp(x + i64({} * 5), 0, {} - 1)",
                                          text_.input(F32, a.rows, a.columns).at("y", "x"), a.columns)));
    }
  }

  Matrix scatter(const Matrix& a) {
    const Scalar wide = widened(a.scalar);
    const Text loops = format("for y in 0..{}, x in 0..{}", a.rows, a.columns);
    const int form = dice_.between(0, 5);
    if (form == 0) {
      const Text bins = text_.result(I32, "256");
      text_.line("{}[b] = 0", bins);
      text_.line("{} {{ {}[{}] += 1 }}", loops, bins, a.as(U8, "y", "x"));
      return a;
    }
    const Text count = form == 1 ? a.rows + " + K" : extent("K");
    const Matrix to = text_.writable(wide, count, a.columns, dice_.percent(50) ? "" : "0");
    const Text row = form == 1   ? text_.argument(dice_.pick({I64, I32}), "") + " + y"
                     : form == 2 ? text_.input(index_scalar(), a.rows, a.columns).at("y", "x")
                                 : text_.argument(index_scalar(), a.rows) + "[y]";
    const Text update =
        format(fmt::runtime(dice_.pick({"{0} += {1}", "{0} += {1}", "{0} = {1}", "{0} = max({0}, {1})"})),
               to.at(row, "x"), a.as(wide, "y", "x"));
    text_.line("{} {{ {} }}", loops, dice_.percent(20) ? format("if {} >= 0 {{ {} }}", row, update) : update);
    return to;
  }

  Matrix ragged(const Matrix& a) {
    const Scalar wide = widened(a.scalar);
    if (dice_.percent(30)) {
      const Matrix to = text_.writable(wide, a.rows, a.columns, "");
      const Text length = format("min(i64({}[{}]), {})", text_.argument(dice_.pick({U8, I32}), a.rows),
                                 dice_.pick({"y", "y", "0"}), a.columns);
      text_.line("require {} >= 1", a.rows);
      text_.line("for y in 0..{}, {}x in 0..{} {{ {} += {} }}", a.rows, dice_.pick({"", "k in 0..3, "}), length,
                 to.at("y", "x"), a.as(wide, "y", "x"));
      return to;
    }
    const Text count = extent("K");
    const Text starts = text_.argument(dice_.pick({I32, I64, I64, U8}), count + " + 1");
    const Text steps = dice_.percent(75) ? format("{0}[y]..{0}[y + 1]", starts) : format("0..{}[y]", starts);
    const Text row = dice_.percent(40) ? text_.argument(index_scalar(), a.rows) + "[k]" : "k";
    if (dice_.percent(70))
      return text_.let(wide, count, a.columns,
                       format("{}({} for k in {})", dice_.pick({"sum", "sum", "max"}), a.as(wide, row, "x"), steps));
    const Matrix to = text_.writable(wide, count, a.columns, "");
    text_.line("for y in 0..{}, k in {}, x in 0..{} {{ {} += {} }}", count, steps, a.columns, to.at("y", "x"),
               a.as(wide, row, "x"));
    return to;
  }

  Matrix solve(const Matrix& a) {
    const Scalar type = dice_.pick({F32, F32, F64, I32});
    const Text n = a.rows;
    const Text over = is_float(type) ? "/" : "//";
    const int form = dice_.between(0, 5);
    if (form == 0) {
      const Matrix lower = text_.input(type, n, n);
      const Matrix b = text_.writable(type, n, a.columns, a.as(type, "y", "x"));
      text_.line("for y in 0..{} {{", n);
      text_.line("  for k in 0..y, x in 0..{} {{ {} -= {} * {} }}", a.columns, b.at("y", "x"), lower.at("y", "k"),
                 b.at("k", "x"));
      text_.line("  {0} = {0} {1} {2}", b.at("y", "x"), over, lower.at("y", "y"));
      text_.line("}}");
      return b;
    }
    text_.line("require {} >= 1", a.columns);
    const Matrix m =
        text_.writable(type, n, n, dice_.percent(50) ? "" : a.as(type, "y", "0") + " + " + a.as(type, "x", "0"));
    const Text own = m.at("y", "x");
    const Text via = format("{} + {}", m.at("y", "k"), m.at("k", "x"));
    const Text all = format("for k in 0..{0}, y in 0..{0}, x in 0..{0}", n);
    if (form == 1) text_.line("{0} {{ {1} = min({1}, {2}) }}", all, own, via);
    if (form == 2) text_.line("{0} {{ if {2} < {1} {{ {1} = {2} }} }}", all, own, via);
    if (form == 3) {
      text_.line("for y in 0..{0}, x in 0..y, k in y + 1..{0} {{ {1} = {1} + select({2}, {1} * {3}, {3}) }}", n, own,
                 dice_.pick<Text>({"k % 2 == 0", "k > x + 2", "k == x + 2", "x != 3", m.at("k", "x") + " > 0"}),
                 m.at("k", "x"));
    }
    if (form == 4) {
      text_.line("for k in 0..{} {{", n);
      text_.line("  for y in k + 1..{0} {{ {1} = {1} {2} {3} }}", n, m.at("y", "k"), over, m.at("k", "k"));
      text_.line("  for y in k + 1..{0}, x in k + 1..{0} {{ {1} -= {2} * {3} }}", n, own, m.at("y", "k"),
                 m.at("k", "x"));
      text_.line("}}");
    }
    if (form == 5) {
      text_.line("for y in 0..{}, x in 0..y + 1 {{", n);
      text_.line("  for k in 0..x {{ {} -= {} * {} }}", own, m.at("y", "k"), m.at("x", "k"));
      text_.line("  if x < y {{ {0} = {0} {1} {2} }} else {{ {0} = abs({0}) }}", own, over, m.at("x", "x"));
      text_.line("}}");
    }
    return m;
  }

  Matrix sweep(const Matrix& a) {
    const Scalar wide = widened(a.scalar);
    const Matrix grid = text_.writable(wide, a.rows, a.columns, a.as(wide, "y", "x"));
    const Matrix spare =
        dice_.percent(70) ? text_.writable(wide, a.rows, a.columns, dice_.percent(50) ? "" : "0") : grid;
    text_.line("for t in 0..{} {{", dice_.pick({"K", "2", "5"}));
    for (const auto& [from, to] : {std::pair(grid, spare), std::pair(spare, grid)}) {
      text_.line("  for y in 1..{} - 1, x in 1..{} - 1 {{ {} = ({} + {} + {} + {}) * {} }}", a.rows, a.columns,
                 to.at("y", "x"), from.at("y - 1", "x"), from.at("y", "x - 1"), from.at("y", "x + 1"),
                 from.at("y + 1", "x"), small_number(wide));
    }
    text_.line("}}");
    return grid;
  }

  Matrix rearrange(const Matrix& a) {
    const int n = dice_.pick({2, 2, 3, 3, 4, 8});
    const Text more = format("{} * ({})", n, a.columns);
    switch (dice_.between(0, 6)) {
      case 0: return text_.writable(a.scalar, a.columns, a.rows, a.at("x", "y"));
      case 1: return text_.let(a.scalar, a.rows, more, a.at("y", format("x // {}", n)));
      case 2: {
        const Matrix b = text_.input(a.scalar, a.rows, "K");
        return text_.let(
            a.scalar, a.rows, a.columns + " + K",
            format("select(x < {}, {}, {})", a.columns, a.at("y", "x"), b.at("y", format("x - ({})", a.columns))));
      }
      case 3: {
        const Text planes = text_.argument(a.scalar, format("{}, {}, {}", n, a.rows, a.columns));
        text_.line("{}[y, x, c] = {}[c, y, x] + {}", text_.result(a.scalar, format("{}, {}, {}", a.rows, a.columns, n)),
                   planes, a.at("y", "x"));
        return a;
      }
      case 4: {
        const Text pixels = text_.argument(a.scalar, format("{}, {}, {}", a.rows, a.columns, n));
        text_.line("{}[c, y, x] = {}[y, x, c] - {}", text_.result(a.scalar, format("{}, {}, {}", n, a.rows, a.columns)),
                   pixels, a.at("y", "x"));
        return a;
      }
      case 5: {
        const Matrix other = text_.writable(a.scalar, a.rows, more, "");
        const Matrix to = text_.writable(a.scalar, a.rows, more, "");
        text_.line("for y in 0..{}, x in 0..{} {{", a.rows, a.columns);
        std::vector<int> channels = {0, 1, 2, 3};
        channels.resize(std::min(n, 4));
        if (dice_.percent(30)) dice_.shuffle(channels);
        for (const int c : channels)
          text_.line("  {} = {} + {}", (dice_.percent(90) ? to : other).at("y", format("{} * x + {}", n, c)),
                     a.at("y", "x"), c);
        text_.line("}}");
        return to;
      }
      default:
        return text_.let(a.scalar, a.rows, a.columns,
                         a.at(format("{} - 1 - y", a.rows), format("(x + {}) % ({})", n, a.columns)));
    }
  }

  Dice& dice_;
  KernelText text_;
};

}  // namespace

std::string random_operators(Dice& dice, bool has_constructs) { return Operators(dice).program(has_constructs); }

}  // namespace plait
