// Each question has a process of its own, so that no text can hang the server or use up the machine's memory.
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <iostream>
#include <iterator>

#include "explore/explorer.h"
#include "explore/question.h"
#include "runtime/threads.h"
#include "support/descriptor.h"
#include "support/process.h"

namespace plait {
namespace {

constexpr size_t kLargestAnswer = 64 << 20;

// What the process has mapped so far. A sanitizer's shadow makes that terabytes.
rlim_t data_bytes() {
  std::array<rlim_t, 6> pages{};
  std::ifstream sizes("/proc/self/statm");
  for (rlim_t& count : pages) sizes >> count;
  return pages.back() * static_cast<rlim_t>(::sysconf(_SC_PAGESIZE));
}

// Whether the line ended in time. The child need not have finished leaving.
bool read_line(const Descriptor& from, double seconds, std::string& line) {
  const Stopwatch watch;
  std::array<char, 1 << 16> block{};
  while (!line.ends_with('\n') && line.size() < kLargestAnswer) {
    pollfd waiting{from.number(), POLLIN, 0};
    const double left = seconds - watch.seconds();
    if (left <= 0) return false;
    if (::poll(&waiting, 1, static_cast<int>(1e3 * left) + 1) <= 0) continue;
    const ssize_t count = ::read(from.number(), block.data(), block.size());
    if (count <= 0) break;
    line.append(block.data(), count);
  }
  return true;
}

}  // namespace

std::string ask_child(const ExplorerSettings& settings, const Json& question) {
  const ChildLimits& limits = settings.limits;
  const std::string input = json_text(Json::Object{
      {"file", settings.file}, {"threads", settings.threads}, {"megabytes", limits.megabytes}, {"question", question}});
  const Descriptor file(::memfd_create("question", MFD_CLOEXEC));
  std::array<int, 2> ends = {-1, -1};
  if (::pwrite(file.number(), input.data(), input.size(), 0) != std::ssize(input) ||
      ::pipe2(ends.data(), O_CLOEXEC) != 0)
    throw Error(ErrorKind::Io, "cannot pass the question to a child process");
  const Descriptor answers(ends[0]);
  Descriptor output(ends[1]);
  const Process child({.command = {"/proc/self/exe", kExplorerChild, "--json"},
                       .descriptors = {{STDIN_FILENO, file.number()}, {STDOUT_FILENO, output.number()}}},
                      "the limit on processes may be reached");
  output.close();
  std::string answer;
  const bool in_time = read_line(answers, limits.seconds, answer);
  if (!in_time)
    throw Error(ErrorKind::Limit, fmt::format("this takes longer than the limit of {} s", limits.seconds), {},
                "choose smaller sizes, or start the explorer with a larger --time-limit");
  if (!answer.ends_with('\n'))
    throw Error(ErrorKind::Limit,
                fmt::format("the child process ended early, perhaps at its limit of {} MB", limits.megabytes), {},
                "choose smaller sizes, or start the explorer with a larger --memory-limit");
  return answer;
}

Json::Object answer_as_child() {
  settle_as_child();
  const Json input = parse_json(std::string(std::istreambuf_iterator<char>(std::cin), {}));
  const rlim_t bytes = data_bytes() + static_cast<rlim_t>(input["megabytes"].number() * 1e6);
  const rlimit memory{bytes, bytes};
  // This fails only where the limit is lower already.
  ::setrlimit(RLIMIT_DATA, &memory);
  if (const auto threads = static_cast<int>(input["threads"].number()); threads > 0) set_thread_count(threads);
  return answer(input["file"].text(), input["question"]);
}

}  // namespace plait
