// One kernel of one file, with what the command line says about it.
#pragma once

#include <string>
#include <vector>

#include "autoschedule/choose.h"
#include "cli/options.h"
#include "cli/reply.h"
#include "compile/calls.h"
#include "tune/reuse.h"

namespace plait {

class Job {
 public:
  explicit Job(const Options& options);

  // The kernel as it is written: for all sizes, and not checked.
  [[nodiscard]] Algorithm declared() const;
  // Throws if --size names a size that the kernel lacks.
  void check_size_names(const Algorithm& algorithm) const;
  // The kernel with these sizes as constants.
  [[nodiscard]] Algorithm algorithm(const SizeValues& known);
  // With the job's sizes, unless --dynamic leaves them to run time.
  [[nodiscard]] Algorithm algorithm() { return algorithm(options.dynamic ? SizeValues() : sizes); }
  [[nodiscard]] Scheduled schedule(const Algorithm& algorithm, const std::string& name);
  // For one of schedule_names(). Nothing if it was not asked for by name, and suits only the other family of targets.
  [[nodiscard]] std::optional<Scheduled> schedule_if_suited(const Algorithm& algorithm, const std::string& name);
  [[nodiscard]] std::unique_ptr<Executable> compile(const Algorithm& algorithm, const std::string& name);
  // Uses the schedule that was asked for, or else the stored winner or auto. Then schedule_name() says which.
  const Chosen& choose(const ScheduleUser& use);
  [[nodiscard]] Wanted wanted(const Module& holder, const std::string& schedule) const;
  [[nodiscard]] std::string schedule_name() const { return chosen_.schedule; }
  // Those asked for, or else the kernel's own, the stored winner and auto.
  [[nodiscard]] std::vector<std::string> schedule_names() const;
  // A line that names the file's schedules, if none was asked for.
  [[nodiscard]] std::string note_on_schedules() const;
  // Says which schedules did not suit the target.
  void add_skipped(Reply& reply) const;

  // Reads the --in arguments, and adds the sizes that they show to `sizes`.
  [[nodiscard]] Arguments read_inputs();
  // Throws what the kernel reports, which random inputs may have caused.
  void call(const PackedArguments& arguments, const Executable& executable) const;
  // Throws if writing these files would lose one of them, or the source.
  void check_destinations(const std::vector<std::string>& paths) const;
  // The --out arguments as names and paths, checked so that nothing fails after the kernel has run.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> outputs(const Algorithm& algorithm) const;

  const Options& options;
  Module module;
  std::string kernel;
  Target target;
  Bindings bindings;
  SizeValues sizes;
  std::vector<std::string> random_inputs;  // those that read_inputs did not find
  std::vector<std::string> input_notes;    // how it converted the others
  PassTimes times;

 private:
  [[nodiscard]] bool suits_other_family(const Algorithm& algorithm, const std::string& name) const;

  Chosen chosen_;
  std::vector<std::string> skipped_;
};

Reply check_command(Job& job);
Reply show_command(Job& job);
Reply run_command(Job& job);
Reply test_command(Job& job);
Reply bench_command(Job& job);
Reply compile_command(Job& job);

// Runs the algorithm and its lowered code on symbols at the job's sizes, and throws unless they agree.
void add_symbolic_check(Job& job, const Algorithm& algorithm, ProvedNests nests, const Arguments& given, Reply& reply);
// Adds each stage's time, memory and recomputation to `reply`. `arguments` are left as they are.
void add_profile(Job& job, const Algorithm& algorithm, const Arguments& arguments, Reply& reply);

}  // namespace plait
