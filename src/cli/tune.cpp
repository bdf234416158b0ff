#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <utility>

#include "cli/job.h"
#include "cli/tuning.h"
#include "tune/records.h"
#include "tune/tuner.h"

namespace plait {
namespace {

constexpr int kBarWidth = 30;
constexpr double kRedrawSeconds = 0.1;
constexpr const char* kClearLine = "\r\033[K";

// With a handler, Ctrl-C only ends the search, and the winner so far is still printed.
void outlive_interrupts() {
  std::signal(SIGINT, [](int /*signal*/) {});
}

// A name that comes again starts another shape, which keeps the sizes that it does not give.
std::vector<SizeValues> shapes_of(const Job& job) {
  std::vector<SizeValues> shapes(1);
  for (const std::string& word : job.options.sizes) {
    for (const auto& [name, size] : numbers_in(word)) {
      if (shapes.back().contains(name)) shapes.emplace_back();
      shapes.back()[name] = size;
    }
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    const SizeValues& earlier = i == 0 ? job.sizes : shapes[i - 1];
    shapes[i].insert(earlier.begin(), earlier.end());
  }
  return shapes;
}

TuneRequest request_from(const TuneFlags& flags) {
  TuneRequest request;
  try {
    request.set("budget", flags.budget);
    request.set("strategy", flags.strategy);
    request.set("seed", flags.seed);
    for (const std::string& bound : flags.at_most) request.set("at_most", bound);
    for (const std::string& bound : flags.at_least) request.set("at_least", bound);
  } catch (const Error& error) {
    throw UsageError{error.message};
  }
  return request;
}

// Standard error carries all but the winner, and wipes its bar however the search ends.
class Display {
 public:
  Display() = default;
  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;
  ~Display() { say(""); }

  void draw(double spent, int64_t trials, double speedup) {
    if (!is_terminal_ || (has_bar_ && since_drawn_.seconds() < kRedrawSeconds)) return;
    const int full = std::clamp(static_cast<int>(spent * kBarWidth), 0, kBarWidth);
    say(fmt::format("[{:<{}}] {} trials, best {:.2f}x auto", std::string(full, '#'), kBarWidth, trials, speedup));
    has_bar_ = true;
    since_drawn_ = {};
  }
  void say(const std::string& text) {
    std::fputs(((std::exchange(has_bar_, false) ? kClearLine : "") + text).c_str(), stderr);
  }

 private:
  bool is_terminal_ = ::isatty(STDERR_FILENO) != 0;
  bool has_bar_ = false;
  Stopwatch since_drawn_;
};

}  // namespace

Reply tune_command(const Options& options, const TuneFlags& flags) {
  TuneRequest request = request_from(flags);
  Job job(options);
  request.kernel = job.kernel;
  request.schedule = job.schedule_name();
  request.bindings = job.bindings;
  request.inputs = job.read_inputs();
  request.notes = job.input_notes;
  request.shapes = shapes_of(job);
  request.dynamic = options.dynamic;

  Display display;
  TuneHooks hooks;
  hooks.progress = [&](double spent, int64_t trials, double speedup) {
    display.draw(spent, trials, speedup);
    return true;
  };
  hooks.alarm = [&](const std::string& text) { display.say(text + "\n"); };
  outlive_interrupts();
  const Tuning tuning = tune(job.module, request, job.target, Records::user_path(), hooks);
  const char* use = tuning.is_stored
                        ? "It is stored, for run and the libraries to take. To ship it, paste it into the file.\n"
                        : "It is not stored. To use it, paste it into the file.\n";
  if (!options.json) display.say(summary_text(tuning) + use);
  return {tuning.schedule, summary_fields(tuning)};
}

}  // namespace plait
