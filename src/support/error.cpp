#include "support/error.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <array>
#include <span>

namespace plait {
namespace {

constexpr size_t kLongestQuotedLine = 240;
constexpr size_t kMostListed = 60;

size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

size_t line_start(const Span& span) {
  const size_t newline = span.begin == 0 ? std::string::npos : span.file->text.rfind('\n', span.begin - 1);
  return newline == std::string::npos ? 0 : newline + 1;
}

std::string quote_line(const Span& span, bool colour) {
  const std::string_view text = span.file->text;
  const size_t start = line_start(span);
  const size_t stop = std::min(text.find_first_of("\r\n", span.begin), text.size());
  if (stop - start > kLongestQuotedLine || text.substr(start, stop - start).find('\0') != std::string::npos) return "";
  std::string line(text.substr(start, stop - start));
  std::ranges::replace_if(line, [](char c) { return (c >= 0 && c < ' ') || c == 0x7f; }, ' ');
  const size_t width = count_characters(text.substr(span.begin, std::min(span.end, stop) - span.begin));
  return fmt::format("  {}\n  {}{}{}{}\n", line, std::string(span.column() - 1, ' '), colour ? "\033[1;32m" : "",
                     std::string(std::max<size_t>(width, 1), '^'), colour ? "\033[0m" : "");
}

}  // namespace

int Span::line() const {
  if (!file) return 0;
  return 1 + static_cast<int>(std::ranges::count(std::string_view(file->text).substr(0, begin), '\n'));
}

int Span::column() const {
  if (!file) return 0;
  const size_t start = line_start(*this);
  return 1 + static_cast<int>(count_characters(std::string_view(file->text).substr(start, begin - start)));
}

std::string Span::text() const { return file ? file->text.substr(begin, end - begin) : ""; }

std::string_view to_string(ErrorKind kind) {
  static constexpr std::array kNames = {"syntax", "type",  "bounds", "schedule", "illegal",
                                        "input",  "limit", "target", "io",       "internal"};
  return kNames.at(static_cast<size_t>(kind));
}

Error::Error(ErrorKind kind, std::string message, Span where, std::string hint)
    : kind(kind), message(std::move(message)), where(std::move(where)), hint(std::move(hint)) {}

std::string Error::render(bool colour) const {
  const auto paint = [colour](std::string_view code, std::string_view text) {
    return colour ? fmt::format("\033[{}m{}\033[0m", code, text) : std::string(text);
  };
  std::string out;
  if (where.file) out = paint("1", fmt::format("{}:{}:{}: ", where.file->path, where.line(), where.column()));
  out += paint("1;31", "error: ") + paint("1", message) + "\n";
  if (where.file) out += quote_line(where, colour);
  for (const std::string& note : notes) out += "  " + note + "\n";
  if (!hint.empty()) out += "  " + paint("1;36", "hint: ") + hint + "\n";
  return out;
}

void internal_error(const std::string& message) {
  throw Error(ErrorKind::Internal, message, {}, "this is a bug in Plait; please report it with the file and command");
}

std::string suggest(std::string_view word, const std::vector<std::string>& candidates, std::string_view list_intro) {
  if (candidates.empty()) return "";
  const auto distance = [word](const std::string& candidate) { return llvm::StringRef(word).edit_distance(candidate); };
  const std::string& closest = *std::ranges::min_element(candidates, {}, distance);
  if (word.size() > 2 && distance(closest) <= (word.size() + 2) / 3) return fmt::format("did you mean {}?", closest);
  if (list_intro.empty()) return "";
  const std::span listed(candidates.data(), std::min(candidates.size(), kMostListed));
  return fmt::format("{} {}{}", list_intro, fmt::join(listed, ", "), listed.size() < candidates.size() ? ", ..." : "");
}

}  // namespace plait
