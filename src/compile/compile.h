// The driver: text to an algorithm, directives to a proved nest, and that to callable code.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/directive.h"
#include "lang/elaborate.h"
#include "lower/lower.h"
#include "runtime/arguments.h"

namespace plait {

// Elaborates a kernel, and proves that it has no undefined behaviour.
Algorithm checked_algorithm(const Module& module, const std::string& kernel, const SizeValues& known,
                            const Bindings& bindings, PassTimes& times);

// A proved nest for each variant of a schedule, with the condition under which it runs.
using ProvedNests = std::vector<std::pair<Expr, Nest>>;
// If it `blames`, which costs more proofs, a refusal points at the directive at fault.
ProvedNests prove_schedule(const Algorithm& algorithm, const std::vector<Variant>& variants, PassTimes& times,
                           bool blames = true);

// Named counts, such as "spills" or "shared_bytes".
using Figures = std::vector<std::pair<std::string, int64_t>>;

// A kernel that this process can call, from any number of threads at once.
class Executable {
 public:
  Executable() = default;
  virtual ~Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // One pointer for each parameter: to its plait_array or to its value. Returns what the kernel does.
  virtual int call(void* const* arguments, plait_error* error) const = 0;
  // The counters of a profiling build.
  [[nodiscard]] virtual int64_t* counters() const { return nullptr; }
  // What an emulator counted in the last call.
  [[nodiscard]] virtual Figures emulated_counts() const { return {}; }
  // How long a device worked in the last call on host arrays, apart from copying those.
  [[nodiscard]] virtual std::optional<double> device_seconds() const { return std::nullopt; }
};

std::unique_ptr<Executable> make_executable(ProvedNests nests, const Target& target, const LowerOptions& options,
                                            PassTimes& times);

// Arguments laid out for Executable::call, so that repeated calls cost nothing more. It shares their memory.
class PackedArguments {
 public:
  PackedArguments(const Signature& signature, Arguments arguments);
  PackedArguments(const PackedArguments&) = delete;
  PackedArguments& operator=(const PackedArguments&) = delete;

  // Throws what the kernel reports.
  void call(const Executable& executable) const;

 private:
  Arguments arguments_;
  std::vector<plait_array> views_;
  std::vector<void*> pointers_;
};

// What a kernel's failure says, as an error to throw.
Error kernel_error(int status, const plait_error& error);

}  // namespace plait
