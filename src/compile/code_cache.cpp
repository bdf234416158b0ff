// An entry is lines of text and then the code: the format, a keyed digest of all else, its key, the processor, a label.
#include "compile/code_cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <sstream>

#include "backend/llvm/identity.h"
#include "compile/fingerprint.h"
#include "compile/home.h"
#include "support/error.h"
#include "support/files.h"

namespace plait {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormat = "plait-code 1\n";
constexpr std::string_view kCountsFormat = "plait-counts-1";
constexpr size_t kCountsBytes = 128;
constexpr size_t kLargestEntry = size_t{1} << 28;
constexpr uint32_t kUsualMegabytes = 512;
constexpr std::string_view kOtherProcessor = "it is for another processor";

struct File {
  fs::path path;
  int64_t bytes = 0;
  std::pair<int64_t, int64_t> used;
};

// Entries, those set aside, and what a killed writer left; the most recently used first.
std::vector<File> files_in(const std::string& folder) {
  std::vector<File> files;
  std::error_code failure;
  for (fs::directory_iterator at(folder, failure); !failure && at != fs::directory_iterator(); at.increment(failure)) {
    const fs::path kind = at->path().extension();
    struct stat status{};
    if ((kind == ".code" || kind == ".aside" || kind == ".tmp") && ::lstat(at->path().c_str(), &status) == 0)
      files.push_back({at->path(), status.st_size, {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
  }
  std::ranges::sort(files, std::greater(), &File::used);
  return files;
}

bool is_private(const struct stat& status) {
  return status.st_uid == ::geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

// Of several processes that make one at once, the first wins. One that is damaged, or that others can read, is
// replaced.
std::string secret_in(const std::string& folder) {
  const std::string path = folder + "/cache-secret";
  struct stat status{};
  const bool exists = ::lstat(path.c_str(), &status) == 0;
  if (!exists || !S_ISREG(status.st_mode) || !is_private(status) || status.st_size != kSecretBytes) {
    std::string fresh(kSecretBytes, '\0');
    std::string temporary = path + "-XXXXXX";
    if (::getentropy(fresh.data(), fresh.size()) != 0 || !make_private_folder(folder)) return "";
    const int file = ::mkostemp(temporary.data(), O_CLOEXEC);
    if (file < 0) return "";
    const bool is_written = ::write(file, fresh.data(), fresh.size()) == std::ssize(fresh);
    ::close(file);
    const bool is_placed = is_written && (exists ? ::rename(temporary.c_str(), path.c_str()) == 0
                                                 : ::link(temporary.c_str(), path.c_str()) == 0 || errno == EEXIST);
    ::unlink(temporary.c_str());
    if (!is_placed) return "";
  }
  try {
    return read_file(path, kSecretBytes);
  } catch (const Error&) {
    return "";
  }
}

std::string take_line(std::string_view& text) {
  const std::string line(text.substr(0, text.find('\n')));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

}  // namespace

CodeCache CodeCache::of_user() {
  const std::string given = environment_variable("PLAIT_CACHE_MB");
  uint32_t megabytes = kUsualMegabytes;
  const auto [end, status] = std::from_chars(given.data(), given.data() + given.size(), megabytes);
  if (!given.empty() && (status != std::errc() || end != given.data() + given.size()))
    throw Error(ErrorKind::Input, fmt::format("PLAIT_CACHE_MB is '{}', not a whole number of megabytes", given), {},
                "0 turns the cache off");
  return {cache_folder(), data_folder(), int64_t{megabytes} * 1000000};
}

CodeCache::CodeCache(std::string folder, const std::string& secret_folder, int64_t most_bytes)
    : folder_(std::move(folder)), most_bytes_(most_bytes) {
  why_off_ = open(secret_folder);
}

std::string CodeCache::open(const std::string& secret_folder) {
  if (most_bytes_ == 0) return "PLAIT_CACHE_MB is 0";
  if (folder_.empty() || secret_folder.empty()) return "HOME is not set";
  if (build_id().empty()) return "Plait was linked without a build id";
  struct stat status{};
  if (!make_private_folder(folder_) || ::stat(folder_.c_str(), &status) != 0 || !S_ISDIR(status.st_mode))
    return folder_ + " cannot be made";
  if (!is_private(status)) {
    if (status.st_uid != ::geteuid() || ::chmod(folder_.c_str(), status.st_mode & S_IRWXU) != 0)
      return folder_ + " is not this user's alone";
    for (const File& file : files_in(folder_)) {
      if (file.path.extension() == ".code") set_aside(file.path.stem());
    }
  }
  secret_ = secret_in(secret_folder);
  return secret_.size() == kSecretBytes ? "" : "no secret can be kept in " + secret_folder;
}

std::string CodeCache::path_of(const std::string& key) const { return fmt::format("{}/{}.code", folder_, key); }

// What is checked is a copy in memory, and that same copy is loaded.
CodeCache::Entry CodeCache::read(const std::string& key, std::string& code) const {
  Entry entry{key};
  const auto faulty = [&](std::string_view fault) { return entry.fault = fault, entry; };
  struct stat status{};
  if (::lstat(path_of(key).c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return faulty("it is not a file");
  entry.bytes = status.st_size;
  std::string bytes;
  try {
    bytes = read_file(path_of(key), kLargestEntry);
  } catch (const Error&) {
    return faulty("it cannot be read");
  }
  if (!bytes.starts_with(kFormat)) return faulty("its format is unknown");
  std::string_view rest = std::string_view(bytes).substr(kFormat.size());
  const std::string digest = take_line(rest);
  if (digest != blake3_hex(std::string(kFormat).append(rest), secret_)) return faulty("its digest is wrong");
  if (take_line(rest) != key) return faulty("it was renamed");
  const std::string processor = take_line(rest);
  entry.label = take_line(rest);
  if (processor != host_processor()) return faulty(kOtherProcessor);
  code = rest;
  return entry;
}

void CodeCache::set_aside(const std::string& key) const {
  if (::rename(path_of(key).c_str(), fmt::format("{}/{}.aside", folder_, key).c_str()) == 0)
    add_to_counts({.set_aside = 1});
}

std::optional<std::string> CodeCache::find(const std::string& key) const {
  if (!why_off_.empty()) return std::nullopt;
  if (struct stat status{}; ::lstat(path_of(key).c_str(), &status) == 0) {
    if (std::string code; read(key, code).fault.empty()) {
      ::utimensat(AT_FDCWD, path_of(key).c_str(), nullptr, 0);
      add_to_counts({.hits = 1});
      return code;
    }
    set_aside(key);
  }
  add_to_counts({.misses = 1});
  return std::nullopt;
}

void CodeCache::store(const std::string& key, const std::string& label, const std::string& code) const {
  if (!why_off_.empty()) return;
  const std::string body = fmt::format("{}\n{}\n{}\n", key, host_processor(), label) + code;
  const auto bytes = static_cast<int64_t>(kFormat.size() + kDigestLetters + 1 + body.size());
  if (bytes > most_bytes_) return;
  try {
    write_file(path_of(key), {kFormat, blake3_hex(std::string(kFormat) + body, secret_), "\n", body});
  } catch (const Error&) {
    return;
  }
  add_to_counts({.bytes = bytes});
}

int64_t CodeCache::shrink_to(int64_t bytes) const {
  int64_t seen = 0;
  int64_t kept = 0;
  for (const File& file : files_in(folder_)) {
    seen += file.bytes;
    if (seen <= bytes || ::unlink(file.path.c_str()) != 0) kept += file.bytes;
  }
  return kept;
}

// The running total spares most writers a look at every file.
CodeCache::Counts CodeCache::add_to_counts(const Counts& more) const {
  const std::string path = folder_ + "/counts";
  int file = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
  if (file < 0) file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
  // A process that is stopped while it holds the lock must not stop the others.
  for (int tries = 0; tries < 100 && ::flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries)
    ::usleep(500);
  std::string text(kCountsBytes, '\0');
  text.resize(std::max<ssize_t>(::pread(file, text.data(), text.size(), 0), 0));
  std::istringstream words(text);
  Counts counts;
  std::string format;
  words >> format >> counts.hits >> counts.misses >> counts.set_aside >> counts.bytes;
  const bool is_sound = words && format == kCountsFormat;
  if (!is_sound) counts = {};
  counts = {counts.hits + more.hits, counts.misses + more.misses, counts.set_aside + more.set_aside,
            counts.bytes + more.bytes};
  if (!is_sound) counts.bytes = shrink_to(INT64_MAX);
  if (more.bytes > 0 && counts.bytes > most_bytes_)
    counts.bytes = shrink_to(std::max(most_bytes_ / 10 * 9, more.bytes));
  text = fmt::format("{} {} {} {} {}\n", kCountsFormat, counts.hits, counts.misses, counts.set_aside, counts.bytes);
  text.resize(kCountsBytes, ' ');
  [[maybe_unused]] const ssize_t written = ::pwrite(file, text.data(), text.size(), 0);
  ::close(file);
  return counts;
}

std::vector<CodeCache::Entry> CodeCache::list() const {
  std::vector<Entry> entries;
  std::string code;
  for (const File& file : why_off_.empty() ? files_in(folder_) : std::vector<File>()) {
    if (file.path.extension() == ".code") entries.push_back(read(file.path.stem(), code));
  }
  return entries;
}

std::vector<CodeCache::Entry> CodeCache::verify() const {
  std::vector<Entry> entries = list();
  // Machines may share a home.
  std::erase_if(entries, [](const Entry& entry) { return entry.fault == kOtherProcessor; });
  for (const Entry& entry : entries) {
    if (!entry.fault.empty()) set_aside(entry.key);
  }
  return entries;
}

int64_t CodeCache::clear() const {
  if (folder_.empty()) return 0;
  int64_t removed = 0;
  const auto refuse = [&](const std::string& path) {
    throw Error(ErrorKind::Io,
                fmt::format("cannot clear the cache: {}: {}", path, std::generic_category().message(errno)), {},
                "make that folder writable, or set XDG_CACHE_HOME to another");
  };
  if (::access(folder_.c_str(), R_OK | X_OK) != 0 && errno == EACCES) refuse(folder_);
  for (const File& file : files_in(folder_)) {
    if (::unlink(file.path.c_str()) != 0 && errno != ENOENT) refuse(file.path);
    removed += file.path.extension() == ".code" ? 1 : 0;
  }
  ::unlink((folder_ + "/counts").c_str());
  return removed;
}

}  // namespace plait
