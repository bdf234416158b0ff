#include "compile/calls.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <optional>
#include <tuple>

#include "ir/index.h"
#include "ir/print.h"

namespace plait {
namespace {

std::string declared_type(const Buffer& array) {
  std::vector<std::string> extents;
  for (const Expr& extent : array.extents) extents.push_back(to_string(extent));
  return extents.empty() ? std::string(to_string(array.scalar))
                         : fmt::format("{}[{}]", to_string(array.scalar), fmt::join(extents, ", "));
}

std::string listed(const SizeValues& sizes) { return sizes.empty() ? "" : " (" + sizes_text(sizes) + ")"; }

Error mismatch(const Buffer& declared, const Array& given, const std::string& detail, const std::string& hint) {
  return {ErrorKind::Input,
          fmt::format("{} is {}, but the kernel takes {}{}", declared.name, given.type_name(), declared_type(declared),
                      detail),
          declared.where, hint};
}

// Nothing if it depends on a size that is not in `sizes`.
std::optional<Shape> shape_for(const Buffer& array, const SizeValues& sizes) {
  Shape shape;
  for (const Expr& extent : array.extents) {
    const auto value = with_sizes(extent, sizes).integer();
    if (!value) return std::nullopt;
    shape.push_back(*value);
  }
  return shape;
}

}  // namespace

Expr with_sizes(const Expr& e, const SizeValues& sizes) {
  ExprMap<Expr> values;
  for (const auto& [name, size] : sizes) values[variable(name)] = size;
  return substitute(e, values);
}

std::string sizes_text(const SizeValues& sizes) {
  std::vector<std::string> parts;
  for (const auto& [name, size] : sizes) parts.push_back(fmt::format("{}={}", name, size));
  return fmt::format("{}", fmt::join(parts, ", "));
}

void check_sizes(const Signature& signature, const SizeValues& sizes) {
  std::vector<std::string> missing;
  for (const Size& size : signature.sizes) {
    const auto given = sizes.find(size.name);
    if (given == sizes.end()) {
      missing.push_back(size.name);
    } else if (given->second < 0 || given->second > kLargestSize) {
      throw Error(ErrorKind::Input,
                  fmt::format("the size {} is {}; sizes run from 0 to 2^48", size.name, given->second));
    }
  }
  if (!missing.empty()) {
    const bool is_one = missing.size() == 1;
    throw Error(
        ErrorKind::Input,
        fmt::format("the size{} {} {} not given", is_one ? "" : "s", fmt::join(missing, ", "), is_one ? "is" : "are"),
        {}, fmt::format("give {}, as with --size {}=64", is_one ? "it" : "them", fmt::join(missing, "=64,")));
  }
  for (const Requirement& requirement : signature.requirements) {
    if (is_false(with_sizes(requirement.condition, sizes)))
      throw Error(ErrorKind::Input, requirement.message + listed(sizes), requirement.where);
  }
}

void infer_sizes(const Algorithm& algorithm, const Arguments& given, SizeValues& sizes) {
  for (const auto& [name, array] : given.arrays) {
    const Buffer declared = algorithm.buffers.at(name).as_passed();
    if (array.scalar() != declared.scalar)
      throw mismatch(declared, array, "", fmt::format("convert it to {} first", to_string(declared.scalar)));
    if (array.shape().size() != declared.rank()) throw mismatch(declared, array, "", "");
    for (size_t d = 0; d < declared.rank(); ++d) {
      if (declared.extents[d].is(Op::Var)) sizes.emplace(declared.extents[d]->name, array.shape()[d]);
    }
  }
  for (const Size& size : algorithm.signature.sizes) {
    const auto array = size.dimension < 0 ? given.arrays.end() : given.arrays.find(size.parameter);
    if (array == given.arrays.end()) continue;
    const int64_t value = size.from_extent(array->second.shape()[size.dimension]);
    if (value < 0) throw mismatch(algorithm.buffers.at(size.parameter).as_passed(), array->second, "", "");
    sizes.emplace(size.name, value);
  }
  for (const auto& [name, array] : given.arrays) {
    const Buffer declared = algorithm.buffers.at(name).as_passed();
    if (shape_for(declared, sizes).value_or(array.shape()) != array.shape())
      throw mismatch(declared, array, listed(sizes), "");
  }
}

Arguments complete_arguments(const Algorithm& algorithm, Arguments given, const SizeValues& sizes,
                             const Completion& how) {
  check_sizes(algorithm.signature, sizes);
  given.scalars.insert(sizes.begin(), sizes.end());
  uint64_t seed = how.seed * 1000;
  // Filling is slow, so it waits until every array is known to fit.
  std::vector<std::tuple<const Parameter*, Array, uint64_t>> missing;
  for (const Parameter& parameter : algorithm.signature.parameters) {
    ++seed;
    if (given.arrays.contains(parameter.name) || given.scalars.contains(parameter.name)) continue;
    const bool is_array = parameter.kind == Parameter::Kind::Array;
    const Shape shape =
        is_array ? shape_for(algorithm.buffers.at(parameter.name).as_passed(), sizes).value_or(Shape()) : Shape();
    missing.emplace_back(&parameter,
                         how.guarded ? Array::guarded(parameter.scalar, shape) : Array(parameter.scalar, shape), seed);
  }
  for (auto& [parameter, made, own_seed] : missing) {
    const bool is_array = parameter->kind == Parameter::Kind::Array;
    const bool is_output = is_array && algorithm.buffers.at(parameter->name).kind == BufferKind::Output;
    is_output ? poison(made) : fill_random(made, own_seed);
    if (is_array) {
      given.arrays.emplace(parameter->name, std::move(made));
    } else {
      given.scalars[parameter->name] = made.get(0);
    }
  }
  return given;
}

std::string describe_difference(const Algorithm& algorithm, const Arguments& got, const Arguments& wanted) {
  for (const auto& [name, array] : got.arrays) {
    if (!algorithm.buffers.at(name).is_mutable()) continue;
    const std::string difference = describe_difference(array, wanted.arrays.at(name), algorithm.exact);
    if (!difference.empty()) return name + (array.shape().empty() ? " " : "") + difference;
  }
  return "";
}

void report_difference(const Algorithm& algorithm, const std::string& message) {
  if (algorithm.exact) internal_error(message);
  throw Error(ErrorKind::Input, message, {},
              "relaxed numerics change the rounding, which a result that cancels, or is compared or made an integer, "
              "can magnify; check the schedule under numerics exact");
}

}  // namespace plait
