#include "random/constructs.h"

#include <array>

namespace plait {
namespace {

class ConstructWriter {
  using Text = std::string;

 public:
  ConstructWriter(Dice& dice, KernelText& text, const Matrix& a)
      : dice_(dice), text_(text), a_(a), real_(a.scalar == Scalar::F64 ? Scalar::F64 : Scalar::F32) {}

  Matrix write() {
    static constexpr std::array kKinds = {
        &ConstructWriter::iteration, &ConstructWriter::iteration, &ConstructWriter::early_exit,
        &ConstructWriter::sweeps,    &ConstructWriter::row_sums,  &ConstructWriter::row_sums,
        &ConstructWriter::products,  &ConstructWriter::searches,  &ConstructWriter::functions,
        &ConstructWriter::views,     &ConstructWriter::views,     &ConstructWriter::complex_numbers,
        &ConstructWriter::swaps,     &ConstructWriter::math};
    text_.line("require {} >= 1 and {} >= 1", a_.rows, a_.columns);
    return (this->*kKinds.at(dice_.below(kKinds.size())))();
  }

 private:
  [[nodiscard]] Text at(const Text& y = "y", const Text& x = "x") const { return a_.as(real_, y, x); }
  [[nodiscard]] Text type() const { return Text(to_string(real_)); }
  Matrix made(const Text& value) { return text_.let(real_, a_.rows, a_.columns, value); }
  Matrix result(Scalar scalar) { return text_.writable(scalar, a_.rows, a_.columns, dice_.percent(40) ? "" : "0"); }
  Text range(const Text& hi) {
    const Text steps = dice_.pick<Text>({"0..{}", "0..{}", "0..{}", "1..{}", "0..{} step 2", "1..{} step K + 1"});
    return fmt::format(fmt::runtime(dice_.percent(12) ? "reversed(" + steps + ")" : steps), hi);
  }
  Text test(const Text& value) { return value + dice_.pick<Text>({" > 0", " < 0.5", " > 0.9", " < -0.97", " != 3"}); }
  Text filter(const Text& value, const Text& counter) {
    return dice_.percent(75) ? "" : " if " + (dice_.percent(50) ? test(value) : counter + " % 3 != 1");
  }

  // Each element takes steps until it is done.
  Matrix iteration() {
    const Matrix to = result(real_);
    const Text value = text_.fresh("z");
    const Text count = text_.fresh("n");
    text_.line("for y in {}, x in {} {{", dice_.percent(80) ? "0.." + a_.rows : range(a_.rows), "0.." + a_.columns);
    text_.line("  var {} = {}; var {}: i32 = 0", value, at(), count);
    text_.line("  while {} < {}{} {{", count, dice_.pick({"3", "9", "i32(x)"}),
               dice_.percent(50) ? "" : " and " + test(value));
    const std::array<Text, 3> steps = {
        fmt::format("{0} = {0} * {1} + {2}", value, dice_.pick<Text>({value, "0.5"}), at()),
        fmt::format("if {} {{ {}break }}", test(value), dice_.percent(30) ? value + " += 1; " : ""),
        fmt::format("{} += {}", to.at("y", "x"), at("y", fmt::format("min(i64({}), {} - 1)", count, a_.columns)))};
    for (int left = dice_.between(1, 3); left > 0; --left) text_.line("    {}", steps.at(dice_.below(steps.size())));
    text_.line("    {} += 1", count);
    text_.line("  }}");
    text_.line("  {} {} {} + {}({})", to.at("y", "x"), dice_.pick({"=", "+="}), value, type(), count);
    text_.line("}}");
    return to;
  }

  Matrix early_exit() {
    const Matrix to = result(real_);
    const Text total = text_.fresh("t");
    const bool leaves_both = dice_.percent(25);
    const Text start = fmt::format("var {}: {} = 0", total, type());
    leaves_both ? text_.line("{}; for y in {}, x in {} {{", start, range(a_.rows), range(a_.columns))
                : text_.line("for y in {} {{ {}; for x in {} {{", range(a_.rows), start, range(a_.columns));
    const std::array<Text, 3> steps = {
        fmt::format("{0} = {0} + {1}", total, at()),
        fmt::format("if {} {{ break }}",
                    dice_.pick<Text>({test(total), test(at()), "x > y", "x == 3 or " + test(total), "x >= K"})),
        fmt::format("{} = {}", to.at("y", "x"), total)};
    for (size_t first = dice_.below(3), i = 0; i < 3; ++i) text_.line("  {}", steps.at((first + i) % 3));
    leaves_both ? text_.line("}}") : text_.line("}}; {} = {} }}", to.at("y", "0"), total);
    return to;
  }

