// The code behind one kernel of the C interface: a version for all sizes, and others for the shapes that calls bring.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "api/build.h"

namespace plait {

// Any number of threads may share one. A call that finds its code takes no lock.
class Versions {
 public:
  // With `most_shapes` above 0, or const arguments that may yet be bound, a schedule that is Plait's own choice is not
  // compiled until something needs it.
  Versions(Module module, BuildRequest request, std::vector<Target> targets, size_t most_shapes);

  // Only its signature and buffers count.
  [[nodiscard]] const Algorithm& algorithm() const { return algorithm_; }
  // The sizes that a call gives. Empty unless shapes get versions of their own.
  [[nodiscard]] const std::vector<const Size*>& varying() const { return varying_; }
  // Throws if this machine cannot run the code.
  void require_runnable() const;

  // `values` are those of varying(). Without them, the code is for all sizes.
  [[nodiscard]] const Executable& code_for(const std::vector<int64_t>& values);
  // For the bound form, the first half of such code. Null if that is the whole kernel.
  [[nodiscard]] const Executable* preparation_of(const Executable& code);
  [[nodiscard]] size_t most_codes() const { return shaped_.size() + 1; }
  // The form of this kernel that is bound to arguments with these sizes.
  [[nodiscard]] std::shared_ptr<Versions> bound(const SizeValues& sizes);
  // Of the version for all sizes.
  [[nodiscard]] const std::string& emit(const std::string& form);

  // The version for all sizes with counters of time, and the stage of each counter.
  struct Timed {
    std::unique_ptr<Executable> executable;
    std::vector<std::string> stages;
    std::mutex counting;
  };
  [[nodiscard]] Timed& timed();

 private:
  struct Version {
    Module module;  // it holds the schedule, which may be a stored winner
    BuildRequest request;
    Algorithm algorithm;
    std::unique_ptr<Executable> executable;
    std::optional<Build> build;  // for cached code, not made until something is emitted
    std::map<std::string, std::string> emitted;
  };
  struct Shaped {
    std::vector<int64_t> values;
    std::unique_ptr<Executable> executable;  // null if the version for all sizes serves
  };

  [[nodiscard]] Version compile(const SizeValues& sizes);
  [[nodiscard]] const Shaped* find(const std::vector<int64_t>& values) const;
  // These three need the lock.
  const Shaped* add(const std::vector<int64_t>& values);
  Version& general();
  Build& general_build(PassTimes& times);

  Module module_;
  BuildRequest request_;
  std::vector<Target> targets_;
  Algorithm algorithm_;
  bool is_deferred_ = false;
  std::vector<const Size*> varying_;
  std::mutex compiling_;
  std::optional<Version> general_;
  Timed timed_;
  std::atomic<const Executable*> general_code_ = nullptr;
  std::vector<Shaped> shaped_;  // never resized; the first `shapes_` are filled in
  std::atomic<size_t> shapes_ = 0;
  std::map<const Executable*, std::unique_ptr<Executable>> preparations_;
  std::map<SizeValues, std::weak_ptr<Versions>> bound_;
};

}  // namespace plait
