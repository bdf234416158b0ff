// Errors: what went wrong, where, and the way out.
#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace plait {

struct SourceFile {
  std::string path;
  std::string text;
};

// A stretch of source text. The default one is nowhere.
struct Span {
  std::shared_ptr<const SourceFile> file;
  size_t begin = 0;
  size_t end = 0;

  [[nodiscard]] int line() const;
  [[nodiscard]] int column() const;
  [[nodiscard]] std::string text() const;
};

enum class ErrorKind : uint8_t { Syntax, Type, Bounds, Schedule, Illegal, Input, Limit, Target, Io, Internal };

std::string_view to_string(ErrorKind kind);

using NamedValues = std::vector<std::pair<std::string, int64_t>>;

// A concrete counterexample to a proof.
struct Witness {
  struct Iteration {
    std::string stage;
    NamedValues at;
  };
  NamedValues sizes;
  std::vector<Iteration> iterations;
  std::string array;
  std::vector<int64_t> cell;
  std::string dependence;  // "flow", "anti" or "output"; empty where there is none
  std::vector<int64_t> distance;
  bool is_exact = true;  // otherwise the solver chose values for data or products, which may not be possible
};

// The one exception that Plait throws.
struct Error : std::exception {
  Error(ErrorKind kind, std::string message, Span where = {}, std::string hint = {});

  [[nodiscard]] const char* what() const noexcept override { return message.c_str(); }
  // The message with its place, the source line, the notes and the hint.
  [[nodiscard]] std::string render(bool colour = false) const;

  ErrorKind kind;
  std::string message;
  Span where;
  std::string hint;
  std::vector<std::string> notes;
  std::optional<Witness> witness;
};

// Reports a broken invariant of the compiler itself.
[[noreturn]] void internal_error(const std::string& message);

// A hint that offers the candidate closest to a misspelt word, or else lists them all after `list_intro`.
std::string suggest(std::string_view word, const std::vector<std::string>& candidates, std::string_view list_intro);

}  // namespace plait
