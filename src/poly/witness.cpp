#include "poly/witness.h"

#include <fmt/format.h>

namespace plait {
namespace {

std::string listed(const NamedValues& values) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : values) parts.push_back(fmt::format("{}={}", name, value));
  return fmt::format("({})", fmt::join(parts, ", "));
}

}  // namespace

Solver solver_for(const Signature& signature, const Expr& also) {
  Exprs sizes;
  for (const Size& size : signature.sizes) {
    if (size.value.is(Op::Var)) sizes.push_back(size.value);
  }
  return {both(signature.preconditions(), also), sizes};
}

Witness witness_at(const Point& point, const Signature& signature, const Buffer& buffer, const Exprs& cell) {
  Witness witness{.array = plain_name(buffer.name), .cell = point(cell)};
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

Expr lexically_before(const Exprs& a, const Exprs& b, bool on_tie) {
  Expr result = boolean(on_tie);
  for (size_t i = a.size(); i-- > 0;) {
    if (result.is(Op::Const)) {
      result = is_true(result) ? le(a[i], b[i]) : lt(a[i], b[i]);
    } else {
      result = either(lt(a[i], b[i]), both(eq(a[i], b[i]), result));
    }
  }
  return result;
}

Expr precedes(const Statement& first, const Exprs& a, const Statement& second, const Exprs& b, bool on_tie) {
  Exprs early;
  Exprs late;
  for (size_t i = 0; i < std::min(first.loops.size(), second.loops.size()) && first.loops[i].var == second.loops[i].var;
       ++i) {
    early.push_back(first.loops[i].reversed ? b[i] : a[i]);
    late.push_back(first.loops[i].reversed ? a[i] : b[i]);
  }
  return lexically_before(early, late, first.order == second.order ? on_tie : first.order < second.order);
}

Expr all_equal(const Exprs& a, const Exprs& b) {
  Exprs equalities;
  for (size_t i = 0; i < a.size(); ++i) equalities.push_back(eq(a[i], b[i]));
  return all_of(equalities);
}

}  // namespace plait
