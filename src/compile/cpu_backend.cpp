#include <fmt/format.h>

#include "backend/llvm/llvm_backend.h"
#include "backend/source/source_backend.h"
#include "compile/backend.h"
#include "compile/fingerprint.h"
#include "compile/native.h"
#include "ir/print.h"
#include "runtime/threads.h"

namespace plait {
namespace {

constexpr const char* kEntrySymbol = "plait_kernel";

template <typename Code>
class NativeExecutable final : public Executable {
 public:
  NativeExecutable(const std::string& object, bool counts)
      : code_(object),
        entry_(reinterpret_cast<Entry>(code_.address_of(std::string(kEntrySymbol) + "_packed"))),
        counters_(counts ? static_cast<int64_t*>(code_.address_of(std::string(kEntrySymbol) + "_counters")) : nullptr) {
  }

  int call(void* const* arguments, plait_error* error) const override {
    if constexpr (std::is_same_v<Code, LoadedLibrary>) {
      const OpenMpThreads threads(code_.openmp(), thread_count());
      return entry_(arguments, error);
    }
    return entry_(arguments, error);
  }
  [[nodiscard]] int64_t* counters() const override { return counters_; }

 private:
  using Entry = int (*)(void* const*, plait_error*);
  Code code_;
  Entry entry_;
  int64_t* counters_;
};

Nest lowered_for(ProvedNests nests, const Target& target, LowerOptions options, PassTimes& times) {
  options.keeps_groups = is_llvm_cpu(target);
  return lower(std::move(nests), target, options, times);
}

class CpuBackend final : public Backend {
 public:
  std::unique_ptr<Executable> load(ProvedNests nests, const Target& target, const LowerOptions& options,
                                   PassTimes& times) const override {
    if (!target.runs_here())
      throw Error(ErrorKind::Target, fmt::format("this machine cannot run code for {}", target.name), {},
                  "use --target host");
    const Nest lowered = lowered_for(std::move(nests), target, options, times);
    if (is_c(target)) {
      const std::string source = generate_c(lowered, kEntrySymbol) + packed_entry_in_c(lowered.signature, kEntrySymbol);
      const std::string library = times.measure("c compiler", [&] {
        return run_c_compiler(target, "kernel.c", source,
                              {"-O2", "-march=native", "-fopenmp", "-fPIC", "-shared", "-lm"});
      });
      return std::make_unique<NativeExecutable<LoadedLibrary>>(library, false);
    }
    const bool counts = any_statement(lowered.body, [](const Stmt& stmt) { return stmt.as<Count>() != nullptr; });
    const std::string object = generate_loadable(lowered, target, kEntrySymbol, times);
    return times.measure("load", [&] { return std::make_unique<NativeExecutable<LoadedCode>>(object, counts); });
  }

  std::string show(ProvedNests nests, const Target& target, const std::string& asked, const std::string& symbol,
                   PassTimes& times) const override {
    const std::string view = current_pass_name(asked);
    std::vector<std::string> views = pass_names();
    if (!is_c(target)) views.insert(views.end(), {"llvm", "asm"});
    require_view(target, view, views);
    const bool needs_llvm = view == "asm" || view == "llvm";
    const Nest lowered = lowered_for(std::move(nests), target, {.stop_after = needs_llvm ? "" : view}, times);
    return needs_llvm ? generate_code(lowered, target, symbol,
                                      view == "asm" ? CodeFormat::Assembly : CodeFormat::LlvmIr, times)
                      : to_string(lowered);
  }
};

}  // namespace

bool is_llvm_cpu(const Target& target) { return target.family == Family::Cpu && !is_c(target); }
bool is_native(const Target& target) { return is_llvm_cpu(target) && target.runs_here(); }

std::string native_object(ProvedNests nests, const Target& target, const LowerOptions& options, PassTimes& times,
                          const CodeCache* cache) {
  const Nest lowered = lowered_for(std::move(nests), target, options, times);
  const ObjectCache of_groups = [&](const std::string& module, const std::function<std::string()>& compile) {
    const std::string key = module_key(module, target);
    if (auto kept = cache->find(key)) return *std::move(kept);
    const std::string object = compile();
    cache->store(key, fmt::format("a group of {} for {}", lowered.signature.name, target.name), object);
    return object;
  };
  const bool is_kept = cache != nullptr && cache->why_off().empty();
  return generate_loadable(lowered, target, kEntrySymbol, times, is_kept ? of_groups : ObjectCache());
}

std::unique_ptr<Executable> load_native(const std::string& object, PassTimes& times) {
  return times.measure("load", [&] { return std::make_unique<NativeExecutable<LoadedCode>>(object, false); });
}

const Backend& cpu_backend() {
  static const CpuBackend kBackend;
  return kBackend;
}

}  // namespace plait
