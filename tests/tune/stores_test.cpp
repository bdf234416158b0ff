// The code cache and the records.
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <random>
#include <set>

#include "compile/code_cache.h"
#include "compile/fingerprint.h"
#include "support/files.h"
#include "support/temporary_folder.h"
#include "testing/errors.h"
#include "tune/records.h"

namespace plait {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class Cache : public ::testing::Test {
 protected:
  [[nodiscard]] CodeCache open(int64_t most_bytes = 1000000) const {
    return {home / "cache", home / "data", most_bytes};
  }
  [[nodiscard]] std::string path_of(const std::string& key) const { return home / ("cache/" + key + ".code"); }

  TemporaryFolder home;
};

TEST_F(Cache, NoFlippedBitOrCutIsLoaded) {
  const CodeCache cache = open();
  cache.store("k", "label", "code");
  ASSERT_EQ(cache.find("k"), "code");
  const std::string sound = read_file(path_of("k"), 1000);
  for (size_t at = 0; at < sound.size(); ++at) {
    std::string flipped = sound;
    flipped[at] = static_cast<char>(flipped[at] ^ (1 << (at % 8)));
    for (const std::string& damaged : {flipped, sound.substr(0, at)}) {
      write_file(path_of("k"), {damaged});
      EXPECT_EQ(cache.find("k"), std::nullopt) << at;
      EXPECT_EQ(read_file(home / "cache/k.aside", 1000), damaged);
    }
  }
  EXPECT_EQ(cache.counts().hits, 1);
  EXPECT_EQ(cache.counts().set_aside, 2 * std::ssize(sound));
}

TEST_F(Cache, ARenamedOrForeignEntryIsSetAside) {
  open().store("k", "label", "code");
  fs::copy(path_of("k"), path_of("other"));
  CodeCache(home / "cache", home / "another secret", 1000).store("forged", "label", "code");
  std::map<std::string, std::string> faults;
  for (const CodeCache::Entry& entry : open().verify()) faults[entry.key] = entry.fault;
  EXPECT_EQ(faults, (decltype(faults){{"k", ""}, {"other", "it was renamed"}, {"forged", "its digest is wrong"}}));
  EXPECT_EQ(open().list().size(), 1);
}

TEST_F(Cache, AFolderOrSecretThatOthersCouldReachIsNotTrusted) {
  for (const char* exposed : {"cache", "data/cache-secret"}) {
    open().store("k", "label", "code");
    ASSERT_EQ(open().find("k"), "code");
    fs::permissions(home / exposed, fs::perms::all);
    EXPECT_EQ(open().find("k"), std::nullopt);
    EXPECT_EQ(fs::status(home / exposed).permissions() & fs::perms::others_all, fs::perms::none);
  }
  // Only the superuser can give a folder away.
  if (::chown((home / "cache").c_str(), ::geteuid() + 1, -1) == 0) EXPECT_THAT(open().why_off(), HasSubstr("alone"));
}

TEST_F(Cache, TheCapRemovesWhatWasUsedLongestAgo) {
  const CodeCache cache = open(4000);
  auto used = fs::file_time_type::clock::now() - std::chrono::hours(1);
  for (const char* key : {"a", "b", "c"}) {
    cache.store(key, "label", std::string(1000, 'x'));
    fs::last_write_time(path_of(key), used += std::chrono::minutes(1));
  }
  ASSERT_TRUE(cache.find("a"));
  cache.store("d", "label", std::string(1000, 'x'));
  cache.store("huge", "label", std::string(5000, 'x'));
  std::set<std::string> kept;
  for (const CodeCache::Entry& entry : cache.list()) kept.insert(entry.key);
  EXPECT_EQ(kept, (std::set<std::string>{"a", "c", "d"}));
}

Algorithm declared(const std::string& text, const SizeValues& sizes = {}) {
  const Module module = parse_module(text);
  return elaborate(module, module.kernel("k"), sizes, {});
}

const std::string kKernel = "kernel k(a: f32[N]) -> (b: f32[N]) { b[i] = a[i] * 2 }";

TEST(Keys, CodeDependsOnEachPartAndOnNothingElse) {
  const Target host = target_named("host", 1);
  const auto key = [&](const std::string& text, const SizeValues& sizes = {}) {
    return code_key(declared(text, sizes), nullptr, host, {});
  };
  EXPECT_EQ(key(kKernel), key("# a comment\nkernel other(x: f32[M]) -> (y: f32[M]) { y[j] = x[j] }\n" + kKernel));
  const std::vector<Variant> naive(1);
  const std::vector<Variant> threaded = {{.directives = {{"b", "parallel", {{"i"}}}}}};
  const std::string gather = "kernel k(a: f32[N], at: i32[N]) -> (b: f32[N]) { b[i] = a[at[i]] }";
  const std::vector<std::string> keys = {
      key(kKernel),
      key(kKernel, {{"N", 4}}),
      key(kKernel, {{"N", 5}}),
      key("kernel k(a: f32[N]) -> (b: f32[N]) { b[i] = a[i] * 3 }"),
      key("kernel k(a: f64[N]) -> (b: f64[N]) { b[i] = a[i] * 2 }"),
      key("kernel k(a: f32[N]) -> (b: f32[N]) { numerics relaxed; b[i] = a[i] * 2 }"),
      key("kernel k(a: f32[N]) -> (b: f32[N]) { require N > 1; b[i] = a[i] * 2 }"),
      key(gather),
      key("\n" + gather),  // its error names the line
      code_key(declared(kKernel), &naive, host, {}),
      code_key(declared(kKernel), &threaded, host, {}),
      code_key(declared(kKernel), nullptr, host, {.sanitize = true}),
      code_key(declared(kKernel), nullptr, target_named("host", 2), {}),
      code_key(declared(kKernel), nullptr, target_named("aarch64", 1), {})};
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), keys.size());
}

