#include "cli/reply.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "compile/home.h"

namespace plait {
namespace {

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

void add_notes(Reply& reply, const std::vector<std::string>& notes) {
  for (const std::string& note : notes) reply.text += "note: " + note + "\n";
  reply.fields.emplace_back("notes", Json::list(notes));
}

void add_warnings(Reply& reply, const std::vector<LossySum>& sums) {
  std::vector<Json> listed;
  for (const auto& [where, message, hint] : sums) {
    const Error warning(ErrorKind::Input, message, where, hint);
    std::string text = warning.render();
    reply.text += text.replace(text.find("error: " + message), std::string_view("error").size(), "warning") + "\n";
    listed.push_back(error_json(warning, "precision"));
  }
  reply.fields.emplace_back("warnings", Json::list(listed));
}

std::string success_json(const Reply& reply) {
  Json::Object fields = {{"ok", true}};
  fields.insert(fields.end(), reply.fields.begin(), reply.fields.end());
  return json_text(fields) + "\n";
}

Json error_json(const Error& error, std::string_view kind) {
  const Span& where = error.where;
  const auto if_placed = [&](const Json& value) { return where.file ? value : Json(nullptr); };
  return Json::Object{{"kind", std::string(kind)},
                      {"message", error.message},
                      {"file", where.file ? Json(where.file->path) : Json(nullptr)},
                      {"line", if_placed(int64_t{where.line()})},
                      {"column", if_placed(int64_t{where.column()})},
                      {"witness", error.witness ? witness_json(*error.witness) : Json(nullptr)},
                      {"notes", Json::list(error.notes)},
                      {"hint", error.hint.empty() ? Json(nullptr) : Json(error.hint)}};
}

std::string failure_json(const Error& error, std::string_view kind) {
  return json_text(Json::Object{{"ok", false}, {"error", error_json(error, kind)}}) + "\n";
}

bool wants_colour(int descriptor) {
  return isatty(descriptor) != 0 && environment_variable("NO_COLOR").empty() && environment_variable("TERM") != "dumb";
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
