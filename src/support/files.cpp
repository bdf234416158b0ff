#include "support/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "support/descriptor.h"
#include "support/error.h"

namespace plait {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;
// Between two checks for Ctrl-C.
constexpr size_t kLongestWrite = size_t{1} << 24;
constexpr size_t kSmallestRead = size_t{1} << 16;

thread_local FileBatch* open_batch = nullptr;

[[noreturn]] void fail(std::string_view verb, const std::string& path, int code) {
  std::string hint;
  if (code == ENOENT) hint = verb == "read" ? "check the path" : "create its folder first";
  if (code == EISDIR) hint = "name a file, not a folder";
  throw Error(ErrorKind::Io, fmt::format("cannot {} {}: {}", verb, path, std::generic_category().message(code)), {},
              hint);
}

bool write_all(int descriptor, const std::vector<std::string_view>& pieces) {
  for (std::string_view rest : pieces) {
    while (!rest.empty()) {
      check_interrupt();
      const ssize_t written = ::write(descriptor, rest.data(), std::min(rest.size(), kLongestWrite));
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) rest.remove_prefix(written);
    }
  }
  return true;
}

// The descriptor that a link such as /dev/fd/1 stands for.
std::optional<int> own_descriptor(const fs::path& link) {
  std::error_code ignored;
  if (!fs::equivalent(link.parent_path(), "/proc/self/fd", ignored)) return std::nullopt;
  const std::string name = link.filename().string();
  int number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return number;
}

// Unlike fs::canonical, this follows a link to a file that does not exist yet, and stops at a descriptor.
fs::path follow_links(const std::string& path) {
  fs::path current = path;
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(current, not_a_link);
    if (not_a_link || own_descriptor(current)) return current;
    current = current.parent_path() / target;
  }
  fail("write", path, ELOOP);
}

// Creates a file beside `target`, and leaves its path in `temporary`.
int create_beside(const fs::path& target, fs::path& temporary) {
  static std::atomic<unsigned> serial = 0;
  int number = -1;
  do {
    temporary = target.parent_path() / fmt::format(".plait-{}-{}.tmp", ::getpid(), serial++);
    number = ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (number < 0 && errno == EEXIST);
  return number;
}

}  // namespace

bool has_extension(const std::string& path, std::string_view extension) {
  return llvm::StringRef(path).ends_with_insensitive(extension);
}

std::string read_file(const std::string& path, size_t most_bytes) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file.is_open() || ::fstat(file.number(), &status) != 0) fail("read", path, errno);
  const auto check_size = [&](size_t size) {
    if (size > most_bytes) throw Error(ErrorKind::Limit, fmt::format("{} holds more than {} bytes", path, most_bytes));
  };
  // The size is only a first guess: pipes report none, and files grow.
  const size_t expected = S_ISREG(status.st_mode) ? status.st_size : 0;
  check_size(expected);
  std::string bytes(expected + 1, '\0');
  size_t filled = 0;
  while (true) {
    if (filled == bytes.size()) bytes.resize(filled + std::max(kSmallestRead, std::min(filled, most_bytes - filled)));
    const ssize_t got = ::read(file.number(), bytes.data() + filled, bytes.size() - filled);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) fail("read", path, errno);
    if (got > 0) filled += got;
    check_size(filled);
  }
  bytes.resize(filled);
  return bytes;
}

void write_file(const std::string& path, const std::vector<std::string_view>& pieces) {
  const fs::path target = follow_links(path);
  // Standard output may be a regular file, which others go on writing at the descriptor's own offset.
  if (const std::optional<int> descriptor = own_descriptor(target)) {
    if (!write_all(*descriptor, pieces)) fail("write", path, errno);
    return;
  }
  struct stat status{};
  const bool exists = ::stat(target.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    Descriptor file(::open(target.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file.is_open() || !write_all(file.number(), pieces) || !file.close()) fail("write", path, errno);
    return;
  }
  // A rename would ignore that the file is read-only.
  if (exists && ::access(target.c_str(), W_OK) != 0) fail("write", path, errno);
  FileBatch own;
  fs::path temporary;
  Descriptor file(create_beside(target, temporary));
  if (!file.is_open()) fail("write", path, errno);
  own.prepared_.push_back({temporary, target});
  // A file system that has no modes refuses this, and then there is none to keep.
  if (exists) ::fchmod(file.number(), status.st_mode & 07777);
  if (!write_all(file.number(), pieces) || !file.close()) fail("write", path, errno);
  if (own.outer_ == nullptr) return own.commit();
  own.outer_->prepared_.push_back(own.prepared_[0]);
  own.prepared_.clear();
}

FileBatch::FileBatch() : outer_(std::exchange(open_batch, this)) {}

FileBatch::~FileBatch() {
  open_batch = outer_;
  for (const Prepared& file : prepared_) ::unlink(file.temporary.c_str());
}

void FileBatch::commit() {
  for (; !prepared_.empty(); prepared_.erase(prepared_.begin())) {
    const auto& [temporary, target] = prepared_[0];
    if (::rename(temporary.c_str(), target.c_str()) != 0) fail("write", target, errno);
  }
}

}  // namespace plait
