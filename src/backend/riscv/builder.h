// Appends blocks, and instructions that have not been selected yet, to a function.
#pragma once

#include <algorithm>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend/riscv/function.h"

namespace plait::riscv {

class Builder {
 protected:
  // Blocks.

  Block& block() { return function_.blocks.back(); }
  [[nodiscard]] int current() const { return function_.block_count() - 1; }

  int start_block(const std::string& name, int dominator, bool is_cold = false) {
    function_.blocks.push_back(
        {.name = name, .dominator = dominator, .loop = loop_, .depth = depth_, .is_cold = is_cold});
    return current();
  }

  // A block that `from` leads to, and no other.
  int start_successor(const std::string& name, int from, bool is_cold = false) {
    function_.link(from, start_block(name, from, is_cold));
    return current();
  }

  // These end the block, and return it for linking.
  int jump() { return end_block({Opcode::Jump}); }
  int branch(Value condition) { return end_block({.code = Opcode::Branch, .args = {condition}}); }
  int end_block(const Instruction& last) {
    block().code.push_back(last);
    return current();
  }

  int jump_to_new_block(const std::string& name) { return start_successor(name, jump()); }

  // Values.

  Value new_value(Bank bank, int depth) {
    depths_.push_back(depth);
    return function_.new_value(bank);
  }

  Value add(Instruction instruction) {
    int depth = instruction.code == Opcode::Load ? depth_ : 0;
    for (const Value arg : instruction.args) depth = std::max(depth, depths_[arg]);
    instruction.result = new_value(bank_of(instruction.scalar), depth);
    block().code.push_back(instruction);
    return instruction.result;
  }

  Value phi(std::vector<Value> args) {
    const Value result = new_value(function_.banks[args[0]], depth_);
    block().phis.push_back({result, std::move(args)});
    return result;
  }

  Value number(int64_t bits, Scalar scalar = Scalar::I64) {
    return add({.code = Opcode::Compute, .number = bits, .op = Op::Const, .scalar = scalar});
  }

  // An operation on i64s.
  Value compute(Op op, Value a, Value b = kZero, Value c = kZero) {
    return add({.code = Opcode::Compute, .args = {a, b, c}, .op = op});
  }
  Value differ(Value a, Value b) { return compute(Op::Not, compute(Op::Eq, a, b)); }

  Value load(Scalar scalar, Value address, int64_t offset, int buffer) {
    const Value bits =
        add({.code = Opcode::Load, .args = {address}, .number = offset, .buffer = buffer, .scalar = scalar});
    return scalar == Scalar::Bool ? differ(bits, number(0)) : bits;
  }

  void store(Scalar scalar, Value address, int64_t offset, int buffer, Value value) {
    block().code.push_back(
        {.code = Opcode::Store, .args = {address, value}, .number = offset, .buffer = buffer, .scalar = scalar});
  }

  Value data(const std::string& bytes) {
    const auto [known, is_new] = data_offsets_.try_emplace(bytes, std::ssize(function_.data));
    if (is_new) function_.data += bytes + std::string(8 - (bytes.size() % 8), '\0');
    return add({.code = Opcode::DataAddress, .number = known->second});
  }

  Value frame_address(int object) { return add({.code = Opcode::FrameAddress, .number = object}); }

  Function function_;
  int loop_ = kNoLoop;
  int depth_ = 0;
  std::vector<int> depths_ = {0};  // for each value, how many loops it must stand in
  std::unordered_map<std::string, int64_t> data_offsets_;
};

}  // namespace plait::riscv
