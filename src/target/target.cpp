#include "target/target.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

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
          .features = is_cuda ? Features{"ptx80"} : Features{},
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
      {.name = "x86-64-v3",
       .triple = kX86,
       .cpu = "x86-64-v3",
       .vector_bytes = 32,
       .masked_bytes = 4,
       .level = "x86-64-v3"},
      {.name = "x86-64-v4",
       .triple = kX86,
       .cpu = "x86-64-v4",
       .vector_bytes = 64,
       .vector_registers = 32,
       .masked_bytes = 1,
       .l2_bytes = 1 << 20,
       .level = "x86-64-v4"},
      {.name = "aarch64",
       .triple = "aarch64-unknown-linux-gnu",
       .cpu = "generic",
       .vector_registers = 32,
       .l1_bytes = 64 << 10,
       .level = "aarch64"},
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
  host.features = host_features(host.level);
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

const Target& host_target() {
  static const Target kHost = describe_host();
  return kHost;
}

// A processor's name stands for its level and its features, so that a library can test for all that its code uses.
Target without_added_features(const std::string& name) {
  if (name == "host") return host_target();
  if (name == "cuda") return describe_cuda_device();
  if (const auto named = std::ranges::find(named_targets(), name, &Target::name); named != named_targets().end())
    return *named;
  const std::optional<Processor> processor = processor_named(name);
  if (!processor) {
    throw Error(ErrorKind::Target, "there is no target called " + name, {},
                suggest(name, target_names(), "besides LLVM's names of processors, the targets are"));
  }
  if (processor->level.empty())
    throw Error(ErrorKind::Target, name + " is older than x86-64-v3", {}, "the target c gives code for any processor");
  Target target = without_added_features(processor->level);
  target.features = processor->features;
  return target;
}

void add_feature(Target& target, const std::string& base, const std::string& feature) {
  std::vector<std::string> names;
  for (const Feature& each : known_features()) {
    if (base != "host" && reaches(target.level, each.level)) names.emplace_back(each.name);
  }
  if (std::ranges::count(names, feature) == 0) {
    throw Error(ErrorKind::Target, fmt::format("{} takes no feature called '{}'", base, feature), {},
                names.empty() ? "features go with an x86 level or aarch64, as in x86-64-v4+avx512vnni"
                              : fmt::format("it takes {}", fmt::join(names, ", ")));
  }
  target.features.insert(feature);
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
  return family != Family::Cpu || cpu == "host" || name == "c" ||
         (std::ranges::count(supported_levels(), level) > 0 && std::ranges::includes(host_target().features, features));
}

std::string Target::feature_list() const {
  return features.empty() ? "" : fmt::format("+{}", fmt::join(features, ",+"));
}

std::string Target::label() const {
  return features.empty() ? cpu : fmt::format("{}.{}", fmt::join(features, "."), cpu);
}

std::vector<std::string> target_names() {
  std::vector<std::string> names = {"host"};
  for (const Target& target : named_targets()) names.push_back(target.name);
  names.insert(std::ranges::find(names, "cuda:sm_80"), "cuda");
  return names;
}

Target target_named(const std::string& name, int threads) {
  const auto [base, added] = llvm::StringRef(name).split('+');
  Target target = without_added_features(base.str());
  llvm::SmallVector<llvm::StringRef> features;
  if (base.size() < name.size()) added.split(features, '+');
  for (const llvm::StringRef feature : features) add_feature(target, base.str(), feature.str());
  target.name = name;
  target.threads = threads > 0 ? threads : thread_count();
  if (target.family != Family::Cpu) target.threads = 1;
  return target;
}

}  // namespace plait
