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

  // The kernel with these sizes as constants.
  [[nodiscard]] Algorithm algorithm(const SizeValues& known);
  // With the job's sizes, unless --dynamic leaves them to run time.
  [[nodiscard]] Algorithm algorithm() { return algorithm(options.dynamic ? SizeValues() : sizes); }
  [[nodiscard]] Scheduled schedule(const Algorithm& algorithm, const std::string& name);
  [[nodiscard]] std::unique_ptr<Executable> compile(const Algorithm& algorithm, const std::string& name,
                                                    const LowerOptions& how = {});
  // Uses the schedule that was asked for, or else the stored winner or auto. Then schedule_name() says which.
  const Chosen& choose(const ScheduleUser& use);
  [[nodiscard]] Wanted wanted(const Module& holder, const std::string& schedule) const;
  [[nodiscard]] std::string schedule_name() const { return chosen_.schedule; }
  // Those asked for, or else the kernel's own, the stored winner and auto.
  [[nodiscard]] std::vector<std::string> schedule_names() const;

  // Reads the --in arguments, and adds the sizes that they show to `sizes`.
  [[nodiscard]] Arguments read_inputs();
  // The --out arguments as names and paths, checked so that nothing fails after the kernel has run.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> outputs(const Algorithm& algorithm) const;
  static void write_output(const Buffer& declared, const Array& array, const std::string& path);

  const Options& options;
  Module module;
  std::string kernel;
  Target target;
  Bindings bindings;
  SizeValues sizes;
  PassTimes times;

 private:
  Chosen chosen_;
};

std::string sizes_text(const SizeValues& sizes);

Reply check_command(Job& job);
Reply show_command(Job& job);
Reply run_command(Job& job);
Reply test_command(Job& job);
Reply bench_command(Job& job);
Reply compile_command(Job& job);

// Adds what the model says of a schedule to `reply`.
void add_model(Job& job, const std::string& schedule, Reply& reply);
// Adds each stage's time, memory and recomputation to `reply`. `arguments` are left as they are.
void add_profile(Job& job, const Algorithm& algorithm, const Arguments& arguments, Reply& reply);

}  // namespace plait
