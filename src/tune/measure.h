// Compiling, checking and timing candidates. This runs in the worker process.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "compile/compile.h"
#include "tune/trial.h"

namespace plait {

// One workload, complete in itself, so that another machine can measure it.
struct Setup {
  std::string source;
  std::string kernel;
  SizeValues constants;  // the sizes that the compiler knows
  SizeValues sizes;      // those of the calls
  Bindings bindings;
  Arguments inputs;  // the rest are random
  std::string target;
  int64_t threads = 1;
  int64_t registers = 0;
  std::string machine;
  std::string compiler;
  std::string baseline;  // auto's schedule
  Limits limits;
};

// Schedules to time in turns with each other and with auto.
struct Heat {
  std::vector<std::string> schedules;
  double best_speedup = 1;  // a lone candidate that comes close to this gets more samples
  double seconds = 0;       // for a final, the time to spend on samples
};

enum class Activity : uint8_t { Preparing, Compiling, Running };
// Says what is about to happen, and after how many seconds it should be given up.
using PhaseListener = std::function<void(Activity phase, double most_seconds)>;
// Makes a candidate's code. Tests put faults in through this.
using CandidateLoader =
    std::function<std::unique_ptr<Executable>(const std::string& schedule, ProvedNests nests, const Target& target)>;

class Track {
 public:
  // Throws a target error if this is not the machine that `setup` names.
  Track(Setup setup, PhaseListener listener, CandidateLoader loader);
  // One trial for each schedule, with nothing but its results filled in.
  std::vector<Trial> run(const Heat& heat);

 private:
  struct Runner;
  [[nodiscard]] ProvedNests prove(const std::string& schedule) const;
  [[nodiscard]] Arguments trusted_result() const;
  [[nodiscard]] std::shared_ptr<Executable> compile(const std::string& schedule, Trial& trial) const;
  void check(const Executable& executable, Trial& trial);
  double sample(const Executable& executable, int64_t calls);
  void time_in_turns(std::vector<Runner>& runners, const Heat& heat);

  Setup setup_;
  PhaseListener listener_;
  CandidateLoader loader_;
  Target target_;
  Module module_;
  Algorithm algorithm_;
  Arguments original_;  // with poisoned outputs
  Arguments wanted_;
  Arguments guarded_;
  Arguments timed_;
  std::shared_ptr<Executable> baseline_;
  double compile_seconds_ = 0;
  double call_seconds_ = 0;
};

}  // namespace plait
