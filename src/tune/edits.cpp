// Changes that make sense for any list of directives, and so reach beyond what the rules offer.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "tune/space.h"

namespace plait {
namespace {

constexpr int64_t kMostLanes = 128;
constexpr int64_t kMostCopies = 32;

int64_t* number_in(Directive& directive) {
  for (Directive::Argument& argument : directive.arguments) {
    if (auto* number = std::get_if<int64_t>(&argument.value)) return number;
  }
  return nullptr;
}

std::vector<int64_t> scaled(const Directive& directive, int64_t n) {
  std::vector<int64_t> values;
  if (directive.name == "split") values = {n, n * 2, n / 2, n * 4, n / 4};
  if (directive.name == "vectorize" || directive.name == "unroll") values = {n, n * 2, n / 2, n * 4};
  if (directive.name == "prefetch") values = {n, 0, n * 2, n * 4};
  const int64_t most = directive.name == "vectorize" ? kMostLanes
                       : directive.name == "unroll"  ? kMostCopies
                                                     : INT64_MAX;
  std::erase_if(values, [&](int64_t value) {
    return value != n && (value > most || (value < 1 && directive.name != "prefetch"));
  });
  return values;
}

}  // namespace

std::vector<Knob> apply_edits(Directives& directives, const Choices& choices) {
  std::vector<Knob> knobs;
  // A packed panel's width must stay that of the tile that reads it.
  std::set<int64_t> widths;
  for (Directive& directive : directives) {
    if (directive.name == "split_storage") widths.insert(*number_in(directive));
  }
  Directives kept;
  for (Directive& directive : directives) {
    const auto choose = [&](std::vector<int64_t> values) {
      const auto* loop =
          directive.arguments.empty() ? nullptr : std::get_if<std::string>(&directive.arguments[0].value);
      std::string name = fmt::format("{}.{}({})", directive.stage, directive.name, loop != nullptr ? *loop : "");
      while (std::ranges::count(knobs, name, &Knob::name) > 0) name += "'";
      const auto given = choices.find(name);
      const bool is_offered = given != choices.end() && std::ranges::count(values, given->second) > 0;
      const int64_t chosen = is_offered ? given->second : values[0];
      knobs.push_back({name, std::move(values)});
      return chosen;
    };
    if (int64_t* number = number_in(directive); number != nullptr && !widths.contains(*number)) {
      if (const std::vector<int64_t> values = scaled(directive, *number); values.size() > 1) *number = choose(values);
      if (directive.name == "prefetch" && *number == 0) continue;
    } else if (directive.name == "parallel" && choose({1, 0}) == 0) {
      continue;
    } else if (directive.name == "reorder" && directive.arguments.size() > 2) {
      // A value of n swaps loop n with the one outside it. The innermost, which holds the lanes, stays.
      std::vector<int64_t> places;
      for (int64_t n = 0; n + 1 < std::ssize(directive.arguments); ++n) places.push_back(n);
      if (const int64_t n = choose(places); n > 0) std::swap(directive.arguments[n - 1], directive.arguments[n]);
    }
    kept.push_back(directive);
  }
  directives = std::move(kept);
  return knobs;
}

}  // namespace plait
