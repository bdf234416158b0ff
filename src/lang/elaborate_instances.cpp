// The part of the Elaborator that puts one kernel inside another.
#include <fmt/format.h>

#include <algorithm>

#include "ir/index.h"
#include "ir/print.h"
#include "lang/elaborator.h"
#include "lang/limits.h"

namespace plait {

using syntax::Declaration;
using syntax::Term;

const std::string& Elaborator::array_behind(const std::string& buffer) const {
  const Buffer& array = algorithm_.buffers.at(buffer);
  return array.window ? array_behind(array.window->element->name) : array.name;
}

bool Elaborator::is_instance(const syntax::Statement& s, const Scope& scope) const {
  const syntax::Kernel* kernel = s.value.kind == Term::Kind::Call ? module_.find_kernel(s.value.text) : nullptr;
  return kernel != nullptr && kernel->rank < scope.rank;
}

View Elaborator::array_argument(const Term& actual, const Declaration& formal, bool written, const Scope& scope) {
  View view = view_of(actual, scope, formal.name, formal.name);
  if (written && !view.writable) {
    type_error((actual.kind == Term::Kind::Name ? actual.text : actual.where.text()) + " cannot be written",
               actual.where, "only outputs, vars and arguments marked inout can");
  }
  if (type_of(view) != formal.scalar || rank_of(view) != formal.extents.size()) {
    type_error(fmt::format("{} takes {} with {} dimensions", formal.name,
                           to_string(formal.scalar.value_or(type_of(view))), formal.extents.size()),
               actual.where);
  }
  view.writable = written;
  return view;
}

Value Elaborator::scalar_argument(const Term& actual, const Declaration& formal, const Scope& scope) {
  if (formal.scalar) {
    Exprs parts = value(actual, scope).parts(*formal.scalar);
    for (Expr& part : parts) part = frozen(part, actual.where);
    return value_of_parts(parts, {});
  }
  const Expr size = extent(actual, scope, true);
  require(non_negative(size), fmt::format("the size {} is negative", formal.name), actual.where);
  return {.expr = size};
}

void Elaborator::instance(const syntax::Statement& s, const Scope& scope) {
  if (!is_instance(s, scope))
    type_error(fmt::format("no kernel called {} is defined before this", s.value.text), s.value.where);
  const syntax::Kernel& kernel = *module_.find_kernel(s.value.text);
  if (s.label.empty()) type_error("an instance needs a name", s.where, "write one before it, as in first: ...");
  if (s.value.operands.size() != kernel.inputs.size() || s.targets.size() != kernel.outputs.size() ||
      s.text.size() > 1) {
    type_error(fmt::format("{} takes {} arguments and gives {} results, with =", kernel.name, kernel.inputs.size(),
                           kernel.outputs.size()),
               s.where);
  }
  limits::kInstances.check(algorithm_.instances.size(), s.where);
  limits::kInstanceDepth.check(frame_.depth, s.where);
  const std::string name = stage_name(s.label, "", s.where);
  Scope inner{.rank = kernel.rank};
  std::vector<const Declaration*> arrays;
  for (size_t i = 0; i < kernel.inputs.size() + kernel.outputs.size(); ++i) {
    const bool is_input = i < kernel.inputs.size();
    const Declaration& formal = is_input ? kernel.inputs[i] : kernel.outputs[i - kernel.inputs.size()];
    const Term& actual = is_input ? s.value.operands[i] : s.targets[i - kernel.inputs.size()];
    if (is_input && passes_by_value(formal)) {
      inner.names[formal.name] = scalar_argument(actual, formal, scope);
    } else {
      inner.names[formal.name] = array_argument(actual, formal, !is_input || formal.inout, scope);
      arrays.push_back(&formal);
    }
  }
  for_each_new_size(kernel, inner, [&](const NewSize& size) {
    const Expr given = extents_of(std::get<View>(inner.names.at(kernel.inputs[size.input].name)))[size.dimension];
    const Expr value = (given - size.offset) / size.factor;
    if (size.offset > 0)
      require(non_negative(value), fmt::format("{}: the size {} is negative", name, size.name), s.where);
    inner.names[size.name] = Value{.expr = value};
  });
  match_arrays(arrays, inner, name, s.where);
  body(kernel, inner, name);
}

void Elaborator::match_arrays(const std::vector<const Declaration*>& formals, const Scope& inner,
                              const std::string& instance, const Span& where) {
  for (size_t i = 0; i < formals.size(); ++i) {
    const Declaration& formal = *formals[i];
    const View& view = std::get<View>(inner.names.at(formal.name));
    for (size_t d = 0; d < formal.extents.size(); ++d) {
      const Expr given = extents_of(view)[d];
      const Expr wanted = index(formal.extents[d], inner, "an extent");
      require_equal(given, wanted,
                    fmt::format("{}: dimension {} of {} is {}, where {} is needed", instance, d, formal.name,
                                to_string(given), to_string(wanted)),
                    where);
    }
    for (const Declaration* earlier : std::span(formals).first(i)) {
      const View& other = std::get<View>(inner.names.at(earlier->name));
      if (array_behind(other.buffer) == array_behind(view.buffer) && (other.writable || view.writable))
        require_apart(
            view, other,
            fmt::format("{}: {} overlaps {}, and one of them is written", instance, formal.name, earlier->name), where);
    }
  }
}

void Elaborator::require_apart(const View& a, const View& b, const std::string& message, const Span& where) {
  const size_t outside = loops_.size();
  Exprs cells;
  size_t dimensions = std::min(a.prefix.size(), b.prefix.size());
  const bool are_prefixes = a.buffer == b.buffer;
  for (View view : {a, b}) {
    // Another shape of a slice has the slice's elements, at indices that are harder to compare.
    for (const Buffer* shown = &algorithm_.buffers.at(view.buffer);
         !are_prefixes && shown->window && shown->window->is_whole && view.prefix.size() == shown->leading.size();
         shown = &algorithm_.buffers.at(view.buffer))
      view = {shown->window->element->name};
    Exprs point;
    for (const Expr& extent : extents_of(view)) {
      point.push_back(fresh_variable("element"));
      if (!are_prefixes) loops_.push_back({point.back(), 0, extent});
    }
    const Expr own = element(view, point)[0];
    cells.push_back(are_prefixes ? own : through_views(own, algorithm_.buffers));
  }
  if (!are_prefixes) dimensions = indices_of(cells[0]).size();
  // They must be apart whatever the data, and whatever a product of sizes comes to.
  ExprMap<Expr> unknowns;
  const auto note_data = [&](const Expr& e) {
    const bool is_unknown =
        e.is(Op::Opaque) || (e.scalar() == Scalar::Index && !is_affine(e) && std::ranges::all_of(e->args, is_affine));
    if (is_unknown && !mentions_any(e, variables_of(std::span(loops_).subspan(outside))))
      unknowns.try_emplace(e, fresh_variable("unknown"));
    return !is_unknown;
  };
  for (const Expr& cell : are_prefixes ? Exprs() : cells) visit(cell, note_data);
  for (Range& loop : std::span(loops_).subspan(outside)) {
    visit(loop.hi, note_data);
    loop.hi = substitute(loop.hi, unknowns);
  }
  for (const auto& [data, var] : unknowns)
    loops_.insert(loops_.begin() + static_cast<ptrdiff_t>(outside), {var, -kLargestSize, kLargestSize});
  cells = substitute(cells, unknowns);
  Exprs apart;
  for (size_t d = 0; d < dimensions; ++d) apart.push_back(negate(eq(cells[0][d], cells[1][d])));
  std::erase_if(apart, [](const Expr& test) { return !is_affine(test); });
  if (is_false(any_of(apart))) type_error(message, where, "copy one of them into a var");
  require(any_of(apart), message, where, "copy one of them into a var");
  loops_.resize(outside);
}

}  // namespace plait
