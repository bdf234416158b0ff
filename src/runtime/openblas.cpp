#include "runtime/openblas.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "runtime/loaded_libraries.h"
#include "support/profile.h"

namespace plait {
namespace {

// Our own calls keep the workers awake too. A rest that is longer than their spinning shows whether the program does.
constexpr double kSecondsOfALoan = 2;
constexpr double kSecondsOfRest = 0.15;
constexpr double kSecondsBetweenLooks = 0.005;
constexpr double kMostShareOfLooking = 0.003;

struct Blas {
  // Runs a function on the caller and on count - 1 workers at once, each with its own argument.
  int (*run)(int count, void (*function)(void*), void* arguments, int stride) = nullptr;
  const int* threads = nullptr;
  void* const* own_dispatcher = nullptr;  // if the program has set one, the jobs may not run at once
  pid_t worker = 0;                       // one of them, once it has been asked for
  double resting_until = 0;

  [[nodiscard]] bool can_lend(int size) const {
    return run != nullptr && threads != nullptr && size <= *threads &&
           (own_dispatcher == nullptr || *own_dispatcher == nullptr);
  }
};

struct BlasJob {
  Pool::Work work;
  void* data;
  int number;
  int size;
};

// R if it is running or waiting for a core; nothing if it has ended.
char state_of(pid_t thread) {
  std::string line;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), line);
  return line.empty() ? '\0' : line.at(line.rfind(')') + 2);
}

std::set<pid_t> busy_strangers(const Pool& own) {
  std::set<pid_t> threads;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    const pid_t thread = std::stoi(entry.path().filename());
    if (thread != ::syscall(SYS_gettid) && !own.has_worker(thread) && state_of(thread) == 'R') threads.insert(thread);
  }
  return threads;
}

void ask_for_worker(Blas& blas) {
  std::array<pid_t, 2> threads{};
  const auto tell = [](void* thread) { *static_cast<pid_t*>(thread) = static_cast<pid_t>(::syscall(SYS_gettid)); };
  blas.run(2, tell, threads.data(), sizeof(pid_t));
  blas.worker = threads[1];
}

class Lender {
 public:
  Blas* lending(int size, Pool& own) {
    const double now = clock_.seconds();
    // After a pause they are asleep, unless the program has used them.
    if (now - std::exchange(last_call_, now) > kSecondsOfRest) lent_ = nullptr;
    if (lent_ != nullptr && now < loan_ends_) return lent_->can_lend(size) ? lent_ : nullptr;
    if (lent_ != nullptr) std::exchange(lent_, nullptr)->resting_until = now + kSecondsOfRest;
    if (now < next_look_ || !own.was_crowded()) return nullptr;
    lent_ = find_awake(size, own);
    loan_ends_ = now + kSecondsOfALoan;
    next_look_ = now + std::clamp((clock_.seconds() - now) / kMostShareOfLooking, kSecondsBetweenLooks, kSecondsOfRest);
    return lent_;
  }

  std::mutex mutex;

 private:
  Blas* find_awake(int size, const Pool& own) {
    if (const uint64_t count = libraries_ever_loaded(); std::exchange(loaded_, count) != count) {
      for (void* library : loaded_libraries({"libopenblas", "libscipy_openblas"})) {
        libraries_.try_emplace(library, reinterpret_cast<decltype(Blas::run)>(::dlsym(library, "gotoblas_pthread")),
                               static_cast<int*>(::dlsym(library, "blas_num_threads")),
                               static_cast<void**>(::dlsym(library, "openblas_threads_callback_")));
      }
    }
    for (auto& [library, blas] : libraries_) {
      const char state = blas.can_lend(size) && clock_.seconds() > blas.resting_until ? state_of(blas.worker) : 'S';
      if (state == 'R') return &blas;
      // Asking wakes the worker, so that waits until some thread is in the way.
      if (const auto busy = state == '\0' ? busy_strangers(own) : std::set<pid_t>(); !busy.empty()) {
        ask_for_worker(blas);
        if (busy.contains(blas.worker)) return &blas;
        blas.resting_until = clock_.seconds() + kSecondsOfRest;
      }
    }
    return nullptr;
  }

  Stopwatch clock_;
  std::map<void*, Blas> libraries_;
  uint64_t loaded_ = 0;
  Blas* lent_ = nullptr;
  double loan_ends_ = 0;
  double next_look_ = 0;
  double last_call_ = 0;
};

}  // namespace

bool run_on_openblas(Pool::Work work, void* data, int size, Pool& own) {
  static Lender lender;
  const std::unique_lock alone(lender.mutex, std::try_to_lock);
  if (!alone) return false;
  Blas* blas = lender.lending(size, own);
  if (blas == nullptr) return false;
  std::vector<BlasJob> jobs;
  for (int number = 0; number < size; ++number) jobs.push_back({work, data, number, size});
  const auto take = [](void* given) {
    const auto& job = *static_cast<BlasJob*>(given);
    job.work(job.data, job.number, job.size);
  };
  blas->run(size, take, jobs.data(), sizeof(BlasJob));
  return true;
}

}  // namespace plait
