#include "random/loops.h"

#include <array>

namespace plait {
namespace {

class LoopWriter {
  using Text = std::string;

 public:
  LoopWriter(Dice& dice, KernelText& text, const Matrix& a)
      : dice_(dice),
        text_(text),
        a_(a),
        type_(is_half(a.scalar)        ? Scalar::F32
              : bits_of(a.scalar) < 32 ? Scalar::I32
                                       : a.scalar) {}

  Matrix write() {
    static constexpr std::array kKinds = {
        &LoopWriter::scalars,  &LoopWriter::scalars,    &LoopWriter::scalars,    &LoopWriter::rows,
        &LoopWriter::rows,     &LoopWriter::search,     &LoopWriter::network,    &LoopWriter::window,
        &LoopWriter::spread,   &LoopWriter::prefixes,   &LoopWriter::flat,       &LoopWriter::passes,
        &LoopWriter::passes,   &LoopWriter::by_columns, &LoopWriter::by_columns, &LoopWriter::scans,
        &LoopWriter::from_one, &LoopWriter::bins,       &LoopWriter::counters,   &LoopWriter::offsets,
        &LoopWriter::fluxes,   &LoopWriter::planes,     &LoopWriter::flags,      &LoopWriter::time_steps,
        &LoopWriter::halves,   &LoopWriter::taps,       &LoopWriter::delays,     &LoopWriter::segments,
        &LoopWriter::totals};
    text_.line("require {} >= 1 and {} >= 1", a_.rows, a_.columns);
    return (this->*kKinds.at(dice_.below(kKinds.size())))();
  }

 private:
  [[nodiscard]] Text at(const Text& y, const Text& x) const { return a_.as(type_, y, x); }
  Text range(const Text& hi) { return dice_.percent(12) ? fmt::format("reversed(0..{})", hi) : "0.." + hi; }
  Text pixels() {
    const std::array loops = {"y in " + range(a_.rows), "x in " + range(a_.columns)};
    const bool is_by_columns = dice_.percent(25);
    return fmt::format("for {}, {}", loops.at(is_by_columns ? 1 : 0), loops.at(is_by_columns ? 0 : 1));
  }
  Matrix result() { return text_.writable(type_, a_.rows, a_.columns, dice_.percent(40) ? "" : "0"); }

  Text mixed(const Text& p, const Text& q) {
    return fmt::format(fmt::runtime(dice_.pick({"{0} + {1}", "{0} + {1}", "{0} - {1}", "{1} - {0}", "{0} * 3 + {1}",
                                                "max({0}, {1})", "min({1}, {0})", "select({0} < {1}, {1}, {0})"})),
                       p, q);
  }
  Text test(const Text& value) {
    return dice_.pick<Text>({value + " > 0", value + " <= 1", "x % 2 == 0", "x % 3 == 1", "x < y", "y > 0 and x > 1",
                             "x > 0 and " + value + " < 0"});
  }

  // Straight-line code on a few scalars, some of which are declared outside and may carry values along.
  Matrix scalars() {
    const Matrix to = result();
    std::vector<Text> names;
    for (int outside = dice_.between(0, 2); outside > 0; --outside)
      text_.line("{} = 1", names.emplace_back(text_.variable(type_, "")));
    text_.line("{} {{", pixels());
    for (const Text& name : names) {
      if (dice_.percent(80)) text_.line("  {} = {}", name, at("y", "x"));
    }
    text_.line("  {} = {}", names.emplace_back(text_.variable(type_, "")), at("y", neighbour("x", a_.columns)));
    for (int count = dice_.between(1, 5); count > 0; --count) statement(names, to, 0);
    store(to.at("y", "x"), dice_.pick(names), names.back());
    text_.line("}}");
    return to;
  }

