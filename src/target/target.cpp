#include "target/target.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>

#include "runtime/device.h"
#include "runtime/threads.h"
#include "support/error.h"

namespace plait {
namespace {

constexpr const char* kX86 = "x86_64-unknown-linux-gnu";

Target gpu_target(const std::string& name, const Gpu& gpu, const std::string& cpu = "") {
  const bool is_cuda = gpu.driver == Gpu::Driver::Cuda;
  return {.name = name,
          .family = Family::Gpu,
          .triple = cpu.empty() ? ""
                    : is_cuda   ? "nvptx64-nvidia-cuda"
                                : "amdgcn-amd-amdhsa",
          .cpu = cpu,
          .cache_line_bytes = 128,
          .features = is_cuda ? "+ptx80" : "",
          .gpu = gpu};
}

Gpu radeon(Gpu::Driver driver) {
  return {.driver = driver,
          .matrix_unit = Gpu::MatrixUnit::Wmma,
          .has_async_copies = false,
          .most_along = {(int64_t{1} << 31) - 1, 65535, 65535, 1024, 1024, 1024},
          .shared_bytes = 64 << 10};
}

const std::vector<Target>& named_targets() {
  static const std::vector<Target> kTargets = {
      {.name = "x86-64-v3", .triple = kX86, .cpu = "x86-64-v3", .vector_bytes = 32, .masked_bytes = 4},
      {.name = "x86-64-v4",
       .triple = kX86,
       .cpu = "x86-64-v4",
       .vector_bytes = 64,
       .vector_registers = 32,
       .masked_bytes = 1,
       .l2_bytes = 1 << 20},
      {.name = "aarch64",
       .triple = "aarch64-unknown-linux-gnu",
       .cpu = "generic",
       .vector_registers = 32,
       .l1_bytes = 64 << 10},
      {.name = "c", .vector_bytes = 32},
      {.name = "riscv",
       .family = Family::Riscv,
       .triple = "riscv64-unknown-linux-gnu",
       .cpu = "generic-rv64",
       .vector_bytes = 8,
       .vector_registers = 16,
       .fma_units = 1},
      gpu_target("cuda:sm_80", {.driver = Gpu::Driver::Cuda}, "sm_80"),
      gpu_target("cuda:sm_86", {.driver = Gpu::Driver::Cuda, .shared_bytes = 99 << 10}, "sm_86"),
      gpu_target("cuda:sm_89", {.driver = Gpu::Driver::Cuda, .shared_bytes = 99 << 10}, "sm_89"),
      gpu_target("cuda:sm_90", {.driver = Gpu::Driver::Cuda, .shared_bytes = 227 << 10}, "sm_90"),
      gpu_target("amdgpu:gfx1151", radeon(Gpu::Driver::Hip), "gfx1151"),
      gpu_target("opencl", {.driver = Gpu::Driver::OpenCl,
                            .matrix_unit = Gpu::MatrixUnit::None,
                            .has_shuffles = false,
                            .has_async_copies = false,
                            .shared_bytes = 48 << 10}),
      gpu_target("simt", {}),
      gpu_target("simt:gfx1151", radeon(Gpu::Driver::Emulator)),
  };
  return kTargets;
}

}  // namespace

std::vector<std::string> supported_levels() {
  std::vector<std::string> levels;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
    levels.emplace_back("x86-64-v3");
  }
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq")) {
    levels.emplace_back("x86-64-v4");
  }
#elif defined(__aarch64__)
  levels.emplace_back("aarch64");
#endif
  return levels;
}

namespace {

void read_caches(Target& target) {
  const std::array sizes = {&target.l1_bytes, &target.l2_bytes, &target.l3_bytes};
  for (int index = 0;; ++index) {
    const std::string cache = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
    size_t level = 0;
    std::string type;
    int64_t kibibytes = 0;
    if (!(std::ifstream(cache + "level") >> level)) return;
    std::ifstream(cache + "type") >> type;
    std::ifstream(cache + "size") >> kibibytes;
    if (level - 1 < sizes.size() && type != "Instruction" && kibibytes > 0) *sizes[level - 1] = kibibytes << 10;
  }
}

Target describe_host() {
  const std::vector<std::string> levels = supported_levels();
  Target host =
      levels.empty() ? Target{.triple = kX86} : *std::ranges::find(named_targets(), levels.back(), &Target::name);
  host.name = host.cpu = "host";
  read_caches(host);
  return host;
}

// The driver compiles PTX for any later device, so one that is not named gets the newest code that it can run.
Target describe_cuda_device() {
  const CudaDevice device = present_cuda_device();
  std::optional<Target> target;
  for (const Target& named : named_targets()) {
    if (named.gpu.driver == Gpu::Driver::Cuda && std::stoi(named.cpu.substr(3)) <= device.capability) target = named;
  }
  if (!target)
    throw Error(ErrorKind::Target,
                fmt::format("the {} is sm_{}, and CUDA code needs sm_80 or later", device.model, device.capability), {},
                "the target opencl may run on it");
  target->name = "cuda";
  target->gpu.shared_bytes = device.shared_bytes;
  target->gpu.model = device.model;
  return *target;
}

}  // namespace

std::map<std::string, int64_t> Target::facts() const {
  return {{"vector_bytes", vector_bytes},
          {"vector_registers", vector_registers},
          {"cache_line_bytes", cache_line_bytes},
          {"l1_bytes", l1_bytes},
          {"l2_bytes", l2_bytes},
          {"l3_bytes", l3_bytes},
          {"threads", threads}};
}

bool Target::runs_here() const {
  return family != Family::Cpu || cpu == "host" || name == "c" || std::ranges::count(supported_levels(), name) > 0;
}

std::vector<std::string> target_names() {
  std::vector<std::string> names = {"host"};
  for (const Target& target : named_targets()) names.push_back(target.name);
  names.insert(std::ranges::find(names, "cuda:sm_80"), "cuda");
  return names;
}

Target target_named(const std::string& name, int threads) {
  const auto named = std::ranges::find(named_targets(), name, &Target::name);
  if (name != "host" && name != "cuda" && named == named_targets().end()) {
    throw Error(ErrorKind::Target, "there is no target called " + name, {},
                suggest(name, target_names(), "the targets are"));
  }
  static const Target kHost = describe_host();
  Target target = name == "host" ? kHost : name == "cuda" ? describe_cuda_device() : *named;
  target.threads = threads > 0 ? threads : thread_count();
  if (target.family != Family::Cpu) target.threads = 1;
  return target;
}

}  // namespace plait
