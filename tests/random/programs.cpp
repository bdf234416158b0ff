#include "random/programs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace plait {
namespace {

constexpr Extent kRows{.h = 1};
constexpr Extent kColumns{.w = 1};

std::string declaration(const Source& array) {
  std::vector<std::string> extents;
  for (const Extent& extent : array.shape) extents.push_back(extent.text());
  const std::string shape = extents.empty() ? "" : fmt::format("[{}]", fmt::join(extents, ", "));
  return fmt::format("{}: {}{}", array.name, to_string(array.scalar), shape);
}

class Writer {
 public:
  Writer(Dice& dice, Flavour flavour) : dice_(dice), flavour_(flavour), terms_(dice, flavour) {}

  std::string program() {
    usual_ = terms_.scalar();
    terms_.is_tame = dice_.percent(75);
    usual_shape_ = dice_.pick({4, 7, 7, 10, 10, 10});
    for (int i = dice_.between(1, 2); i > 0; --i) add_argument(false);
    if (flavour_ == Flavour::Mixed && dice_.percent(15)) {
      line("const table: i16[5] = [3, -40, 500, 0, 9]");
      terms_.sources.push_back({"table", Scalar::I16, {{.constant = 5}}, false, true});
    }
    const int style = dice_.between(0, 9);
    if (style < 4) add_argument(true);
    for (int stages = style < 4 ? dice_.between(0, 1) : dice_.between(1, 3); stages > 0; --stages) stage();
    if (style < 4) loop_nest(0);
    if (style == 4) instance();
    if (style >= 3) output();
    if (style == 9) output();
    if (dice_.percent(35)) accumulation();
    return fmt::format(
        "{}kernel subject(H: size, W: size, K: size, gain: i16, {}){} {{\n{}}}\nschedule base for subject {{ {} }}\n",
        helpers_, fmt::join(inputs_, ", "), outputs_.empty() ? "" : fmt::format(" -> ({})", fmt::join(outputs_, ", ")),
        body_, uses_);
  }

 private:
  std::string fresh(const char* prefix) { return prefix + std::to_string(++names_made_); }
  void line(const std::string& text) { body_ += std::string(2 * indent_, ' ') + text + "\n"; }
  Scalar scalar() { return dice_.percent(70) ? usual_ : terms_.scalar(); }

  // No extent is ever 0, so a clamp always has a cell to go to. Loops over H and W themselves can still be empty.
  std::vector<Extent> shape(int margin) {
    const Extent rows = kRows.plus(margin);
    const Extent columns = kColumns.plus(margin);
    const Extent channels{.constant = terms_.is_tame ? 3 : dice_.between(2, 4)};
    switch (terms_.is_tame ? usual_shape_ : dice_.between(0, 19)) {
      case 0: return {};
      case 1: return {channels};
      case 2: return {rows};
      case 3: return {columns, rows};
      case 4: return {rows, columns, channels};
      case 5: return {columns, columns};
      case 6: return {rows, {.w = 2, .constant = 2 * margin}};
      case 7:
      case 8:
      case 9: return {columns};
      default: return {rows, columns};
    }
  }

  void add_argument(bool is_writable) {
    Source array{fresh(is_writable ? "state" : "in"), scalar(), {}, is_writable, is_writable};
    while (array.shape.empty()) array.shape = shape(is_writable ? dice_.between(1, 2) : dice_.between(5, 7));
    inputs_.push_back((is_writable ? "inout " : "") + declaration(array));
    terms_.sources.push_back(array);
  }

  // The newest source that nothing reads yet, or all of them, and sometimes one twice for a stencil.
  std::vector<size_t> operands(bool all) {
    std::vector<size_t> chosen;
    for (size_t i = terms_.sources.size(); i-- > 0 && (all || chosen.empty());) {
      if (!terms_.sources[i].is_read && terms_.sources[i].name != terms_.unreadable) chosen.push_back(i);
    }
    if (!chosen.empty() && dice_.percent(40)) chosen.push_back(chosen[0]);
    return chosen;
  }

