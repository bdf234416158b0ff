// Changes that make sense for any list of directives, and so reach beyond what the rules offer.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "tune/space.h"

namespace plait {
namespace {

constexpr int64_t kMostLanes = 128;
constexpr int64_t kMostCopies = 32;
constexpr double kShortestLoop = 16;
// A stage with less than this share of the work is not worth a trial of its own.
constexpr double kLeastShare = 0.02;

int64_t* number_in(Directive& directive) {
  for (Directive::Argument& argument : directive.arguments) {
    if (auto* number = std::get_if<int64_t>(&argument.value)) return number;
  }
  return nullptr;
}

// A prefetch at a distance of 0 is left out.
std::vector<int64_t> scaled(const std::string& directive, int64_t n) {
  if (directive == "prefetch") return {n, 0, n * 2, n * 4};
  const std::map<std::string, int64_t> largest = {
      {"split", INT64_MAX}, {"vectorize", kMostLanes}, {"unroll", kMostCopies}};
  std::vector<int64_t> values = {n};
  for (const int64_t value : {n * 2, n / 2, n * 4, directive == "split" ? n / 4 : 0}) {
    if (largest.contains(directive) && value >= 1 && value <= largest.at(directive)) values.push_back(value);
  }
  return values;
}

class Editor {
 public:
  explicit Editor(const Choices& choices) : choices_(choices) {}

  void change(Directives& directives) {
    // A packed panel's width must stay that of the tile that reads it.
    std::set<int64_t> widths;
    for (Directive& directive : directives) {
      if (directive.name == "split_storage") widths.insert(*number_in(directive));
    }
    Directives kept;
    for (Directive& directive : directives) {
      if (int64_t* number = number_in(directive); number != nullptr && !widths.contains(*number)) {
        *number = choose(directive, scaled(directive.name, *number));
        if (directive.name == "prefetch" && *number == 0) continue;
      } else if (directive.name == "parallel" && choose(directive, {1, 0}) == 0) {
        continue;
      } else if (directive.name == "reorder") {
        // A value of n swaps loop n with the one outside it. The innermost, which holds the lanes, stays.
        std::vector<int64_t> places = {0};
        for (int64_t n = 1; n + 1 < std::ssize(directive.arguments); ++n) places.push_back(n);
        if (const int64_t n = choose(directive, places)) std::swap(directive.arguments[n - 1], directive.arguments[n]);
      }
      kept.push_back(directive);
    }
    directives = std::move(kept);
  }

  // A scalar inner loop may be unrolled, and one in lanes may fetch its arguments ahead.
  void add_to(const Sketch& sketch, const Buffers& buffers, Directives& directives) {
    const auto has = [&](const char* name) {
      return std::ranges::any_of(directives,
                                 [&](const Directive& d) { return d.stage == sketch.name && d.name == name; });
    };
    const auto offer = [&](Directive added, std::vector<int64_t> values) {
      added.arguments.push_back({choose(added, std::move(values))});
      if (*number_in(added) > 0) directives.push_back(std::move(added));
    };
    if (!sketch.is_named || sketch.loops.empty() || sketch.loops.back().trips < kShortestLoop) return;
    if (has("inline") || has("unroll") || has("cache_write") || has("prefetch")) return;
    const LoopSketch& loop = sketch.loops.back();
    if (!has("vectorize")) return offer({sketch.name, "unroll", {{loop.name}}}, {0, 4, 8, 16});
    std::set<std::string> streams;
    for (const Expr& read : sketch.loads) {
      if (buffers.at(read->name).is_argument() && stride_along(read, loop.var) == Stride::Unit)
        streams.insert(read->name);
    }
    for (const std::string& array : streams) offer({sketch.name, "prefetch", {{array}, {loop.name}}}, {0, 8, 32});
  }

  std::vector<Knob> knobs;

 private:
  int64_t choose(const Directive& directive, std::vector<int64_t> values) {
    if (values.size() == 1) return values[0];
    const auto* word = std::get_if<std::string>(&directive.arguments.at(0).value);
    std::string name = fmt::format("{}.{}({})", directive.stage, directive.name, word != nullptr ? *word : "");
    while (std::ranges::count(knobs, name, &Knob::name) > 0) name += "'";
    const auto given = choices_.find(name);
    const bool is_offered = given != choices_.end() && std::ranges::count(values, given->second) > 0;
    const int64_t chosen = is_offered ? given->second : values[0];
    knobs.push_back({name, std::move(values)});
    return chosen;
  }

  const Choices& choices_;
};

}  // namespace

std::vector<Knob> apply_edits(Directives& directives, const Problem& problem, const Choices& choices) {
  Editor editor(choices);
  editor.change(directives);
  double work = 0;
  for (const Sketch& sketch : problem.sketches) work += sketch.work();
  for (const Sketch& sketch : problem.sketches) {
    if (problem.target.family != Family::Gpu && sketch.work() >= kLeastShare * work)
      editor.add_to(sketch, problem.algorithm.buffers, directives);
  }
  return std::move(editor.knobs);
}

}  // namespace plait
