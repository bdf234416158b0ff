// The schedule explorer: a server for one page, and the child processes that answer the page's questions.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "support/json.h"

namespace plait {

// The hidden command that runs answer_as_child.
constexpr const char* kExplorerChild = "explore-child";

// A target that only the explorer has: a model, with no back end.
constexpr const char* kGpuDescription = "gpu-96k";

constexpr size_t kLargestText = 1 << 20;

struct ChildLimits {
  double seconds = 0;
  int64_t megabytes = 0;
};

struct ExplorerSettings {
  std::string file;  // empty for the built-in example
  int port = 0;      // 0 for any that is free
  int threads = 0;
  ChildLimits limits;
  Json::Object opening;  // the page's first choices
};

// Serves until the process ends. `announce` is given the page's address, token and all.
void serve_explorer(const ExplorerSettings& settings, const std::function<void(const std::string&)>& announce);

// The text of the file, or of the built-in example.
std::string explored_text(const std::string& file);

// Runs this program again to answer one question. Throws a limit error if it runs too long or dies.
std::string ask_child(const ExplorerSettings& settings, const Json& question);
// That program's side: reads the question from standard input.
Json::Object answer_as_child();

}  // namespace plait
