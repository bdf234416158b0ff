#include "poly/witness.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace plait {
namespace {

std::string listed(const NamedValues& values) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : values) parts.push_back(fmt::format("{}={}", name, value));
  return fmt::format("({})", fmt::join(parts, ", "));
}

}  // namespace

Witness witness_at(const Point& point, const Signature& signature, const Buffer& buffer, const Exprs& cell) {
  Witness witness{.array = plain_name(buffer.name), .cell = point(cell), .is_exact = point.is_exact};
  witness.cell.erase(witness.cell.begin(),
                     witness.cell.end() - static_cast<ptrdiff_t>(std::min(cell.size(), buffer.dimensions.size())));
  for (const Size& size : signature.sizes) witness.sizes.emplace_back(size.name, point(size.value));
  return witness;
}

Witness::Iteration iteration_at(const Point& point, const Statement& statement, const Exprs& iterators) {
  Witness::Iteration iteration{.stage = plain_name(statement.stage)};
  if (statement.is_start) iteration.stage = "the start of " + iteration.stage;
  for (size_t i = 0; i < statement.loops.size(); ++i) {
    iteration.at.emplace_back(plain_name(statement.loops[i].var->name), point(iterators[i]));
  }
  return iteration;
}

std::string describe(const Witness::Iteration& iteration) {
  return iteration.at.empty() ? iteration.stage : fmt::format("{} at {}", iteration.stage, listed(iteration.at));
}

std::string describe_cell(const Witness& witness) {
  return witness.cell.empty() ? witness.array : fmt::format("{}[{}]", witness.array, fmt::join(witness.cell, ", "));
}

std::string describe_sizes(const Witness& witness) { return witness.sizes.empty() ? "" : " " + listed(witness.sizes); }

}  // namespace plait
