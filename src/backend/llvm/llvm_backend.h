// Machine code through LLVM. This header shows none of LLVM.
#pragma once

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

// An object file, linked into this process.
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
