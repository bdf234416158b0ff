#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "report/report.h"
#include "support/readable.h"

namespace plait {
namespace {

constexpr size_t kHashDigitsShown = 12;
constexpr size_t kDeepestIndent = 64;

// A value in the unit that its field's name gives. What is absent is a dash.
std::string shown(const Json& value, std::string_view name = "") {
  if (value.is_null()) return "-";
  if (name.ends_with("sha256")) return value.text().substr(0, kHashDigitsShown);
  if (!value.is_number()) return value.is<std::string>() ? value.text() : json_text(value);
  if (name.ends_with("code_bytes")) return json_text(value) + " B";
  if (name.ends_with("bytes") || name.find("bytes.") != std::string_view::npos) return bytes_text(value.number());
  if (name.ends_with("_s") && !name.ends_with("_per_s")) return duration_text(value.number());
  if (value.is<int64_t>()) return json_text(value);
  const double size = std::abs(value.number());
  return size >= 100 && size < 1e6 ? fmt::format("{:.0f}", value.number()) : fmt::format("{:.3g}", value.number());
}

std::string field(const Json& object, std::string_view name) { return shown(object[name], name); }

std::string joined(const Json& json, std::string_view between = "=") {
  std::vector<std::string> parts;
  for (const Json& item : json.items()) parts.push_back(shown(item));
  for (const auto& [name, value] : json.fields()) parts.push_back(fmt::format("{}{}{}", name, between, shown(value)));
  return fmt::format("{}", fmt::join(parts, ", "));
}

// Leaves out the columns that hold nothing, and the table if it has no rows.
std::string tidy_table(Rows rows, size_t flush_left = 1) {
  if (rows.size() < 2) return "";
  for (size_t column = rows[0].size(); column-- > flush_left;) {
    if (std::any_of(rows.begin() + 1, rows.end(), [&](const auto& row) { return row[column] != "-"; })) continue;
    for (auto& row : rows) row.erase(row.begin() + static_cast<ptrdiff_t>(column));
  }
  return table(rows, flush_left) + "\n";
}

std::string identity_text(const Json& report) {
  const Json& identity = report["identity"];
  std::vector<std::string> paths;
  for (const Json& file : identity["files"].items()) paths.push_back(file["path"].text());
  Rows rows = {{"source", fmt::format("{}  {}", field(identity, "source_sha256"), fmt::join(paths, ", "))}};
  if (const Json& artifact = identity["artifact"]; !artifact.is_null())
    rows.push_back({"artifact", fmt::format("{}  .{}, {}", field(artifact, "sha256"), field(artifact, "form"),
                                            field(artifact, "bytes"))});
  for (const char* name : {"sizes", "bindings", "params"}) {
    if (!identity[name].fields().empty()) rows.push_back({name, joined(identity[name])});
  }
  return fmt::format("{} under {} for {}, with {} numerics, by Plait {}\n{}\n", field(identity, "kernel"),
                     field(identity, "schedule"), field(identity, "target"), field(identity, "numerics"),
                     field(identity, "compiler"), table(rows, 2));
}

std::string schedule_tables(const Json& nest) {
  Rows stages = {{"stage", "parallel", "lanes", "unroll", "pipeline", "queued", "static masks", "static gathers",
                  "static scatters"}};
  Rows allocations = {{"storage", "shape", "size", "memory", "inside", "ring"}};
  std::string inlined;
  const auto if_any = [](const Json& count, double none) { return count.number() == none ? "-" : shown(count); };
  for (const Json& instance : nest["instances"].items()) {
    for (const Json& stage : instance["stages"].items()) {
      const Json& counts = stage["static"];
      stages.push_back(
          {field(stage, "stage"), stage.has("bound") ? joined(stage["bound"]) : field(stage, "parallel_loop"),
           stage.has("vector_loop") ? field(stage, "vector_width") + " on " + field(stage, "vector_loop") : "1",
           field(stage, "unroll"), field(stage["pipeline"], "depth"), field(stage["pipeline"], "queued_values"),
           if_any(counts["masked"], 0), if_any(counts["gathers"], 0), if_any(counts["scatters"], 0)});
    }
    for (const Json& each : instance["allocations"].items()) {
      allocations.push_back({field(each, "array"), fmt::format("{}[{}]", field(each, "type"), joined(each["extents"])),
                             field(each, "bytes"), field(each, "memory"), field(each, "inside"),
                             each["folds"].fields().empty() ? "-" : joined(each["folds"])});
    }
    if (!instance["inlined"].items().empty()) inlined += "Inlined: " + joined(instance["inlined"]) + "\n\n";
  }
  return tidy_table(stages) + tidy_table(allocations, 2) + inlined;
}

std::string code_text(const Json& code) {
  Rows rows = {{"static counts", "size", "instructions", "vector registers", "general", "spills", "reloads"}};
  const auto add = [&](const std::string& name, const Json& counts) {
    rows.push_back({name, field(counts, "code_bytes"), field(counts, "instructions"), field(counts, "vector_registers"),
                    field(counts, "general_registers"), field(counts, "spills"), field(counts, "reloads")});
  };
  add("all the code", code);
  const Json::List& loops = code["hot_loops"].items();
  for (const Json& loop : loops) add(fmt::format("loop {} ({})", field(loop, "loop"), field(loop, "label")), loop);
  return table(rows) + (loops.empty() ? "" : "The hottest loop holds " + joined(loops[0]["mix"], " ") + ".\n") + "\n";
}

Rows change_rows(const Json& changes, const char* heading) {
  Rows rows = {{heading, "before", "after", "ratio"}};
  for (const Json& each : changes.items()) {
    const std::string& name = each["field"].text();
    rows.push_back({name, shown(each["before"], name), shown(each["after"], name),
                    each.has("ratio") ? fmt::format("{:.3g}x", each["ratio"].number()) : "-"});
  }
  return rows;
}

}  // namespace

std::string model_text(const Json& model) {
  Rows loops = {{"loop", "trips", "footprint"}};
  for (const Json& loop : model["loops"].items()) {
    const auto indent = static_cast<size_t>(std::min<double>(2 * loop["depth"].number(), kDeepestIndent));
    loops.push_back(
        {std::string(indent, ' ') + field(loop, "loop"), field(loop, "trips"), field(loop, "footprint_bytes")});
  }
  Rows levels = {{"level", "capacity", "traffic into it"}};
  for (const Json& level : model["levels"].items())
    levels.push_back({field(level, "level"), field(level, "capacity_bytes"), field(level, "traffic_bytes")});
  Rows stages = {{"stage", "points", "share", "recomputation", "registers", "tasks", "working set"}};
  for (const Json& stage : model["stages"].items()) {
    stages.push_back({field(stage, "stage"), field(stage, "points"),
                      stage.has("share") ? fmt::format("{:.0f}%", 100 * stage["share"].number()) : "-",
                      stage.has("recomputation") ? fmt::format("{:.2f}x", stage["recomputation"].number()) : "-",
                      field(stage, "registers"), field(stage, "tasks"), field(stage, "working_set_bytes")});
  }
  std::string text = fmt::format(
      "Modelled, not measured{}.\n\n",
      model.has("assumed_size") ? "; sizes that are not given count as " + field(model, "assumed_size") : "");
  if (model["assumed_indices"].truth()) text += "Some indices depend on data, so the traffic is a guess.\n\n";
  text += tidy_table(loops) + tidy_table(levels) + tidy_table(stages);
  if (model.has("intensity")) {
    text += fmt::format("{:.3g} GFLOP, {} for each byte from memory; each such byte is used {} times.\n",
                        model["flops"].number() / 1e9, field(model, "intensity"), field(model, "reuse"));
  }
  text += fmt::format("{} is read straight from the inputs, and stages and copies hold {}.\n",
                      field(model, "input_read_bytes"), field(model, "held_bytes"));
  if (!model.has("limit")) return printable(text);
  return printable(text + fmt::format("The roofline allows {}, bound by {}. This nest should take {}, limited by {}.\n",
                                      field(model, "roofline_s"), field(model, "roofline_bound"),
                                      field(model, "estimate_s"), field(model, "limit")));
}

std::string compiler_text(const Json& compiler) {
  Rows passes = {{"pass", "time", "peak memory grew", "IR size"}};
  for (const Json& pass : compiler["passes"].items()) {
    passes.push_back({field(pass, "pass"), fmt::format("{:.2f} ms", 1e3 * pass["time_s"].number()),
                      field(pass, "peak_growth_bytes"), field(pass, "ir_size")});
  }
  std::vector<std::string> parts;
  for (const auto& [part, seconds] : compiler["parts_s"].fields())
    parts.push_back(part + " " + duration_text(seconds.number()));
  const std::string counts = joined(compiler["counts"], " ");
  return printable(tidy_table(passes) + fmt::format("The compiler took {} in total ({}), and {} at its peak.\n{}",
                                                    field(compiler, "time_s"), fmt::join(parts, ", "),
                                                    field(compiler, "peak_bytes"),
                                                    counts.empty() ? "" : counts + "\n"));
}

std::string report_text(const Json& report) {
  std::string text = identity_text(report);
  const Json::List& targets = report["targets"].items();
  for (const Json& target : targets) {
    if (targets.size() > 1) text += "== " + field(target, "name") + " ==\n\n";
    for (const Json& note : target["notes"].items()) text += "Note: " + note.text() + "\n\n";
    const bool has_choice = target["nests"].items().size() > 1;
    for (const Json& nest : target["nests"].items()) {
      if (has_choice)
        text += nest.has("condition") ? "-- where " + field(nest, "condition") + " --\n\n" : "-- otherwise --\n\n";
      for (const Json& remark : nest["remarks"].items()) text += "Note: " + field(remark, "text") + ".\n\n";
      text += schedule_tables(nest) + (nest.has("model") ? model_text(nest["model"]) + "\n" : "");
    }
    if (target.has("static")) text += code_text(target["static"]);
    if (target.has("backend")) text += "Static counts from the back end: " + joined(target["backend"], " ") + "\n\n";
    if (target.has("emulated")) text += "Counted in an emulated run: " + joined(target["emulated"], " ") + "\n\n";
  }
  if (report.has("compiler")) text += compiler_text(report["compiler"]);
  return printable(text.substr(0, text.find_last_not_of('\n') + 1) + "\n");
}

std::string suggestions_text(const Json& suggestions) {
  std::string text;
  for (const Json& each : suggestions.items()) {
    text += fmt::format("{}{} ({} confidence)\n  {}\n  Try: {}\n", text.empty() ? "" : "\n", field(each, "kind"),
                        field(each, "confidence"), field(each, "finding"), field(each, "experiment"));
    for (const auto& [path, value] : each["evidence"].fields())
      text += fmt::format("    {} = {}\n", path, shown(value, path));
  }
  return text.empty() ? "Nothing in this report calls for an experiment.\n" : printable(text);
}

std::string comparison_text(const Json& comparison) {
  const bool is_observational = comparison["observational"].truth();
  std::string text = tidy_table(change_rows(comparison["mismatches"], "mismatch"));
  if (is_observational) text += "These deltas are observational: the schedule is not all that changed.\n\n";
  const std::string deltas =
      tidy_table(change_rows(comparison["deltas"], is_observational ? "observational delta" : "delta"));
  return printable(text + (deltas.empty() ? "No figure differs.\n" : deltas.substr(0, deltas.size() - 1)));
}

}  // namespace plait
