#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <sstream>

#include "backend/source/source_backend.h"
#include "support/descriptor.h"
#include "support/files.h"
#include "support/process.h"

namespace plait {
namespace {

constexpr size_t kLargestOutput = size_t{1} << 30;
constexpr size_t kMostLogShown = 2000;
constexpr const char* kHint = "install gcc or clang with OpenMP, or set CC to a C compiler for this target";

std::vector<std::string> compiler_for(const Target& target) {
  const char* chosen = std::getenv("CC");
  std::istringstream text(chosen == nullptr ? "" : chosen);
  std::vector<std::string> words;
  for (std::string word; text >> word;) words.push_back(word);
  if (!words.empty()) return words;
  const std::string architecture = target.triple.substr(0, target.triple.find('-'));
  return {is_c(target) || target_named("host").triple == target.triple ? "cc" : architecture + "-linux-gnu-gcc"};
}

}  // namespace

bool run_tool(std::vector<std::string> command, const TemporaryFolder& folder) {
  const Descriptor log(::open((folder / "log").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  // Where nothing here would end it at Ctrl-C, it must share this process's fate.
  return Process({.command = std::move(command),
                  .descriptors = {{STDOUT_FILENO, log.number()}, {STDERR_FILENO, log.number()}},
                  .temporary_folder = folder.path(),
                  .has_own_group = is_interruptible},
                 kHint)
             .wait() == 0;
}

std::string run_c_compiler(const Target& target, const std::string& name, const std::string& contents,
                           const std::vector<std::string>& flags) {
  const TemporaryFolder folder;
  write_file(folder / name, {contents});
  std::vector<std::string> command = compiler_for(target);
  command.insert(command.end(), {folder / name, "-o", folder / "output"});
  command.insert(command.end(), flags.begin(), flags.end());
  if (!run_tool(command, folder)) {
    const std::string log = read_file(folder / "log", kLargestOutput).substr(0, kMostLogShown);
    throw Error(ErrorKind::Target, fmt::format("{} failed:\n{}", command[0], log), {}, kHint);
  }
  return read_file(folder / "output", kLargestOutput);
}

LoadedLibrary::LoadedLibrary(const std::string& bytes) {
  const TemporaryFolder folder;
  write_file(folder / "kernel.so", {bytes});
  handle_ = ::dlopen((folder / "kernel.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr)
    throw Error(ErrorKind::Target, fmt::format("cannot load the compiled C: {}", ::dlerror()), {},
                "set TMPDIR to a folder from which programs may run, and CC to a compiler for this machine");
  openmp_ = OpenMp::of_library(handle_);
}

LoadedLibrary::~LoadedLibrary() { ::dlclose(handle_); }

void* LoadedLibrary::address_of(const std::string& symbol) const {
  void* address = ::dlsym(handle_, symbol.c_str());
  if (address == nullptr) internal_error("the compiled C does not define " + symbol);
  return address;
}

}  // namespace plait
