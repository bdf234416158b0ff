// The commands tune, cache and records.
#pragma once

#include <string>
#include <vector>

#include "cli/options.h"

namespace plait {

struct TuneFlags {
  std::string budget = "60s";
  std::string strategy = "ranked";
  std::string seed = "1";
  std::vector<std::string> at_most;
  std::vector<std::string> at_least;
};

Reply tune_command(const Options& options, const TuneFlags& flags);
// `action` is "list", "verify" or "clear".
Reply cache_command(const std::string& action);
// `action` is "export", "import" or "clear".
Reply records_command(const std::string& action, const std::string& file);

}  // namespace plait
