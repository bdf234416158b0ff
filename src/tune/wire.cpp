#include "tune/wire.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace plait {
namespace {

constexpr const char* kRecordsFormat = "plait-records";
constexpr double kLargestNumber = 1e9;

[[noreturn]] void unsound(const std::string& what) { throw Error(ErrorKind::Input, what); }

template <typename T>
const T& as(const Json& json, std::string_view name) {
  if (!json.is<T>()) unsound(fmt::format("{:.40} is missing or has the wrong type", name));
  return std::get<T>(json.value);
}

template <typename T>
const T& field(const Json& json, std::string_view name) {
  return as<T>(json[name], name);
}

template <typename T>
std::map<std::string, T> map_in(const Json& json, std::string_view name) {
  std::map<std::string, T> values;
  for (const auto& [key, value] : field<Json::Object>(json, name)) values[key] = as<T>(value, key);
  return values;
}

template <typename T>
std::vector<T> list_in(const Json& json, std::string_view name) {
  std::vector<T> values;
  for (const Json& value : field<Json::List>(json, name)) values.push_back(as<T>(value, name));
  return values;
}

double bounded(const Json& json, std::string_view name, double least) {
  if (!json.is_number() || json.number() < least || json.number() > kLargestNumber)
    unsound(fmt::format("{} must be a number in {}..{}", name, least, kLargestNumber));
  return json.number();
}

Json::Object with_features(const Trial& trial) {
  // Most features are 0, and four digits are plenty.
  Json::List features;
  for (const float feature : trial.features)
    features.push_back(feature == 0 ? Json(int64_t{0}) : Json(std::round(feature * 1e4) / 1e4));
  Json::Object fields = fields_of(trial);
  fields.insert(fields.end(), {{"space", trial.space}, {"schedule", trial.schedule}, {"features", features}});
  return fields;
}

Trial trial_from(const Json& json) {
  const auto* named = std::ranges::find(kOutcomeNames, field<std::string>(json, "outcome"));
  if (named == kOutcomeNames.end()) unsound(fmt::format("outcome must be one of {}", fmt::join(kOutcomeNames, ", ")));
  Trial trial{.schedule = field<std::string>(json, "schedule"),
              .space = field<std::string>(json, "space"),
              .choices = map_in<int64_t>(json, "choices"),
              .outcome = static_cast<Outcome>(named - kOutcomeNames.begin()),
              .detail = field<std::string>(json, "detail"),
              .seconds = bounded(json["time_s"], "time_s", 0),
              .auto_seconds = bounded(json["auto_time_s"], "auto_time_s", 0),
              .figures = map_in<int64_t>(json, "figures")};
  for (const Json& feature : field<Json::List>(json, "features"))
    trial.features.push_back(static_cast<float>(bounded(feature, "a feature", -kLargestNumber)));
  return trial;
}

Record record_in(const Json& json) {
  Record record{.is_winner = field<bool>(json, "winner"), .trial = trial_from(json)};
  for (const auto& [name, part] : kKeyParts) record.key.*part = field<std::string>(json, name);
  return record;
}

Json described(const Array& array) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(array.data());
  return Json::Object{{"type", std::string(to_string(array.scalar()))},
                      {"shape", Json::list(array.shape())},
                      {"bytes", fmt::format("{:02x}", fmt::join(bytes, bytes + array.bytes(), ""))}};
}

Array array_from(const Json& json) {
  const auto scalar = scalar_named(field<std::string>(json, "type"));
  const Shape shape = list_in<int64_t>(json, "shape");
  const auto& letters = field<std::string>(json, "bytes");
  if (!scalar || letters.size() != 2 * checked_bytes(*scalar, shape)) unsound("an array is damaged");
  Array array(*scalar, shape);
  for (size_t i = 0; i < array.bytes(); ++i)
    std::from_chars(&letters[2 * i], &letters[2 * i] + 2, reinterpret_cast<unsigned char&>(array.data()[i]), 16);
  return array;
}

}  // namespace

Json::Object fields_of(const Trial& trial) {
  return {{"outcome", std::string(to_string(trial.outcome))},
          {"detail", trial.detail},
          {"time_s", trial.seconds},
          {"auto_time_s", trial.auto_seconds},
          {"figures", Json::object(trial.figures)},
          {"choices", Json::object(trial.choices)}};
}

