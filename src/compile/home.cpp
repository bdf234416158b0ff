#include "compile/home.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>

namespace plait {
namespace {

// The specification ignores relative paths.
std::string xdg_folder(const char* variable, const std::string& in_home) {
  if (const std::string chosen = environment_variable(variable); chosen.starts_with('/')) return chosen + "/plait";
  const std::string home = environment_variable("HOME");
  return home.starts_with('/') ? home + "/" + in_home + "/plait" : "";
}

}  // namespace

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string cache_folder() { return xdg_folder("XDG_CACHE_HOME", ".cache"); }
std::string data_folder() { return xdg_folder("XDG_DATA_HOME", ".local/share"); }

bool make_private_folder(const std::string& path) {
  const auto make = [&] { return ::mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST; };
  if (make()) return true;
  const size_t slash = path.rfind('/');
  return errno == ENOENT && slash != std::string::npos && make_private_folder(path.substr(0, slash)) && make();
}

}  // namespace plait
