#include "backend/simt/warp.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ir/evaluate.h"

namespace plait::simt {
namespace {

using Kind = Instruction::Kind;
using Space = Routine::Buffer::Space;

constexpr int64_t kTransactionBytes = 32;

float as_float(int64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

}  // namespace

Warp::Warp(Surroundings& around, int first_thread, int threads)
    : around_(around),
      first_thread_(first_thread),
      present_(static_cast<uint32_t>((uint64_t{1} << threads) - 1)),
      slots_(around.routine.slots) {
  for (const auto& [slot, value] : around.routine.constants) slots_[slot].fill(value);
}

void Warp::restart() {
  mask_ = present_;
  next_ = 0;
  for (std::deque<Group>& groups : copies_) groups.clear();
}

size_t Warp::run() {
  const std::vector<Instruction>& instructions = around_.routine.instructions;
  while (next_ < instructions.size()) {
    const Instruction& instruction = instructions[next_++];
    ++around_.counts.instructions;
    if (instruction.kind == Kind::Compute) {
      compute(instruction);
    } else if (instruction.kind == Kind::Load) {
      uint32_t lanes = 0;
      for_each_lane([&](int lane) {
        const bool reads = slots_[instruction.operands[0]][lane] != 0;
        lanes |= static_cast<uint32_t>(reads) << lane;
        slots_[instruction.result][lane] =
            reads ? read(instruction.places[0], lane, 0, instruction.atomic ? Use::Atomic : Use::Read) : 0;
      });
      if (!instruction.atomic) count_access(instruction.places[0], 1, lanes);
    } else if (instruction.kind == Kind::Store) {
      if (instruction.atomic && holds_failures(around_.routine.buffers[instruction.places[0].buffer].name))
        around_.moment.has_failed = true;
      for_each_lane([&](int lane) {
        write(instruction.places[0], lane, slots_[instruction.operands[0]][lane], 0,
              instruction.atomic ? Use::Atomic : Use::Write);
      });
      count_access(instruction.places[0], 1, mask_);
    } else if (instruction.kind == Kind::Clear) {
      const Routine::Buffer& buffer = around_.routine.buffers[instruction.result];
      for (Lanes& cell : std::span(slots_).subspan(buffer.number, buffer.cells))
        for_each_lane([&](int lane) { cell[lane] = 0; });
    } else if (instruction.kind != Kind::Step) {
      steer(instruction);
    } else if (instruction.step != DeviceStep::Kind::Barrier) {
      step(instruction);
    } else {
      require_all_lanes("a barrier");
      return next_;
    }
  }
  return next_ + 1;
}

void Warp::steer(const Instruction& instruction) {
  switch (instruction.kind) {
    case Kind::Enter: saved_.emplace_back(mask_, mask_); break;
    case Kind::Keep:
      for_each_lane(
          [&](int lane) { mask_ &= ~(static_cast<uint32_t>(slots_[instruction.operands[0]][lane] == 0) << lane); });
      break;
    case Kind::Other: mask_ = saved_.back().first & ~mask_; break;
    case Kind::NextLane:
      mask_ = saved_.back().second & -saved_.back().second;
      saved_.back().second &= ~mask_;
      break;
    case Kind::Leave:
      mask_ = saved_.back().first;
      saved_.pop_back();
      break;
    default: break;
  }
  if (mask_ == 0 || instruction.kind == Kind::Jump) next_ = instruction.jump;
}

void Warp::compute(const Instruction& instruction) {
  Lanes& result = slots_[instruction.result];
  const std::vector<size_t>& operands = instruction.operands;
  const auto operand = [&](size_t i, int lane) { return slots_[operands[i]][lane]; };
  if (instruction.op == Op::Sum) {
    for_each_lane([&](int lane) {
      uint64_t total = instruction.value;
      for (size_t i = 0; i < operands.size(); ++i)
        total += static_cast<uint64_t>(instruction.factors[i]) * operand(i, lane);
      result[lane] = static_cast<int64_t>(total);
    });
  } else if (instruction.op == Op::Fma && instruction.scalar == Scalar::F32) {
    for_each_lane([&](int lane) {
      const float sum = std::fmaf(as_float(operand(0, lane)), as_float(operand(1, lane)), as_float(operand(2, lane)));
      result[lane] = wrap_integer(Scalar::F32, std::bit_cast<uint32_t>(sum));
    });
  } else {
    const size_t count = instruction.op == Op::Min || instruction.op == Op::Max ? 2 : operands.size();
    for_each_lane([&](int lane) {
      std::array<int64_t, 3> values{};
      for (size_t i = 0; i < operands.size(); ++i) {
        values[std::min(i, count - 1)] = operand(i, lane);
        if (i + 1 >= count)
          values[0] =
              evaluate(instruction.op, instruction.scalar, instruction.operand_scalar, std::span(values).first(count));
      }
      result[lane] = values[0];
    });
  }
}

int64_t& Warp::own_cell(const Routine::Buffer& buffer, int lane, int64_t cell) {
  if (cell < 0 || cell >= buffer.cells)
    internal_error(
        fmt::format("simt: a thread touches its {}[{}], which is outside it", plain_name(buffer.name), cell));
  return slots_[buffer.number + cell][lane];
}

int64_t Warp::read(const Place& place, int lane, int64_t further, Use use) {
  const Routine::Buffer& buffer = around_.routine.buffers[place.buffer];
  const int64_t cell = slots_[place.index][lane] + further;
  if (buffer.space == Space::Private) return own_cell(buffer, lane, cell);
  if (buffer.space != Space::Table)
    return around_.memories[place.buffer]->read(cell, first_thread_ + lane, around_.moment, use);
  if (cell < 0 || cell >= std::ssize(buffer.table)) internal_error("simt: a thread reads outside a table");
  return buffer.table[cell];
}

void Warp::write(const Place& place, int lane, int64_t value, int64_t further, Use use) {
  const Routine::Buffer& buffer = around_.routine.buffers[place.buffer];
  const int64_t cell = slots_[place.index][lane] + further;
  if (buffer.space == Space::Private) {
    own_cell(buffer, lane, cell) = value;
  } else {
    around_.memories[place.buffer]->write(cell, value, first_thread_ + lane, around_.moment, use);
  }
}

void Warp::count_access(const Place& place, int64_t cells, uint32_t lanes) {
  const Routine::Buffer& buffer = around_.routine.buffers[place.buffer];
  if (buffer.space == Space::Private || lanes == 0) return;
  const int64_t cell_bytes = bytes_of(buffer.scalar);
  Lanes addresses;
  for (int lane = 0; lane < kWarpLanes; ++lane) {
    addresses[lane] = ((lanes >> lane) & 1) != 0 ? slots_[place.index][lane] * cell_bytes : -1;
    if (addresses[lane] > 0 && addresses[lane] % (cells * cell_bytes) != 0)
      internal_error(fmt::format("simt: a wide access to {} is not aligned", plain_name(buffer.name)));
  }
  Counts& counts = around_.counts;
  if (buffer.space == Space::Shared) {
    ++counts.shared_accesses;
    counts.bank_conflicts += bank_conflicts(addresses, cells * cell_bytes);
    return;
  }
  ++counts.global_accesses;
  for (int64_t& address : addresses) address = address < 0 ? -1 : address / kTransactionBytes;
  std::ranges::sort(addresses);
  counts.global_transactions += std::ranges::unique(addresses).begin() - addresses.begin() - (addresses[0] < 0 ? 1 : 0);
}

}  // namespace plait::simt
