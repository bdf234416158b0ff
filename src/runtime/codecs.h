// Image formats in memory. Pixels are u8[H, W, C] or u16[H, W, C], with one to four channels.
#pragma once

#include <csetjmp>
#include <string>
#include <string_view>

#include "runtime/array.h"

namespace plait {

Array decode_png(std::string_view bytes);
std::string encode_png(const Array& pixels);

// Only u8, and only one channel or three.
Array decode_jpeg(std::string_view bytes);
std::string encode_jpeg(const Array& pixels);

// Runs calls to a C library that reports errors by a longjmp to `landing`, and says whether they finished.
// The jump skips destructors, so `calls` must create nothing that has one.
template <typename Calls>
bool finishes(std::jmp_buf& landing, const Calls& calls) {
  if (setjmp(landing) != 0) return false;  // NOLINT(modernize-avoid-setjmp-longjmp): exceptions must not cross C
  calls();
  return true;
}

// Ends the `calls` that finishes() is running.
[[noreturn]] inline void abandon(std::jmp_buf& landing) {
  std::longjmp(landing, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
}

}  // namespace plait
