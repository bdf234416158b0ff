// Algorithms and schedules built in C++. Both become .plait text, so they are checked and diagnosed as a file is.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <concepts>
#include <functional>

#include "plait/plait.hpp"

namespace plait {
inline namespace v0 {

namespace detail {

// Names are checked, so that none can be read as more than a name.
inline std::string name(const std::string& text) {
  const auto starts = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  const auto continues = [&](char c) { return starts(c) || (c >= '0' && c <= '9') || c == '.'; };
  if (text.empty() || !starts(text[0]) || !std::all_of(text.begin(), text.end(), continues))
    throw Error("syntax", "error: '" + text + "' is not a name\n  hint: names are ASCII letters, digits and _");
  return text;
}

template <typename Items>
std::string joined(const Items& items) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + item.text();
  return text;
}

// ", T = 8, U = 4"
inline std::string bound(const std::map<std::string, int64_t>& params) {
  std::string text;
  for (const auto& [param, value] : params) text += ", " + name(param) + " = " + std::to_string(value);
  return text;
}

}  // namespace detail

class Range;

// An expression: a name, a literal, or what the operators make of them. `&&`, `||` and `!` are and, or and not.
class Term {
 public:
  Term(const std::string& name) : text_(detail::name(name)) {}
  Term(const char* name) : Term(std::string(name)) {}
  template <std::integral T>
  Term(T number) : text_(!std::is_same_v<T, bool> ? std::to_string(number)
                         : number                 ? "true"
                                                  : "false") {}
  Term(double number) {
    if (std::isnan(number)) throw Error("syntax", "error: the language has no literal for NaN");
    std::array<char, 32> digits{};
    text_.assign(digits.data(), std::to_chars(digits.begin(), digits.end(), number, std::chars_format::scientific).ptr);
  }

  // A cell of an array.
  Term operator()(const auto&... indices) const {
    return Term(text_ + "[", detail::joined(std::vector<Term>{Term(indices)...}), "]");
  }
  // A function, or a cast such as "f32".
  static Term call(const std::string& function, const std::vector<Term>& arguments) {
    return {detail::name(function) + "(", detail::joined(arguments), ")"};
  }
  // "sum", "prod", "min", "max", "argmin" or "argmax".
  static Term reduce(const std::string& reduction, const Term& term, const std::vector<Range>& ranges,
                     const Term& filter = true);
  // An index that makes a slice.
  static Term slice(const Term& lo, const Term& hi, const Term& step = 1) {
    return {lo.text_, " .. " + hi.text_ + (step.text_ == "1" ? "" : " step " + step.text_), ""};
  }
  // Several places or values of one assignment.
  static Term together(const std::vector<Term>& terms) { return {"", detail::joined(terms), ""}; }
  // The language's //.
  static Term floor_divide(const Term& a, const Term& b) { return a.infix("//", b); }

  friend Term operator+(const Term& a, const Term& b) { return a.infix("+", b); }
  friend Term operator-(const Term& a, const Term& b) { return a.infix("-", b); }
  friend Term operator*(const Term& a, const Term& b) { return a.infix("*", b); }
  friend Term operator/(const Term& a, const Term& b) { return a.infix("/", b); }
  friend Term operator%(const Term& a, const Term& b) { return a.infix("%", b); }
  friend Term operator&(const Term& a, const Term& b) { return a.infix("&", b); }
  friend Term operator|(const Term& a, const Term& b) { return a.infix("|", b); }
  friend Term operator^(const Term& a, const Term& b) { return a.infix("^", b); }
  friend Term operator<<(const Term& a, const Term& b) { return a.infix("<<", b); }
  friend Term operator>>(const Term& a, const Term& b) { return a.infix(">>", b); }
  friend Term operator==(const Term& a, const Term& b) { return a.infix("==", b); }
  friend Term operator!=(const Term& a, const Term& b) { return a.infix("!=", b); }
  friend Term operator<(const Term& a, const Term& b) { return a.infix("<", b); }
  friend Term operator<=(const Term& a, const Term& b) { return a.infix("<=", b); }
  friend Term operator>(const Term& a, const Term& b) { return a.infix(">", b); }
  friend Term operator>=(const Term& a, const Term& b) { return a.infix(">=", b); }
  friend Term operator&&(const Term& a, const Term& b) { return a.infix("and", b); }
  friend Term operator||(const Term& a, const Term& b) { return a.infix("or", b); }
  Term operator-() const { return {"(-", text_, ")"}; }
  Term operator~() const { return {"(~", text_, ")"}; }
  Term operator!() const { return {"(not ", text_, ")"}; }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Term(const std::string& open, const std::string& inside, const char* close) : text_(open + inside + close) {}
  [[nodiscard]] Term infix(const std::string& symbol, const Term& b) const {
    return {"(", text_ + " " + symbol + " " + b.text_, ")"};
  }

