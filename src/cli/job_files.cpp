// A job's inputs and outputs.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <map>

#include "cli/job.h"
#include "compile/argument_files.h"
#include "runtime/image.h"
#include "support/files.h"
#include "tune/numbers.h"

namespace plait {
namespace {

int64_t parse_scalar(const Parameter& parameter, const std::string& text) {
  const Scalar scalar = parameter.scalar;
  if (scalar == Scalar::Bool && (text == "true" || text == "True")) return 1;
  if (scalar == Scalar::Bool && (text == "false" || text == "False")) return 0;
  if (const auto real = number_from<float>(text); real && scalar == Scalar::F32) return encode_float(scalar, *real);
  if (const auto real = number_from<double>(text); real && is_float(scalar)) return encode_float(scalar, *real);
  if (const auto large = number_from<uint64_t>(text); large && scalar == Scalar::U64)
    return static_cast<int64_t>(*large);
  if (const auto whole = number_from<int64_t>(text);
      whole && !is_float(scalar) && *whole >= lowest_of(scalar) && *whole <= highest_of(scalar))
    return *whole;
  throw Error(ErrorKind::Input,
              fmt::format("{} takes a value of type {}, not '{}'", parameter.name, to_string(scalar), text));
}

// A complex number is written as Python does: 1+2j, (1-2j), 3j or 4.
Array parse_number(const Parameter& parameter, const std::string& whole) {
  const Array number(parameter.scalar, {});
  Array parts = number.parts();
  const Parameter part{.name = parameter.name, .scalar = parts.scalar()};
  const std::string text = whole.starts_with('(') && whole.ends_with(')') ? whole.substr(1, whole.size() - 2) : whole;
  if (!is_complex(parameter.scalar) || !text.ends_with('j')) {
    parts.set(0, parse_scalar(part, text));
    return number;
  }
  size_t sign = text.find_last_of("+-");
  if (sign != std::string::npos && sign > 1 && std::tolower(text[sign - 1]) == 'e')
    sign = text.find_last_of("+-", sign - 1);
  if (sign == std::string::npos) sign = 0;
  if (sign > 0) parts.set(0, parse_scalar(part, text.substr(0, sign)));
  if (text[sign] == '+') ++sign;
  parts.set(1, parse_scalar(part, text.substr(sign, text.size() - sign - 1)));
  return number;
}

const Parameter& parameter_named(const Algorithm& algorithm, const std::string& name, bool written) {
  std::vector<std::string> names;
  for (const Parameter& parameter : algorithm.signature.parameters) {
    const BufferKind kind =
        parameter.kind == Parameter::Kind::Array ? algorithm.buffers.at(parameter.name).kind : BufferKind::Input;
    if (kind == (written ? BufferKind::Input : BufferKind::Output) || parameter.is_imaginary) continue;
    if (parameter.name == name) return parameter;
    names.push_back(parameter.name);
  }
  const std::string role = written ? "output" : "input";
  throw Error(ErrorKind::Input, fmt::format("{} has no {} called {}", algorithm.signature.name, role, name), {},
              suggest(name, names, "its " + role + "s are"));
}

// A number is taken for one, even if a file has its name.
bool names_a_file(const std::string& text) {
  std::error_code ignored;
  return !number_from<double>(text) && text.find_first_of("./") != std::string::npos &&
         (has_extension(text, ".npy") || std::filesystem::exists(text.substr(0, text.rfind(':')), ignored));
}

}  // namespace

Arguments Job::read_inputs() {
  const Algorithm declared = this->declared();
  check_size_names(declared);
  Arguments given;
  const auto give = [&](const Parameter& parameter, int64_t value) {
    if (parameter.kind != Parameter::Kind::Size) {
      given.scalars[parameter.name] = value;
    } else if (const int64_t earlier = sizes.emplace(parameter.name, value).first->second; earlier != value) {
      throw UsageError{fmt::format("the size {} is given as both {} and {}", parameter.name, earlier, value)};
    }
  };
  for (const auto& [name, text] : pairs_of(options.inputs, "--in")) {
    const Parameter& parameter = parameter_named(declared, name, false);
    const bool is_array = parameter.kind == Parameter::Kind::Array;
    const bool is_a_file = names_a_file(text) || (is_array && declared.buffers.at(name).as_passed().rank() > 0);
    const Array array = is_a_file ? read_input(declared, parameter, text, input_notes)
                                  : parse_number({.name = name, .scalar = declared.signature.type_of(parameter)}, text);
    if (is_array) given.arrays.insert_or_assign(name, array);
    const Array parts = array.parts();
    for (int64_t part = 0; !is_array && part < parts.count(); ++part) give((&parameter)[part], parts.get(part));
  }
  infer_sizes(declared, given, sizes);
  for (const Parameter& parameter : declared.signature.parameters) {
    const std::string& name = parameter.name;
    const Parameter::Kind kind = parameter.kind;
    const bool is_random = kind == Parameter::Kind::Array
                               ? declared.buffers.at(name).kind != BufferKind::Output && !given.arrays.contains(name)
                               : kind != Parameter::Kind::Size && !given.scalars.contains(name);
    if (is_random && !parameter.is_imaginary) random_inputs.push_back(name);
  }
  return given;
}

void Job::call(const PackedArguments& arguments, const Executable& executable) const {
  try {
    arguments.call(executable);
  } catch (Error& error) {
    if (error.kind == ErrorKind::Input && error.hint.empty() && !random_inputs.empty())
      error.hint = fmt::format("these inputs are random unless --in gives them: {}", fmt::join(random_inputs, ", "));
    throw;
  }
}

void Job::check_destinations(const std::vector<std::string>& paths) const {
  std::error_code ignored;
  const auto place_of = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  std::map<std::filesystem::path, std::string> taken;
  for (const auto& file : module.files) taken.emplace(place_of(file->path), "the kernel's source");
  for (const std::string& path : paths) {
    // A device or a pipe can take any number of files.
    if (std::filesystem::is_other(path, ignored)) continue;
    const auto [other, is_new] = taken.emplace(place_of(path), "another of this command's outputs");
    if (!is_new && !other->first.empty())
      throw UsageError{fmt::format("{} is {}", path, other->second), "give the output a name of its own"};
  }
}

std::vector<std::pair<std::string, std::string>> Job::outputs(const Algorithm& algorithm) const {
  auto pairs = pairs_of(options.outputs, "--out");
  std::vector<std::string> paths;
  if (!options.report.empty()) paths.push_back(options.report);
  for (const auto& [name, path] : pairs) {
    parameter_named(algorithm, name, true);
    paths.push_back(path);
    if (std::filesystem::path(path).has_extension() && !has_extension(path, ".npy") && !is_image_path(path))
      throw UsageError{fmt::format("--out writes .npy, .png and .jpg files, not '{}'", path)};
    const std::filesystem::path folder = std::filesystem::path(path).parent_path();
    std::error_code ignored;
    if (!folder.empty() && !std::filesystem::is_directory(folder, ignored))
      throw Error(ErrorKind::Io, fmt::format("{}: there is no folder {}", name, folder.string()), {},
                  "create it first");
  }
  check_destinations(paths);
  return pairs;
}

}  // namespace plait
