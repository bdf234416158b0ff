// A kernel, scheduled and proved for each of its targets, and all that can be written from it.
#pragma once

#include <string>
#include <vector>

#include "autoschedule/choose.h"

namespace plait {

struct BuildRequest {
  std::string kernel;  // empty for the module's last
  std::string schedule = "auto";
  std::string symbol;  // empty for the kernel's name
  SizeValues sizes;
  Bindings bindings;
};

// One target, or x86 levels with commas between them; the best comes last.
std::vector<Target> targets_named(const std::string& names, int threads);

// Each nest under the condition on which it runs.
std::string nests_text(const ProvedNests& nests);

class Build {
 public:
  struct Version {
    Target target;
    Scheduled scheduled;
  };

  Build(const Module& module, BuildRequest request, const std::vector<Target>& targets, PassTimes& times);

  // The text of "nest", "schedule" or "report", or the file with the extension "h", "c", "o", "a" or "so".
  [[nodiscard]] std::string emit(const std::string& form, PassTimes& times) const;
  // Null if this machine runs none of the targets.
  [[nodiscard]] std::unique_ptr<Executable> load(PassTimes& times) const;

  BuildRequest request;  // with its defaults filled in
  Algorithm algorithm;
  std::vector<Version> versions;

 private:
  [[nodiscard]] std::string object(PassTimes& times) const;
  [[nodiscard]] std::string source(PassTimes& times) const;
  [[nodiscard]] std::string report() const;
  // The linker's flags for what the code calls.
  [[nodiscard]] std::vector<std::string> libraries() const;
};

}  // namespace plait
