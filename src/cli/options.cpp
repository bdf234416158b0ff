#include "cli/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>

#include "cli/commands.h"
#include "cli/explore.h"
#include "cli/report.h"
#include "explore/explorer.h"
#include "lower/lower.h"

namespace plait {
namespace {

CLI::Option* add_report_options(CLI::App* command, Options& options) {
  CLI::Option* report =
      command->add_option("--report", options.report, "Also describe what was compiled, as JSON")->type_name("FILE");
  command->add_flag("--report-detail", options.report_detail, "Add every loop, function and pass to the report")
      ->needs(report);
  return report;
}

void add_report_commands(CLI::App& app, Options& options) {
  CLI::App* report = app.add_subcommand("report", "Read the reports that compile --report writes")
                         ->footer("Example:\n  plait report suggest matmul.json")
                         ->require_subcommand(1);
  const auto add = [&](const std::string& name, const std::string& summary, Reply (*perform)(const Options&)) {
    CLI::App* command = report->add_subcommand(name, summary);
    command->add_option("report", options.file, "A report")->required()->type_name("");
    command->add_flag("--json", options.json, "Print one JSON object");
    return command->callback([&options, perform] { options.perform = perform; });
  };
  add("show", "Summarise a report", show_report);
  add("suggest", "Name the experiments that a report calls for", suggest_from_report);
  CLI::App* diff = add("diff", "Compare the reports of two schedules of one kernel", diff_reports);
  diff->add_option("other", options.other_report, "The report to compare it with")->required()->type_name("");
  diff->add_flag("--force", options.force, "Compare them even if the source, target, numerics or bindings differ");
}

void add_explorer_commands(CLI::App& app, Options& options) {
  CLI::App* explore =
      add_command(app, options, "explore", "Serve a page on which to try schedules and see their figures",
                  "plait explore examples/blur.plait --size H=1536,W=2560");
  explore->preparse_callback([&options](size_t) { options.perform = explore_command; });
  explore->get_option("file")->required(false)->description("A .plait file (default: a tiled matmul)");
  explore->get_option("--schedule")->description("The schedule to open on (default: the kernel's first)");
  for (const char* name : {"--dynamic", "--registers", "--time-passes"})
    explore->remove_option(explore->get_option(name));
  explore->add_option("--port", options.port, "The port on 127.0.0.1 (default: any that is free)")
      ->type_name("N")
      ->check(CLI::Range(0, 65535).description(""));
  explore->add_option("--time-limit", options.time_limit, "Seconds for each compilation or measurement (default: 20)")
      ->type_name("S")
      ->check(CLI::Range(0.1, 3600.0).description(""));
  explore->add_option("--memory-limit", options.memory_limit, "Megabytes for each of those (default: 4096)")
      ->type_name("MB")
      ->check(CLI::Range(128, 1 << 30).description(""));

  CLI::App* child = app.add_subcommand(kExplorerChild)->group("");
  child->callback([&options] { options.perform = explore_child_command; })->add_flag("--json", options.json);
}

// CLI11 says only that something is missing or left over.
UsageError explained(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App* command = &app;
  std::string path = "plait";
  while (!command->get_subcommands().empty() && !command->get_subcommands()[0]->get_name().empty()) {
    command = command->get_subcommands()[0];
    path += " " + command->get_name();
  }
  std::vector<std::string> commands;
  std::vector<std::string> flags;
  const auto add_flags = [&](const CLI::App* holder) {
    for (const CLI::Option* option : holder->get_options()) {
      for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
    }
  };
  add_flags(command);
  for (const CLI::App* inner : command->get_subcommands({})) {
    if (inner->get_name().empty()) add_flags(inner);
    if (!inner->get_name().empty() && !inner->get_group().empty()) commands.push_back(inner->get_name());
  }
  std::vector<std::string> left = command->remaining();
  std::erase(left, "--json");
  const std::string help = path + " --help lists the options";
  if (!commands.empty() && (left.empty() || left[0].starts_with('-')))
    return {path + " needs a command", fmt::format("the commands are {}", fmt::join(commands, ", "))};
  if (!commands.empty())
    return {fmt::format("{} has no command {}", path, left[0]), suggest(left[0], commands, "the commands are")};
  if (left.empty()) return {error.what(), help};
  if (left[0].starts_with('-')) {
    const std::string flag = left[0].substr(0, left[0].find('='));
    const std::string nearest = suggest(flag, flags, "");
    return {fmt::format("{} has no option {}", path, flag), nearest.empty() ? help : nearest};
  }
  return {fmt::format("{} does not expect '{}'", path, left[0]),
          left[0].find('=') == std::string::npos
              ? help
              : "write --size M=64,N=32 as one word, and repeat --in, --out or --set for each name"};
}

// An unset shell variable must not pass for a default.
void refuse_empty_values(const CLI::App& command) {
  for (const CLI::Option* option : command.get_options()) {
    if (std::ranges::count(option->results(), "") > 0)
      throw UsageError{option->get_name() + " is given an empty value"};
  }
  for (const CLI::App* inner : command.get_subcommands({})) refuse_empty_values(*inner);
}

}  // namespace

CLI::App* add_command(CLI::App& app, Options& options, const std::string& name, const std::string& summary,
                      const std::string& example) {
  CLI::App* command = app.add_subcommand(name, summary)->footer("Example:\n  " + example);
  command->add_option("file", options.file, "A .plait file")->required()->type_name("");
  command->add_option("--kernel", options.kernel, "The kernel (default: the file's last)")->type_name("NAME");
  const bool takes_several = name == "bench" || name == "test";
  command
      ->add_option("--schedule", options.schedules,
                   takes_several ? "A schedule; repeat for several (default: all that suit the target)"
                   : name == "compile"
                       ? "One of the file's, naive, auto, or tuned for the stored winner (default: auto)"
                       : "One of the file's, naive, auto or tuned (default: the stored winner, or else auto)")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command->add_option("--set", options.settings, "Bind a param or override a const")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  command->add_option("--size", options.sizes, "Give sizes, which the compiler then treats as constants")
      ->type_name("M=64,N=32")
      ->delimiter(',')
      ->allow_extra_args(false);
  command->add_flag("--dynamic", options.dynamic, "Compile for all sizes; those given are only for the calls");
  command
      ->add_option("--target", name == "compile" ? options.targets : options.target,
                   fmt::format("One of {}, a processor such as znver4, or a CPU with features such as "
                               "x86-64-v4+avx512vnni{} (default: host)",
                               fmt::join(target_names(), ", "),
                               name == "compile" ? "; or several CPUs with commas between them" : ""))
      ->type_name("NAME");
  command
      ->add_option("--threads", options.threads,
                   "How many threads (default: OMP_NUM_THREADS, or the cores that may be used)")
      ->type_name("N")
      ->check(CLI::Range(1, 4096).description(""));
  command->add_option("--registers", options.registers, "For riscv: how many registers of each class to allocate")
      ->type_name("N")
      ->check(CLI::Range(4, 32).description(""));
  command->add_flag("--time-passes", options.time_passes,
                    "Report the compiler's time, memory and IR size in each pass");
  command->add_flag("--json", options.json, "Print one JSON object");
  command->callback([&options, name, takes_several] {
    options.command = name;
    if (!takes_several && options.schedules.size() > 1)
      throw CLI::ValidationError("--schedule", name + " takes one schedule");
  });
  return command;
}

void add_inputs(CLI::App* command, Options& options) {
  command
      ->add_option("--in", options.inputs,
                   "An input: a number, or a .npy, .npz, .safetensors, PNG or JPEG file. Those not given are random")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
}

std::vector<std::pair<std::string, std::string>> pairs_of(const std::vector<std::string>& words,
                                                          const std::string& flag) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals >= word.size() - 1)
      throw UsageError{fmt::format("{} takes NAME=VALUE, not '{}'", flag, word)};
    pairs.emplace_back(word.substr(0, equals), word.substr(equals + 1));
  }
  return pairs;
}

