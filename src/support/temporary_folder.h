// A private folder that lasts as long as its object.
#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

#include "support/error.h"
#include "support/interrupts.h"

namespace plait {

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::error_code failure;
    path_ = std::filesystem::temp_directory_path(failure) / "plait-XXXXXX";
    if (!failure && ::mkdtemp(path_.data()) == nullptr) failure.assign(errno, std::generic_category());
    if (failure)
      throw Error(ErrorKind::Io, "cannot make a temporary folder: " + failure.message(), {},
                  "set TMPDIR to a folder that can be written");
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  InterruptScope removed_first_;
  std::string path_;
};

}  // namespace plait
