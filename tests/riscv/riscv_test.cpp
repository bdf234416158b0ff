#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "riscv/agreement.h"
#include "testing/errors.h"
#include "testing/kernels.h"

namespace plait::riscv {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Functions written by hand. They take no arguments, and return a number.
struct Sketch : Function {
  explicit Sketch(int block_count) {
    arguments = {{Argument::Kind::Error}};
    objects = {{.bytes = 8}, {.bytes = 16}};
    blocks.resize(block_count);
  }

  Value add(int block, Opcode code, std::array<Value, 4> args = {}, int64_t number = 0, Bank bank = Bank::Integer) {
    return blocks[block].code.emplace_back(Instruction{code, new_value(bank), args, number}).result;
  }
  Value constant(int block, int64_t number) { return add(block, Opcode::Constant, {}, number); }
  void end(int block, Opcode code, std::array<Value, 4> args, const std::vector<int>& successors) {
    blocks[block].code.push_back({code, kZero, args});
    for (const int successor : successors) link(block, successor);
  }
};

Function allocated(Function function, int registers) {
  spill_values(function, find_liveness(function), registers);
  allocate_places(function, find_liveness(function), registers);
  eliminate_phis(function);
  return function;
}

int run_allocated(Function function) {
  build_frame(function);
  Counts counts;
  return run_code(function, assemble(function), nullptr, nullptr, counts);
}

void expect_result(const Function& function, int wanted) {
  EXPECT_EQ(run_unallocated(function, nullptr, nullptr), wanted);
  for (const int registers : {4, 0}) {
    const Function after = allocated(function, registers);
    check_allocation(function, after, registers);
    EXPECT_EQ(run_allocated(after), wanted) << to_string(after);
  }
}

// Starts with the digits 1 to `length`, and moves each one place to the left on each of `turns` trips round a loop.
Sketch rotation(int length, int turns, Bank bank) {
  Sketch f(3);
  std::vector<Phi>& phis = f.blocks[1].phis;
  for (int i = 0; i < length; ++i) {
    const Value digit = f.constant(0, i + 1);
    phis.push_back({f.new_value(bank), {bank == Bank::Float ? f.add(0, Opcode::FcvtDL, {digit}, 0, bank) : digit}});
  }
  for (int i = 0; i < length; ++i) phis[i].args.push_back(phis[(i + 1) % length].result);
  const Value left = f.new_value(Bank::Integer);
  const Value next = f.add(1, Opcode::Addi, {left}, -1);
  phis.push_back({left, {f.constant(0, turns + 1), next}});
  f.end(0, Opcode::Jump, {}, {1});
  f.end(1, Opcode::Bne, {next}, {1, 2});
  Value number = kZero;
  for (int i = 0; i < length; ++i) {
    const Value digit = bank == Bank::Float ? f.add(2, Opcode::FcvtLD, {phis[i].result}) : phis[i].result;
    number = f.add(2, Opcode::Add, {f.add(2, Opcode::Mul, {number, f.constant(2, 10)}), digit});
  }
  f.end(2, Opcode::Return, {number}, {});
  return f;
}

TEST(RiscvPhis, CyclesOfTwoAndThreeAreBrokenWithOneMoreMove) {
  for (const Bank bank : {Bank::Integer, Bank::Float}) {
    expect_result(rotation(2, 3, bank), 21);
    expect_result(rotation(3, 4, bank), 231);
    expect_result(rotation(3, 5, bank), 312);
    for (const size_t length : {2, 3}) {
      const std::vector<Instruction> edge = allocated(rotation(static_cast<int>(length), 1, bank), 0).blocks.at(3).code;
      EXPECT_EQ(std::ranges::count(edge, Opcode::Move, &Instruction::code), length + 1);
      EXPECT_EQ(edge[0].result, kRa);
    }
  }
}

TEST(RiscvPhis, ACycleMayRunThroughSlots) {
  for (const Bank bank : {Bank::Integer, Bank::Float}) {
    expect_result(rotation(9, 2, bank), 345678912);
    EXPECT_EQ(std::ranges::count(allocated(rotation(9, 2, bank), 4).written_registers(), kFt11), 1);
  }
}

// The phi is read after the loop, where a copy at the end of the loop would already have replaced it.
TEST(RiscvPhis, TheCopyIsNotLost) {
  Sketch f(3);
  const Value x = f.new_value(Bank::Integer);
  const Value next = f.add(1, Opcode::Addi, {x}, 1);
  f.blocks[1].phis = {{x, {f.constant(0, 1), next}}};
  const Value end = f.constant(0, 8);
  f.end(0, Opcode::Jump, {}, {1});
  f.end(1, Opcode::Bne, {next, end}, {1, 2});
  f.end(2, Opcode::Return, {x}, {});
  expect_result(f, 7);

  Function naive = allocated(f, 0);
  std::vector<Instruction>& edge = naive.blocks.at(3).code;
  naive.blocks[1].add_before_last(edge[0]);
  edge.erase(edge.begin());
  EXPECT_EQ(run_allocated(naive), 8);
  EXPECT_THAT([&] { check_allocation(f, naive, 0); }, fails_with(ErrorKind::Internal, "may not hold value"));
}

TEST(RiscvChecker, RefusesEveryChangeThatAltersTheResult) {
  const Sketch before = rotation(6, 2, Bank::Integer);
  const Function right = allocated(before, 4);
  int refused = 0;
  const auto judge = [&](const Function& changed) {
    try {
      check_allocation(before, changed, 4);
    } catch (const Error& error) {
      EXPECT_THAT(error.message, testing::StartsWith("the allocation is wrong"));
      ++refused;
      return;
    }
    EXPECT_EQ(run_allocated(changed), 345612) << to_string(changed);
  };
  for (int b = 0; b < right.block_count(); ++b) {
    for (ptrdiff_t i = 0; i < std::ssize(right.blocks[b].code); ++i) {
      Function changed = right;
      std::vector<Instruction>& code = changed.blocks[b].code;
      for (const Value place : allocatable(Bank::Integer, 5)) {
        code[i].args[0] = place;
        judge(changed);
      }
      code.erase(code.begin() + i);
      judge(changed);
    }
  }
  EXPECT_GT(refused, 100);
  EXPECT_THAT([&] { check_allocation(before, allocated(before, 0), 4); }, fails_with(ErrorKind::Internal, "forbidden"));
}

TEST(RiscvChecker, KnowsThatACallChangesRegisters) {
  Sketch f(1);
  const Value kept = f.add(0, Opcode::Addi, {}, 5);
  f.blocks[0].code.push_back({Opcode::Free});
  f.end(0, Opcode::Return, {kept}, {});
  expect_result(f, 5);
  Function unsaved = allocated(f, 0);
  std::erase_if(unsaved.blocks[0].code, [](const Instruction& each) { return each.code == Opcode::Move; });
  EXPECT_THAT([&] { check_allocation(f, unsaved, 0); }, fails_with(ErrorKind::Internal, "a0 may not hold"));
  EXPECT_NE(run_allocated(unsaved), 5);
}

TEST(RiscvSchedule, HidesALoadButKeepsItAfterAStoreToItsCell) {
  for (const int64_t offset : {0, 8}) {
    Sketch f(1);
    f.blocks[0].depth = 1;
    const Value base = f.add(0, Opcode::FrameAddress, {}, 1);
    f.blocks[0].code.push_back({Opcode::Sd, kZero, {base, f.constant(0, 7)}});
    const Value loaded = f.add(0, Opcode::Ld, {base}, offset);
    f.end(0, Opcode::Return, {f.add(0, Opcode::Addi, {loaded}, 1)}, {});
    schedule_blocks(f, find_liveness(f), 0);
    const auto position = [&](Opcode code) { return std::ranges::find(f.blocks[0].code, code, &Instruction::code); };
    EXPECT_EQ(position(Opcode::Sd) < position(Opcode::Ld), offset == 0);
    EXPECT_LT(position(Opcode::FrameAddress), position(Opcode::Ld));
    EXPECT_LT(position(Opcode::Ld), position(Opcode::Addi));
  }
}

TEST(RiscvCode, MakesEveryConstant) {
  for (int shift = 0; shift < 64; ++shift) {
    for (const uint64_t pattern : {1UL, ~0UL, 0x7ffUL, 0x801UL, 0x7ffff800UL, 0x9e3779b97f4a7c15UL}) {
      const auto number = static_cast<int64_t>((pattern << shift) - (shift % 2));
      Sketch f(1);
      f.data.assign(reinterpret_cast<const char*>(&number), sizeof number);
      const Value stored = f.add(0, Opcode::Ld, {f.add(0, Opcode::DataAddress)});
      const Value difference = f.add(0, Opcode::Xor, {stored, f.constant(0, number)});
      f.end(0, Opcode::Return, {f.add(0, Opcode::Sltiu, {difference}, 1)}, {});
      EXPECT_EQ(run_allocated(allocated(f, 0)), 1) << number;
    }
  }
}

// A loop that runs twice and skips its body the first time, with bodies about as long as a branch and a jal reach.
TEST(RiscvCode, BranchesReachAnyDistance) {
  for (const int length : {1020, 1021, 1022, 1023, 1024, 262139, 262140, 262141, 262142, 262143}) {
    Sketch f(5);
    const Value turns = kA0 + 1;
    f.blocks[0].code = {{Opcode::Addi, kA0}, {Opcode::Addi, turns, {}, -2}};
    f.end(0, Opcode::Jump, {}, {1});
    f.blocks[1].code = {{Opcode::Addi, turns, {turns}, 1}};
    f.end(1, Opcode::Bne, {turns}, {3, 2});
    f.blocks[2].code.assign(length, {Opcode::Addi, kA0, {kA0}, 1});
    f.end(2, Opcode::Jump, {}, {3});
    f.end(3, Opcode::Bne, {turns}, {1, 4});
    f.end(4, Opcode::Return, {kA0}, {});
    EXPECT_EQ(run_allocated(f), length);
  }
}

TEST(RiscvCode, TheWordsAreThoseOfTheSpecification) {
  EXPECT_EQ(encode({Opcode::Addi, kSp, {kSp}, -16}), 0xff010113);
  EXPECT_EQ(disassemble(0x00008067, 0), "jalr zero, 0(ra)");
  EXPECT_EQ(disassemble(0x00000073, 0), ".word 0x00000073");
  EXPECT_THAT([] { encode({Opcode::Addi, kSp, {kSp}, 2048}); }, fails_with(ErrorKind::Internal, "does not fit"));
}

Program program_of(const Proved& kernel) {
  PassTimes times;
  return generate(kernel.lowered("riscv"), 0, times);
}

// Copies a crop of 2 by 3 from rows of 5, with every access to `buffer` moved by `bytes`.
void copy_crop(const std::string& buffer, int64_t bytes, bool is_allocated, bool swaps_roles = false) {
  PassTimes times;
  const Proved kernel("kernel k(a: i32[H, W]) -> (b: i32[H, W]) { b[y, x] = a[y, x] }");
  Program program = generate(kernel.lowered("riscv"), 0, times, "schedule");
  Function& function = program.unallocated;
  for (Block& block : function.blocks) {
    for (Instruction& each : block.code) each.number += function.buffers[each.buffer] == buffer ? bytes : 0;
  }
  if (swaps_roles) std::swap(function.arguments[0], function.arguments[1]);
  program.function = allocated(function, 0);
  build_frame(program.function);
  program.code = assemble(program.function);
  const Array from(Scalar::I32, {2, 5});
  const Array to(Scalar::I32, {2, 3});
  const std::array<int64_t, 2> strides = {5, 1};
  plait_array a = from.view();
  plait_array b = to.view();
  a.shape = b.shape;
  a.strides = strides.data();
  EXPECT_EQ(Emulated(program, is_allocated).call(std::array<void*, 2>{&a, &b}.data(), nullptr), PLAIT_OK);
}

TEST(RiscvEmulator, TrapsOutsideTheArrays) {
  for (const bool is_allocated : {false, true}) {
    copy_crop("a", 0, is_allocated);
    // This stays within the rows of 5, and leaves only the crop.
    EXPECT_THAT([&] { copy_crop("a", 4, is_allocated); }, fails_with(ErrorKind::Internal, "a load of 4 bytes"));
    EXPECT_THAT([&] { copy_crop("b", -1, is_allocated); }, fails_with(ErrorKind::Internal, "a store of 4 bytes"));
    EXPECT_THAT([&] { copy_crop("b", 0, is_allocated, true); }, fails_with(ErrorKind::Internal, "may be written"));
  }
  Sketch f(1);
  f.end(0, Opcode::Return, {f.add(0, Opcode::Lb, {f.add(0, Opcode::FrameAddress, {}, 1)}, -1)}, {});
  EXPECT_THAT([&] { run_allocated(allocated(f, 0)); }, fails_with(ErrorKind::Internal, "a load of 1 bytes"));
}

TEST(RiscvEmulator, AFailedCallSaysWhyAndFreesItsMemory) {
  const Proved kernel("kernel k(a: i32[N]) -> (b: i32[N]) { let t[i] = a[i] + 1 \n b[i] = t[i] + a[a[i]] }");
  const Program program = program_of(kernel);
  Arguments given = complete_arguments(kernel.algorithm, {}, {{"N", 1}});
  given.arrays.at("a").set(0, 9);
  for (const bool is_allocated : {false, true}) {
    EXPECT_THAT([&] { PackedArguments(kernel.algorithm.signature, given).call(Emulated(program, is_allocated)); },
                fails_with(ErrorKind::Input, "(found 9, expected no more than 0)"));
  }
  std::array<void*, 2> missing{};
  EXPECT_EQ(Emulated(program, true).call(missing.data(), nullptr), PLAIT_BAD_INPUT);
}

TEST(RiscvSelect, TheInnerLoopOfAMatmulHasSixInstructions) {
  const Program program = program_of(Proved(
      "kernel k(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) { C[i, j] = sum(A[i, k] * B[k, j] for k in 0..K) }"));
  std::vector<std::string_view> names;
  for (const Instruction& each : std::ranges::find(program.function.blocks, "k", &Block::name)->code)
    names.push_back(mnemonic(each.code));
  EXPECT_THAT(names, ElementsAre("flw", "flw", "addi", "add", "fmadd.s", "bne"));
}

std::vector<int64_t> awkward_values(Scalar scalar) {
  std::vector<int64_t> values;
  if (is_float(scalar)) {
    for (const double size : {0.0, 6e-8, 3e-8, 6.1e-5, 1e-40, 0.5, 1.0004883, 2.5, 127.5, 256.0, 65519.0, 65520.0, 3e9,
                              0x1p52 - 0.5, 0x1p63, 0x1p64, std::numeric_limits<double>::infinity(), std::nan("")})
      values.insert(values.end(), {encode_float(scalar, size), encode_float(scalar, -size)});
    return values;
  }
  for (const int64_t size : {0, 1, 2, 7, 33, 64}) values.insert(values.end(), {size, wrap_integer(scalar, -size)});
  for (const __int128 end : {lowest_of(scalar), lowest_of(scalar) + 1, highest_of(scalar), highest_of(scalar) / 2 + 1})
    values.push_back(static_cast<int64_t>(end));
  return values;
}

class RiscvArithmetic : public testing::TestWithParam<std::string> {};

TEST_P(RiscvArithmetic, AgreesWithTheInterpreterOnEveryPairOfAwkwardValues) {
  const std::string& type = GetParam();
  const Scalar scalar = *scalar_named(type);
  std::vector<std::pair<std::string, std::string>> results;
  const std::vector<std::string> for_floats = {"x / y",   "floor(x)",     "ceil(x)",      "round(x)",
                                               "sqrt(x)", "fma(x, y, x)", "fma(-x, y, y)"};
  const std::vector<std::string> for_integers = {"x // y", "x % y", "x // 7",           "x % 7",
                                                 "x // 8", "x % 8", "x << y",           "x >> y",
                                                 "x >> 3", "~x",    "(x * y + x) >> 1", "x & y | x ^ 5"};
  for (const std::string& term : is_float(scalar) ? for_floats : for_integers) results.emplace_back(type, term);
  for (const char* term : {"x + y", "x - y", "x * y", "-x", "abs(x)", "min(x, y)", "max(x, y)", "select(x <= y, y, 1)"})
    results.emplace_back(type, term);
  for (const char* term : {"x < y", "x <= y", "x == y", "x < 5", "bool(x)"}) results.emplace_back("bool", term);
  for (const char* to : {"i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"})
    results.emplace_back(to, fmt::format("{}(x)", to));
  std::string functions;
  std::string outputs;
  std::string body;
  for (size_t n = 0; n < results.size(); ++n) {
    functions += fmt::format("fn g{}(x: {}, y: {}) -> {} = {}\n", n, type, type, results[n].first, results[n].second);
    outputs += fmt::format("r{}: {}[N, N], ", n, results[n].first);
    body += fmt::format("r{0}[i, j] = g{0}(a[i], a[j])\n", n);
  }
  const std::vector<int64_t> values = awkward_values(scalar);
  const SizeValues sizes = {{"N", std::ssize(values)}};
  const Proved kernel(fmt::format("{}kernel k(a: {}[N]) -> ({}) {{ {} }}", functions, type, outputs, body), sizes);
  Arguments given = complete_arguments(kernel.algorithm, {}, sizes);
  for (int64_t i = 0; i < std::ssize(values); ++i) given.arrays.at("a").set(i, values[i]);
  EXPECT_THAT(disagreement(kernel.algorithm, kernel.lowered("riscv"), given), IsEmpty()) << functions;
}

INSTANTIATE_TEST_SUITE_P(Types, RiscvArithmetic,
                         testing::Values("i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32",
                                         "f64"));

TEST(RiscvHalves, EveryOneWidensAndThoseBetweenRoundToEven) {
  const Proved kernel(R"(kernel k(a: f16[N]) -> (wide: f32[N], between: f16[N]) {
    wide[i] = f32(a[i])
    between[i] = f16((f32(a[i]) + f32(bitcast(f16, bitcast(u16, a[i]) + 1))) * 0.5)
  })");
  Arguments given = complete_arguments(kernel.algorithm, {}, {{"N", 1 << 16}});
  for (int64_t i = 0; i < 1 << 16; ++i) given.arrays.at("a").set(i, i);
  EXPECT_THAT(disagreement(kernel.algorithm, kernel.lowered("riscv"), given), IsEmpty());
}

}  // namespace
}  // namespace plait::riscv
