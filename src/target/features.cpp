#include "target/features.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/X86TargetParser.h>
#include <sys/auxv.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>

namespace plait {
namespace {

constexpr uint32_t kEax = 0;
constexpr uint32_t kEcx = 2;

constexpr std::array kFeatures = std::to_array<Feature>({
    {"avxvnni", "x86-64-v3", 1, kEax, 4},
    {"avx512bf16", "x86-64-v4", 1, kEax, 5},
    {"avx512vbmi", "x86-64-v4", 0, kEcx, 1},
    {"avx512vnni", "x86-64-v4", 0, kEcx, 11},
    {"bf16", "aarch64", 0, AT_HWCAP2, 14},
    {"dotprod", "aarch64", 0, AT_HWCAP, 20},
    {"i8mm", "aarch64", 0, AT_HWCAP2, 13},
});

bool is_present(const Feature& feature) {
#if defined(__x86_64__)
  std::array<unsigned, 4> words{};
  __get_cpuid_count(7, feature.subleaf, words.data(), &words[1], &words[2], &words[3]);
  return (words.at(feature.word) >> feature.bit & 1) != 0;
#else
  return (getauxval(feature.word) >> feature.bit & 1) != 0;
#endif
}

template <typename Test>
Features features_where(std::string_view level, const Test& has) {
  Features found;
  for (const Feature& feature : kFeatures) {
    if (reaches(level, feature.level) && has(feature)) found.emplace(feature.name);
  }
  return found;
}

}  // namespace

std::span<const Feature> known_features() { return kFeatures; }

bool reaches(std::string_view level, std::string_view least) {
  return level == least || (level == "x86-64-v4" && least == "x86-64-v3");
}

Features host_features(std::string_view level) { return features_where(level, is_present); }

std::optional<Processor> processor_named(const std::string& name) {
  std::vector<llvm::StringRef> listed;
  const auto has = [&](std::string_view feature) {
    return std::ranges::any_of(listed, [&](llvm::StringRef own) { return own.ltrim('+') == llvm::StringRef(feature); });
  };
  std::string level;
  llvm::StringMap<bool> implied;
  if (llvm::X86::parseArchX86(name, true) != llvm::X86::CK_None) {
    llvm::SmallVector<llvm::StringRef> own;
    llvm::X86::getFeaturesForCPU(name, own);
    for (const llvm::StringRef feature : own) {
      implied[feature] = true;
      llvm::X86::updateImpliedFeatures(feature, true, implied);
    }
    listed.assign(implied.keys().begin(), implied.keys().end());
    level = has("avx512bw") && has("avx512vl") ? "x86-64-v4" : has("avx2") && has("fma") ? "x86-64-v3" : "";
  } else if (const auto arm = llvm::AArch64::parseCpu(name)) {
    llvm::AArch64::getExtensionFeatures(arm->getImpliedExtensions(), listed);
    level = "aarch64";
  } else {
    return std::nullopt;
  }
  return Processor{level, features_where(level, [&](const Feature& feature) { return has(feature.name); })};
}

}  // namespace plait
