#include "backend/llvm/identity.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm-c/Core.h>
#include <llvm-c/blake3.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>

#include <array>
#include <set>

#include "support/error.h"

namespace plait {

std::string blake3_hex(std::string_view bytes, std::string_view secret) {
  static_assert(kSecretBytes == LLVM_BLAKE3_KEY_LEN);
  if (!secret.empty() && secret.size() != kSecretBytes) internal_error("a secret has the wrong length");
  llvm_blake3_hasher hasher;
  secret.empty() ? llvm_blake3_hasher_init(&hasher)
                 : llvm_blake3_hasher_init_keyed(&hasher, reinterpret_cast<const uint8_t*>(secret.data()));
  llvm_blake3_hasher_update(&hasher, bytes.data(), bytes.size());
  std::array<uint8_t, kDigestLetters / 2> digest{};
  llvm_blake3_hasher_finalize(&hasher, digest.data(), digest.size());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

const std::string& host_processor() {
  static const std::string kName = [] {
    std::set<std::string> features;
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
      if (feature.getValue()) features.insert(feature.getKey().str());
    }
    const std::string digest = blake3_hex(fmt::format("{}", fmt::join(features, ",")));
    return fmt::format("{}-{:.12}", llvm::sys::getHostCPUName().str(), digest);
  }();
  return kName;
}

std::string loaded_llvm_version() {
  std::array<unsigned, 3> parts{};
  LLVMGetVersion(parts.data(), &parts[1], &parts[2]);
  return fmt::format("{}", fmt::join(parts, "."));
}

const void* llvm_code() { return reinterpret_cast<const void*>(&LLVMGetVersion); }

}  // namespace plait
