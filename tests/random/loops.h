// Random stages in the manner of C and Fortran, which the normal form has to see through.
#pragma once

#include "random/kernel_text.h"

namespace plait {

// Writes a stage that reads `source`, with loops, scalars, tests, index temporaries and scratch arrays.
Matrix random_loops(Dice& dice, KernelText& text, const Matrix& source);

}  // namespace plait
