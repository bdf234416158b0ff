// A process that measures, so that no candidate can crash or hang the tuner.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "tune/measure.h"

namespace plait {

// It speaks the text of tune/wire.h, so that it can stand on another machine.
class Worker {
 public:
  explicit Worker(std::string setup, CandidateLoader loader = {});
  ~Worker() { stop(); }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // A heat to its trials. The process is forked when it is needed, and again after a candidate has spoilt it.
  // Throws if the workload itself cannot be measured. A child cannot use a CUDA or HIP driver that its parent has
  // started, so those targets are measured in this process.
  std::string run(const std::string& heat);

 private:
  void start();
  // Returns the process's status.
  int stop();

  std::string setup_;
  CandidateLoader loader_;
  std::unique_ptr<Track> in_process_;
  pid_t process_ = -1;
  int socket_ = -1;
};

}  // namespace plait
