// The instructions that only a GPU has. Fragments are indexed here by the vendors' formulas, and not by the layouts
// that the compiler uses, so that each checks the other.
#include <fmt/format.h>

#include "backend/simt/warp.h"

namespace plait::simt {
namespace {

using Step = DeviceStep::Kind;

constexpr int kSide = 16;
using Matrix = std::array<std::array<double, kSide>, kSide>;

struct Cell {
  int row;
  int column;
};

// B is taken transposed, so that both operands have the steps as their columns.
Cell operand_cell(Gpu::MatrixUnit unit, bool is_a, int lane, int i) {
  if (unit == Gpu::MatrixUnit::Wmma) return {lane % kSide, i};
  const int group = lane >> 2;
  const int column = ((lane % 4) * 2) + (i & 1);
  if (is_a) return {i < 2 || (i >= 4 && i < 6) ? group : group + 8, i < 4 ? column : column + 8};
  return {group, i < 2 ? column : column + 8};
}

Cell sum_cell(Gpu::MatrixUnit unit, int lane, int i) {
  if (unit == Gpu::MatrixUnit::Wmma) return {(2 * i) + (lane / kSide), lane % kSide};
  return {i < 2 ? lane >> 2 : (lane >> 2) + 8, ((lane % 4) * 2) + (i & 1)};
}

}  // namespace

void Warp::require_all_lanes(const char* what) const {
  if (mask_ != present_) internal_error(fmt::format("simt: only some lanes of a warp reach {}", what));
}

void Warp::step(const Instruction& instruction) {
  switch (instruction.step) {
    case Step::Exchange: {
      require_all_lanes("a shuffle");
      ++around_.counts.shuffles;
      const Lanes offers = slots_[instruction.operands[0]];
      for_each_lane(
          [&](int lane) { write(instruction.places[0], lane, offers.at(slots_[instruction.operands[1]][lane])); });
      break;
    }
    case Step::LoadMatrices: load_matrices(instruction); break;
    case Step::MatrixMultiply: multiply(instruction); break;
    case Step::CommitCopies:
      for_each_lane([&](int lane) { copies_[lane].resize(std::max<size_t>(copies_[lane].size(), 1) + 1); });
      break;
    case Step::AwaitCopies: await_copies(instruction.value); break;
    default: move_wide(instruction);
  }
}

void Warp::move_wide(const Instruction& instruction) {
  const std::vector<Place>& places = instruction.places;
  const int64_t cells = instruction.step == Step::LoadWide    ? std::ssize(places) - 1
                        : instruction.step == Step::StoreWide ? std::ssize(instruction.operands)
                                                              : instruction.value;
  for_each_lane([&](int lane) {
    for (int64_t i = 0; i < cells; ++i) {
      if (instruction.step == Step::LoadWide) write(places[i], lane, read(places.back(), lane, i));
      if (instruction.step == Step::StoreWide) write(places[0], lane, slots_[instruction.operands[i]][lane], i);
      if (instruction.step != Step::CopyAsync) continue;
      // Until the copy lands, the cell holds rubbish.
      write(places[0], lane, -1, i);
      if (copies_[lane].empty()) copies_[lane].emplace_back();
      copies_[lane].back().push_back(
          {around_.memories[places[0].buffer], slots_[places[0].index][lane] + i, read(places[1], lane, i)});
    }
  });
  count_access(places.back(), cells, mask_);
  if (instruction.step != Step::CopyAsync) return;
  count_access(places[0], cells, mask_);
  ++around_.counts.async_copies;
}

// A copy lands as late as it may.
void Warp::await_copies(int64_t groups) {
  for_each_lane([&](int lane) {
    for (std::deque<Group>& own = copies_[lane]; std::ssize(own) > groups + 1; own.pop_front()) {
      for (const Copy& copy : own.front()) copy.to->write(copy.cell, copy.value, first_thread_ + lane, around_.moment);
    }
  });
}

// Lanes 8m to 8m + 7 give the rows of matrix m. Each lane gets two neighbours in a row, or in a column if transposed.
void Warp::load_matrices(const Instruction& instruction) {
  constexpr int kRows = 8;
  require_all_lanes("a load of matrices");
  const Place& rows = instruction.places.back();
  const int halves = static_cast<int>(instruction.places.size()) - 1;
  for_each_lane([&](int lane) {
    for (int i = 0; i < halves; ++i) {
      Cell cell{lane / 4, ((lane % 4) * 2) + (i % 2)};
      if (instruction.value != 0) std::swap(cell.row, cell.column);
      const int64_t start = slots_[rows.index][(i / 2 * kRows) + cell.row];
      write(instruction.places[i], lane,
            around_.memories[rows.buffer]->read(start + cell.column, first_thread_ + lane, around_.moment));
    }
  });
  count_access(rows, kRows, static_cast<uint32_t>((uint64_t{1} << (halves / 2 * kRows)) - 1));
}

void Warp::multiply(const Instruction& instruction) {
  require_all_lanes("a matrix instruction");
  ++around_.counts.matrix_instructions;
  const Gpu::MatrixUnit unit = around_.routine.matrix_unit;
  const int in_a = unit == Gpu::MatrixUnit::Wmma ? kSide : kSide / 2;
  Matrix a{};
  Matrix b{};
  for_each_lane([&](int lane) {
    for (int i = 0; i < std::ssize(instruction.operands); ++i) {
      const Lanes& halves = slots_[instruction.operands[i]];
      if (unit == Gpu::MatrixUnit::Wmma && halves[lane] != halves[lane % kSide])
        internal_error("simt: the upper lanes of a matrix operand do not repeat the lower");
      const auto [row, step] = operand_cell(unit, i < in_a, lane, i < in_a ? i : i - in_a);
      (i < in_a ? a : b)[row][step] = decode_float(instruction.operand_scalar, halves[lane]);
    }
  });
  for_each_lane([&](int lane) {
    for (int i = 0; i < std::ssize(instruction.places); ++i) {
      const auto [row, column] = sum_cell(unit, lane, i);
      double sum = decode_float(Scalar::F32, read(instruction.places[i], lane));
      for (int step = 0; step < kSide; ++step) sum += a[row][step] * b[column][step];
      write(instruction.places[i], lane, encode_float(Scalar::F32, sum));
    }
  });
}

}  // namespace plait::simt
