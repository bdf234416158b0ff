// Hashes of content. This header shows none of LLVM.
#pragma once

#include <string>
#include <string_view>

namespace plait {

std::string sha256_hex(std::string_view bytes);

}  // namespace plait
