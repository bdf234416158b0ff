#include "tune/worker.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>
#include <optional>

#include "runtime/threads.h"
#include "tune/wire.h"

namespace plait {
namespace {

constexpr int kChildSocket = 3;
constexpr int kTickMs = 50;
constexpr size_t kLargestMessage = size_t{1} << 28;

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
  if (!receive_bytes(socket, reinterpret_cast<char*>(&header), sizeof(header)) || header.bytes > kLargestMessage)
    return false;
  text.resize(header.bytes);
  return receive_bytes(socket, text.data(), text.size());
}

// Ticks are counted in place of reading a clock, so that time spent suspended does not count.
bool speaks_within(int socket, double seconds) {
  pollfd watched{socket, POLLIN, 0};
  for (int64_t ticks = 0; static_cast<double>(ticks) * kTickMs < seconds * 1e3;) {
    const int ready = ::poll(&watched, 1, kTickMs);
    if (ready > 0) return true;
    if (ready == 0) ++ticks;
  }
  return false;
}

// The child keeps nothing of its host: no descriptor, no signal handler, and not its fate at Ctrl-C.
void leave_host(int socket) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, signal == SIGINT ? SIG_IGN : SIG_DFL);
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::dup2(socket, kChildSocket);
  ::closefrom(kChildSocket + 1);
}

void serve(const std::string& setup, const CandidateLoader& loader) noexcept {
  const auto listener = [](Activity phase, double most_seconds) {
    send_message(kChildSocket, {.kind = Header::Kind::Activity, .phase = phase, .most_seconds = most_seconds});
  };
  const auto fail = [](ErrorKind kind, const std::string& message, const std::string& hint) {
    send_message(kChildSocket, {.kind = Header::Kind::Error, .error = kind}, message + '\0' + hint);
  };
  try {
    Track track(setup_from(setup), listener, loader);
    Header header;
    for (std::string heat; receive_message(kChildSocket, header, heat);)
      send_message(kChildSocket, {}, to_line(track.run(heat_from(heat))));
  } catch (const Error& error) {
    fail(error.kind, error.message, error.hint);
  } catch (const std::bad_alloc&) {
    ::raise(SIGABRT);
  } catch (const std::exception& error) {
    fail(ErrorKind::Internal, error.what(), "");
  }
}

std::string ending_of(int status) {
  return WIFSIGNALED(status) ? fmt::format("signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)))
                             : "an exit";
}

}  // namespace

Worker::Worker(std::string setup, CandidateLoader loader) : setup_(std::move(setup)), loader_(std::move(loader)) {}

void Worker::start() {
  std::array<int, 2> ends = {-1, -1};
  end_worker_threads();
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) process_ = ::fork();
  if (process_ == 0) {
    ::close(ends[0]);
    leave_host(ends[1]);
    serve(setup_, loader_);
    ::_exit(0);
  }
  const int code = errno;
  ::close(ends[1]);
  socket_ = ends[0];
  if (process_ > 0) return;
  stop();
  throw Error(ErrorKind::Limit, "cannot start a worker process: " + std::generic_category().message(code));
}

int Worker::stop() {
  int status = 0;
  if (process_ > 0) {
    ::kill(process_, SIGKILL);
    while (::waitpid(process_, &status, 0) < 0 && errno == EINTR) {
    }
  }
  if (socket_ >= 0) ::close(socket_);
  process_ = socket_ = -1;
  return status;
}

std::string Worker::run(const std::string& heat) {
  if (process_ < 0 && !in_process_) {
    Setup setup = setup_from(setup_);
    if (const Gpu::Driver driver = target_named(setup.target).gpu.driver;
        driver == Gpu::Driver::Cuda || driver == Gpu::Driver::Hip)
      in_process_ = std::make_unique<Track>(std::move(setup), [](Activity, double) {}, loader_);
  }
  if (in_process_) return to_line(in_process_->run(heat_from(heat)));
  const size_t count = heat_from(heat).schedules.size();
  // An idle worker has nothing to say, unless it has been killed; that is no candidate's fault.
  if (pollfd idle{socket_, POLLIN, 0}; socket_ >= 0 && ::poll(&idle, 1, 0) > 0) stop();
  if (process_ < 0) start();
  send_message(socket_, {}, heat);
  Header last;
  Trial spoilt;
  for (std::string text;;) {
    if (!speaks_within(socket_, last.most_seconds)) {
      stop();
      spoilt.outcome = Outcome::TimedOut;
      spoilt.detail = fmt::format("it {} for more than {:.1f} s", last.phase == Activity::Running ? "ran" : "compiled",
                                  last.most_seconds);
      break;
    }
    Header header;
    if (!receive_message(socket_, header, text)) {
      spoilt.outcome = last.phase == Activity::Running ? Outcome::Crashed : Outcome::Failed;
      spoilt.detail = "the worker ended with " + ending_of(stop());
      if (last.phase != Activity::Preparing) break;
      throw Error(ErrorKind::Limit, spoilt.detail + " before it had measured anything", {},
                  "it holds four copies of the arguments, so memory may be short; plait run shows whether auto works");
    }
    if (header.kind == Header::Kind::Error) {
      stop();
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
