// Machine code through LLVM. This header shows none of LLVM.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "ir/nest.h"
#include "support/profile.h"
#include "target/target.h"

namespace plait {

enum class CodeFormat : uint8_t { Object, Assembly, LlvmIr };

// Code for a lowered nest. It defines `symbol`, with the kernel ABI, and `symbol`_packed, which takes an array of
// pointers to the same arguments' values (an array's is its plait_array) and the error. A profiling build defines
// `symbol`_counters.
std::string generate_code(const Nest& nest, const Target& target, const std::string& symbol, CodeFormat format,
                          PassTimes& times);

// Gives the object file for a module, from its text: one that it has kept, or else what `compile` returns.
using ObjectCache = std::function<std::string(const std::string& module, const std::function<std::string()>& compile)>;

// The same for LoadedCode. If the kernel has groups, they are compiled side by side, into an archive of object files.
std::string generate_loadable(const Nest& nest, const Target& target, const std::string& symbol, PassTimes& times,
                              const ObjectCache& of_groups = {});

// An object file or an archive of them, linked into this process.
class LoadedCode {
 public:
  explicit LoadedCode(const std::string& object);
  ~LoadedCode();
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;

  [[nodiscard]] void* address_of(const std::string& symbol) const;

 private:
  struct Session;
  std::unique_ptr<Session> session_;
};

// Registers LLVM's targets, once.
void start_llvm();

}  // namespace plait