Record record_of(const std::string& schedule) {
  static const Key kKey = key_of(declared(kKernel, {{"N", 8}}), target_named("host", 1));
  return {kKey,
          false,
          {.schedule = schedule, .choices = {{"T", 4}}, .features = {0, 0.5}, .seconds = 1e-6, .auto_seconds = 2e-6}};
}

TEST(Keys, ChangingAnyPartMissesTheRecord) {
  Records records(":memory:");
  const Record record = record_of("'); DROP TABLE records; --");
  records.add(record);
  ASSERT_EQ(records.find(record.key).at(0).trial.schedule, record.trial.schedule);
  for (const auto& [name, part] : kKeyParts) {
    Key changed = record.key;
    changed.*part += "x";
    // Another compiler's records are found, to be tried again; the command's tests show that they are not believed.
    EXPECT_EQ(records.find(changed).size(), part == &Key::compiler ? 1 : 0) << name;
  }
}

TEST(Records, TextGoesOutAndComesBackWholeOrNotAtAll) {
  Records first(":memory:");
  first.add(record_of("one\n"));
  first.add(record_of("two\n"));
  const std::string text = first.export_text();
  Records second(":memory:");
  EXPECT_THAT([&] { second.import_text(text.substr(0, text.size() - 9), "cut"); },
              fails_with(ErrorKind::Input, "cut:3:"));
  EXPECT_THAT([&] { second.import_text(R"({"format": "plait-records", "version": 2})"); },
              fails_with(ErrorKind::Input, "reads version 1"));
  EXPECT_THAT([&] { second.import_text(text + R"({"winner": 1})"); },
              fails_with(ErrorKind::Input, "winner is missing"));
  EXPECT_THAT([&] { second.import_text(""); }, fails_with(ErrorKind::Input, ":1: this is not a tuning record"));
  EXPECT_EQ(second.import_text(text + text), 2);
  EXPECT_EQ(second.import_text(text), 0);
  EXPECT_EQ(second.export_text(), text);
}

// Adds records as fast as it can, and tells of each once it is committed.
[[noreturn]] void write_until_killed(const std::string& path, int first, int told) {
  try {
    Records records(path);
    for (int number = first;; ++number) {
      records.add(record_of(std::to_string(number)));
      if (::write(told, &number, sizeof(number)) < 0) ::_exit(1);
    }
  } catch (const Error&) {
    ::_exit(1);
  }
}

TEST(Records, AHundredKillsAmongFourWritersLoseNothingThatWasCommitted) {
  const TemporaryFolder home;
  const Key key = record_of("").key;
  std::array<int, 2> told{};
  ASSERT_EQ(::pipe(told.data()), 0);
  std::mt19937 random(1);
  std::vector<pid_t> writers;
  for (int turn = 0; turn < 100 || !writers.empty(); ++turn) {
    if (turn < 100) writers.push_back(::fork());
    ASSERT_GE(writers.back(), 0);
    if (writers.back() == 0) write_until_killed(home / "records", turn * 100000, told[1]);
    if (turn < 3) continue;
    ::usleep(random() % 20000);
    std::swap(writers[random() % writers.size()], writers.back());
    ::kill(writers.back(), SIGKILL);
    int status = 0;
    ::waitpid(writers.back(), &status, 0);
    EXPECT_TRUE(WIFSIGNALED(status)) << "a writer failed";
    writers.pop_back();
  }
  ::close(told[1]);
  std::set<std::string> stored;
  for (const Record& record : Records(home / "records").find(key)) stored.insert(record.trial.schedule);
  int committed = 0;
  for (int number = 0; ::read(told[0], &number, sizeof(number)) > 0; ++committed)
    EXPECT_TRUE(stored.contains(std::to_string(number))) << number;
  ::close(told[0]);
  EXPECT_GT(committed, 0);
}

}  // namespace
}  // namespace plait
