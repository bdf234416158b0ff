#include "cli/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "runtime/image.h"
#include "runtime/npy.h"
#include "runtime/threads.h"

namespace plait {
namespace {

std::vector<std::pair<std::string, std::string>> pairs_of(const std::vector<std::string>& words,
                                                          const std::string& flag) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals >= word.size() - 1)
      throw UsageError{fmt::format("{} takes NAME=VALUE, not '{}'", flag, word)};
    pairs.emplace_back(word.substr(0, equals), word.substr(equals + 1));
  }
  return pairs;
}

template <typename Number>
std::optional<Number> parsed(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  return status == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

int64_t parse_scalar(const Parameter& parameter, const std::string& text) {
  const Scalar scalar = parameter.scalar;
  if (scalar == Scalar::Bool && (text == "true" || text == "True")) return 1;
  if (scalar == Scalar::Bool && (text == "false" || text == "False")) return 0;
  if (const auto real = parsed<float>(text); real && scalar == Scalar::F32) return encode_float(scalar, *real);
  if (const auto real = parsed<double>(text); real && is_float(scalar)) return encode_float(scalar, *real);
  if (const auto large = parsed<uint64_t>(text); large && scalar == Scalar::U64) return static_cast<int64_t>(*large);
  if (const auto whole = parsed<int64_t>(text);
      whole && !is_float(scalar) && *whole >= lowest_of(scalar) && *whole <= highest_of(scalar))
    return *whole;
  throw Error(ErrorKind::Input,
              fmt::format("{} takes a value of type {}, not '{}'", parameter.name, to_string(scalar), text));
}

const Parameter& parameter_named(const Algorithm& algorithm, const std::string& name, bool written) {
  std::vector<std::string> names;
  for (const Parameter& parameter : algorithm.signature.parameters) {
    const BufferKind kind =
        parameter.kind == Parameter::Kind::Array ? algorithm.buffers.at(parameter.name).kind : BufferKind::Input;
    if (kind == (written ? BufferKind::Input : BufferKind::Output)) continue;
    if (parameter.name == name) return parameter;
    names.push_back(parameter.name);
  }
  const std::string role = written ? "output" : "input";
  throw Error(ErrorKind::Input, fmt::format("{} has no {} called {}", algorithm.signature.name, role, name), {},
              suggest(name, names, "its " + role + "s are"));
}

// An image's channels come last, unless only the first extent is a constant that can count them.
bool is_planar(const Buffer& array) {
  const auto counts_channels = [](const Expr& extent) { return extent.integer().value_or(5) <= 4; };
  return array.rank() == 3 && counts_channels(array.extents[0]) && !counts_channels(array.extents[2]);
}

Array read_array(const Buffer& declared, const std::string& path) {
  if (!is_image_path(path)) return read_npy(path);
  const auto channels = declared.rank() == 3 ? declared.extents[is_planar(declared) ? 0 : 2].integer() : std::nullopt;
  return read_image(path, declared.scalar, static_cast<int>(declared.rank()), channels, is_planar(declared));
}

template <typename Action>
auto naming_the_argument(const std::string& name, const Action& action) {
  try {
    return action();
  } catch (Error& error) {
    error.message = name + ": " + error.message;
    throw;
  }
}

}  // namespace

Job::Job(const Options& options) : options(options), target(target_named(options.target, options.threads)) {
  times.detailed = options.time_passes || options.report_detail;
  chosen_.schedule = options.schedules.empty() ? "auto" : options.schedules[0];
  if (options.registers > 0 && target.family != Family::Riscv && options.targets != "riscv")
    throw UsageError{"--registers needs --target riscv"};
  target.registers = options.registers;
  for (const auto& [name, value] : pairs_of(options.settings, "--set")) bindings[name] = value;
  for (const auto& [name, value] : pairs_of(options.sizes, "--size")) {
    const auto size = parsed<int64_t>(value);
    if (!size) throw UsageError{fmt::format("--size takes whole numbers, not '{}'", value)};
    sizes[name] = *size;
  }
  module = times.measure("parse", [&] { return load_module(options.file); });
  kernel = module.kernel(options.kernel).name;
  if (options.threads > 0) set_thread_count(options.threads);
}

