#include <fmt/format.h>

#include <algorithm>

#include "report/report.h"
#include "support/error.h"
#include "support/files.h"

namespace plait {
namespace {

// A shape is a type's name, a list of one shape, or an object of shapes. A name that ends in ? may be absent, and *
// stands for every name. A "count" is a number that is not negative, and "<code>" stands for kCodeShape's fields.
constexpr const char* kCodeShape = R"({
  "code_bytes": "count", "instructions": "count", "vector_registers": "count", "general_registers": "count",
  "spills": "count", "reloads": "count", "vector_spills": "count", "vector_reloads": "count", "mix": {"*": "count"},
  "loop?": "text", "function?": "text", "label?": "text",
  "hot_loops?": ["<code>"], "other_loops?": ["<code>"], "functions?": ["<code>"]
})";

constexpr const char* kReportShape = R"({
  "detailed": "truth",
  "identity": {
    "compiler": "text", "kernel": "text", "schedule": "text", "symbol": "text", "source_sha256": "hash",
    "files": [{"path": "text", "sha256": "hash"}], "artifact?": {"form": "text", "bytes": "count", "sha256": "hash"},
    "target": "text", "numerics": "text", "sizes": {"*": "count"}, "bindings": {"*": "text"}, "params": {"*": "number"}
  },
  "parameters": [{"name": "text", "type": "text", "role": "text", "shape?": ["text"]}],
  "libraries": ["text"],
  "targets": [{
    "name": "text", "cpu?": "text", "facts": {"*": "count"}, "schedule_text": "text", "notes": ["text"],
    "nests": [{
      "condition?": "text",
      "remarks?": [{"kind": "text", "stage": "text", "reason": "text", "text": "text", "file?": "text", "line?": "count"}],
      "instances": [{
        "instance": "text", "kernel": "text", "params": {"*": "number"}, "inlined": ["text"],
        "stages": [{
          "stage": "text", "type": "text", "unroll": "count", "vector_width": "count", "vector_loop?": "text",
          "strided?": ["text"], "parallel_loop?": "text",
          "bound?": {"*": "text"}, "static?": {"*": "count"},
          "pipeline?": {"loop": "text", "depth": "count", "queued_values?": "count"},
          "loops?": [{"loop": "text", "kind": "text", "from": "text", "to": "text"}]
        }],
        "allocations": [{
          "array": "text", "kind": "text", "type": "text", "extents": ["text"], "folds": {"*": "count"},
          "bytes?": "count", "memory?": "text", "inside?": "text"
        }]
      }],
      "model?": {
        "flops?": "count", "needed_flops?": "count", "intensity?": "count", "reuse?": "count",
        "footprint_bytes?": "count", "working_set_bytes?": "count", "input_read_bytes?": "count",
        "held_bytes?": "count", "on_chip_bytes?": "count", "off_chip_bytes?": "count", "peak_flops_per_s?": "count",
        "bandwidth_bytes_per_s?": "count", "roofline_s?": "count", "roofline_bound?": "text", "estimate_s?": "count",
        "limit?": "text", "assumed_size?": "count", "assumed_indices?": "truth",
        "levels": [{"level": "text", "capacity_bytes": "count", "traffic_bytes?": "count", "wait_s?": "count"}],
        "stages": [{
          "stage": "text", "points?": "count", "share?": "count", "recomputation?": "count", "loop?": "text",
          "registers?": "count", "tasks?": "count", "tiled?": "truth", "working_set_bytes?": "count",
          "traffic_bytes?": {"*": "count"}
        }],
        "loops?": [{"loop": "text", "depth": "count", "trips?": "count", "footprint_bytes?": "count"}]
      }
    }],
    "static?": "<code>", "backend?": {"*": "number"}, "emulated?": {"*": "count"}
  }],
  "compiler?": {
    "time_s": "count", "parts_s": {"*": "count"}, "peak_bytes": "count", "counts": {"*": "count"},
    "passes?": [{"pass": "text", "time_s": "count", "peak_growth_bytes?": "count", "ir_size?": "count"}]
  }
})";

