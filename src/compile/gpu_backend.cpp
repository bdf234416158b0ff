#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <sstream>

#include "backend/gpu/host.h"
#include "backend/gpu/resources.h"
#include "backend/llvm/device_code.h"
#include "backend/simt/emulator.h"
#include "backend/source/opencl.h"
#include "compile/backend.h"
#include "compile/gpu_executable.h"
#include "ir/print.h"

namespace plait {
namespace {

using Driver = Gpu::Driver;

constexpr const char* kSymbol = "plait_kernel";

// What the target's driver loads.
std::string image_of(const GpuProgram& program, const Target& target, const std::string& symbol, PassTimes& times) {
  if (target.gpu.driver == Driver::Hip) {
    const std::string object = generate_device_code(program, target, symbol, CodeFormat::Object, times);
    return times.measure("link", [&] { return link_hsaco(object); });
  }
  std::string text;
  std::istringstream description(describe_launches(program, symbol));
  for (std::string line; std::getline(description, line);) text += "// " + line + "\n";
  return text + (target.gpu.driver == Driver::OpenCl
                     ? generate_opencl(program, symbol)
                     : generate_device_code(program, target, symbol, CodeFormat::Assembly, times));
}

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(GpuProgram program, const Target& target, PassTimes& times) : program_(std::move(program)) {
    const Driver driver = target.gpu.driver;
    if (driver == Driver::Emulator) {
      code_ = std::make_unique<simt::EmulatedCode>(program_, target);
      return;
    }
    const auto load = driver == Driver::Cuda ? cuda_code : driver == Driver::Hip ? hip_code : opencl_code;
    code_ = load(image_of(program_, target, kSymbol, times), kSymbol);
  }

  int call(void* const* arguments, plait_error* error) const override {
    double seconds = 0;
    const int status = run_on_device(program_, *code_, arguments, error, seconds);
    seconds_ = seconds;
    return status;
  }

  [[nodiscard]] std::optional<double> device_seconds() const override { return seconds_.load(); }

  [[nodiscard]] Figures emulated_counts() const override {
    const auto* emulated = dynamic_cast<const simt::EmulatedCode*>(code_.get());
    return emulated != nullptr ? emulated->counts() : Figures();
  }

 private:
  GpuProgram program_;
  std::unique_ptr<DeviceCode> code_;
  mutable std::atomic<double> seconds_ = 0;
};

std::string layouts_text(const GpuProgram& program) {
  std::string text;
  for (const LayoutNote& note : program.layouts) text += fmt::format("{}: {}\n", plain_name(note.buffer), note.text);
  return text.empty() ? "No tile is swizzled, or spread over registers by a linear map.\n" : text;
}

class GpuBackend final : public Backend {
 public:
  std::unique_ptr<Executable> load(ProvedNests nests, const Target& target, const LowerOptions& options,
                                   PassTimes& times) const override {
    return load_gpu_program(lower_for_gpu(std::move(nests), target, options, times), target, times);
  }

  std::string show(ProvedNests nests, const Target& target, const std::string& view, const std::string& symbol,
                   PassTimes& times) const override {
    std::vector<std::string> views = gpu_pass_names();
    const bool is_pass = std::ranges::count(views, view) > 0;
    views.insert(views.end(), {"layouts", "host"});
    if (target.gpu.driver != Driver::Emulator) views.emplace_back("asm");
    if (!target.cpu.empty()) views.emplace_back("llvm");
    require_view(target, view, views);
    const GpuProgram program = lower_for_gpu(std::move(nests), target, {.stop_after = is_pass ? view : ""}, times);
    if (is_pass) return to_string(program.host);
    if (view == "layouts") return layouts_text(program);
    if (view == "host") return launch_list(program, symbol);
    if (target.cpu.empty()) return image_of(program, target, symbol, times);
    return generate_device_code(program, target, symbol, view == "asm" ? CodeFormat::Assembly : CodeFormat::LlvmIr,
                                times);
  }

  std::string file(const ProvedNests& nests, const Target& target, const std::string& extension,
                   const std::string& symbol, PassTimes& times) const override {
    if (extension != plainest_form(target)) return Backend::file(nests, target, extension, symbol, times);
    return image_of(lower_for_gpu(nests, target, {}, times), target, symbol, times);
  }

  Figures figures(const ProvedNests& nests, const Target& target, PassTimes& times) const override {
    return resources_of(lower_for_gpu(nests, target, {}, times), target, times);
  }
};

}  // namespace

std::unique_ptr<Executable> load_gpu_program(GpuProgram program, const Target& target, PassTimes& times) {
  return std::make_unique<GpuExecutable>(std::move(program), target, times);
}

const Backend& gpu_backend() {
  static const GpuBackend kBackend;
  return kBackend;
}

}  // namespace plait