  std::string text_;
};

// counter in lo..hi
class Range {
 public:
  Range(const Term& counter, const Term& lo, const Term& hi, bool reversed = false, const Term& step = 1)
      : text_(counter.text() + (reversed ? " in reversed(" : " in ") + Term::slice(lo, hi, step).text() +
              (reversed ? ")" : "")) {}
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

inline Term Term::reduce(const std::string& reduction, const Term& term, const std::vector<Range>& ranges,
                         const Term& filter) {
  const std::string test = filter.text_ == "true" ? "" : " if " + filter.text_;
  return {detail::name(reduction) + "(", term.text_ + " for " + detail::joined(ranges) + test, ")"};
}

// A kernel, statement by statement. A type is a scalar's name or "size"; what declares a name returns it.
class Algorithm {
 public:
  explicit Algorithm(const std::string& name) : name_(detail::name(name)) {}

  Term input(const std::string& name, const std::string& type, const std::vector<Term>& extents = {}) {
    return declare(inputs_, inputs_.empty() ? "" : ", ", name, type, extents);
  }
  Term inout(const std::string& name, const std::string& type, const std::vector<Term>& extents = {}) {
    return declare(inputs_, inputs_.empty() ? "inout " : ", inout ", name, type, extents);
  }
  Term const_input(const std::string& name, const std::string& type, const std::vector<Term>& extents = {}) {
    return declare(inputs_, inputs_.empty() ? "const " : ", const ", name, type, extents);
  }
  Term output(const std::string& name, const std::string& type, const std::vector<Term>& extents = {}) {
    return declare(outputs_, outputs_.empty() ? "" : ", ", name, type, extents);
  }
  Term var(const std::string& name, const std::string& type, const std::vector<Term>& extents = {}) {
    return declare(body_, indent_ + "var ", name, type, extents);
  }
  Term let(const std::string& name, const std::vector<Term>& point, const Term& value) {
    add("let " + detail::name(name) + bracketed(point) + " = " + value.text());
    return name;
  }

  Term view(const std::string& name, const Term& shown) {
    add("view " + detail::name(name) + " = " + shown.text());
    return name;
  }

  // A literal that a binding can override.
  Term constant(const std::string& name, const Term& value) {
    add("const " + detail::name(name) + " = " + value.text());
    return name;
  }
  // Of one dimension.
  Term table(const std::string& name, const std::string& type, const std::vector<Term>& values) {
    declare(body_, indent_ + "const ", name, type, {Term(values.size())});
    body_ += " = [" + detail::joined(values) + "]";
    return name;
  }
  // Runs a kernel that is defined earlier in the module.
  Term instance(const std::string& label, const std::vector<Term>& outputs, const std::string& kernel,
                const std::vector<Term>& arguments) {
    add(detail::name(label) + ": " + detail::joined(outputs) + (outputs.empty() ? "" : " = ") +
        Term::call(kernel, arguments).text());
    return label;
  }

