// A process that measures, so that no candidate can crash or hang the tuner.
#pragma once

#include <optional>
#include <string>

#include "support/descriptor.h"
#include "support/process.h"
#include "support/temporary_folder.h"
#include "tune/measure.h"

namespace plait {

// The hidden command that runs serve_as_worker, which talks through the socket that is its standard input.
constexpr const char* kWorkerCommand = "tuning-worker";
void serve_as_worker(const CandidateLoader& loader = {}) noexcept;

// It speaks the text of tune/wire.h, so that it can stand on another machine.
class Worker {
 public:
  // `program` is by default the command that was installed with this code.
  explicit Worker(std::string setup, std::string program = "");

  // A heat to its trials. The process is started when it is needed, and again after a candidate has spoilt it.
  // Throws if the workload itself cannot be measured.
  std::string run(const std::string& heat);

 private:
  void start();
  // Returns the process's status.
  int stop();
  std::string answer_to(const std::string& heat);

  std::string setup_;
  std::string program_;
  std::optional<TemporaryFolder> folder_;
  std::optional<Descriptor> socket_;
  std::optional<Process> process_;
};

}  // namespace plait
