#include "support/cores.h"

#include <llvm/Support/Threading.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <set>

namespace plait {
namespace {

// Where there is no quota, version 2 of control groups writes "max" and version 1 writes -1.
double quota_in(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : INT_MAX;
}

}  // namespace

int allowed_cores() {
  static const int kCores = static_cast<int>(llvm::hardware_concurrency().compute_thread_count());
  return kCores;
}

int usable_cores() {
  static const int kCores = std::min(allowed_cores(), cpu_quota());
  return kCores;
}

int cpu_quota(const std::string& root) {
  const std::string mounts = root + "/sys/fs/cgroup";
  std::set<std::string> folders = {mounts, mounts + "/cpu"};
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    for (std::filesystem::path group = path; group.has_relative_path(); group = group.parent_path())
      folders.insert(mounts + (controllers.empty() ? "" : "/cpu") + group.string());
  }
  double least = INT_MAX;
  for (const std::string& folder : folders) least = std::min(least, quota_in(folder));
  return static_cast<int>(std::ceil(least));
}

}  // namespace plait