  void statement(std::vector<Text>& names, const Matrix& to, int depth) {
    const Text target = dice_.pick(names);
    const Text operand = dice_.percent(50) ? dice_.pick(names) : dice_.percent(85) ? at("y", "x") : to.at("y", "x");
    const int form = depth > 1 ? 0 : dice_.between(0, 7);
    if (form <= 1) return text_.line("  {} = {}", target, mixed(target, operand));
    if (form == 2) return text_.line("  {} += {} * {}", target, operand, at("y", "0"));
    if (form == 3) return text_.line("  {} = {}", to.at("y", "x"), mixed(target, operand));
    if (form <= 5) {
      text_.line("  if {} {{", test(operand));
      statement(names, to, depth + 1);
      text_.line("  }} else {{");
      if (dice_.percent(50)) statement(names, to, depth + 1);
      return text_.line("  }}");
    }
    const Text k = text_.fresh("k");
    const Text term = text_.fresh("t");
    text_.line("  for {} in {} {{", k, dice_.pick<Text>({range("3"), range("K"), "0..x", "y..K"}));
    text_.line("    let {} = {} * {}", term, at("y", fmt::format("min({}, {} - 1)", k, a_.columns)),
               dice_.pick<Text>({"2", operand}));
    text_.line("    {} = {}", target, mixed(target, term));
    if (dice_.percent(40)) statement(names, to, depth + 1);
    text_.line("  }}");
  }

  void store(const Text& cell, const Text& value, const Text& other) {
    const int form = dice_.between(0, 5);
    if (form == 0) return text_.line("  if {} {{ {} = {} }}", test(other), cell, value);
    if (form == 1) return text_.line("  if {0} {{ {1} = {2} }} else {{ {1} = {3} }}", test(other), cell, value, other);
    text_.line("  {} {} {}", cell, dice_.pick({"=", "=", "+="}), value);
  }

  // An index beside `counter` that stays below `size`, made in one of the usual ways.
  Text neighbour(const Text& counter, const Text& size, const Text& step = "") {
    const Text moved = fmt::format("{} + {}", counter, step.empty() ? std::to_string(dice_.between(-2, 2)) : step);
    const int form = dice_.between(0, 3);
    const Text name = form == 0 ? text_.variable(Scalar::I64, "") : text_.fresh("at");
    if (form == 0)
      text_.line("  {0} = {1}; if {0} < 0 {{ {0} = 0 }}; if {0} >= {2} {{ {0} = {2} - 1 }}", name, moved, size);
    if (form == 1) text_.line("  let {} = ({} + {}) % ({})", name, moved, dice_.pick<Text>({"0", size}), size);
    if (form >= 2) text_.line("  let {} = clamp({}, 0, {} - 1)", name, moved, size);
    return name;
  }

  // Several passes over each row, through a scratch row or the result itself.
  Matrix rows() {
    const Matrix to = result();
    const bool is_declared_outside = dice_.percent(50);
    if (!is_declared_outside) text_.line("for y in {} {{", range(a_.rows));
    const Text row = text_.variable(type_, a_.columns);
    const Text total = text_.variable(type_, "");
    if (is_declared_outside) text_.line("{} = 0; for y in {} {{", total, range(a_.rows));
    const Text kept = dice_.percent(50) ? row + "[x]" : to.at("y", "x");
    if (!is_declared_outside || dice_.percent(85))
      text_.line("  {} = {}", total, dice_.pick<Text>({"0", at("y", "0")}));
    const std::array steps = {fmt::format("{} = {}", kept, dice_.percent(25) ? total : mixed(at("y", "x"), "2")),
                              fmt::format("{} = {}", total, mixed(total, at("y", "x")))};
    const size_t first = dice_.below(2);
    text_.line("  for x in {} {{ {}; {} }}", range(a_.columns), steps.at(first), steps.at(1 - first));
    if (dice_.percent(30)) text_.line("  {0} = sum({1} - {0} for x in 0..{2})", total, kept, a_.columns);
    text_.line("  for x in 0..{} {{ {} = {} }}", a_.columns, to.at("y", "x"), mixed(kept, total));
    text_.line("}}");
    return to;
  }

