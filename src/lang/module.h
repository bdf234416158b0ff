// A parsed file with all that it imports.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lang/syntax.h"

namespace plait {

// Values for constants and params, as text: what --set gives.
using Bindings = std::map<std::string, std::string>;

struct Module {
  std::vector<std::shared_ptr<const SourceFile>> files;  // the main one first
  std::vector<syntax::Constant> constants;
  std::map<std::string, syntax::Function> functions;
  std::vector<syntax::Kernel> kernels;
  std::vector<syntax::Schedule> schedules;

  // An empty name means the last kernel.
  [[nodiscard]] const syntax::Kernel& kernel(const std::string& name) const;
  [[nodiscard]] const syntax::Kernel* find_kernel(const std::string& name) const;
  // The schedules that the text gives for a kernel.
  [[nodiscard]] std::vector<std::string> schedules_of(const std::string& kernel) const;
};

Module load_module(const std::string& path);
// Imports are found relative to `path`, which also names the text in errors.
Module parse_module(std::string text, const std::string& path = "<text>");
// `module` with the definitions in `text` after its own.
Module extend_module(Module module, std::string text, const std::string& path);
// One expression, such as the value of a --set.
syntax::Term parse_term(const std::string& text, const std::string& origin);

}  // namespace plait
