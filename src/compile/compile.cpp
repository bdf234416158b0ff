#include "compile/compile.h"

#include <fmt/format.h>

#include "backend/llvm/llvm_backend.h"
#include "backend/source/source_backend.h"
#include "poly/check_algorithm.h"
#include "schedule/judge.h"

namespace plait {
namespace {

constexpr const char* kSymbol = "plait_kernel";

template <typename Code>
class NativeExecutable final : public Executable {
 public:
  NativeExecutable(const std::string& object, bool counts)
      : code_(object),
        entry_(reinterpret_cast<Entry>(code_.address_of(std::string(kSymbol) + "_packed"))),
        counters_(counts ? static_cast<int64_t*>(code_.address_of(std::string(kSymbol) + "_counters")) : nullptr) {}

  int call(void* const* arguments, plait_error* error) const override { return entry_(arguments, error); }
  [[nodiscard]] int64_t* counters() const override { return counters_; }

 private:
  using Entry = int (*)(void* const*, plait_error*);
  Code code_;
  Entry entry_;
  int64_t* counters_;
};

}  // namespace

Algorithm checked_algorithm(const Module& module, const std::string& kernel, const SizeValues& known,
                            const Bindings& bindings, PassTimes& times) {
  Algorithm algorithm =
      times.measure("elaborate", [&] { return elaborate(module, module.kernel(kernel), known, bindings); });
  times.measure("check", [&] {
    prove_in_bounds(algorithm);
    prove_written(algorithm);
  });
  return algorithm;
}

ProvedNests prove_schedule(const Algorithm& algorithm, const std::vector<Variant>& variants, PassTimes& times) {
  ProvedNests nests;
  Algorithm narrowed = algorithm;
  std::vector<Requirement>& known = narrowed.signature.requirements;
  for (const Variant& variant : variants) {
    // A variant may rely on its own condition, and on the failure of those before it.
    known.push_back({variant.condition});
    try {
      nests.emplace_back(variant.condition, proved_nest(narrowed, variant.directives, times));
    } catch (const Error& refusal) {
      throw blame(refusal, narrowed, variant.directives);
    }
    known.back().condition = negate(variant.condition);
  }
  return nests;
}

std::unique_ptr<Executable> make_executable(ProvedNests nests, const Target& target, const LowerOptions& options,
                                            PassTimes& times) {
  if (!target.runs_here())
    throw Error(ErrorKind::Target, fmt::format("this machine cannot run code for {}", target.name), {},
                "use --target host");
  const Nest lowered = lower(std::move(nests), target, options, times);
  if (is_c(target)) {
    const std::string source = generate_c(lowered, kSymbol) + packed_entry_in_c(lowered.signature, kSymbol);
    const std::string library = times.measure("c compiler", [&] {
      return run_c_compiler(target, "kernel.c", source,
                            {"-O2", "-march=native", "-fopenmp", "-fPIC", "-shared", "-lm"});
    });
    return std::make_unique<NativeExecutable<LoadedLibrary>>(library, false);
  }
  const bool counts = any_statement(lowered.body, [](const Stmt& stmt) { return stmt.as<Count>() != nullptr; });
  const std::string object = generate_code(lowered, target, kSymbol, CodeFormat::Object, times);
  return times.measure("load", [&] { return std::make_unique<NativeExecutable<LoadedCode>>(object, counts); });
}

PackedArguments::PackedArguments(const Signature& signature, Arguments arguments) : arguments_(std::move(arguments)) {
  views_.reserve(signature.parameters.size());
  for (const Parameter& parameter : signature.parameters) {
    const bool is_array = parameter.kind == Parameter::Kind::Array;
    pointers_.push_back(is_array ? static_cast<void*>(&views_.emplace_back(arguments_.arrays.at(parameter.name).view()))
                                 : &arguments_.scalars.at(parameter.name));
  }
}

void PackedArguments::call(const Executable& executable) const {
  plait_error error{};
  if (const int status = executable.call(pointers_.data(), &error); status != PLAIT_OK)
    throw kernel_error(status, error);
}

Error kernel_error(int status, const plait_error& error) {
  const bool is_range = std::string_view(error.message).find("out of range") != std::string_view::npos;
  const std::string values = error.has_values == 0 ? ""
                                                   : fmt::format(" (found {}, expected {}{})", error.found,
                                                                 is_range ? "no more than " : "", error.expected);
  const bool is_our_fault = std::string_view(error.message).starts_with("sanitizer");
  return {status == PLAIT_OUT_OF_MEMORY ? ErrorKind::Limit
          : is_our_fault                ? ErrorKind::Internal
                                        : ErrorKind::Input,
          error.message + values};
}

}  // namespace plait