  Matrix search() {
    const Text places = text_.result(Scalar::I64, a_.rows);
    const Text values = text_.result(type_, a_.rows);
    // Few values, so that there are ties, and zeros of both signs.
    const Text offer =
        dice_.pick<Text>({at("y", "x"), fmt::format("min({} * 0, {})", at("y", "x"), dice_.pick({"0", "1"})),
                          fmt::format("clamp({}, 0, 1)", at("y", "x"))});
    if (dice_.percent(25)) {
      text_.line("{}[y] = 0", values);
      text_.line("for y in 0..{} {{ {}[y] = {}", a_.rows, places, dice_.pick({"0", "0", "y"}));
      text_.line("  for x in {} {{ if {} {} {} {{ {}[y] = x }} }} }}", range(a_.columns), at("y", "x"),
                 dice_.pick({">", "<", ">=", "<="}), at("y", places + "[y]"), places);
      return a_;
    }
    text_.line("for y in 0..{} {{", a_.rows);
    const Text best = text_.variable(type_, "");
    const Text wins = fmt::format("{} {} {}", offer, dice_.pick({">", "<", ">=", "<="}), best);
    text_.line("  {} = {}; {}[y] = -1", best, dice_.pick<Text>({"0", "-1", "9", at("y", "0")}), places);
    const Text body =
        fmt::format(fmt::runtime(dice_.pick({"if {0} {{ {1} = {2} }}", "if {0} {{ {1} = {2}; {3}[y] = x }}",
                                             "if {0} {{ {3}[y] = 2 * x + y; {1} = {2} }}",
                                             "{3}[y] = select({0}, x, {3}[y]); {1} = select({0}, {2}, {1})",
                                             "{1} = select({0}, {2}, {1}); {3}[y] = select({0}, x, {3}[y])"})),
                    wins, best, offer, places);
    text_.line("  for x in {} {{ {} }}", dice_.pick<Text>({range(a_.columns), "1.." + a_.columns}), body);
    text_.line("  {}[y] = {}", values, best);
    text_.line("}}");
    return a_;
  }

  // Rows of a flat array that data or a polynomial places, and that may or may not be apart.
  Matrix segments() {
    const Text starts = text_.argument(dice_.pick({Scalar::U8, Scalar::U8, Scalar::I32}), a_.rows + " + 1");
    const Text flat =
        text_.argument(type_, dice_.pick<Text>({"256", "256", fmt::format("({0}) * ({0})", a_.rows)}), true);
    const Text sums = text_.result(type_, a_.rows);
    const bool is_packed = dice_.percent(40);
    const Text row = is_packed ? "0..y + 1" : fmt::format("{0}[y]..{0}[y + 1]", starts);
    const Text place = is_packed ? dice_.pick<Text>({"y * (y + 1) // 2 + x", "y * y // 3 + x", "y * y + y - x"}) : "x";
    const Text element = fmt::format("{}[{}]", flat, place);
    const Text term =
        at("y", fmt::format(fmt::runtime(dice_.pick({"x", "x % ({})", "min(x, {} - 1) * 1"})), a_.columns));
    text_.line("for y in {} {{ {}[y] = 0", range(a_.rows), sums);
    const Text peak = text_.fresh("peak");
    text_.line("  let {} = max({} for x in {})", peak, is_packed ? at("y", "0") : term, row);
    text_.line("  for x in {} {{", dice_.percent(15) ? "reversed(" + row + ")" : row);
    text_.line("    {} = {}", element,
               mixed(dice_.percent(85) ? element : fmt::format("{}[max({} - 1, 0)]", flat, place), peak));
    if (dice_.percent(60)) text_.line("    {}[y] += {}", sums, element);
    text_.line("}} }}");
    return a_;
  }

  // One costly scalar that several totals take in, which the loop may also read.
  Matrix totals() {
    const Text bins = text_.result(type_, "8");
    const Text counts = text_.argument(Scalar::I32, "8", true);
    const Text columns = text_.result(type_, a_.columns);
    const Text key = text_.fresh("key");
    text_.line("{}[b] = 0; {}[x] = 1", bins, columns);
    text_.line("for y in {}, x in {} {{", range(a_.rows),
               dice_.pick<Text>({range(a_.columns), fmt::format("0..min(y, {})", a_.columns)}));
    text_.line("  let {} = i32(sqrt(abs(f32({}) * 5 - f32({})))) & 7", key, at("y", "x"), at("y", "0"));
    text_.line("  if {} {{", dice_.pick<Text>({"true", key + " < 3", test(at("y", "x"))}));
    const std::array updates = {fmt::format("{}[{}] += {}", bins, key, at("y", "x")),
                                fmt::format("{}[{}] -= 1", counts, key),
                                fmt::format("{}[7 - {}] += 2", counts, key),
                                fmt::format("{0}[x] = max({0}[x], {1})", columns, at("y", "x")),
                                fmt::format("{0}[x] = max({0}[x], {1}[{2}])", columns, bins, key),
                                fmt::format("{0}[{1}] = min({0}[{1}], i32(x))", counts, key)};
    for (int count = dice_.between(2, 3); count > 0; --count)
      text_.line("    {}", updates.at(dice_.below(updates.size())));
    text_.line("}} }}");
    return a_;
  }