std::string to_line(const Record& record) {
  Json::Object fields = {{"winner", record.is_winner}};
  for (const auto& [name, part] : kKeyParts) fields.emplace_back(name, record.key.*part);
  std::ranges::move(with_features(record.trial), std::back_inserter(fields));
  return json_text(fields);
}

Record record_from(std::string_view line) { return record_in(parse_json(line)); }

std::string to_line(const Setup& setup) {
  Json::Object arrays;
  for (const auto& [name, array] : setup.inputs.arrays) arrays.emplace_back(name, described(array));
  return json_text(Json::Object{{"source", setup.source},
                                {"kernel", setup.kernel},
                                {"constants", Json::object(setup.constants)},
                                {"sizes", Json::object(setup.sizes)},
                                {"bindings", Json::object(setup.bindings)},
                                {"arrays", arrays},
                                {"scalars", Json::object(setup.inputs.scalars)},
                                {"target", setup.target},
                                {"threads", setup.threads},
                                {"registers", setup.registers},
                                {"machine", setup.machine},
                                {"compiler", setup.compiler},
                                {"baseline", setup.baseline},
                                {"most", Json::object(setup.limits.most)},
                                {"least", Json::object(setup.limits.least)}});
}

Setup setup_from(std::string_view line) {
  const Json json = parse_json(line);
  Setup setup{.source = field<std::string>(json, "source"),
              .kernel = field<std::string>(json, "kernel"),
              .constants = map_in<int64_t>(json, "constants"),
              .sizes = map_in<int64_t>(json, "sizes"),
              .bindings = map_in<std::string>(json, "bindings"),
              .inputs = {.scalars = map_in<int64_t>(json, "scalars")},
              .target = field<std::string>(json, "target"),
              .threads = field<int64_t>(json, "threads"),
              .registers = field<int64_t>(json, "registers"),
              .machine = field<std::string>(json, "machine"),
              .compiler = field<std::string>(json, "compiler"),
              .baseline = field<std::string>(json, "baseline"),
              .limits = {map_in<int64_t>(json, "most"), map_in<int64_t>(json, "least")}};
  for (const auto& [name, array] : field<Json::Object>(json, "arrays"))
    setup.inputs.arrays.emplace(name, array_from(array));
  return setup;
}

std::string to_line(const Heat& heat) {
  return json_text(Json::Object{
      {"schedules", Json::list(heat.schedules)}, {"best_speedup", heat.best_speedup}, {"seconds", heat.seconds}});
}

Heat heat_from(std::string_view line) {
  const Json json = parse_json(line);
  return {list_in<std::string>(json, "schedules"), json["best_speedup"].number(), json["seconds"].number()};
}

std::string to_line(const std::vector<Trial>& trials) {
  Json::List list;
  for (const Trial& trial : trials) list.emplace_back(with_features(trial));
  return json_text(list);
}

std::vector<Trial> trials_from(std::string_view line) {
  const Json json = parse_json(line);
  std::vector<Trial> trials;
  for (const Json& trial : as<Json::List>(json, "the list of trials")) trials.push_back(trial_from(trial));
  return trials;
}

std::string records_heading() {
  return json_text(Json::Object{{"format", kRecordsFormat}, {"version", int64_t{kRecordsVersion}}});
}

std::vector<Record> records_from(const std::string& text, const std::string& origin) {
  std::vector<Record> records;
  size_t number = 0;
  for (size_t begin = 0; begin == 0 || begin < text.size();) {
    const size_t end = std::min(text.find('\n', begin), text.size());
    const std::string_view line = std::string_view(text).substr(begin, end - begin);
    begin = end + 1;
    if (++number > 1 && line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    int64_t version = kRecordsVersion;
    try {
      const Json json = parse_json(line);
      // Files that are joined end to end have a heading each.
      if (number > 1 && !json.has("format")) {
        records.push_back(record_in(json));
      } else if (json["format"].text() == kRecordsFormat) {
        version = field<int64_t>(json, "version");
      } else {
        unsound("the heading " + records_heading() + " is missing");
      }
    } catch (const Error& error) {
      throw Error(ErrorKind::Input,
                  fmt::format("{}:{}: this is not a tuning record: {}", origin, number, error.message), {},
                  "nothing was imported; plait records export writes such files");
    }
    if (version != kRecordsVersion) {
      throw Error(ErrorKind::Input,
                  fmt::format("{}:{}: the records are of version {}, and this Plait reads version {}", origin, number,
                              version, kRecordsVersion),
                  {}, "nothing was imported; use a newer Plait");
    }
  }
  return records;
}

}  // namespace plait
