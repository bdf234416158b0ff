// What the command line says.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/reply.h"

namespace plait {

struct Options {
  std::string command;
  std::function<Reply(const Options&)> perform;  // set by the commands that keep their own flags
  std::string file;
  std::string kernel;
  std::vector<std::string> schedules;
  std::vector<std::string> settings;  // these four are lists of NAME=VALUE
  std::vector<std::string> sizes;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string target = "host";
  int threads = 0;
  int registers = 0;
  bool dynamic = false;
  bool json = false;
  bool time_passes = false;
  std::string report;
  bool report_detail = false;

  // check
  bool symbolic = false;

  // show
  std::string ir;
  bool assembly = false;
  bool dependences = false;
  bool model = false;
  bool layouts = false;
  bool schedule_text = false;
  bool candidates = false;

  // run
  bool check = false;
  bool sanitize = false;
  bool profile = false;

  // compile
  std::string output;
  std::string targets;
  std::string symbol;
  std::string depfile;

  // bench
  int batch = 0;
  int input_ring = 1;
  double seconds = 1;
  std::string bundle;

  // report diff
  std::string other_report;
  bool force = false;

  // explore
  int port = 0;
  double time_limit = 20;
  int memory_limit = 4096;
};

// A command line that makes no sense, whatever the files hold.
struct UsageError {
  std::string message;
  std::string hint;  // empty for the way to the help
};

// The NAME=VALUE words of a flag. Throws a UsageError.
std::vector<std::pair<std::string, std::string>> pairs_of(const std::vector<std::string>& words,
                                                          const std::string& flag);

// Nothing if the command line asked only for help or the version, which is then printed.
std::optional<Options> parse_options(int count, const char* const* words);

}  // namespace plait