  // Compares and swaps in a small var.
  Matrix network() {
    const Matrix to = result();
    const int count = dice_.between(2, 5);
    text_.line("{} {{", pixels());
    const Text v = text_.variable(type_, std::to_string(count));
    text_.line("  {}[t] = {}", v,
               at(fmt::format("min(y + t // 2, {} - 1)", a_.rows), fmt::format("max(x - t % 2, 0)")));
    text_.line("  for pass in 0..{}, t in 0..{} - pass {{", dice_.between(1, count - 1), count - 1);
    text_.line(fmt::runtime(dice_.pick(
                   {"    let low = min({0}[t], {0}[t + 1]); {0}[t + 1] = max({0}[t], {0}[t + 1]); {0}[t] = low",
                    "    if {0}[t] > {0}[t + 1] {{ let old = {0}[t]; {0}[t] = {0}[t + 1]; {0}[t + 1] = old }}",
                    "    {0}[t + 1] += {0}[t]"})),
               v);
    text_.line("  }}");
    store(
        to.at("y", "x"),
        dice_.pick<Text>({v + "[1]", fmt::format("sum({}[t] for t in 1..{})", v, count), fmt::format("{}[x % 2]", v)}),
        v + "[0]");
    text_.line("}}");
    return to;
  }

  Matrix window() {
    const int stride = dice_.pick({1, 1, 2});
    const Text reach = dice_.pick<Text>({"1", "1", "2", "K"});
    const auto clipped = [&](const Text& counter, const Text& size) {
      return fmt::format("max({0} * {1} - {2}, 0)..min({0} * {1} + 2, {3})", stride, counter, reach, size);
    };
    if (dice_.percent(40)) {
      return text_.let(type_, a_.rows, a_.columns,
                       fmt::format("{}({} for i in {}, j in {})", dice_.pick({"sum", "max"}), at("i", "j"),
                                   clipped("y", a_.rows), clipped("x", a_.columns)));
    }
    const Matrix to = result();
    text_.line("{} {{ for i in -1..2, j in {} {{", pixels(), range("3"));
    if (dice_.percent(50)) {
      text_.line("  let yy = y + i; let xx = {} * x + j - 1", stride);
      text_.line("  if yy >= 0 and yy < {} and xx >= 0 and xx < {} {{ {} += {} }}", a_.rows, a_.columns,
                 to.at("y", "x"), at("yy", "xx"));
    } else {
      const Text row = neighbour("y", a_.rows, "i");
      text_.line("  {} = {}", to.at("y", "x"), mixed(to.at("y", "x"), at(row, neighbour("x", a_.columns, "j"))));
    }
    text_.line("}} }}");
    return to;
  }

  // The adjoint of a window.
  Matrix spread() {
    const int stride = dice_.pick({1, 1, 2, 3});
    const int width = dice_.between(2, 5);
    const bool is_clamped = dice_.percent(40);
    const Matrix to = text_.writable(type_, a_.rows + (is_clamped ? "" : " + 1"),
                                     is_clamped ? a_.columns : fmt::format("{} * ({}) + {}", stride, a_.columns, width),
                                     dice_.percent(30) ? "" : "0");
    const Text column = fmt::format("{} * x + {}", stride, dice_.percent(25) ? fmt::format("{} - 1 - j", width) : "j");
    const Text cell = is_clamped ? to.at(fmt::format("clamp(y + i - 1, 0, {} - 1)", a_.rows),
                                         fmt::format("clamp({} - 1, 0, {} - 1)", column, a_.columns))
                                 : to.at("y + i", column);
    std::vector<Text> loops = {"y in " + range(a_.rows), "x in " + range(a_.columns), "i in " + range("2"),
                               "j in " + range(std::to_string(width))};
    if (dice_.percent(50)) dice_.shuffle(loops);
    text_.line("for {}, {}, {}, {} {{ {} = {} }}", loops[0], loops[1], loops[2], loops[3], cell,
               mixed(cell, fmt::format("{} * {}(j + 2)", at("y", "x"), to_string(type_))));
    return to;
  }

  Matrix prefixes() {
    const Text steps = dice_.pick<Text>(
        {"0..x + 1", "0..x + 1", "0..x", "x.." + a_.columns, fmt::format("reversed(x..{})", a_.columns), "1..x + 1"});
    const Text value = dice_.percent(30)
                           ? fmt::format("sum({} for i in 0..y + 1, k in {})", at("i", "k"), steps)
                           : fmt::format("{}({} for k in {})", dice_.pick({"sum", "sum", "max"}), at("y", "k"), steps);
    const Text whole = dice_.percent(30) ? mixed(value, at("y", "x")) : value;
    return dice_.percent(50) ? text_.let(type_, a_.rows, a_.columns, whole)
                             : text_.writable(type_, a_.rows, a_.columns, whole);
  }

