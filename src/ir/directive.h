// A schedule is data: a list of directives.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "ir/expr.h"
#include "support/error.h"

namespace plait {

struct Directive {
  // A word (a loop, stage, array or option) or a number.
  using Value = std::variant<std::string, int64_t>;
  struct Argument {
    Value value;
    std::string keyword;  // `tail` in tail = guard
  };

  std::string stage;
  std::string name;
  std::vector<Argument> arguments;
  Span where;
  std::string instance;  // the instance whose own schedule it comes from; its names are relative to that
};
using Directives = std::vector<Directive>;

// The directives for the calls whose sizes satisfy `condition`. Of several, the first that holds is taken.
struct Variant {
  Expr condition = boolean(true);
  Directives directives;
};

[[noreturn]] void schedule_error(const std::string& message, const Span& where, const std::string& hint = "");
// A name as the schedule of `instance` writes it, in full.
std::string qualified(const std::string& instance, const std::string& name);
// "split(i, io, ii, 8)"
std::string call_text(const Directive& directive);
// The lines of a schedule's body, each indented by two spaces.
std::string to_string(const Directives& directives);

}  // namespace plait
