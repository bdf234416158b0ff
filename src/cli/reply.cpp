#include "cli/reply.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>

namespace plait {
namespace {

using Document = nlohmann::ordered_json;

Document converted(const Json& json) {
  if (const auto* list = std::get_if<Json::List>(&json.value)) {
    Document items = Document::array();
    for (const Json& item : *list) items.push_back(converted(item));
    return items;
  }
  if (const auto* object = std::get_if<Json::Object>(&json.value)) {
    Document fields = Document::object();
    for (const auto& [name, field] : *object) fields[name] = converted(field);
    return fields;
  }
  return std::visit(
      []<typename T>(const T& held) -> Document {
        if constexpr (std::is_same_v<T, Json::List> || std::is_same_v<T, Json::Object>) {
          return nullptr;
        } else {
          return held;
        }
      },
      json.value);
}

// Paths and source text need not be valid UTF-8.
std::string dumped(const Json& json) {
  return converted(json).dump(-1, ' ', false, Document::error_handler_t::replace) + "\n";
}

Json named(const NamedValues& values) { return Json::Object(values.begin(), values.end()); }

Json witness_json(const Witness& witness) {
  Json::List iterations;
  for (const auto& [stage, at] : witness.iterations)
    iterations.emplace_back(Json::Object{{"stage", stage}, {"at", named(at)}});
  Json::Object fields = {{"sizes", named(witness.sizes)},
                         {"iterations", iterations},
                         {"array", witness.array},
                         {"cell", Json::list(witness.cell)}};
  if (!witness.dependence.empty())
    fields.insert(fields.end(), {{"dependence", witness.dependence}, {"distance", Json::list(witness.distance)}});
  return fields;
}

}  // namespace

std::string success_json(const Reply& reply) {
  Json::Object fields = {{"ok", true}};
  fields.insert(fields.end(), reply.fields.begin(), reply.fields.end());
  return dumped(fields);
}

std::string failure_json(const Error& error, std::string_view kind) {
  const Span& where = error.where;
  const auto if_placed = [&](const Json& value) { return where.file ? value : Json(nullptr); };
  const Json::Object fields = {{"kind", std::string(kind)},
                               {"message", error.message},
                               {"file", where.file ? Json(where.file->path) : Json(nullptr)},
                               {"line", if_placed(int64_t{where.line()})},
                               {"column", if_placed(int64_t{where.column()})},
                               {"witness", error.witness ? witness_json(*error.witness) : Json(nullptr)},
                               {"notes", Json::list(error.notes)},
                               {"hint", error.hint.empty() ? Json(nullptr) : Json(error.hint)}};
  return dumped(Json::Object{{"ok", false}, {"error", fields}});
}

bool wants_colour(int descriptor) {
  const char* terminal = std::getenv("TERM");                  // NOLINT(concurrency-mt-unsafe)
  const bool is_refused = std::getenv("NO_COLOR") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  return isatty(descriptor) != 0 && !is_refused && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::map<size_t, size_t> widths;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      text += i == 0 ? fmt::format("{:<{}}", row[i], widths[i]) : fmt::format("  {:>{}}", row[i], widths[i]);
    text += "\n";
  }
  return text;
}

std::string duration_text(double seconds) {
  if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
  return seconds >= 1e-3 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} us", seconds * 1e6);
}

std::string bytes_text(double bytes) {
  if (bytes >= 1e9) return fmt::format("{:.2f} GB", bytes / 1e9);
  if (bytes >= 1e6) return fmt::format("{:.1f} MB", bytes / 1e6);
  return bytes >= 1e3 ? fmt::format("{:.1f} kB", bytes / 1e3) : fmt::format("{:.0f} B", bytes);
}

std::string highlighted(const std::string& code) {
  static const std::map<std::string, std::string> kColours = {
      {"kernel", "1"},      {"schedule", "1"},      {"for", "35"},        {"in", "35"},
      {"if", "35"},         {"else", "35"},         {"var", "35"},        {"let", "35"},
      {"parallel", "1;32"}, {"vectorized", "1;36"}, {"unrolled", "1;33"}, {"atomic", "1;31"}};
  const auto is_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; };
  std::string out;
  for (auto at = code.begin(); at != code.end();) {
    const auto end = std::max(std::find_if_not(at, code.end(), is_word), at + 1);
    const std::string word(at, end);
    out += kColours.contains(word) ? fmt::format("\033[{}m{}\033[0m", kColours.at(word), word) : word;
    at = end;
  }
  return out;
}

}  // namespace plait
