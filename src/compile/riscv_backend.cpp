#include <algorithm>
#include <mutex>

#include "backend/llvm/llvm_backend.h"
#include "backend/llvm/standalone.h"
#include "backend/riscv/emulator.h"
#include "backend/riscv/generate.h"
#include "backend/source/source_backend.h"
#include "compile/backend.h"
#include "ir/print.h"

namespace plait {
namespace {

class EmulatedExecutable final : public Executable {
 public:
  explicit EmulatedExecutable(riscv::Program program)
      : function_(std::move(program.function)), code_(std::move(program.code)) {}

  int call(void* const* arguments, plait_error* error) const override {
    riscv::Counts counts;
    const int status = riscv::run_code(function_, code_, arguments, error, counts);
    const std::scoped_lock lock(mutex_);
    counts_ = counts;
    return status;
  }

  [[nodiscard]] Figures emulated_counts() const override {
    const std::scoped_lock lock(mutex_);
    return {{"instructions", counts_.instructions},
            {"loads", counts_.loads},
            {"stores", counts_.stores},
            {"spills", counts_.spills},
            {"reloads", counts_.reloads}};
  }

 private:
  riscv::Function function_;
  riscv::Code code_;
  mutable std::mutex mutex_;
  mutable riscv::Counts counts_;
};

riscv::Program program_for(ProvedNests nests, const Target& target, const LowerOptions& options, PassTimes& times) {
  return riscv::generate(lower(std::move(nests), target, options, times), target.registers, times);
}

class RiscvBackend final : public Backend {
 public:
  std::unique_ptr<Executable> load(ProvedNests nests, const Target& target, const LowerOptions& options,
                                   PassTimes& times) const override {
    return std::make_unique<EmulatedExecutable>(program_for(std::move(nests), target, options, times));
  }

  std::string show(ProvedNests nests, const Target& target, const std::string& asked, const std::string& symbol,
                   PassTimes& times) const override {
    const std::string view = current_pass_name(asked);
    std::vector<std::string> views = pass_names();
    const bool is_pass = std::ranges::count(views, view) > 0;
    std::ranges::copy(riscv::step_names(), std::back_inserter(views));
    views.emplace_back("llvm");
    require_view(target, view, views);
    Nest lowered = lower(std::move(nests), target, {.stop_after = is_pass ? view : ""}, times);
    if (is_pass) return to_string(lowered);
    if (view != "llvm") return riscv::show_step(std::move(lowered), target.registers, view, symbol, times);
    // For comparison: what LLVM would be given for the same scalar, serial nest.
    riscv::split_lanes(lowered);
    return generate_code(lowered, target, symbol, CodeFormat::LlvmIr, times);
  }

  std::string file(const ProvedNests& nests, const Target& target, const std::string& extension,
                   const std::string& symbol, PassTimes& times) const override {
    if (extension != "o" && extension != "a" && extension != "so")
      return Backend::file(nests, target, extension, symbol, times);
    const riscv::Program program = program_for(nests, target, {}, times);
    std::string object =
        times.measure("riscv elf", [&] { return riscv::write_elf(program.function, program.code, symbol).bytes; });
    if (extension == "o") return object;
    return extension == "a" ? archive_of({object}, symbol + ".o")
                            : run_c_compiler(target, "kernel.o", object, {"-shared"});
  }

  Figures figures(const ProvedNests& nests, const Target& target, PassTimes& times) const override {
    const riscv::Program program = program_for(nests, target, {}, times);
    const std::vector<riscv::Value> written = program.function.written_registers();
    const auto used = [&](riscv::Bank bank) {
      return std::ranges::count_if(riscv::allocatable(bank, target.registers),
                                   [&](riscv::Value place) { return std::ranges::count(written, place) > 0; });
    };
    return {{"code_bytes", program.code.bytes()},
            {"frame_bytes", program.function.frame_bytes},
            {"spill_slots", program.function.slots},
            {"integer_registers", used(riscv::Bank::Integer)},
            {"float_registers", used(riscv::Bank::Float)}};
  }
};

}  // namespace

const Backend& riscv_backend() {
  static const RiscvBackend kBackend;
  return kBackend;
}

}  // namespace plait