  // Offsets by hand, and one loop for both dimensions.
  Matrix flat() {
    const Text count = fmt::format("({}) * ({})", a_.rows, a_.columns);
    const Text line = dice_.percent(50) ? text_.result(type_, count) : text_.variable(type_, count);
    if (dice_.percent(50)) {
      text_.line("for i in {0} {{ let y = i // ({1}); let x = {2}; {3}[i] = {4} }}", range(count), a_.columns,
                 fmt::format(fmt::runtime(dice_.pick({"i % ({0})", "i - y * ({0})"})), a_.columns), line, at("y", "x"));
    } else {
      text_.line("for y in 0..{0} {{ let base = y * ({1}); for x in 0..{1} {{ {2}[base + x] = {3} }} }}", a_.rows,
                 a_.columns, line, at("y", "x"));
    }
    if (dice_.percent(50))
      text_.line("for y in 0..{0}, x in 1..{1} {{ let i = y * ({1}) + x; {2}[i] += {2}[i - {3}] }}", a_.rows,
                 a_.columns, line, dice_.between(0, 1));
    return {type_, a_.rows, a_.columns, [line, columns = a_.columns](const Text& y, const Text& x) {
              return fmt::format("{}[({}) * ({}) + ({})]", line, y, columns, x);
            }};
  }

  // Writes to parts of one array, with reads between.
  Matrix passes() {
    const Matrix to = text_.writable(type_, a_.rows + " + 2", a_.columns + " + 2", dice_.pick({"", "0", "0"}));
    const Text inner = fmt::format("for y in 0..{}, x in 0..{}", a_.rows, a_.columns);
    for (int count = dice_.between(1, 4); count > 0; --count) {
      switch (dice_.between(0, 7)) {
        case 0: text_.line("{} = {}", to.at("0", "x"), to.at(a_.rows, "x")); break;
        case 1:
          text_.line("for y in 1..{} + 1 {{ {} = {} }}", a_.rows, to.at("y", a_.columns + " + 1"), to.at("y", "1"));
          break;
        case 2: text_.line("{} = {}", to.at("y", "x"), mixed(to.at("y", "x"), "3")); break;
        case 3: text_.line("{} {{ if {} {{ {} = 5 }} }}", inner, test(at("y", "x")), to.at("y", "x + 2")); break;
        case 4:
          text_.line("{} = sum({} for k in 0..2)", text_.result(type_, a_.rows) + "[y]", to.at("y + k", "1"));
          break;
        case 5: text_.line("{}, k in 0..K {{ {} += {} }}", inner, to.at("y + 1", "x"), at("y", "x")); break;
        default:
          text_.line("{} {{ {} = {} }}", inner, to.at("y + 1", dice_.percent(80) ? "x + 1" : a_.columns + " - x"),
                     at("y", "x"));
      }
    }
    return to;
  }

  // A recurrence over whole columns.
  Matrix by_columns() {
    const Matrix to = result();
    const Text name = text_.variable(type_, a_.rows);
    const Text state = name + "[y]";
    text_.line("{} = 1", state);
    text_.line("for x in {} {{", range(a_.columns));
    Text term = at("y", "x");
    if (dice_.percent(50)) {
      const Text let = text_.fresh("t");
      text_.line("  let {}[y] = {}", let,
                 dice_.percent(70) ? mixed(term, state) : fmt::format("sum({} for k in 0..x)", at("y", "k")));
      term = mixed(let + "[y]", dice_.pick<Text>({let + "[y]", let + "[y]", let + "[max(y - 1, 0)]"}));
    }
    text_.line("  {} = {}", state, mixed(state, term));
    const Text value = dice_.percent(70) ? state : mixed(state, to.at("y", "max(x - 1, 0)"));
    if (dice_.percent(70)) {
      text_.line("  {} = {}", to.at("y", "x"), value);
    } else {
      text_.line("  for j in {}..{} + 1 {{ {} = {}[{}] }}", dice_.pick({1, 1, 1, 2}), a_.rows, to.at("j - 1", "x"),
                 name, dice_.pick({"j - 1", "j - 1", "0"}));
    }
    text_.line("}}");
    return to;
  }

