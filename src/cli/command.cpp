#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <span>

#include "api/private.h"
#include "cli/job.h"
#include "report/describe.h"
#include "report/report.h"
#include "support/float_mode.h"
#include "tune/worker.h"

namespace plait {
namespace {

enum ExitStatus : uint8_t { kDone, kFault, kWrongUsage };

Reply perform(const Options& options) {
  static const std::map<std::string, Reply (*)(Job&)> kCommands = {
      {"check", check_command}, {"show", show_command},       {"run", run_command},
      {"test", test_command},   {"compile", compile_command}, {"bench", bench_command}};
  if (options.perform) return options.perform(options);
  Job job(options);
  Reply reply = kCommands.at(options.command)(job);
  reply.fields.insert(reply.fields.begin(), {"kernel", job.kernel});
  if (options.time_passes) {
    const Json compiler = describe_compiler(job.times, true);
    reply.text += "\n" + compiler_text(compiler);
    Json::Object seconds;
    for (const PassTimes::Entry& entry : job.times.entries()) seconds.emplace_back(entry.pass, entry.seconds);
    reply.fields.insert(reply.fields.end(), {{"passes_s", seconds}, {"compiler", compiler}});
  }
  return reply;
}

bool print(std::FILE* stream, const std::string& text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
}

int fail(const Error& error, std::string_view kind, bool json, ExitStatus status) {
  json ? print(stdout, failure_json(error, kind)) : print(stderr, error.render(wants_colour(STDERR_FILENO)));
  return status;
}

bool owes_json = false;

// An OpenMP runtime that cannot start its threads ends the process, as other libraries may.
void explain_early_exit() {
  if (!owes_json) return;
  fail({ErrorKind::Limit,
        "a library ended the process, as OpenMP does when it cannot start its threads",
        {},
        "standard error has its reason; try fewer --threads"},
       "limit", true, kFault);
}

int run(int count, const char* const* words) {
  // Wrong usage is reported before there are any options.
  bool json = std::ranges::count(std::span(words, count), std::string_view("--json")) > 0;
  try {
    const auto options = parse_options(count, words);
    if (!options) return kDone;
    owes_json = json = options->json;
    const Reply reply = perform(*options);
    if (print(stdout, json ? success_json(reply) : reply.text)) return kDone;
    return fail({ErrorKind::Io, "standard output cannot be written"}, "io", false, kFault);
  } catch (const UsageError& error) {
    const std::string hint = error.hint.empty() ? "plait COMMAND --help lists the options" : error.hint;
    return fail({ErrorKind::Input, error.message, {}, hint}, "usage", json, kWrongUsage);
  } catch (const Error& error) {
    return fail(error, to_string(error.kind), json, kFault);
  } catch (const Interrupted&) {
    return fail({ErrorKind::Limit, "interrupted before anything was measured"}, "limit", json, kFault);
  } catch (const std::bad_alloc&) {
    return fail({ErrorKind::Limit, "there is not enough memory"}, "limit", json, kFault);
  } catch (const std::exception& error) {
    return fail(
        {ErrorKind::Internal, error.what(), {}, "this is a bug in Plait; please report it with the file and command"},
        "internal", json, kFault);
  }
}

}  // namespace
}  // namespace plait

int plait_private_main(int count, char** words) {
  const plait::DefaultFloatMode mode;
  plait::catch_interrupts();
  if (count == 2 && std::string_view(words[1]) == plait::kWorkerCommand) return plait::serve_as_worker(), 0;
  std::atexit(plait::explain_early_exit);
  const int status = plait::run(count, words);
  plait::owes_json = false;
  return status;
}
