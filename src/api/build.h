// A kernel, scheduled and proved for each of its targets, and all that can be written from it.
#pragma once

#include <string>
#include <vector>

#include "autoschedule/choose.h"
#include "backend/llvm/llvm_backend.h"

namespace plait {

struct BuildRequest {
  std::string kernel;  // empty for the module's last
  std::string schedule = "auto";
  std::string symbol;  // empty for the kernel's name
  SizeValues sizes;
  Bindings bindings;
  bool portable = true;  // false for the code that this process would load, made for this very processor
};

struct ReportRequest {
  bool detailed = false;
  std::string form;  // of the artifact, which is left out if this is empty
  std::string_view artifact;
  const PassTimes* times = nullptr;  // without these, the same request always gives the same bytes
  Figures emulated;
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
  // Of a kernel that is scheduled already.
  Build(const Module& module, BuildRequest request, Algorithm algorithm, Version version);

  // The text of "nest", "schedule" or "report", or the file with the extension `form`.
  [[nodiscard]] std::string emit(const std::string& form, PassTimes& times) const;
  // The best target's plainest_form(), and that file. Both are empty for an emulator with no files.
  [[nodiscard]] std::string code_form() const;
  [[nodiscard]] std::string code(PassTimes& times) const;
  [[nodiscard]] std::string report(const ReportRequest& wanted) const;
  // Null if this machine runs none of the targets.
  [[nodiscard]] std::unique_ptr<Executable> load(PassTimes& times) const;

  BuildRequest request;  // with its defaults filled in
  Algorithm algorithm;
  std::vector<Version> versions;
  std::vector<std::shared_ptr<const SourceFile>> files;  // what reports name as the source

 private:
  void note_origins(const Module& module);
  // For each version, the target that LLVM is given and the lowered nest.
  [[nodiscard]] std::vector<std::pair<Target, Nest>> lowered(PassTimes& times, Half half = Half::Both) const;
  // The lowered halves of the kernel's bound form, if it has const arguments.
  [[nodiscard]] std::vector<std::vector<std::pair<Target, Nest>>> halves(PassTimes& times) const;
  [[nodiscard]] std::string machine_code(const std::vector<std::pair<Target, Nest>>& nests, CodeFormat format,
                                         PassTimes& times) const;
  [[nodiscard]] std::string object(PassTimes& times) const;
  [[nodiscard]] std::string source(PassTimes& times) const;
  // The linker's flags for what the code calls.
  [[nodiscard]] std::vector<std::string> libraries() const;

  std::vector<std::map<std::string, int64_t>> params_;  // for each version
  std::shared_ptr<const Module> module_;                // if it has const arguments
  std::string schedule_;                                // as that module names it
};

}  // namespace plait
