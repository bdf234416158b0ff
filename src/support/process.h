// Another program, run as a child.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

namespace plait {

class Process {
 public:
  struct Launch {
    std::vector<std::string> command;
    std::map<int, int> descriptors;  // each of the child's, and the one of ours that it copies
    std::string temporary_folder;    // its TMPDIR, so that it leaves nothing behind if it is killed
    bool has_own_group = true;       // what it starts then ends with it, and the terminal's Ctrl-C does not reach it
  };

  // Throws a target error with `hint` if it cannot be started.
  Process(Launch launch, const std::string& hint);
  ~Process() { stop(); }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // Both return its status, as waitpid gives it.
  int wait();
  int stop();

 private:
  pid_t id_ = 0;
  bool has_own_group_;
  int status_ = 0;
};

// For a child of Plait's own: it ends with its parent, leaves no core, and closes the files that it was not given.
void settle_as_child();

// The library or program that holds this code.
std::string own_binary();

}  // namespace plait