  std::string right_side(Scalar scalar, bool reads_all) {
    if (!dice_.percent(30)) return terms_.combination(scalar, operands(reads_all));
    const size_t outside = terms_.counters.size();
    std::vector<std::string> ranges;
    for (int count = dice_.pick({1, 1, 1, 2}); count > 0; --count) {
      const Extent hi = dice_.pick({kRows, kColumns, Extent{.constant = 3}, Extent{.constant = 2}});
      ranges.push_back(terms_.open_range(fresh("k"), hi));
    }
    std::string term = terms_.combination(scalar, operands(reads_all));
    const bool is_mixed = flavour_ == Flavour::Mixed;
    std::string kind = is_mixed ? dice_.pick({"sum", "sum", "sum", "sum", "prod", "min", "max", "argmax"}) : "sum";
    if (is_integer(scalar) && bits_of(scalar) < 32 && (kind == "sum" || kind == "prod")) kind = "max";
    if (kind == "argmax" && ranges.size() > 1) kind = "min";
    if (is_mixed && kind == "sum" && dice_.percent(40)) term = fmt::format("({}) * {}", term, terms_.value(scalar, 0));
    terms_.counters.resize(outside);
    const std::string whole = fmt::format("{}({} for {})", kind, term, fmt::join(ranges, ", "));
    if (kind == "argmax") return fmt::format("{}({})", to_string(scalar), whole);
    return dice_.percent(15) ? whole + " + " + terms_.value(scalar, 0) : whole;
  }

  // Gives every cell of `array` a value, with a counter for each dimension.
  void define(const std::string& keyword, const Source& array, bool reads_all) {
    const size_t outside = terms_.counters.size();
    std::vector<std::string> names;
    for (const Extent& extent : array.shape) {
      names.push_back(fresh(extent.h > 0 ? "y" : extent.w > 0 ? "x" : "c"));
      terms_.counters.push_back({names.back(), 0, extent});
    }
    const std::string cell = names.empty() ? "" : fmt::format("[{}]", fmt::join(names, ", "));
    line(fmt::format("{}{}{} = {}", keyword, array.name, cell, right_side(array.scalar, reads_all)));
    terms_.counters.resize(outside);
    terms_.sources.push_back(array);
  }

  void stage() {
    margin_ = std::max(margin_ - dice_.between(0, 2), 1);
    const bool is_var = dice_.percent(20);
    Source array{fresh(is_var ? "v" : "f"), scalar(), shape(margin_), is_var};
    if (!terms_.counters.empty() && array.shape.size() > 1) array.shape = {array.shape.back()};
    if (is_var) line("var " + declaration(array));
    define(is_var ? "" : "let ", array, false);
    if (is_var && dice_.percent(50)) loop_nest(static_cast<int>(terms_.counters.size()) + 1);
  }

  void output() {
    const Source array{fresh("out"), scalar(), shape(1), true, true};
    outputs_.push_back(declaration(array));
    define("", array, true);
    if (dice_.percent(15)) loop_nest(1);
  }

  [[nodiscard]] Source newest_writable() const {
    return *std::ranges::find_if(terms_.sources.rbegin(), terms_.sources.rend(), &Source::is_writable);
  }

  void assignment() {
    Source target = dice_.pick(terms_.sources);
    if (!target.is_writable) target = newest_writable();
    const std::string cell = terms_.place(target);
    const char* operation = dice_.pick({"=", "=", "=", "+=", "+=", "+=", "-=", "*="});
    if (flavour_ == Flavour::Affine && *operation == '*') operation = "=";
    std::vector<size_t> read = operands(true);
    if (*operation == '=' && dice_.percent(60))
      read.push_back(std::ranges::find(terms_.sources, target.name, &Source::name) - terms_.sources.begin());
    if (*operation != '=' && dice_.percent(80)) terms_.unreadable = target.name;
    const std::string label = fresh("s");
    line(fmt::format("{}: {} {} {}", label, cell, operation,
                     dice_.percent(15) ? right_side(target.scalar, true) : terms_.combination(target.scalar, read)));
    terms_.unreadable.clear();
  }

