#include "support/files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "support/temporary_folder.h"
#include "testing/errors.h"

namespace plait {
namespace {

namespace fs = std::filesystem;

class Files : public testing::Test {
 protected:
  TemporaryFolder folder;
  std::string path = folder / "file";
};

TEST_F(Files, PiecesReplaceTheOldText) {
  write_file(path, {"something longer"});
  write_file(path, {"ab", "", std::string_view("\0c", 2)});
  EXPECT_EQ(read_file(path, 4), std::string("ab\0c", 4));
  write_file(path, {});
  EXPECT_EQ(read_file(path, 0), "");
}

TEST_F(Files, ErrorsNameTheCause) {
  write_file(path, {"12345"});
  fs::create_symlink("loop", folder / "loop");
  EXPECT_THAT([&] { read_file(path, 4); }, fails_with(ErrorKind::Limit, "more than 4 bytes"));
  EXPECT_THAT([&] { read_file("/dev/zero", 100'000); }, fails_with(ErrorKind::Limit, "more than 100000 bytes"));
  EXPECT_THAT([&] { read_file(folder / "none", 4); }, fails_with(ErrorKind::Io, "none: No such file"));
  EXPECT_THAT([&] { read_file(folder.path(), 4); }, fails_with(ErrorKind::Io, "Is a directory"));
  EXPECT_THAT([&] { write_file(folder / "none/file", {}); }, fails_with(ErrorKind::Io, "create its folder"));
  EXPECT_THAT([&] { write_file(folder.path(), {}); }, fails_with(ErrorKind::Io, "Is a directory"));
  EXPECT_THAT([&] { write_file(folder / "loop", {}); }, fails_with(ErrorKind::Io, "symbolic links"));
}

TEST_F(Files, ABatchReplacesAllOfItsFilesOrNone) {
  const auto write_both = [&](const std::string& second) {
    FileBatch batch;
    write_file(path, {"new"});
    write_file(second, {"new"});
    batch.commit();
  };
  write_file(path, {"old"});
  EXPECT_THAT([&] { write_both(folder / "none/file"); }, fails_with(ErrorKind::Io, "create its folder"));
  EXPECT_EQ(read_file(path, 3), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
  write_both(folder / "second");
  EXPECT_EQ(read_file(path, 3) + read_file(folder / "second", 3), "newnew");
}

TEST_F(Files, AFailedWriteLeavesOnlyTheOldFile) {
  write_file(path, {"old"});
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{4, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const bool refused =
      testing::Value([&] { write_file(path, {"too long"}); }, fails_with(ErrorKind::Io, "File too large"));
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(refused);
  EXPECT_EQ(read_file(path, 100), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST_F(Files, KeepsTheMode) {
  write_file(path, {"old"});
  fs::permissions(path, fs::perms::owner_all);
  write_file(path, {"new"});
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
}

TEST_F(Files, FollowsLinksWhetherOrNotTheTargetExists) {
  fs::create_symlink("file", folder / "link");
  for (const char* text : {"first", "second"}) {
    write_file(folder / "link", {text});
    EXPECT_TRUE(fs::is_symlink(folder / "link"));
    EXPECT_EQ(read_file(path, 100), text);
  }
}

TEST_F(Files, StreamsThroughAPipe) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const std::string text(300'000, 'x');
  const std::jthread writer([&] { write_file(path, {text}); });
  EXPECT_EQ(read_file(path, text.size()), text);
  EXPECT_TRUE(fs::is_fifo(path));
}

TEST_F(Files, ADescriptorKeepsItsPlaceInARegularFile) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT, 0600);
  ASSERT_EQ(write(descriptor, "a", 1), 1);
  write_file("/dev/fd/" + std::to_string(descriptor), {"b"});
  ASSERT_EQ(write(descriptor, "c", 1), 1);
  close(descriptor);
  EXPECT_EQ(read_file(path, 100), "abc");
}

}  // namespace
}  // namespace plait