  // Whole arrays inside a while.
  Matrix sweeps() {
    const Matrix to = text_.writable(real_, a_.rows, a_.columns, at());
    const Text count = text_.fresh("n");
    const Text change = text_.fresh("c");
    const Text next = text_.fresh("f");
    text_.line("var {} = 0; var {}: {} = 1", count, change, type());
    text_.line("while {} < 4 and {} > 0.3 {{", count, change);
    text_.line("  let {}[y, x] = 0.25 * ({} + {})", next, to.at("y", "x"), to.at("max(y - 1, 0)", "x"));
    text_.line("  {} = {}(abs({}[y, x]) for y in 0..{}, x in 0..{})", change, dice_.pick({"max", "tree_sum"}), next,
               a_.rows, a_.columns);
    text_.line("  {} = {}; {} += 1", to.at("y", "x"), to.at("y", "x") + " * 0.5 + " + at(), count);
    text_.line("}}");
    return to;
  }

  Matrix row_sums() {
    const Text total = text_.fresh("s");
    const Text term = dice_.pick<Text>({"{0}", "{0} * {0}", "abs({0}) + 1"});
    const auto sum_of = [&](const Text& value, const Text& ranges) {
      return fmt::format("tree_sum({} for {}{})", fmt::format(fmt::runtime(term), value), ranges, filter(value, "k"));
    };
    const int form = dice_.between(0, 5);
    const Text sum = form <= 1   ? sum_of(at("y", "k"), "k in " + range(a_.columns))
                     : form == 2 ? sum_of(at("k", "x"), "k in " + range(a_.rows))
                     : form == 3 ? sum_of(at("j", "k"), "j in 0.." + a_.rows + ", k in " + range(a_.columns))
                     : form == 4
                         ? sum_of(at("y", "k"), "k in 0..x + 1")
                         : sum_of(at("k % (" + a_.rows + ")", "0"), "k in 0..K * " + dice_.pick<Text>({"70", "900"}));
    const Text point = form <= 1 ? "[y]" : form == 2 ? "[x]" : form == 4 ? "[y, x]" : "";
    text_.line("let {}{} = {}", total, point, sum);
    return made(fmt::format("{} - {}{}", at(), total, point));
  }

  Matrix products() {
    const Matrix b = text_.input(real_, a_.columns, "K");
    return text_.let(real_, a_.rows, "K",
                     fmt::format("tree_sum({} * {} for k in 0..{})", at("y", "k"), b.at("k", "x"), a_.columns));
  }

  Matrix searches() {
    const Text found = text_.fresh("s");
    const bool is_whole = dice_.percent(50);
    const auto search = [&] {
      const Text value = at(is_whole ? "j" : "y", "k");
      return fmt::format("{}({} for {}k in {}{})", dice_.pick({"any", "all"}), test(value),
                         is_whole ? "j in 0.." + a_.rows + ", " : "", range(a_.columns), filter(value, "k"));
    };
    const Text first = search();
    const Text point = is_whole ? "" : "[y]";
    text_.line("let {}{} = {}", found, point,
               dice_.percent(70) ? first : first + dice_.pick<Text>({" or ", " and "}) + search());
    return made(fmt::format("select({}{}, {}, 2)", found, point, at()));
  }

  Matrix functions() {
    const Text name = text_.fresh("pair");
    const Text body =
        dice_.pick<Text>({"return min(p, q), max(p, q)", "var t = q; for k in 0..3 {{ s, t = t, s + t }}; return s, t",
                          "var n = 0; while s < q and n < 5 {{ s = s + 0.3; n += 1 }}; return s, {0}(n)",
                          "for k in 0..40 {{ if s > q {{ break }}; s = s * 0.5 + 0.4 }}; return s, q",
                          "var t: {0}[2] = p; if p < q {{ t[1] = q }} else {{ t[0] = p * q }}; return t[0], t[1]"});
    text_.define(fmt::format("fn {}(p, q) {{ var s = p; {} }}", name, fmt::format(fmt::runtime(body), type())));
    const Text first = text_.fresh("f");
    const Text second = text_.fresh("f");
    text_.line("let {}[y, x], {}[y, x] = {}({}, {})", first, second, name, at(), at("y", "0"));
    return made(fmt::format("{}[y, x] - {}[y, {}]", first, second, dice_.pick<Text>({"x", "x", "x // 2"})));
  }