  void block(const std::string& head, int depth) {
    const size_t known = terms_.sources.size();
    line(head + " {");
    ++indent_;
    if (names_made_ < 16 && dice_.percent(15)) stage();
    for (int count = names_made_ < 16 ? dice_.pick({1, 1, 2}) : 1; count > 0; --count) {
      if (depth < 2 && dice_.percent(80)) {
        loop_nest(depth + 1);
      } else if (depth < 3 && dice_.percent(15)) {
        block("if " + terms_.condition(0), 3);
        if (dice_.percent(40)) block("else", 3);
      } else {
        assignment();
      }
    }
    --indent_;
    line("}");
    terms_.sources.resize(known);
  }

  // At depth 0 it is usually a loop over time steps.
  void loop_nest(int depth) {
    if (depth == 0 && dice_.percent(60)) depth = 1;
    const std::vector<Extent> target = newest_writable().shape;
    Extent hi = depth == 0 ? Extent{.constant = 3} : depth == 1 ? kRows : kColumns;
    if (depth > 0 && !target.empty() && dice_.percent(75)) {
      hi = depth == 1 ? target.front() : target.back();
      hi = hi.plus(-dice_.between(0, 1));
    }
    block("for " + terms_.open_range(fresh(depth == 0 ? "t" : "i"), hi), depth);
    terms_.counters.pop_back();
  }

  // An update of integers that many iterations share, so that it can be factored or made atomic.
  void accumulation() {
    const bool is_mixed = flavour_ == Flavour::Mixed;
    const bool has_bins = is_mixed && dice_.percent(30);
    Source total{fresh("total"), is_mixed ? dice_.pick({Scalar::I32, Scalar::I32, Scalar::U8, Scalar::I64}) : usual_};
    if (has_bins || dice_.percent(70))
      total.shape = {has_bins ? Extent{.constant = 3} : dice_.pick({kRows.plus(1), kColumns.plus(1)})};
    inputs_.push_back("inout " + declaration(total));
    if (has_bins) line("var bin: i64");
    const std::string rows = terms_.open_range(fresh("i"), kRows);
    line(fmt::format("for {}, {} {{", rows, terms_.open_range(fresh("i"), kColumns)));
    if (has_bins) line(fmt::format("  bin = i64({}) % 3", terms_.value(Scalar::U8, 0)));
    const std::string cell = has_bins ? total.name + "[bin]" : terms_.place(total);
    const char* operation = is_mixed ? dice_.pick({"+=", "+=", "-=", "*="}) : "+=";
    const std::string update =
        fmt::format("{} {} {}", cell, operation, terms_.combination(total.scalar, operands(true)));
    line(dice_.percent(20) ? fmt::format("  if {} {{ {} }}", terms_.condition(0), update) : "  " + update);
    line("}");
    terms_.counters.clear();
  }

  void instance() {
    const Scalar type = scalar();
    helpers_ = fmt::format(
        "kernel pairs(a: {0}[N]) -> (o: {0}[N - 1]) {{\n  let doubled[n] = a[n] + a[n]\n"
        "  o[n] = doubled[n] - doubled[n + 1] * 3\n}}\n"
        "schedule strips for pairs {{ param V in {{2, 4}} = 4; o.vectorize(n, V); doubled.compute_at(o, n) }}\n",
        to_string(type));
    const bool by_rows = dice_.percent(60);
    Source given{fresh("v"), type, {kColumns.plus(3)}};
    Source result{fresh("v"), type, {kColumns.plus(2)}};
    for (Source* array : {&given, &result}) {
      if (by_rows) array->shape.insert(array->shape.begin(), kRows.plus(1));
      line("var " + declaration(*array));
    }
    define("", given, true);
    terms_.sources.back() = result;
    line(fmt::format(
        fmt::runtime(by_rows ? "for r in 0..H + 1 {{ each: {}[r] = pairs({}[r]) }}" : "each: {} = pairs({})"),
        result.name, given.name));
    if (dice_.percent(50)) uses_ = fmt::format("each.use(strips, V = {})", dice_.between(2, 5));
  }

  Dice& dice_;
  Flavour flavour_;
  Terms terms_;
  Scalar usual_ = Scalar::F32;
  int usual_shape_ = 0;
  int margin_ = 5;
  int names_made_ = 0;
  size_t indent_ = 1;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::string helpers_;
  std::string body_;
  std::string uses_;
};

}  // namespace

std::string random_program(Dice& dice, Flavour flavour) { return Writer(dice, flavour).program(); }

}  // namespace plait
