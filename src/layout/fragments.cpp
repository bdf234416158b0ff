#include "layout/fragments.h"

#include <array>

namespace plait {
namespace {

using Cells = std::vector<std::array<int64_t, 2>>;

Layout layout_of(int first_bits, int second_bits, const Cells& registers, const Cells& lanes) {
  Layout layout{{first_bits, second_bits}};
  for (const auto& cell : registers) layout.registers.columns.push_back(layout.cell_at(cell));
  for (const auto& cell : lanes) layout.threads.columns.push_back(layout.cell_at(cell));
  return layout;
}

}  // namespace

const Fragments& fragments_of(Gpu::MatrixUnit unit) {
  // mma.sync.m16n8k16: four lanes share a row of each 8x8 quarter, with two neighbouring cells each.
  static const Cells kQuads = {{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}};
  static const Fragments kMma = {layout_of(4, 4, {{0, 1}, {8, 0}, {0, 8}}, kQuads),
                                 layout_of(3, 4, {{0, 1}, {0, 8}}, kQuads), layout_of(4, 3, {{0, 1}, {8, 0}}, kQuads)};
  // gfx11's 16x16x16 in a wave of 32: a lane has all the steps of one row or column, and the upper lanes repeat the
  // lower. The lower lanes get the sums of the even rows.
  static const Layout kOperand =
      layout_of(4, 4, {{0, 1}, {0, 2}, {0, 4}, {0, 8}}, {{1, 0}, {2, 0}, {4, 0}, {8, 0}, {0, 0}});
  static const Fragments kWmma = {kOperand, kOperand,
                                  layout_of(4, 4, {{2, 0}, {4, 0}, {8, 0}}, {{0, 1}, {0, 2}, {0, 4}, {0, 8}, {1, 0}})};
  return unit == Gpu::MatrixUnit::Wmma ? kWmma : kMma;
}

}  // namespace plait
