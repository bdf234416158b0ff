#include "cli/bundle.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "support/files.h"

namespace plait {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kBundleVersion = 1;

// Each file's place under the deepest folder that holds them all, so that the imports still find each other.
std::vector<fs::path> relative_paths(const Module& module) {
  std::vector<fs::path> paths;
  for (const auto& file : module.files) paths.push_back(fs::absolute(file->path).lexically_normal());
  fs::path root = paths[0].parent_path();
  for (const fs::path& path : paths) {
    while (*path.lexically_relative(root).begin() == "..") root = root.parent_path();
  }
  for (fs::path& path : paths) path = "source" / path.lexically_relative(root);
  return paths;
}

}  // namespace

Bundle::Bundle(const Job& job) : folder_(job.options.bundle) {
  while (folder_.size() > 1 && folder_.ends_with('/')) folder_.pop_back();
  std::error_code failure;
  if (fs::exists(folder_, failure) && !(fs::is_directory(folder_, failure) && fs::is_empty(folder_, failure)))
    throw Error(ErrorKind::Io, folder_ + " exists already, and a bundle replaces nothing", {},
                "name a new or empty folder");
  const std::vector<fs::path> paths = relative_paths(job.module);
  for (size_t i = 0; i < paths.size(); ++i) add(paths[i].string(), job.module.files[i]->text);
  const Options& options = job.options;
  Json::Object settings = {{"format", "plait-bundle"},
                           {"version", kBundleVersion},
                           {"compiler", PLAIT_VERSION},
                           {"file", paths[0].string()},
                           {"kernel", job.kernel},
                           {"schedules", Json::list(job.schedule_names())},
                           {"sizes", Json::object(job.sizes)},
                           {"dynamic", options.dynamic},
                           {"bindings", Json::object(job.bindings)},
                           {"inputs", Json::list(options.inputs)},
                           {"target", job.target.name},
                           {"threads", job.target.threads},
                           {"input_ring", options.input_ring},
                           {"seconds", options.seconds}};
  if (options.batch > 0) settings.emplace_back("batch", options.batch);
  if (options.registers > 0) settings.emplace_back("registers", options.registers);
  add("settings.json", json_text(settings, true) + "\n");
}

void Bundle::write() const {
  const fs::path partial = fmt::format("{}.{}.partial", folder_, ::getpid());
  const InterruptScope removed_first;
  std::error_code ignored;
  try {
    for (const auto& [name, contents] : files_) {
      fs::create_directories((partial / name).parent_path());
      write_file(partial / name, {contents});
    }
    fs::rename(partial, folder_);
  } catch (const fs::filesystem_error& failure) {
    fs::remove_all(partial, ignored);
    throw Error(ErrorKind::Io, fmt::format("cannot write the bundle {}: {}", folder_, failure.code().message()));
  } catch (...) {
    fs::remove_all(partial, ignored);
    throw;
  }
}

}  // namespace plait