  // Arrays that are filled and then swept in place, one after the other.
  Matrix scans() {
    Matrix from = a_;
    const bool goes_down = dice_.percent(50);
    for (int count = dice_.between(1, 3); count > 0; --count) {
      const Text start = from.as(type_, "y", "x");
      const Matrix to = text_.writable(type_, a_.rows, a_.columns, dice_.percent(50) ? start : mixed(start, "2"));
      const int lag = dice_.pick({1, 1, 1, 2, -1});
      const Text steps = lag > 0 ? fmt::format("{}..{}", lag, goes_down ? a_.rows : a_.columns)
                                 : fmt::format("0..{} - 1", goes_down ? a_.rows : a_.columns);
      const Text before = goes_down ? to.at(fmt::format("y - {}", lag), "x") : to.at("y", fmt::format("x - {}", lag));
      text_.line("for {} in {} {{ {} = {} }}", goes_down ? "y" : "x",
                 dice_.percent(lag > 0 ? 10 : 80) ? "reversed(" + steps + ")" : steps, to.at("y", "x"),
                 mixed(to.at("y", "x"), before));
      from = to;
    }
    if (dice_.percent(50))
      text_.line("{}[x] = max({} for y in 0..{})", text_.result(type_, a_.columns), from.at("y", "x"), a_.rows);
    return from;
  }

  // Loops that count from one and run down the columns, with a temporary between two uses.
  Matrix from_one() {
    const Matrix to = result();
    const Text total = text_.variable(type_, "");
    text_.line("for x in {}, y in 1..{} + 1 {{",
               dice_.percent(15) ? "reversed(1.." + a_.columns + " + 1)" : "1.." + a_.columns + " + 1", a_.rows);
    text_.line("  {} = {}", total, dice_.pick<Text>({"0", fmt::format("{}(x)", to_string(type_))}));
    text_.line("  for k in {} {{ {} += {} }}", dice_.pick<Text>({"1..x + 1", "1.." + a_.columns + " + 1"}), total,
               at("y - 1", "k - 1"));
    text_.line("  {} = {}", to.at("y - 1", "x - 1"), mixed(total, mixed(total, at("y - 1", "x - 1"))));
    text_.line("}}");
    return to;
  }

  // A histogram whose bins take some arithmetic, and whose updates a test may turn down.
  Matrix bins() {
    const Text count = dice_.pick({"5", "16", "16", "K"});
    const Text bins = text_.result(type_, count);
    const Text value = at("y", "x");
    const Text scaled = fmt::format("i32(f32({}) * 7 + 6)", value);
    text_.line("{}[b] = {}", bins, dice_.pick({"0", "0", "1", "0 * -1"}));
    text_.line("{} {{", pixels());
    const bool is_tested = dice_.percent(75);
    if (is_tested) text_.line("  if {0} >= 0 and i64({0}) < {1} + {2} {{", scaled, count, dice_.pick({0, 0, 0, 1}));
    const Text element =
        fmt::format("{}[{}]", bins, is_tested ? scaled : fmt::format("clamp(i64({}), 0, {} - 1)", scaled, count));
    text_.line(fmt::runtime(dice_.pick({"  {0} += {1}", "  {0} += 1", "  {0} -= {1}", "  {0} += {1} * {1}",
                                        "  {0} = max({0}, {1})", "  {0} = {1}"})),
               element, value);
    text_.line(fmt::runtime(is_tested ? "}} }}" : "}}"));
    return a_;
  }

