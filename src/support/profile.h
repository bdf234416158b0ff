// Where the compiler's own time goes.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/interrupts.h"

namespace plait {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

class PassTimes {
 public:
  struct Entry {
    std::string pass;
    double seconds = 0;           // not counting the passes inside it
    int64_t peak_growth = 0;      // the bytes by which it raised the process's peak memory, if `detailed`
    std::optional<int64_t> size;  // of the code that it left: expression nodes and statements, or LLVM instructions
  };

  // Runs `work` and adds its time to `pass`, even if it throws.
  template <typename Work>
  auto measure(const std::string& pass, const Work& work) {
    check_interrupt();
    const Timing timing(this, pass);
    return work();
  }
  // The same for code that is handed no PassTimes: it counts for whichever is measuring on this thread, if any is.
  template <typename Work>
  static auto measure_apart(const std::string& pass, const Work& work) {
    const Timing timing(nullptr, pass);
    return work();
  }
  // `size` is called only if the profile is detailed. Sizes add up over a pass's runs.
  template <typename Size>
  void note_size(const std::string& pass, const Size& size) {
    if (!detailed) return;
    const auto more = static_cast<int64_t>(size());
    Entry& own = entry(pass);
    own.size = own.size.value_or(0) + more;
  }
  // Adds the passes of `others`, which ran side by side, as shares of the `seconds` that they took together.
  void add_shares(const std::vector<PassTimes>& others, double seconds);
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

  bool detailed = false;
  std::map<std::string, int64_t> counts;  // events, such as "cache_hits"

 private:
  class Timing {
   public:
    Timing(PassTimes* times, std::string pass);
    ~Timing();
    Timing(const Timing&) = delete;
    Timing& operator=(const Timing&) = delete;

    // Takes what a pass of `times` has used from this and the others around it.
    void exclude(const PassTimes* times, double seconds, int64_t growth);

   private:
    PassTimes* times_;
    Timing* outer_;
    Entry start_;  // with what the passes inside have taken added on
    Stopwatch watch_;
  };

  static Timing*& innermost();
  Entry& entry(const std::string& pass);

  std::vector<Entry> entries_;
};

}  // namespace plait
