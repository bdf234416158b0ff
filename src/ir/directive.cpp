#include "ir/directive.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace plait {
namespace {

constexpr size_t kLineWidth = 110;

}  // namespace

void schedule_error(const std::string& message, const Span& where, const std::string& hint) {
  throw Error(ErrorKind::Schedule, message, where, hint);
}

std::string qualified(const std::string& instance, const std::string& name) {
  return instance.empty() ? name : instance + "." + name;
}

std::string call_text(const Directive& directive) {
  std::vector<std::string> arguments;
  for (const auto& [value, keyword] : directive.arguments) {
    const std::string text = std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
    arguments.push_back(keyword.empty() ? text : fmt::format("{} = {}", keyword, text));
  }
  return fmt::format("{}({})", directive.name, fmt::join(arguments, ", "));
}

std::string to_string(const Directives& directives) {
  std::vector<std::string> lines;
  std::string stage;
  for (const Directive& directive : directives) {
    const std::string name = qualified(directive.instance, directive.stage);
    const std::string call = "." + call_text(directive);
    if (name != stage) {
      lines.push_back("  " + name);
    } else if (lines.back().size() + call.size() > kLineWidth) {
      lines.emplace_back("    ");
    }
    lines.back() += call;
    stage = name;
  }
  return lines.empty() ? "" : fmt::format("{}\n", fmt::join(lines, "\n"));
}

}  // namespace plait