  // A flat array that is walked with a running counter, or by one loop whose counter is divided.
  Matrix counters() {
    const Matrix to = result();
    const Text count = fmt::format("({}) * ({})", a_.rows, a_.columns);
    const Text line = text_.argument(type_, count + " + 2");
    if (dice_.percent(35)) {
      const Text state = text_.variable(type_, a_.columns);
      text_.line("{}[x] = 1", state);
      text_.line("for i in {0} {{ let y = i // ({1}); let x = i % ({1}); let v = {2}[i + 1] * 2", range(count),
                 a_.columns, line);
      text_.line("  {0}[x] = {1}; {2} = {3} }}", state, mixed(state + "[x]", "v"), to.at("y", "x"),
                 mixed("v", state + "[x]"));
      return to;
    }
    const Text p = text_.variable(dice_.pick({Scalar::I64, Scalar::I64, Scalar::I32, Scalar::U8}), "");
    const std::array steps = {fmt::format("{} = {}[{}]", to.at("y", "x"), line, p),
                              fmt::format(fmt::runtime(dice_.pick({"{0} += 1", "{0} = 1 + {0}", "{0} += 2; {0} -= 1",
                                                                   "if x % 2 == 0 {{ {0} += 1 }}"})),
                                          p)};
    const size_t first = dice_.below(2);
    text_.line("{} = {}", p, dice_.between(0, 1));
    text_.line("for y in {} {{", range(a_.rows));
    text_.line("  for x in {} {{ {}; {} }}",
               dice_.pick<Text>({range(a_.columns), "2.." + a_.columns, fmt::format("0..min(y, {})", a_.columns)}),
               steps.at(first), steps.at(1 - first));
    if (dice_.percent(30)) text_.line("  {} += {}[{}]", to.at("y", "0"), line, p);
    text_.line("}}");
    return to;
  }

  // Neighbours from a table, or at indices in narrow vars.
  Matrix offsets() {
    const Matrix to = result();
    const Text table = text_.fresh("OFFSETS");
    text_.line("const {}: i64[3] = [{}, 0, {}]", table, dice_.between(-2, 1), dice_.between(1, 2));
    text_.line("{} {{ for k in {} {{", pixels(), range("3"));
    Text column = neighbour("x", a_.columns, table + "[k]");
    if (dice_.percent(40)) {
      const Text narrow = text_.variable(Scalar::I32, "");
      text_.line("  {0} = i32(x) + i32(k) - 1; if {0} < 0 {{ {0} = 0 }}; if {0} >= i32({1}) {{ {0} -= {2} }}", narrow,
                 a_.columns, dice_.pick<Text>({"1", "i32(" + a_.columns + ")"}));
      column = narrow;
    }
    text_.line("  {} = {}", to.at("y", "x"), mixed(to.at("y", "x"), at("y", column)));
    text_.line("}} }}");
    return to;
  }

  // Each iteration updates several neighbours, or one that data picks.
  Matrix fluxes() {
    const Matrix to = text_.writable(type_, a_.rows + " + 1", a_.columns + " + 2", dice_.pick({"", "0", "0"}));
    text_.line("{} {{ let flux = {}", pixels(), at("y", "x"));
    for (int count = dice_.between(1, 4); count > 0; --count) {
      const Text cell =
          to.at(dice_.pick({"y", "y", "y + 1"}), dice_.pick({"x", "x + 1", "x + 2", "x + i64(flux > 0)"}));
      const Text value = mixed(cell, dice_.percent(85) ? "flux" : to.at("y", "x"));
      dice_.percent(20) ? text_.line("  if {} {{ {} = {} }}", test("flux"), cell, value)
                        : text_.line("  {} = {}", cell, value);
    }
    text_.line("}}");
    return to;
  }

  // A few planes that meet each other.
  Matrix planes() {
    const int count = dice_.pick({2, 3, 4, 8});
    const Text stack = text_.variable(type_, fmt::format("{}, {}, {}", count, a_.rows, a_.columns));
    const auto plane = [&](const Text& k) { return fmt::format("{}[{}, y, x]", stack, k); };
    text_.line("{} = {} + {}(k)", plane("k"), at("y", "x"), to_string(type_));
    text_.line("for k in {} {{ {} = {} }}", range(std::to_string(count - 1)), plane("k + 1"),
               mixed(plane("k"), plane("k + 1")));
    return text_.let(type_, a_.rows, a_.columns,
                     dice_.percent(50) ? plane("1") : fmt::format("sum({} for k in 0..{})", plane("k"), count));
  }

  // A row's recurrence that a flag ends, or the search of a short window.
  Matrix flags() {
    const Matrix to = text_.writable(type_, a_.rows, "2", dice_.pick({"", "0"}));
    text_.line("for y in 0..{} {{", a_.rows);
    const Text done = text_.variable(Scalar::Bool, "");
    const Text best = text_.variable(type_, "");
    text_.line("  {} = false; {} = 0", done, best);
    text_.line("  for x in {} {{ if not {} {{", dice_.pick<Text>({range(a_.columns), range("3")}), done);
    const Text value = at("y", fmt::format("min(x, {} - 1)", a_.columns));
    text_.line("    {} = {}", to.at("y", "0"), mixed(to.at("y", "0"), value));
    text_.line("    if {} {{ {} = {}; {} = {} }}", test(value), best, value, done,
               dice_.pick<Text>({"true", value + " > 1"}));
    text_.line("  }} }}");
    text_.line("  {} = {}", to.at("y", "1"), best);
    text_.line("}}");
    return to;
  }

