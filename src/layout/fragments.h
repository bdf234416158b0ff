// How a matrix instruction wants its tiles spread over a warp.
#pragma once

#include "layout/layout.h"
#include "target/target.h"

namespace plait {

// The cells of `a` are (row, step), those of `b` are (column, step) and those of `sums` are (row, column).
struct Fragments {
  Layout a;
  Layout b;
  Layout sums;
};

const Fragments& fragments_of(Gpu::MatrixUnit unit);

}  // namespace plait
