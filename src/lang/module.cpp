#include "lang/module.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "lang/limits.h"
#include "lang/parser.h"
#include "support/files.h"

namespace plait {
namespace {

std::string identity_of(const std::string& path) {
  std::error_code failure;
  const auto canonical = std::filesystem::weakly_canonical(path, failure);
  return failure ? path : canonical.string();
}

class Loader {
 public:
  explicit Loader(Module earlier = {}) : module_(std::move(earlier)) {
    for (const auto& file : module_.files) loaded_.insert(identity_of(file->path));
    for (const auto& [statement, rank] : module_.constants) define(statement.declared.name, statement.declared.where);
    for (const auto& [name, function] : module_.functions) define(name, function.value.where);
    for (const syntax::Kernel& kernel : module_.kernels) define(kernel.name, kernel.where);
    for (const syntax::Schedule& schedule : module_.schedules) define(schedule);
  }

  Module run(std::string text, const std::string& path) {
    add_file(std::move(text), path);
    return std::move(module_);
  }

 private:
  void add_file(std::string text, const std::string& path) {
    if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
    limits::kSourceBytes.check(text.size(), {});
    // A carriage return that stands alone ends a line too.
    for (size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
      if (text[at + 1] != '\n') text[at] = '\n';
    }
    const auto file = std::make_shared<const SourceFile>(SourceFile{path, std::move(text)});
    module_.files.push_back(file);
    open_.push_back(path);
    loaded_.insert(identity_of(path));
    for (FileParser parser(file); !parser.at_end();) {
      std::visit([this]<typename Definition>(Definition&& definition) { add(std::forward<Definition>(definition)); },
                 parser.definition());
    }
    open_.pop_back();
  }

  void add(const FileParser::Import& import) {
    limits::kDefinitions.check(++imports_, import.where);
    const std::string path = (std::filesystem::path(open_.back()).parent_path() / import.path).string();
    const std::string identity = identity_of(path);
    if (std::ranges::find(open_, identity, identity_of) != open_.end()) {
      throw Error(ErrorKind::Type, fmt::format("the imports form a cycle: {} -> {}", fmt::join(open_, " -> "), path),
                  import.where, "move what both files need into a third");
    }
    if (loaded_.contains(identity)) return;
    limits::kImportDepth.check(open_.size() + 1, import.where);
    std::string text;
    try {
      text = read_file(path, limits::kSourceBytes.most);
    } catch (const Error& error) {
      throw Error(error.kind, error.message, import.where, "an import's path is relative to the file that holds it");
    }
    add_file(std::move(text), path);
  }

  size_t define(const std::string& name, const Span& where) {
    const auto [earlier, is_new] = places_.emplace(name, where);
    if (!is_new) {
      throw Error(
          ErrorKind::Type,
          fmt::format("{} is already defined, at {}:{}", name, earlier->second.file->path, earlier->second.line()),
          where, "give one of them another name");
    }
    limits::kDefinitions.check(places_.size(), where);
    return places_.size();
  }

  void define(const syntax::Schedule& schedule) {
    define(fmt::format("schedule {} for {}", schedule.name, schedule.kernel), schedule.where);
  }

  void add(syntax::Constant constant) {
    constant.rank = define(constant.statement.declared.name, constant.statement.declared.where);
    module_.constants.push_back(std::move(constant));
  }

  void add(FileParser::NamedFunction named) {
    named.function.rank = define(named.name, named.where);
    module_.functions[named.name] = std::move(named.function);
  }

  void add(syntax::Kernel kernel) {
    kernel.rank = define(kernel.name, kernel.where);
    module_.kernels.push_back(std::move(kernel));
  }

  void add(syntax::Schedule schedule) {
    if (module_.find_kernel(schedule.kernel) == nullptr) {
      throw Error(ErrorKind::Type, fmt::format("no kernel called {} is defined before this schedule", schedule.kernel),
                  schedule.where);
    }
    if (schedule.name == "auto" || schedule.name == "naive") {
      throw Error(ErrorKind::Type, schedule.name + " is the name of a built-in schedule", schedule.where,
                  "give this one another name");
    }
    define(schedule);
    module_.schedules.push_back(std::move(schedule));
  }

  Module module_;
  std::vector<std::string> open_;
  std::set<std::string> loaded_;
  std::map<std::string, Span> places_;
  size_t imports_ = 0;
};

}  // namespace

const syntax::Kernel* Module::find_kernel(const std::string& name) const {
  const auto found = std::ranges::find(kernels, name, &syntax::Kernel::name);
  return found == kernels.end() ? nullptr : &*found;
}

const syntax::Kernel& Module::kernel(const std::string& name) const {
  if (kernels.empty()) {
    throw Error(ErrorKind::Type, files[0]->path + " holds no kernel", {},
                "write one, such as: kernel twice(a: f32[N]) -> (b: f32[N]) { b[i] = 2 * a[i] }");
  }
  if (name.empty()) return kernels.back();
  if (const syntax::Kernel* found = find_kernel(name)) return *found;
  std::vector<std::string> names;
  for (const syntax::Kernel& other : kernels) names.push_back(other.name);
  throw Error(ErrorKind::Type, fmt::format("{} has no kernel called {}", files[0]->path, name), {},
              suggest(name, names, "its kernels are"));
}

std::vector<std::string> Module::schedules_of(const std::string& kernel) const {
  std::vector<std::string> names;
  for (const syntax::Schedule& schedule : schedules) {
    if (schedule.kernel == kernel) names.push_back(schedule.name);
  }
  return names;
}

Module load_module(const std::string& path) { return parse_module(read_file(path, limits::kSourceBytes.most), path); }

Module parse_module(std::string text, const std::string& path) { return Loader().run(std::move(text), path); }

Module extend_module(Module module, std::string text, const std::string& path) {
  return Loader(std::move(module)).run(std::move(text), path);
}

syntax::Term parse_term(const std::string& text, const std::string& origin) {
  TermParser parser(std::make_shared<const SourceFile>(SourceFile{origin, text}));
  syntax::Term term = parser.expression();
  if (!parser.at_end()) parser.expected("the end of the value");
  return term;
}

}  // namespace plait
