// Where the compiler's own time goes.
#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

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
    double seconds = 0;
  };

  // Runs `work` and adds its time to `pass`, even if it throws.
  template <typename Work>
  auto measure(const std::string& pass, const Work& work) {
    const Timing timing{*this, pass};
    return work();
  }
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  struct Timing {
    PassTimes& times;
    const std::string& pass;
    Stopwatch watch;
    ~Timing() { times.add(pass, watch.seconds()); }
  };

  void add(const std::string& pass, double seconds) {
    const auto found = std::ranges::find(entries_, pass, &Entry::pass);
    (found == entries_.end() ? entries_.emplace_back(Entry{pass}) : *found).seconds += seconds;
  }

  std::vector<Entry> entries_;
};

}  // namespace plait