  Matrix views() {
    const Text whole = text_.variable(real_, a_.rows + ", " + a_.columns);
    const Text view = text_.fresh("w");
    text_.line("{}[y, x] = {}", whole, at());
    const int form = dice_.between(0, 4);
    const Text slice =
        dice_.pick<Text>({"1..{0}, ..", ".., 0..{1} step 2", "0..{0} step 2, 1..{1}", "0..({0}) // 2, .."});
    const Text shown = form == 0   ? fmt::format("transpose({}, 1, 0)", whole)
                       : form == 1 ? fmt::format("reshape({}, {}, {})", whole, a_.columns, a_.rows)
                                   : whole + "[" + fmt::format(fmt::runtime(slice), a_.rows, a_.columns) + "]";
    text_.line("view {} = {}", view, shown);
    if (dice_.percent(50)) {
      text_.line("{}[y, x] {} {}(x + 2 * y)", view, dice_.pick({"=", "+=", "*="}), type());
    } else {
      const Text name = text_.fresh("ramp");
      text_.define(fmt::format(
          "kernel {}(inout p: {}[R, C]) {{ for r in 0..R, c in 1..C {{ p[r, c] += p[r, c - 1] }} }}", name, type()));
      text_.line("{}: {}({})", text_.fresh("call"), name, view);
    }
    return made(whole + "[y, x]");
  }

  Matrix complex_numbers() {
    const Text z = text_.fresh("z");
    text_.line("let {}[y, x] = complex({}, {})", z, at(), at("y", "0"));
    const Text value = fmt::format(
        fmt::runtime(dice_.pick<Text>({"{0}[y, x] * conj({0}[0, x]) + 2j", "1 / {0}[y, x]", "exp({0}[y, x])",
                                       "sqrt({0}[y, x])", "sum({0}[y, k] * {0}[0, k] for k in 0..{1})",
                                       "tree_sum({0}[y, k] * {0}[y, x] for k in 0..{1})"})),
        z, a_.columns);
    return made(fmt::format("{}({})", dice_.pick({"real", "imag", "abs"}), value));
  }

  Matrix swaps() {
    const Matrix to = text_.writable(real_, a_.rows, a_.columns, at());
    const Text other = to.at("y", dice_.pick<Text>({a_.columns + " - 1 - x", "max(x - 1, 0)", "0"}));
    const Text values = dice_.pick<Text>({"{1}, {0}", "min({0}, {1}), max({0}, {1})", "{0} + {1}, {0} - {1}"});
    text_.line("for y in 0..{}, x in {} {{ {}, {} = {} }}", a_.rows, range(a_.columns), to.at("y", "x"), other,
               fmt::format(fmt::runtime(values), to.at("y", "x"), other));
    return to;
  }

  Matrix math() {
    if (dice_.percent(20))
      return text_.let(Scalar::I32, a_.rows, a_.columns,
                       fmt::format("{}(i32(saturate(i16, {} * 999)))", dice_.pick({"popcount", "clz", "ctz"}), at()));
    if (dice_.percent(25))
      return made(fmt::format("{}({}, {})", dice_.pick({"atan2", "hypot", "fmod", "copysign"}), at(), at("y", "0")));
    return made(
        fmt::format("{}({})",
                    dice_.pick({"tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "log2",
                                "log10", "log1p", "exp2", "expm1", "erfc", "cbrt", "rsqrt", "sigmoid", "trunc"}),
                    at()));
  }

  Dice& dice_;
  KernelText& text_;
  const Matrix& a_;
  Scalar real_;
};

}  // namespace

Matrix random_construct(Dice& dice, KernelText& text, const Matrix& source) {
  return ConstructWriter(dice, text, source).write();
}

}  // namespace plait
