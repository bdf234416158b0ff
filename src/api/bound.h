// The const arguments of a bound kernel, and what has been computed from them.
#pragma once

#include <deque>
#include <span>

#include "api/versions.h"

namespace plait {

// Where the elements of a const array lie, in row-major order, if its own memory does not hold them.
struct FilePlace {
  int descriptor = -1;
  int64_t offset = 0;
};
using FilePlaces = std::map<std::string, FilePlace>;

// Any number of threads may share one.
class Bound {
 public:
  // `arguments` has a pointer for each parameter of `plain`, but only the const ones are read. They are copied.
  Bound(Versions& plain, std::span<const void* const> arguments, const FilePlaces& files = {});

  [[nodiscard]] const std::shared_ptr<Versions>& versions() const { return versions_; }
  // Null for a parameter that is not const.
  [[nodiscard]] const void* argument(size_t index) const { return pointers_[index]; }
  // The argument that `code` takes after the kernel's own, which its first use prepares. Null if it takes none.
  const int64_t* block_for(const Executable& code);

 private:
  struct Prepared {
    const Executable* code = nullptr;
    std::optional<Array> block;
    int64_t address = 0;
  };

  class Preparation;

  [[nodiscard]] const Prepared* find(const Executable& code) const;
  void prepare(const Executable& code, const std::function<void(Preparation&)>& work);

  Arguments copies_;
  std::deque<plait_array> views_;
  std::vector<const void*> pointers_;
  std::shared_ptr<Versions> versions_;
  std::mutex preparing_;
  std::vector<Prepared> prepared_;  // never resized; the first `count_` are filled in
  std::atomic<size_t> count_ = 0;
};

}  // namespace plait
