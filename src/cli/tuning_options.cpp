#include "cli/commands.h"

namespace plait {

void add_tuning_commands(CLI::App& /*app*/, Options& /*options*/) {}

}  // namespace plait
