#include <memory>

#include "cli/commands.h"
#include "cli/tuning.h"

namespace plait {
namespace {

void add_tune(CLI::App& app, Options& options) {
  const auto flags = std::make_shared<TuneFlags>();
  CLI::App* tune = add_command(app, options, "tune", "Search for a faster schedule, print it and store it",
                               "plait tune examples/matmul.plait --size M=512,N=512,K=512 --budget 30s");
  tune->get_option("--schedule")->description("The schedule whose params to search (default: the space behind auto)");
  tune->get_option("--size")->description("Give sizes; a name that comes again starts another shape");
  tune->remove_option(tune->get_option("--time-passes"));
  add_inputs(tune, options);
  tune->add_option("--budget", flags->budget, "A time such as 30s or 2m, or a number of trials (default: 60s)")
      ->type_name("BUDGET");
  tune->add_option("--strategy", flags->strategy, "heuristic, grid, random or ranked (default: ranked)")
      ->type_name("NAME");
  tune->add_option("--seed", flags->seed, "For random and ranked (default: 1)")->type_name("N");
  tune->add_option("--at-most", flags->at_most, "Prune candidates with more: registers, spills, code_bytes, ...")
      ->type_name("FIGURE=N")
      ->allow_extra_args(false);
  tune->add_option("--at-least", flags->at_least, "Prune candidates with less of a figure in their report")
      ->type_name("FIGURE=N")
      ->allow_extra_args(false);
  tune->preparse_callback([&options, flags](size_t /*words*/) {
    options.perform = [flags](const Options& parsed) { return tune_command(parsed, *flags); };
  });
}

CLI::App* add_action(CLI::App* command, Options& options, const std::string& name, const std::string& summary) {
  CLI::App* action = command->add_subcommand(name, summary);
  action->add_flag("--json", options.json, "Print one JSON object");
  action->callback([&options, name, is_cache = command->get_name() == "cache"] {
    options.perform = [name, is_cache](const Options& parsed) {
      return is_cache ? cache_command(name) : records_command(name, parsed.file);
    };
  });
  return action;
}

}  // namespace

void add_tuning_commands(CLI::App& app, Options& options) {
  add_tune(app, options);

  CLI::App* cache = app.add_subcommand("cache", "List, verify or clear the cache of compiled code")
                        ->require_subcommand(1)
                        ->footer("Example:\n  plait cache list");
  add_action(cache, options, "list", "The entries, their size and the hit rate");
  add_action(cache, options, "verify", "Check every entry, and set aside those that are damaged");
  add_action(cache, options, "clear", "Remove every entry");

  CLI::App* records = app.add_subcommand("records", "Export, import or clear the tuner's trials and winners")
                          ->require_subcommand(1)
                          ->footer("Example:\n  plait records export records.jsonl");
  add_action(records, options, "export", "Write them all as text")
      ->add_option("file", options.file, "Where to write (default: standard output)");
  add_action(records, options, "import", "Add those from an exported file")
      ->add_option("file", options.file, "What plait records export wrote")
      ->required();
  add_action(records, options, "clear", "Remove them all");
}

}  // namespace plait
