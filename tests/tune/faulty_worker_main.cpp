// A tuner's worker whose candidates fail in every way.
#include <unistd.h>

#include <csignal>

#include "tune/worker.h"

namespace plait {
namespace {

// Which fault it has depends on the schedule's T.
class Faulty final : public Executable {
 public:
  Faulty(const std::string& schedule, std::unique_ptr<Executable> sound)
      : t_(std::stoi(schedule.substr(schedule.rfind(' ')))), sound_(std::move(sound)) {
    if (t_ == 4) internal_error("the back end is broken");
    if (t_ == 5) std::raise(SIGABRT);
  }

  int call(void* const* arguments, plait_error* error) const override {
    const auto cells = [&](int i) {
      return static_cast<volatile float*>(static_cast<plait_array*>(arguments[i])->data);
    };
    if (t_ == 6) return PLAIT_OK;
    const int status = sound_->call(arguments, error);
    if (t_ == 7) cells(1)[39] = 0;
    if (t_ == 8) cells(0)[0] = 7;
    if (t_ == 9) cells(1)[40] = 0;
    if (t_ == 10) ::pause();
    for (int i = 0; t_ == 11 && i < 100; ++i) sound_->call(arguments, error);
    return status;
  }

 private:
  int t_;
  std::unique_ptr<Executable> sound_;
};

}  // namespace
}  // namespace plait

int main() {
  plait::serve_as_worker([](const std::string& schedule, plait::ProvedNests nests, const plait::Target& target) {
    plait::PassTimes times;
    return std::make_unique<plait::Faulty>(schedule, make_executable(std::move(nests), target, {}, times));
  });
}
