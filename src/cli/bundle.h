// A folder that keeps all the evidence of one benchmark.
#pragma once

#include <string>
#include <vector>

#include "cli/job.h"

namespace plait {

class Bundle {
 public:
  // Starts with the job's source and settings. Throws at once if the folder holds anything already.
  explicit Bundle(const Job& job);

  void add(std::string name, std::string contents) { files_.emplace_back(std::move(name), std::move(contents)); }
  // The folder appears whole or not at all.
  void write() const;

 private:
  std::string folder_;
  std::vector<std::pair<std::string, std::string>> files_;
};

}  // namespace plait
