#include "tune/schedule_source.h"

#include <filesystem>

#include "lang/parser.h"
#include "lang/schedule_text.h"

namespace plait {
namespace {

class SpanParser : public FileParser {
 public:
  using FileParser::FileParser;

  std::pair<Definition, Span> next() {
    const size_t begin = here().begin;
    Definition parsed = definition();
    return {std::move(parsed), since(begin)};
  }
};

// A module lists each file where it is first imported.
void append_file(const Module& module, bool with_schedules, size_t& next, std::string& text) {
  const std::shared_ptr<const SourceFile>& file = module.files[next++];
  for (SpanParser parser(file); !parser.at_end();) {
    const auto [definition, span] = parser.next();
    if (const auto* import = std::get_if<FileParser::Import>(&definition)) {
      const std::string path = std::filesystem::path(file->path).parent_path() / import->path;
      if (next < module.files.size() && module.files[next]->path == path)
        append_file(module, with_schedules, next, text);
    } else if (with_schedules || !std::holds_alternative<syntax::Schedule>(definition)) {
      text += span.text() + "\n";
    }
  }
}

}  // namespace

Module with_schedules(Module module, const std::string& text) {
  module.schedules.clear();
  for (SpanParser parser(std::make_shared<const SourceFile>(SourceFile{"<tuned>", text})); !parser.at_end();) {
    auto [definition, span] = parser.next();
    auto* schedule = std::get_if<syntax::Schedule>(&definition);
    if (schedule == nullptr) throw Error(ErrorKind::Input, "a record may hold nothing but schedules", span);
    module.schedules.push_back(std::move(*schedule));
  }
  return module;
}

bool is_bindable(const Module& module, const std::string& name) {
  try {
    check_bindings(module, {{name, ""}});
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string flattened(const Module& module, bool with_schedules) {
  std::string text;
  for (size_t next = 0; next < module.files.size();) append_file(module, with_schedules, next, text);
  return text;
}

}  // namespace plait
