// Declaring commands and their flags. CLI11 is slow to compile, so few files include this.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/options.h"

namespace plait {

// A command on one kernel of one file, with the shared flags.
CLI::App* add_command(CLI::App& app, Options& options, const std::string& name, const std::string& summary,
                      const std::string& example);
void add_inputs(CLI::App* command, Options& options);

// tune, cache and records.
void add_tuning_commands(CLI::App& app, Options& options);

}  // namespace plait
