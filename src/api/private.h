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
// The bits of the nearest value of a float type.
uint64_t plait_private_float_bits(const plait_parameter* type, double value);
}