Algorithm Job::algorithm(const SizeValues& known) { return checked_algorithm(module, kernel, known, bindings, times); }

Scheduled Job::schedule(const Algorithm& algorithm, const std::string& name) {
  Scheduled scheduled;
  choose_schedule(wanted(module, name), times, [&](const Module& holder, const std::string& held) {
    scheduled = schedule_kernel(holder, algorithm, held, bindings, target, times);
  });
  return scheduled;
}

const Chosen& Job::choose(const ScheduleUser& use) {
  return chosen_ = choose_schedule(wanted(module, options.schedules.empty() ? "" : options.schedules[0]), times, use);
}

Wanted Job::wanted(const Module& holder, const std::string& schedule) const {
  return {holder, kernel, schedule, options.dynamic ? SizeValues() : sizes, bindings, target};
}

std::unique_ptr<Executable> Job::compile(const Algorithm& algorithm, const std::string& name, const LowerOptions& how) {
  return make_executable(schedule(algorithm, name).nests, target, how, times);
}

std::vector<std::string> Job::schedule_names() const {
  if (!options.schedules.empty()) return options.schedules;
  std::vector<std::string> names = module.schedules_of(kernel);
  if (has_stored_winner(wanted(module, ""))) names.emplace_back("tuned");
  names.emplace_back("auto");
  return names;
}

Arguments Job::read_inputs() {
  const Algorithm declared = elaborate(module, module.kernel(kernel), {}, bindings);
  for (const auto& [name, size] : sizes) declared.signature.require_size(name);
  Arguments given;
  for (const auto& [name, text] : pairs_of(options.inputs, "--in")) {
    const Parameter& parameter = parameter_named(declared, name, false);
    const bool is_array = parameter.kind == Parameter::Kind::Array;
    if (text.ends_with(".npy") || (is_array && declared.buffers.at(name).rank() > 0)) {
      const Array array = naming_the_argument(
          name, [&] { return is_array ? read_array(declared.buffers.at(name), text) : read_npy(text); });
      if (is_array) {
        given.arrays.insert_or_assign(name, array);
        continue;
      }
      if (!array.shape().empty() || array.scalar() != parameter.scalar) {
        throw Error(ErrorKind::Input, fmt::format("{} is {}, but the kernel takes one {}", name, array.type_name(),
                                                  to_string(parameter.scalar)));
      }
      (parameter.kind == Parameter::Kind::Size ? sizes : given.scalars)[name] = array.get(0);
    } else if (is_array) {
      given.arrays.insert_or_assign(name, Array(parameter.scalar, {}))
          .first->second.set(0, parse_scalar(parameter, text));
    } else {
      (parameter.kind == Parameter::Kind::Size ? sizes : given.scalars)[name] = parse_scalar(parameter, text);
    }
  }
  infer_sizes(declared, given, sizes);
  return given;
}

std::vector<std::pair<std::string, std::string>> Job::outputs(const Algorithm& algorithm) const {
  auto pairs = pairs_of(options.outputs, "--out");
  for (const auto& [name, path] : pairs) {
    parameter_named(algorithm, name, true);
    const std::filesystem::path folder = std::filesystem::path(path).parent_path();
    std::error_code ignored;
    if (!folder.empty() && !std::filesystem::is_directory(folder, ignored))
      throw Error(ErrorKind::Io, fmt::format("{}: there is no folder {}", name, folder.string()), {},
                  "create it first");
  }
  return pairs;
}

void Job::write_output(const Buffer& declared, const Array& array, const std::string& path) {
  naming_the_argument(declared.name, [&] {
    is_image_path(path) ? write_image(path, array, is_planar(declared)) : write_npy(path, array);
  });
}

std::string sizes_text(const SizeValues& sizes) {
  std::vector<std::string> parts;
  for (const auto& [name, size] : sizes) parts.push_back(fmt::format("{}={}", name, size));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace plait
