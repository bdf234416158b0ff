// A reduction whose steps are shared among threads keeps partial results for each part of them.
#include <algorithm>

#include "autoschedule/rules.h"
#include "ir/index.h"

namespace plait {
namespace {

// Fewer partial results than this are added up one by one.
constexpr double kFewestTotalsInLanes = 16;

// The dimensions of the partial results of `statement`, as rfactor names them. Each part's come together.
std::vector<std::string> layout_of(const Statement& statement, size_t leading, const std::string& parts) {
  std::vector<std::string> layout = {parts};
  for (size_t d = leading; d < statement.indices.size(); ++d) {
    const auto loop = std::ranges::find(statement.loops, statement.indices[d], &Range::var);
    if (loop == statement.loops.end()) layout.push_back("d" + std::to_string(d - leading));
    if (loop != statement.loops.end() && static_cast<size_t>(loop - statement.loops.begin()) >= statement.outer)
      layout.push_back(plain_name(loop->var->name));
  }
  return layout;
}

}  // namespace

std::string add_partials(Draft& draft, const Sketch& sketch, size_t from, size_t position, const std::string& parts) {
  std::vector<const Statement*> all = sketch.siblings;
  all.insert(all.begin(), sketch.statement);
  std::string first;
  for (const Statement* statement : all) {
    const std::string partial = draft.fresh(statement->stage + "_part");
    draft.add(statement->stage, "rfactor", {parts, partial});
    std::vector<std::string> order = {parts};
    for (size_t i = from; i < position; ++i) order.push_back(plain_name(statement->loops[i].var->name));
    draft.reorder(partial, order);
    const std::vector<std::string> layout = layout_of(*statement, sketch.leading, parts);
    if (layout.size() > 1) draft.add(partial, "reorder_storage", {layout.begin(), layout.end()});
    const std::vector<double>& strides = draft.problem.arrays.strides.at(statement->buffer);
    if (layout.size() > 1 && strides.back() >= kFewestTotalsInLanes) {
      if (!statement->has_start) draft.reorder(statement->stage, layout);
      draft.add(statement->stage, "vectorize", {layout.back(), draft.lanes(sketch)});
    }
    if (first.empty()) {
      first = partial;
    } else {
      draft.add(partial, "compute_with", {first, sketch.loops.back().name});
    }
  }
  return first;
}

}  // namespace plait
