// A process that measures, so that no candidate can crash or hang the tuner.
#pragma once

#include <sys/types.h>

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
  // Throws if the workload itself cannot be measured.
  std::string run(const std::string& heat);

 private:
  void start();
  // Returns the process's status.
  int stop();

  std::string setup_;
  CandidateLoader loader_;
  pid_t process_ = -1;
  int socket_ = -1;
};

}  // namespace plait