  void require(const Term& condition) { add("require " + condition.text()); }
  void relax_numerics() { add("numerics relaxed"); }
  void assign(const Term& place, const Term& value, const std::string& label = "") { update(place, 0, value, label); }
  // place += value, for the operation '+'; likewise '-', '*' and '/'.
  void update(const Term& place, char operation, const Term& value, const std::string& label = "") {
    if (operation != 0 && std::string_view("+-*/").find(operation) == std::string_view::npos)
      throw Error("syntax", "error: an update's operation is +, -, * or /");
    add((label.empty() ? "" : detail::name(label) + ": ") + place.text() + " " +
        std::string(operation != 0, operation) + "= " + value.text());
  }
  // The statements that `body` adds go inside.
  void loop(const std::vector<Range>& ranges, const std::function<void()>& body) {
    block("for " + detail::joined(ranges), body);
  }
  void while_(const Term& condition, const std::function<void()>& body) { block("while " + condition.text(), body); }
  void break_() { add("break"); }
  void when(const Term& condition, const std::function<void()>& body, const std::function<void()>& otherwise = {}) {
    block("if " + condition.text(), body);
    if (otherwise) block("else", otherwise);
  }

  [[nodiscard]] std::string text() const {
    return "kernel " + name_ + "(" + inputs_ + (outputs_.empty() ? "" : ") -> (" + outputs_) + ") {" + body_ + "\n}\n";
  }

 private:
  static std::string bracketed(const std::vector<Term>& terms) {
    return terms.empty() ? "" : "[" + detail::joined(terms) + "]";
  }
  static Term declare(std::string& list, const std::string& lead, const std::string& name, const std::string& type,
                      const std::vector<Term>& extents) {
    list += lead + detail::name(name) + ": " + detail::name(type) + bracketed(extents);
    return name;
  }
  void add(const std::string& statement) { body_ += indent_ + statement; }
  void block(const std::string& head, const std::function<void()>& body) {
    add(head + " {");
    indent_ += "  ";
    body();
    indent_.resize(indent_.size() - 2);
    add("}");
  }

  std::string name_;
  std::string inputs_;
  std::string outputs_;
  std::string body_;
  std::string indent_ = "\n  ";
};

// One stage of a Schedule, which must outlive it. The directive inline is spelt inline_.
class Stage {
 public:
#include "plait/directives.inc"

  // On an instance: that schedule of its kernel, with bindings of its own.
  Stage& use(const Term& schedule, const std::map<std::string, int64_t>& params = {}) {
    return add_text("use", schedule.text() + detail::bound(params));
  }

 private:
  friend class Schedule;
  Stage(std::string& lines, const Term& stage) : lines_(&lines), name_(stage.text()) {}
  Stage& add(const char* directive, const std::vector<Term>& arguments) {
    return add_text(directive, detail::joined(arguments));
  }
  Stage& add_text(const char* directive, const std::string& arguments) {
    *lines_ += "  " + name_ + "." + directive + "(" + arguments + ")\n";
    return *this;
  }

  std::string* lines_;
  std::string name_;
};

class Schedule {
 public:
  Schedule(const std::string& name, const std::string& kernel)
      : lines_("schedule " + detail::name(name) + " for " + detail::name(kernel) + " {\n") {}

  Term param(const std::string& name, const std::vector<Term>& choices, const Term& usual) {
    lines_ += "  param " + detail::name(name) + " in {" + detail::joined(choices) + "} = " + usual.text() + "\n";
    return name;
  }
  void require(const Term& condition) { lines_ += "  require " + condition.text() + "\n"; }
  void specialize(const Term& condition, const Term& schedule, const std::map<std::string, int64_t>& params = {}) {
    lines_ += "  specialize(" + condition.text() + ", " + schedule.text() + detail::bound(params) + ")\n";
  }

  Stage operator[](const Term& stage) { return {lines_, stage}; }
  [[nodiscard]] std::string text() const { return lines_ + "}\n"; }

 private:
  std::string lines_;
};

}  // namespace v0
}  // namespace plait
