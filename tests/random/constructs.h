// Random stages with while, break, fn bodies, views, tree_sum, any and all, and complex numbers.
#pragma once

#include "random/kernel_text.h"

namespace plait {

Matrix random_construct(Dice& dice, KernelText& text, const Matrix& source);

}  // namespace plait
