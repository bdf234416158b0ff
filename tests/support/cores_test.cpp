#include "support/cores.h"

#include <gtest/gtest.h>

#include <climits>
#include <map>

#include "support/files.h"
#include "support/temporary_folder.h"

namespace plait {
namespace {

int quota_with(const std::string& groups, std::map<std::string, std::string> files) {
  const TemporaryFolder root;
  files["../../../proc/self/cgroup"] = groups;
  for (const auto& [name, text] : files) {
    const auto path = std::filesystem::path(root / "sys/fs/cgroup/" + name).lexically_normal();
    std::filesystem::create_directories(path.parent_path());
    write_file(path, {text});
  }
  return cpu_quota(root.path());
}

TEST(Cores, AQuotaIsRoundedUpAndTheTightestCounts) {
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "150000 100000\n"}}), 2);
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "5000 100000\n"}}), 1);
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "max 100000\n"}}), INT_MAX);
  EXPECT_EQ(quota_with("0::/pod/a:b\n", {{"pod/cpu.max", "300000 100000\n"}, {"pod/a:b/cpu.max", "80000 10000\n"}}), 3);
  EXPECT_EQ(quota_with("", {}), INT_MAX);
}

TEST(Cores, TheOlderControlGroupsCountToo) {
  const std::string groups = "5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/\n";
  EXPECT_EQ(quota_with(groups, {{"cpu/job/cpu.cfs_quota_us", "400000\n"}, {"cpu/job/cpu.cfs_period_us", "100000\n"}}),
            4);
  // A container sees its own group at the top.
  EXPECT_EQ(quota_with(groups, {{"cpu/cpu.cfs_quota_us", "200000\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}), 2);
  EXPECT_EQ(quota_with(groups, {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}), INT_MAX);
}

}  // namespace
}  // namespace plait
