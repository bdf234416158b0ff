#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "report/report.h"
#include "support/error.h"
#include "support/readable.h"

namespace plait {
namespace {

constexpr size_t kLongestName = 80;
constexpr size_t kMostNotes = 20;

// Values under short names that mean the same in any report of one kernel, in the order of their adding.
class Fields {
 public:
  void add(const std::string& name, const Json& value) {
    if (!value.is_null() && places_.emplace(name, values_.size()).second) values_.emplace_back(name, value);
  }

  // The scalars of `object`, and of the objects that it holds.
  void add_all(const std::string& prefix, const Json& object, bool nested = true) {
    for (const auto& [name, field] : object.fields()) {
      if (field.is<Json::Object>() && nested) add_all(prefix + name.substr(0, kLongestName) + ".", field, false);
      if (!field.is<Json::Object>() && !field.is<Json::List>()) add(prefix + name.substr(0, kLongestName), field);
    }
  }

  // An item of a list, which goes by its field `key`.
  void add_item(const std::string& prefix, const Json& item, const std::string& key) {
    Json::Object rest = item.fields();
    std::erase_if(rest, [&](const auto& field) { return field.first == key; });
    add_all(prefix + item[key].text().substr(0, kLongestName) + ".", rest);
  }

  [[nodiscard]] Json operator[](const std::string& name) const {
    return places_.contains(name) ? values_[places_.at(name)].second : Json();
  }

  // A value that one side lacks is absent from that side.
  [[nodiscard]] Json::List changes_to(const Fields& after) const {
    Json::List changes;
    const auto compare = [&](const std::string& name, const Json& from, const Json& to) {
      const bool are_numbers = from.is_number() && to.is_number();
      if (are_numbers ? from.number() == to.number() : json_text(from) == json_text(to)) return;
      Json::Object fields = {{"field", name}};
      if (!from.is_null()) fields.emplace_back("before", from);
      if (!to.is_null()) fields.emplace_back("after", to);
      if (are_numbers && from.number() != 0) fields.emplace_back("ratio", to.number() / from.number());
      changes.emplace_back(std::move(fields));
    };
    for (const auto& [name, value] : values_) compare(name, value, after[name]);
    for (const auto& [name, value] : after.values_) {
      if (!places_.contains(name)) compare(name, {}, value);
    }
    // What only the second has joins the section that it belongs to.
    std::map<std::string, size_t> ranks;
    const auto section = [](const Json& change) {
      return change["field"].text().substr(0, change["field"].text().find('.'));
    };
    for (const Json& change : changes) ranks.emplace(section(change), ranks.size());
    std::ranges::stable_sort(changes, {}, [&](const Json& change) { return ranks.at(section(change)); });
    return changes;
  }

 private:
  Json::Object values_;
  std::map<std::string, size_t> places_;
};

// What must agree for a difference to be the schedule's doing. A param that neither side set is part of its schedule.
Fields conditions_of(const Json& report, const Json& other) {
  const Json& identity = report["identity"];
  Fields fields;
  for (const char* name : {"source_sha256", "kernel", "target", "numerics"}) fields.add(name, identity[name]);
  for (const Json& target : report["targets"].items()) {
    if (identity["target"].text() != other["identity"]["target"].text()) break;
    const std::string prefix = target["name"].text().substr(0, kLongestName) + ".";
    fields.add(prefix + "cpu", target["cpu"]);
    fields.add_all(prefix, target["facts"]);
  }
  fields.add_all("sizes.", identity["sizes"]);
  Fields applied;
  applied.add_all("", identity["params"]);
  applied.add_all("", identity["bindings"]);
  for (const Json* side : {&report, &other}) {
    for (const auto& [name, text] : (*side)["identity"]["bindings"].fields())
      fields.add("bindings." + name.substr(0, kLongestName), applied[name.substr(0, kLongestName)]);
  }
  return fields;
}

std::set<std::string> stage_names(const Json& report) {
  std::set<std::string> names;
  for (const Json& nest : report["targets"].items().back()["nests"].items()) {
    for (const Json& instance : nest["instances"].items()) {
      for (const Json& stage : instance["stages"].items()) names.insert(stage["stage"].text());
    }
  }
  return names;
}

// A stage that the other report lacks is only named.
Fields figures_of(const Json& report, const Json& other) {
  const std::set<std::string> shared = stage_names(other);
  Fields fields;
  const Json& identity = report["identity"];
  for (const char* name : {"compiler", "schedule"}) fields.add(name, identity[name]);
  fields.add_all("params.", identity["params"]);
  const Json::List& targets = report["targets"].items();
  for (const Json& target : targets) {
    const std::string own = targets.size() > 1 ? target["name"].text().substr(0, kLongestName) + "." : "";
    const Json::List& nests = target["nests"].items();
    for (const Json& nest : nests) {
      const std::string prefix = &nest == &nests.back() ? own : fmt::format("{}nests[{}].", own, &nest - nests.data());
      fields.add_all(prefix + "model.", nest["model"]);
      for (const Json& level : nest["model"]["levels"].items()) fields.add_item(prefix + "model.", level, "level");
      for (const Json& instance : nest["instances"].items()) {
        for (const Json& stage : instance["stages"].items()) {
          const std::string& name = stage["stage"].text();
          shared.contains(name) ? fields.add_item(prefix + "stages.", stage, "stage")
                                : fields.add(prefix + "stages." + name.substr(0, kLongestName), "present");
        }
        for (const Json& allocation : instance["allocations"].items())
          fields.add(prefix + "allocations." + allocation["array"].text().substr(0, kLongestName) + ".bytes",
                     allocation["bytes"]);
      }
    }
    for (const char* part : {"static", "backend", "emulated"}) fields.add_all(own + part + ".", target[part], false);
    const Json::List& loops = target["static"]["hot_loops"].items();
    if (loops.empty()) continue;
    Json::Object hottest = loops[0].fields();
    std::erase_if(hottest, [](const auto& field) { return field.first == "label" || field.first == "function"; });
    fields.add_all(own + "static.hot_loops[0].", hottest);
  }
  return fields;
}

Error refusal_of(const Json::List& mismatches) {
  Error refusal(ErrorKind::Input, "the reports differ in more than their schedules", {},
                "--force compares them all the same, and labels the deltas observational");
  const auto shown = [](const Json& value) {
    return value.is_null() ? "absent" : json_text(value).substr(0, kLongestName);
  };
  for (size_t i = 0; i < std::min(mismatches.size(), kMostNotes); ++i) {
    const Json& each = mismatches[i];
    refusal.notes.push_back(printable(fmt::format("{} is {} in the first and {} in the second.", each["field"].text(),
                                                  shown(each["before"]), shown(each["after"]))));
  }
  return refusal;
}

}  // namespace

Json compare_reports(const Json& before, const Json& after, bool force) {
  const Json::List mismatches = conditions_of(before, after).changes_to(conditions_of(after, before));
  if (!mismatches.empty() && !force) throw refusal_of(mismatches);
  return Json::Object{{"observational", !mismatches.empty()},
                      {"mismatches", mismatches},
                      {"deltas", figures_of(before, after).changes_to(figures_of(after, before))}};
}

}  // namespace plait
