// An OpenMP runtime that another library has loaded: GNU's, LLVM's or Intel's, which all have GNU's entry points.
#pragma once

namespace plait {

struct OpenMp {
  // The one that a library from dlopen uses, which then stays loaded.
  static OpenMp of_library(void* library);
  // The one that the program shows to all, as PyTorch does, or else the last to be loaded.
  static const OpenMp& of_program();

  explicit operator bool() const { return parallel != nullptr; }
  // Ends this thread's workers.
  void pause() const;

  void (*parallel)(void (*work)(void*), void* data, unsigned threads, unsigned flags) = nullptr;
  int (*thread_number)() = nullptr;
  int (*team_size)() = nullptr;
  int (*most_threads)() = nullptr;
  void (*set_most_threads)(int) = nullptr;
  int (*pause_all)(int kind) = nullptr;
};

// While one lives, the runtime's parallel regions that this thread starts have so many threads.
class OpenMpThreads {
 public:
  OpenMpThreads(const OpenMp& runtime, int count) : runtime_(runtime), usual_(runtime ? runtime.most_threads() : 0) {
    if (runtime_) runtime_.set_most_threads(count);
  }
  ~OpenMpThreads() {
    if (runtime_) runtime_.set_most_threads(usual_);
  }
  OpenMpThreads(const OpenMpThreads&) = delete;
  OpenMpThreads& operator=(const OpenMpThreads&) = delete;

 private:
  OpenMp runtime_;
  int usual_;
};

}  // namespace plait
