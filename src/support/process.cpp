#include "support/process.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "support/error.h"
#include "support/interrupts.h"

namespace plait {

Process::Process(Launch launch, const std::string& hint) : has_own_group_(launch.has_own_group) {
  std::vector<char*> words;
  for (std::string& word : launch.command) words.push_back(word.data());
  words.push_back(nullptr);
  std::string folder = "TMPDIR=" + launch.temporary_folder;
  std::vector<char*> variables;
  if (!launch.temporary_folder.empty()) variables.push_back(folder.data());
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (launch.temporary_folder.empty() || !std::string_view(*variable).starts_with("TMPDIR="))
      variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const auto& [theirs, ours] : launch.descriptors) posix_spawn_file_actions_adddup2(&files, ours, theirs);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, has_own_group_ ? POSIX_SPAWN_SETPGROUP : 0);
  const int failure = posix_spawnp(&id_, words[0], &files, &attributes, words.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (failure != 0)
    throw Error(ErrorKind::Target, fmt::format("cannot run {}: {}", words[0], std::generic_category().message(failure)),
                {}, hint);
}

int Process::wait() {
  check_interrupt();
  while (::waitpid(id_, &status_, 0) < 0 && errno == EINTR) check_interrupt();
  id_ = 0;
  return status_;
}

int Process::stop() {
  if (id_ == 0) return status_;
  ::kill(has_own_group_ ? -id_ : id_, SIGKILL);
  while (::waitpid(id_, &status_, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
  return status_;
}

void settle_as_child() {
  // Its parent kills its whole group, which its own children must therefore stay in.
  catch_interrupts(false);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  // closefrom needs glibc 2.34.
  std::vector<int> descriptors;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored))
    descriptors.push_back(std::stoi(entry.path().filename()));
  for (const int descriptor : descriptors) {
    if (descriptor > STDERR_FILENO) ::close(descriptor);
  }
}

std::string own_binary() {
  Dl_info symbol{};
  link_map* object = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&own_binary), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  std::error_code ignored;
  return std::filesystem::canonical(*object->l_name != '\0' ? object->l_name : "/proc/self/exe", ignored);
}

}  // namespace plait
