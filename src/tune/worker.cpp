#include "tune/worker.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "compile/native.h"
#include "tune/wire.h"

namespace plait {
namespace {

constexpr int kTickMs = 50;

struct Header {
  enum class Kind : uint8_t { Text, Activity, Error } kind = Kind::Text;
  Activity phase = Activity::Preparing;
  ErrorKind error = ErrorKind::Internal;
  double most_seconds = INFINITY;
  size_t bytes = 0;
};

// The other side's death shows at the next read.
void send_message(int socket, Header header, const std::string& text = "") {
  header.bytes = text.size();
  const std::string message = std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + text;
  for (std::string_view rest = message; !rest.empty();) {
    const ssize_t sent = ::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) rest.remove_prefix(sent);
  }
}

bool receive_bytes(int socket, char* bytes, size_t count) {
  while (count > 0) {
    const ssize_t got = ::recv(socket, bytes, count, 0);
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    bytes += std::max<ssize_t>(got, 0);
    count -= std::max<ssize_t>(got, 0);
  }
  return true;
}

bool receive_message(int socket, Header& header, std::string& text) {
  if (!receive_bytes(socket, reinterpret_cast<char*>(&header), sizeof(header)) || header.bytes > physical_memory())
    return false;
  text.resize(header.bytes);
  return receive_bytes(socket, text.data(), text.size());
}

// Ticks are counted in place of reading a clock, so that time spent suspended does not count.
bool speaks_within(int socket, double seconds) {
  pollfd watched{socket, POLLIN, 0};
  for (int64_t ticks = 0; static_cast<double>(ticks) * kTickMs < seconds * 1e3;) {
    check_interrupt();
    const int ready = ::poll(&watched, 1, kTickMs);
    if (ready > 0) return true;
    if (ready == 0) ++ticks;
  }
  return false;
}

std::string ending_of(int status) {
  return WIFSIGNALED(status) ? fmt::format("signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)))
                             : "an exit";
}

// This code is in the command itself, in a library in the build folder, or in an installed library.
std::string installed_command() {
  const std::filesystem::path own = own_binary();
  std::error_code ignored;
  for (const char* place : {"plait", "bin/plait"}) {
    if (is_regular_file(own.parent_path() / place, ignored)) return own.parent_path() / place;
  }
  return (own.parent_path() / PLAIT_COMMAND_FROM_LIBRARY).lexically_normal();
}

}  // namespace

void serve_as_worker(const CandidateLoader& loader) noexcept {
  settle_as_child();
  const auto listener = [](Activity phase, double most_seconds) {
    send_message(STDIN_FILENO, {.kind = Header::Kind::Activity, .phase = phase, .most_seconds = most_seconds});
  };
  const auto fail = [](ErrorKind kind, const std::string& message, const std::string& hint) {
    send_message(STDIN_FILENO, {.kind = Header::Kind::Error, .error = kind}, message + '\0' + hint);
  };
  try {
    Header header;
    std::string setup;
    if (!receive_message(STDIN_FILENO, header, setup)) return;
    Track track(setup_from(setup), listener, loader);
    for (std::string heat; receive_message(STDIN_FILENO, header, heat);)
      send_message(STDIN_FILENO, {}, to_line(track.run(heat_from(heat))));
  } catch (const Error& error) {
    fail(error.kind, error.message, error.hint);
  } catch (const std::bad_alloc&) {
    ::raise(SIGABRT);
  } catch (const std::exception& error) {
    fail(ErrorKind::Internal, error.what(), "");
  }
}

Worker::Worker(std::string setup, std::string program)
    : setup_(std::move(setup)), program_(program.empty() ? installed_command() : std::move(program)) {}

void Worker::start() {
  // Only other targets run tools, which need files.
  if (!is_llvm_cpu(target_named(setup_from(setup_).target))) folder_.emplace();
  std::array<int, 2> ends = {-1, -1};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Error(ErrorKind::Limit, "cannot start a worker process: " + std::generic_category().message(errno));
  socket_.emplace(ends[0]);
  Descriptor theirs(ends[1]);
  process_.emplace(Process::Launch{.command = {program_, kWorkerCommand},
                                   .descriptors = {{STDIN_FILENO, theirs.number()}},
                                   .temporary_folder = folder_ ? folder_->path() : ""},
                   "trials run in the command plait, so install it along with the library");
  theirs.close();
  send_message(ends[0], {}, setup_);
}

int Worker::stop() {
  const int status = process_ ? process_->stop() : 0;
  process_.reset();
  socket_.reset();
  folder_.reset();
  return status;
}

std::string Worker::run(const std::string& heat) {
  try {
    return answer_to(heat);
  } catch (...) {
    stop();
    throw;
  }
}

std::string Worker::answer_to(const std::string& heat) {
  const size_t count = heat_from(heat).schedules.size();
  // An idle worker has nothing to say, unless it has been killed; that is no candidate's fault.
  if (pollfd idle{socket_ ? socket_->number() : -1, POLLIN, 0}; ::poll(&idle, 1, 0) > 0) stop();
  if (!process_) start();
  const int socket = socket_ ? socket_->number() : -1;
  send_message(socket, {}, heat);
  Header last;
  Trial spoilt;
  for (std::string text;;) {
    if (!speaks_within(socket, last.most_seconds)) {
      stop();
      spoilt.outcome = Outcome::TimedOut;
      spoilt.detail = fmt::format("it {} for more than {:.1f} s", last.phase == Activity::Running ? "ran" : "compiled",
                                  last.most_seconds);
      break;
    }
    Header header;
    if (!receive_message(socket, header, text)) {
      spoilt.outcome = last.phase == Activity::Running ? Outcome::Crashed : Outcome::Failed;
      spoilt.detail = "the worker ended with " + ending_of(stop());
      if (last.phase != Activity::Preparing) break;
      throw Error(ErrorKind::Limit, spoilt.detail + " before it had measured anything", {},
                  "it holds four copies of the arguments, so memory may be short; plait run shows whether auto works");
    }
    if (header.kind == Header::Kind::Error) {
      const size_t end = text.find('\0');
      throw Error(header.error, text.substr(0, end), {}, text.substr(end + 1));
    }
    if (header.kind == Header::Kind::Text) {
      // Wrong code may have written anywhere.
      if (std::ranges::count(trials_from(text), Outcome::Wrong, &Trial::outcome) > 0) stop();
      return text;
    }
    last = header;
  }
  return to_line(std::vector(count, spoilt));
}

}  // namespace plait
