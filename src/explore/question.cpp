#include "explore/question.h"

#include <algorithm>
#include <set>

#include "explore/explorer.h"
#include "lang/parser.h"
#include "schedule/build_nest.h"
#include "tune/schedule_source.h"

namespace plait {
namespace {

// In round figures a V100's, whose blocks have this much shared memory.
constexpr Scratchpad kGpu = {96 << 10, {{.flops = 15e12, .off_chip_bytes = 900e9, .on_chip_bytes = 14e12}}};
constexpr int64_t kGpuLoadBytes = 16;
// Sizes that are not given are as large as keeps a naive run to about a second.
constexpr double kMostDefaultPoints = 5e8;

// Stops at a syntax error, as loading does.
std::vector<FileParser::Import> imports_in(std::string text, const std::string& path) {
  std::vector<FileParser::Import> imports;
  try {
    for (FileParser parser(std::make_shared<const SourceFile>(SourceFile{path, std::move(text)})); !parser.at_end();) {
      const FileParser::Definition definition = parser.definition();
      if (const auto* import = std::get_if<FileParser::Import>(&definition)) imports.push_back(*import);
    }
  } catch (const Error&) {
    return imports;
  }
  return imports;
}

Module confined_module(const std::string& file, const std::string& text) {
  const std::string path = file.empty() ? "matmul.plait" : file;
  for (const FileParser::Import& import : imports_in(text, path)) {
    if (std::ranges::count(imports_in(explored_text(file), path), import.path, &FileParser::Import::path) == 0)
      throw Error(ErrorKind::Io, "the explorer reads only the file that it was given and that file's imports",
                  import.where, "add the import to the file itself");
  }
  return parse_module(text, path);
}

int64_t default_size(const Algorithm& declared) {
  constexpr int64_t kSmallest = 8;
  try {
    const Nest naive = build_nest(declared, {});
    for (const int64_t size : {768, 192, 64, 32, 16}) {
      double points = 0;
      for (const SurveyedStore& store : survey(naive, {size}).stores) points += store.executions();
      if (points <= kMostDefaultPoints) return size;
    }
  } catch (const Error&) {
    // Some kernels make sense only once their sizes are known.
    return kSmallest;
  }
  return kSmallest;
}

}  // namespace

Subject::Subject(const std::string& file, const Json& question, Json::Object& catalog) {
  choose_target(question["target"].text());
  std::vector<std::string> targets = target_names();
  targets.insert(targets.begin() + 1, kGpuDescription);
  if (std::ranges::count(targets, target.name) == 0) targets.push_back(target.name);
  catalog.insert(
      catalog.end(),
      {{"targets", Json::list(targets)}, {"target", target.name}, {"runs", !is_description && target.runs_here()}});

  module = confined_module(file, question["text"].text());
  kernel =
      module.kernel(module.find_kernel(question["kernel"].text()) != nullptr ? question["kernel"].text() : "").name;
  Json::List kernels;
  for (const syntax::Kernel& each : module.kernels) kernels.emplace_back(each.name);
  std::vector<std::string> schedules = module.schedules_of(kernel);
  schedules.insert(schedules.end(), {"auto", "naive"});
  schedule =
      std::ranges::count(schedules, question["schedule"].text()) > 0 ? question["schedule"].text() : schedules[0];
  catalog.insert(
      catalog.end(),
      {{"kernels", kernels}, {"kernel", kernel}, {"schedules", Json::list(schedules)}, {"schedule", schedule}});

  for (const auto& [name, value] : question["bindings"].fields()) {
    if (is_bindable(module, name)) bindings[name] = value.is_number() ? json_text(value) : value.text();
  }
  choose_sizes(question["sizes"]);
  catalog.emplace_back("sizes", Json::object(sizes));
  algorithm = algorithm_for(sizes);
  catalog.emplace_back("params", params());
}

void Subject::choose_target(const std::string& name) {
  is_description = name == kGpuDescription;
  target = target_named(is_description || name.empty() ? "host" : name);
  if (!is_description) return;
  target.name = name;
  target.vector_bytes = kGpuLoadBytes;
  scratchpad = kGpu;
}

void Subject::choose_sizes(const Json& given) {
  const Algorithm declared = elaborate(module, module.kernel(kernel), {}, bindings);
  std::optional<int64_t> usual;
  for (const Size& size : declared.signature.sizes) {
    const auto* number = std::get_if<int64_t>(&given[size.name].value);
    if (number == nullptr && !usual) usual = default_size(declared);
    sizes[size.name] = number != nullptr ? *number : *usual;
  }
}

Algorithm Subject::algorithm_for(const SizeValues& known) {
  return checked_algorithm(module, kernel, known, bindings, times);
}

Scheduled Subject::scheduled() { return schedule_kernel(module, algorithm, schedule, bindings, target, times); }

BoundSchedule Subject::bound() const {
  return schedule == "auto" ? BoundSchedule() : bind_schedule(module, algorithm, schedule, bindings, target.facts());
}

Json Subject::params() const {
  BoundSchedule found;
  try {
    found = bound();
  } catch (const Error&) {
    // The sliders must stay, to lead back from values that a require refuses.
    found = bind_schedule(module, algorithm, schedule, {}, target.facts());
    for (auto& [name, value] : found.params) {
      if (bindings.contains(name)) value = std::strtoll(bindings.at(name).c_str(), nullptr, 10);
    }
  }
  // In the order of the text, with those of instances last.
  std::vector<std::string> names;
  for (const syntax::Schedule& each : module.schedules) {
    if (each.kernel != kernel || each.name != schedule) continue;
    for (const syntax::ScheduleItem& item : each.items) {
      if (item.kind == syntax::ScheduleItem::Kind::Param) names.push_back(item.name);
    }
  }
  for (const auto& [name, value] : found.params) names.push_back(name);
  Json::List params;
  std::set<std::string> listed;
  for (const std::string& name : names) {
    if (!listed.insert(name).second) continue;
    std::set<int64_t> choices(found.choices[name].begin(), found.choices[name].end());
    choices.insert(found.params[name]);
    params.emplace_back(Json::Object{
        {"name", name}, {"value", found.params[name]}, {"choices", Json::List(choices.begin(), choices.end())}});
  }
  return params;
}

}  // namespace plait
