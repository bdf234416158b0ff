// Random programs of several stages.
#pragma once

#include <string>

#include "random/dice.h"
#include "random/terms.h"

namespace plait {

// A file whose last kernel, `subject`, has the sizes H, W and K and a schedule `base` that holds its instances' own.
// Each statement has a line to itself, so that a failing program can be cut down line by line.
std::string random_program(Dice& dice, Flavour flavour);

}  // namespace plait
