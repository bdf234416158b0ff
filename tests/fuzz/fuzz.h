// What every fuzz target shares. Each defines try_input(), and is the only file of its program to include this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "support/error.h"

namespace plait {

void try_input(const std::string& bytes);

// Any input may be refused, but only by an error that can be printed and that blames the input.
inline void may_refuse(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.render().empty() || error.kind == ErrorKind::Internal) throw;
  }
}

}  // namespace plait

// NOLINTNEXTLINE(misc-definitions-in-headers): libFuzzer's entry
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  plait::may_refuse([&] { plait::try_input({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
