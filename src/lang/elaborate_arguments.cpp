// The part of the Elaborator that declares sizes and arrays.
#include <fmt/format.h>

#include <algorithm>

#include "ir/index.h"
#include "lang/elaborator.h"
#include "lang/limits.h"

namespace plait {
namespace {

using syntax::Declaration;
using syntax::Term;

void collect_names(const Term& term, std::set<std::string>& names) {
  if (term.is_bare_name()) names.insert(term.text);
  for (const Term& operand : term.operands) collect_names(operand, names);
}

}  // namespace

void Elaborator::add_size(Size size, Scope& scope) {
  const auto known = known_.find(size.name);
  if (known != known_.end() && (known->second < 0 || known->second > kLargestSize))
    throw Error(ErrorKind::Input, fmt::format("the size {} is {}; sizes run from 0 to 2^48", size.name, known->second));
  size.value = known != known_.end() ? Expr(known->second) : variable(size.name);
  if (size.value.is(Op::Var)) indices_.add_size(size.value);
  scope.names[size.name] = Value{.expr = size.value};
  algorithm_.signature.sizes.push_back(std::move(size));
}

void Elaborator::for_each_new_size(const syntax::Kernel& kernel, const Scope& scope,
                                   const std::function<void(const NewSize&)>& action) {
  std::set<std::string> arguments;
  for (const Declaration& input : kernel.inputs) arguments.insert(input.name);
  // An extent that is a plain name comes before any other that holds it.
  for (const bool takes_sums : {false, true}) {
    for (size_t i = 0; i < kernel.inputs.size(); ++i) {
      for (size_t d = 0; const Term& extent : kernel.inputs[i].extents) {
        NewSize size{.input = i, .dimension = d++};
        std::set<std::string> names;
        if (takes_sums || extent.is_bare_name()) collect_names(extent, names);
        std::erase_if(
            names, [&](const std::string& name) { return arguments.contains(name) || find(name, scope) != nullptr; });
        if (names.size() != 1) continue;
        size.name = *names.begin();
        if (!extent.is_bare_name()) {
          // Sizes that are known must not make constants of more than the general kernel has.
          Scope alone{.rank = scope.rank};
          std::set<std::string> all;
          collect_names(extent, all);
          if (std::ranges::any_of(all, [&](const std::string& name) { return scope.names.contains(name); })) continue;
          const Expr unknown = variable(size.name);
          alone.names[size.name] = Value{.expr = unknown};
          const Linear sum(index(extent, alone, "an extent"));
          if (sum.terms.size() != 1 || sum.terms[0].atom != unknown || sum.terms[0].factor <= 0) continue;
          size.factor = sum.terms[0].factor;
          size.offset = sum.offset;
        }
        action(size);
      }
    }
  }
}

void Elaborator::declare_parameters(const syntax::Kernel& kernel, Scope& scope) {
  for (const Declaration& input : kernel.inputs) {
    if (!input.scalar) add_size({.name = input.name, .parameter = input.name}, scope);
    if (!input.scalar || !passes_by_value(input)) continue;
    const Scalar part = part_type(*input.scalar);
    scope.names[input.name] = value_of_parts(
        is_complex(*input.scalar) ? Exprs{variable(input.name, part), variable(input.name + ".imag", part)}
                                  : Exprs{variable(input.name, part)},
        {});
  }
  for_each_new_size(kernel, scope, [&](const NewSize& size) {
    add_size(
        {size.name, {}, kernel.inputs[size.input].name, static_cast<int>(size.dimension), size.factor, size.offset},
        scope);
  });
  std::set<std::string> names;
  for (const auto* side : {&kernel.inputs, &kernel.outputs}) {
    for (const Declaration& declared : *side) {
      const BufferKind kind = side == &kernel.outputs ? BufferKind::Output
                              : declared.inout        ? BufferKind::InOut
                                                      : BufferKind::Input;
      const bool by_value = kind == BufferKind::Input && passes_by_value(declared);
      if (!names.insert(declared.name).second || (!by_value && scope.names.contains(declared.name))) {
        type_error(fmt::format("two arguments or sizes are called {}", declared.name), declared.where,
                   "to change an input in place, mark it inout");
      }
      declare_parameter(declared, kind, scope);
    }
  }
}

void Elaborator::declare_parameter(const Declaration& declared, BufferKind kind, Scope& scope) {
  if (kind == BufferKind::Output && (!declared.scalar || declared.inout || declared.is_const))
    type_error("an output cannot be a size or inout or const", declared.where, "declare it among the arguments");
  std::vector<Parameter>& parameters = algorithm_.signature.parameters;
  const Scalar scalar = declared.scalar.value_or(Scalar::I64);
  if (kind != BufferKind::Input || !passes_by_value(declared)) {
    parameters.push_back({declared.name, Parameter::Kind::Array, scalar, declared.is_const});
    scope.names[declared.name] = declare_array(declared, kind, declared.name, scope);
    return;
  }
  const auto passed = declared.scalar ? Parameter::Kind::Scalar : Parameter::Kind::Size;
  parameters.push_back({declared.name, passed, part_type(scalar), declared.is_const});
  if (is_complex(scalar))
    parameters.push_back({declared.name + ".imag", passed, part_type(scalar), declared.is_const, true});
}

// An argument's parts lie side by side, as its caller has them. A var's are two arrays, which suits lanes better.
View Elaborator::declare_array(const Declaration& declared, BufferKind kind, const std::string& name,
                               const Scope& scope) {
  const Scalar scalar = declared.scalar.value_or(Scalar::I64);
  Buffer buffer{.name = name,
                .scalar = part_type(scalar),
                .kind = kind,
                .leading = variables_of(loops_),
                .where = declared.where};
  for (const Term& term : declared.extents) {
    buffer.extents.push_back(extent(term, scope, kind == BufferKind::Var));
    require(non_negative(buffer.extents.back()), fmt::format("{} has a negative extent, {}", name, term.where.text()),
            term.where);
  }
  buffer.is_complex = is_complex(scalar) && kind != BufferKind::Var;
  if (buffer.is_complex) buffer.extents.emplace_back(2);
  buffer.dimensions.resize(buffer.extents.size());
  const auto add = [&](const std::string& suffix) {
    Buffer own = buffer;
    own.name += suffix;
    return View{add_buffer(std::move(own)).name, buffer.leading, kind != BufferKind::Input};
  };
  View view = add(is_complex(scalar) && !buffer.is_complex ? ".real" : "");
  if (!is_complex(scalar)) return view;
  View imag = buffer.is_complex ? view : add(".imag");
  if (buffer.is_complex) {
    view.suffix = {0};
    imag.suffix = {1};
  }
  view.imag = std::make_shared<View>(std::move(imag));
  return view;
}

Expr Elaborator::extent(const Term& term, const Scope& scope, bool may_use_loops) {
  const std::function<void(const Term&)> require_names = [&](const Term& part) {
    if (part.is_bare_name())
      resolve(part, scope,
              fmt::format("add {}: size to the kernel's arguments, or put first one that shows it", part.text));
    if (part.kind == Term::Kind::Binary) std::ranges::for_each(part.operands, require_names);
  };
  require_names(term);
  const Expr result = through_lets(index(term, scope, "an extent"));
  if (!indices_.mentions_only_sizes(result) && !(may_use_loops && is_affine(result)))
    type_error("an extent is an expression of sizes", term.where, "declare the argument as a size");
  return result;
}

}  // namespace plait