std::optional<Options> parse_options(int count, const char* const* words) {
  Options options;
  CLI::App app("Plait compiles array programs under loop schedules that are proved not to change the answer.", "plait");
  app.set_version_flag("--version", "plait " PLAIT_VERSION);
  app.require_subcommand(1);
  app.footer(
      "Exit status: 0 done; 1 the program, schedule or data is at fault; 2 wrong usage.\nplait COMMAND --help lists a "
      "command's options.");

  CLI::App* check =
      add_command(app, options, "check", "Prove a kernel and schedule, for all sizes unless some are given",
                  "plait check examples/matmul.plait --schedule fast");
  CLI::Option* symbolic = check->add_flag("--symbolic", options.symbolic,
                                          "Also run the lowered code on symbols at the given sizes, and compare it");
  add_inputs(check, options);
  check->get_option("--in")->needs(symbolic);

  CLI::App* show = add_command(app, options, "show", "Print the loop nest, or another view of the kernel",
                               "plait show examples/matmul.plait --schedule fast --asm");
  std::vector<std::string> passes = pass_names();
  passes.emplace_back("llvm");
  CLI::App* views = show->add_option_group("Views", "At most one; the default is the loop nest");
  views->add_flag("--deps", options.dependences, "The dependences, and the loops that carry them");
  views
      ->add_option("--ir", options.ir,
                   fmt::format("The code after a pass: {}, or one of the target's own", fmt::join(passes, ", ")))
      ->type_name("PASS");
  views->add_flag("--layouts", options.layouts, "For GPUs: which register, lane and warp hold each element");
  views->add_flag("--asm", options.assembly, "The assembly");
  views->add_flag("--model", options.model, "The modelled work, traffic and roofline bound");
  views->add_flag("--candidates", options.candidates, "What auto chose between, and why the others lost");
  views->add_flag("--schedule-text", options.schedule_text, "The schedule's directives, ready to paste into the file");
  views->require_option(0, 1);

  CLI::App* run = add_command(app, options, "run", "Compile a kernel and call it once",
                              "plait run examples/matmul.plait --in A=a.npy --in B=b.npy --out C=c.npy");
  add_inputs(run, options);
  run->add_option("--out", options.outputs, "Save an output or inout array as .npy, .png or .jpg")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false);
  run->add_flag("--check", options.check, "Compare the results with the interpreter's");
  run->add_flag("--sanitize", options.sanitize, "Check every access as it happens")
      ->excludes(add_report_options(run, options));
  run->add_flag("--profile", options.profile, "Report each stage's time, memory and recomputation");

  add_command(app, options, "test", "Compare schedules with the interpreter over boundary sizes",
              "plait test examples/matmul.plait");

  CLI::App* bench = add_command(app, options, "bench", "Check schedules, then time them side by side",
                                "plait bench examples/matmul.plait --size M=512,N=512,K=512");
  add_inputs(bench, options);
  bench->add_option("--batch", options.batch, "Calls in each timed sample (default: enough for 2 ms)")
      ->type_name("N")
      ->check(CLI::Range(1, 1 << 30).description(""));
  bench
      ->add_option("--input-ring", options.input_ring,
                   "Rotate through this many copies of the arguments, to keep them cold")
      ->type_name("N")
      ->check(CLI::Range(1, 4096).description(""));
  bench->add_option("--seconds", options.seconds, "Time to spend on each schedule (default: 1)")
      ->type_name("S")
      ->check(CLI::Range(0.0, 3600.0).description(""));
  bench->add_option("--bundle", options.bundle, "Keep the source, settings, code, reports and timings in a new folder")
      ->type_name("DIR");

  CLI::App* compile =
      add_command(app, options, "compile", "Write a kernel as a library or as C, with a header beside it",
                  "plait compile examples/matmul.plait --target x86-64-v3,x86-64-v4 -o matmul.a");
  compile->add_option("-o,--output", options.output, "A .o, .a, .so, .c, .ptx, .hsaco or .cl file")
      ->required()
      ->type_name("FILE");
  compile
      ->add_option("--symbol", options.symbol,
                   "The function's name (default: the kernel's); if a kernel has it, that is the default kernel")
      ->type_name("NAME");
  add_report_options(compile, options);
  compile->add_option("--depfile", options.depfile, "Also list the files that were read, for Make or Ninja")
      ->type_name("FILE");

  add_report_commands(app, options);
  add_explorer_commands(app, options);
  add_tuning_commands(app, options);

  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) throw explained(app, error);
    app.exit(error);
    return std::nullopt;
  }
  refuse_empty_values(app);
  // CLI11's ranges let NaN through.
  if (std::isnan(options.seconds) || std::isnan(options.time_limit))
    throw UsageError{"a time is a number of seconds, not nan"};
  return options;
}

}  // namespace plait
