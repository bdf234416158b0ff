// What tells stored things apart: digests, this processor and this LLVM.
#pragma once

#include <string>
#include <string_view>

namespace plait {

constexpr size_t kSecretBytes = 32;
constexpr size_t kDigestLetters = 64;

// BLAKE3, in hexadecimal. With a secret of kSecretBytes it authenticates the bytes.
std::string blake3_hex(std::string_view bytes, std::string_view secret = {});

// The processor's model and a digest of its features, such as "znver3-1f09a2c4e07b".
const std::string& host_processor();

// Of the library that is loaded, which may be newer than the one that Plait was built with.
std::string loaded_llvm_version();
// An address in its machine code.
const void* llvm_code();

}  // namespace plait
