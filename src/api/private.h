// What the library shows to the command and the Python module of the same build, and to nobody else.
#pragma once

#include "plait/plait.h"

extern "C" {

int plait_private_main(int count, char** words);
// From now on Ctrl-C ends the main thread's compilation or tuning, which fails with the kind "interrupted".
void plait_private_catch_interrupts();
// Passes `take` one text that holds the module and all that it imports.
int plait_private_module_text(const plait_module* module, void (*take)(void* user, const char* text, size_t size),
                              void* user, plait_diagnostic** diagnostic);
// As plait_kernel_call, on this machine's CPU. It then passes `take` each stage's share of the call's seconds.
int plait_private_call_timed(const plait_kernel* kernel, const void* const* arguments, size_t count,
                             void (*take)(void* user, const char* stage, double seconds), void* user,
                             plait_diagnostic** diagnostic);
// Where a file holds the elements of a const array, in row-major order.
struct plait_private_place {
  const char* name;
  int descriptor;
  int64_t offset;
};
// As plait_kernel_bind. Of an array that has a place, the argument gives only the type and the shape.
plait_kernel* plait_private_bind(const plait_kernel* kernel, const void* const* arguments, size_t count,
                                 const plait_private_place* places, size_t place_count, plait_diagnostic** diagnostic);
// Bytes in the cache of compiled code, which only this build finds again. `take` is not called if there are none.
int plait_private_cache_find(const char* key, void (*take)(void* user, const char* bytes, size_t size), void* user,
                             plait_diagnostic** diagnostic);
int plait_private_cache_store(const char* key, const char* label, const char* bytes, size_t size,
                              plait_diagnostic** diagnostic);
// The bits of the nearest value of a float type.
uint64_t plait_private_float_bits(const plait_parameter* type, double value);
}
