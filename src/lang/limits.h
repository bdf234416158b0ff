// The limits on a program's text and on what it expands to. docs/limits.md states them.
#pragma once

#include <cstddef>
#include <string>

#include "support/error.h"

namespace plait {

struct Limit {
  size_t most;
  const char* subject;  // the message is "<subject> more than <most> <unit>"
  const char* unit;
  const char* hint;

  void check(size_t count, const Span& where) const {
    if (count > most)
      throw Error(ErrorKind::Limit, std::string(subject) + " more than " + std::to_string(most) + " " + unit, where,
                  hint);
  }
};

namespace limits {

constexpr Limit kSourceBytes{16 << 20, "the text has", "bytes", "pass large tables as arguments"};
constexpr Limit kTokens{1500000, "the file has", "tokens", "pass large tables as arguments"};
constexpr Limit kNameLength{255, "a name has", "characters", "shorten it"};
constexpr Limit kFileItems{100000, "the file has", "statements and directives",
                           "move what a kernel does not use to another"};
constexpr Limit kDefinitions{10000, "the files have", "definitions", "import only what the kernel uses"};
constexpr Limit kImportDepth{64, "imports nest", "deep", "import the inner files directly"};
constexpr Limit kNesting{200, "brackets and blocks nest", "deep", "name inner parts with let or fn"};
constexpr Limit kTermHeight{1500, "an expression is", "operations deep",
                            "write it as a sum over a range, or name parts of it with let"};
constexpr Limit kOperands{256, "a call has", "operands", "write min or max over a range"};
constexpr Limit kArguments{4096, "a kernel or fn has", "arguments or outputs", "stack arrays of one shape into one"};
constexpr Limit kRepeatedTerms{100000, "chained comparisons repeat", "terms", "name their middle operands with let"};

constexpr Limit kInlinedTerms{1000000, "once its functions, instances and schedules are inlined, the kernel has",
                              "terms", "name repeated parts with let"};
constexpr Limit kInlinedHeight{2500, "once its functions are inlined, an expression is", "operations deep",
                               "name parts of it with let"};
constexpr Limit kStatements{4000, "the kernel has", "statements",
                            "write repeated statements as a loop, or split the kernel"};
constexpr Limit kArrays{12000, "the kernel has", "arrays", "give an array one more dimension in place of many"};
constexpr Limit kRequirements{1000, "the kernel has", "different requirements", "state a range of sizes in one"};
constexpr Limit kRank{32, "an array has", "dimensions", "merge some of them"};
constexpr Limit kLoops{32, "a statement stands in", "loops", "merge some of them"};
constexpr Limit kPositionDepth{4, "argmin and argmax nest", "deep", "name the inner ones with let"};
constexpr Limit kLocalElements{256, "a var in a fn has", "elements", "use a kernel for larger arrays"};
constexpr Limit kInstances{2000, "the kernel has", "instances", "put an instance in a loop"};
constexpr Limit kInstanceDepth{32, "instances nest", "deep", "write the inner kernels out"};

constexpr Limit kVariants{64, "a schedule has", "specializations", "specialize for fewer sizes"};
constexpr Limit kDirectives{20000, "a schedule has", "directives", "split the kernel"};
constexpr Limit kScheduleDepth{100, "use and specialize nest", "deep", "name the innermost schedule directly"};

}  // namespace limits
}  // namespace plait