constexpr size_t kLargestReportBytes = 64 << 20;
constexpr const char* kWriteAgain = "plait compile --report FILE writes one";
// No machine has more, and this keeps the work of reading in proportion to the text.
constexpr size_t kMostTargetsAndLevels = 16;

[[noreturn]] void damaged(const std::string& path, const std::string& problem) {
  throw Error(ErrorKind::Input, fmt::format("the report is damaged: {} {}", path, problem), {}, kWriteAgain);
}

void check_scalar(const Json& value, const std::string& type, const std::string& path) {
  constexpr size_t kHashDigits = 64;
  if (type == "text" && !value.is<std::string>()) damaged(path, "should be text");
  if (type == "truth" && !value.is<bool>()) damaged(path, "should be true or false");
  if ((type == "number" || type == "count") && !value.is_number()) damaged(path, "should be a number");
  if (type == "count" && value.number() < 0) damaged(path, "should not be negative");
  if (type == "hash" &&
      (value.text().size() != kHashDigits || value.text().find_first_not_of("0123456789abcdef") != std::string::npos))
    damaged(path, "should be a SHA-256 in hexadecimal");
}

void check(const Json& value, const Json& shape, const std::string& path) {
  static const Json kCode = parse_json(kCodeShape);
  if (shape.text() == "<code>") return check(value, kCode, path);
  if (shape.is<std::string>()) return check_scalar(value, shape.text(), path);
  if (shape.is<Json::List>()) {
    if (!value.is<Json::List>()) damaged(path, "should be a list");
    const size_t count = value.items().size();
    if (count == 0 && (path == "targets" || path.ends_with(".nests"))) damaged(path, "is empty");
    if (count > kMostTargetsAndLevels && (path == "targets" || path.ends_with(".levels"))) damaged(path, "is too long");
    for (size_t i = 0; i < count; ++i) check(value.items()[i], shape.items()[0], fmt::format("{}[{}]", path, i));
    return;
  }
  if (!value.is<Json::Object>()) damaged(path, "should be an object");
  const auto path_of = [&](std::string_view name) {
    return fmt::format("{}{}{}", path, path.empty() ? "" : ".", name);
  };
  for (const auto& [key, inner] : shape.fields()) {
    const std::string_view name = std::string_view(key).substr(0, key.find('?'));
    if (key == "*") {
      for (const auto& [own, field] : value.fields()) check(field, inner, path_of(json_text(own.substr(0, 80))));
    } else if (value.has(name)) {
      check(value[name], inner, path_of(name));
    } else if (name == key) {
      damaged(path_of(name), "is missing");
    }
  }
}

}  // namespace

Json parse_report(std::string_view text) {
  Json report;
  try {
    report = parse_json(text);
  } catch (const Error& error) {
    throw Error(error.kind, "the report cannot be read: " + error.message, {}, kWriteAgain);
  }
  if (report["format"].text() != kReportFormat)
    throw Error(ErrorKind::Input, "this is not a report of Plait's", {}, kWriteAgain);
  if (!report["version"].is<int64_t>()) damaged("version", "should be a whole number");
  if (report["version"].number() != kReportVersion) {
    throw Error(ErrorKind::Input,
                fmt::format("the report is of version {}, and this Plait reads version {}",
                            json_text(report["version"]), kReportVersion),
                {}, "read it with the Plait that wrote it, or compile again");
  }
  static const Json kShape = parse_json(kReportShape);
  check(report, kShape, "");
  return report;
}

Json read_report(const std::string& path) {
  const std::string text = read_file(path, kLargestReportBytes);
  try {
    return parse_report(text);
  } catch (Error& error) {
    error.message = path + ": " + error.message;
    throw;
  }
}

}  // namespace plait
