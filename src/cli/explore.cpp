#include "cli/explore.h"

#include <fmt/format.h>

#include <cstdio>

#include "cli/job.h"
#include "explore/explorer.h"
#include "support/files.h"
#include "support/temporary_folder.h"

namespace plait {
namespace {

// The page sets aside choices that do not fit its text, but a mistake on the command line deserves an error.
Json::Object checked_choices(Options options) {
  const TemporaryFolder folder;
  if (options.file.empty()) write_file(options.file = folder / "matmul.plait", {explored_text("")});
  if (options.target == kGpuDescription) options.target = "host";
  const Job job(options);
  check_bindings(job.module, job.bindings);
  job.check_size_names(job.declared());
  std::vector<std::string> names = job.module.schedules_of(job.kernel);
  names.insert(names.end(), {"auto", "naive"});
  const std::string schedule = options.schedules.empty() ? names[0] : options.schedules[0];
  if (std::ranges::count(names, schedule) == 0) {
    throw Error(ErrorKind::Schedule, fmt::format("{} has no schedule called {}", job.kernel, schedule), {},
                suggest(schedule, names, "its schedules are"));
  }
  return {{"kernel", job.kernel},
          {"schedule", schedule},
          {"sizes", Json::object(job.sizes)},
          {"bindings", Json::object(job.bindings)}};
}

}  // namespace

Reply explore_command(const Options& options) {
  ExplorerSettings settings{options.file, options.port, options.threads, {options.time_limit, options.memory_limit}};
  try {
    settings.opening = checked_choices(options);
  } catch (const Error& error) {
    // A mistake in the text can be mended in the page, but not a file in UTF-16, which has zero bytes.
    const bool has_choices =
        !options.kernel.empty() || options.schedules.size() + options.sizes.size() + options.settings.size() > 0;
    if (!error.where.file || has_choices || error.where.file->text.find('\0') != std::string::npos) throw;
  }
  settings.opening.emplace_back("target", options.target);
  serve_explorer(settings, [&](const std::string& address) {
    fmt::print("{}", options.json ? success_json({.fields = {{"url", address}}})
                                  : fmt::format("The explorer is at {}\nPress Ctrl-C to stop it.\n", address));
    std::fflush(stdout);
  });
  return {};
}

Reply explore_child_command(const Options& /*options*/) { return {.fields = answer_as_child()}; }

}  // namespace plait