  // Steps that compute new values and copy them back, or that update one colour of a chequerboard.
  Matrix time_steps() {
    const Matrix to = text_.writable(type_, a_.rows, a_.columns, at("y", "x"));
    const Text value = mixed(to.at("y - 1", "x"), mixed(to.at("y", "x + 1"), to.at("y", "x - 1")));
    const Text inner = fmt::format("for y in 1..{}, x in 1..{} - 1", a_.rows, a_.columns);
    const Text next = text_.fresh("next");
    text_.line("for t in {} {{", range(dice_.pick({"2", "5", "K"})));
    if (dice_.percent(35)) {
      text_.line("  {} {{ if (x + y + t) % 2 == 0 {{ {} = {} }} }}", inner, to.at("y", "x"), value);
    } else {
      text_.line("  let {}[y, x] = {}", next, value);
      text_.line("  {} {{ {} {} {}[y, x] }}", inner, to.at("y", "x"), dice_.pick({"=", "=", "+="}), next);
    }
    text_.line("}}");
    return to;
  }

  // Scalars that pass values on along a row.
  Matrix delays() {
    const Matrix to = result();
    const Text last = text_.variable(type_, "");
    const Text before = text_.variable(type_, "");
    text_.line("for y in 0..{} {{ {} = 1; {} = {}", a_.rows, before, last, at("y", "0"));
    std::vector<Text> steps = {fmt::format("{} = {}", to.at("y", "x"), mixed(last, mixed(before, "now"))),
                               fmt::format("{} = {}", before, dice_.percent(80) ? last : mixed(last, before)),
                               fmt::format("{} = {}", last, dice_.percent(85) ? "now" : to.at("y", "x")),
                               dice_.percent(30) ? fmt::format("if {} {{ {} = 2 }}", test("now"), last) : ""};
    if (dice_.percent(50)) dice_.shuffle(steps);
    text_.line("  for x in {} {{ let now = {}", dice_.pick<Text>({range(a_.columns), "1.." + a_.columns}),
               mixed(at("y", "x"), "2"));
    for (const Text& step : steps) text_.line("    {}", step);
    text_.line("}} }}");
    return to;
  }

  // A var whose halves are written apart, or whose elements take turns.
  Matrix halves() {
    const Text columns = fmt::format("2 * ({})", a_.columns);
    const Text both = text_.variable(type_, a_.rows + ", " + columns);
    const Text first = both + "[y, x]";
    const auto places =
        dice_.percent(50) ? std::array<Text, 2>{"x", a_.columns + " + x"} : std::array<Text, 2>{"2 * x", "2 * x + 1"};
    const Text one = fmt::format("{}[y, {}]", both, places[0]);
    text_.line("for x in 0..{} {{ {} = {} }}", a_.columns, one, at("y", "x"));
    text_.line("for x in 0..{} {{ {}[y, {}] = {} }}", a_.columns, both, places[1],
               mixed(at("y", "x"), dice_.percent(80) ? "2" : one));
    return text_.let(type_, a_.rows, columns, mixed(first, fmt::format("{}[y, {} - 1 - x]", both, columns)));
  }

  // A filter whose term takes some work, whose range ends with the row, or whose steps are of one phase.
  Matrix taps() {
    const Text place = dice_.pick({"x + k", "2 * x - k", "(x - k) // 2"});
    const Text value = at("y", place);
    const Text term = fmt::format("select(0 <= {} < {}{}, {}, 1)", place, a_.columns,
                                  dice_.pick({"", " and (x - k) % 2 == 0"}), mixed(mixed(value, "2"), value));
    const Text steps = dice_.pick<Text>({range("6"), range("K"), "x..K", "0..40 - min(x, 3)"});
    return text_.writable(type_, a_.rows, a_.columns,
                          fmt::format("sum({} * {}(k + 1) for k in {})", term, to_string(type_), steps));
  }

  Dice& dice_;
  KernelText& text_;
  const Matrix& a_;
  Scalar type_;
};

}  // namespace

Matrix random_loops(Dice& dice, KernelText& text, const Matrix& source) {
  return LoopWriter(dice, text, source).write();
}

}  // namespace plait
