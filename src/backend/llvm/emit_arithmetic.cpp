// The language's arithmetic, in the LLVM operations that give exactly its results.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/TargetParser/Triple.h>

#include <bit>
#include <cmath>

#include "backend/llvm/emitter.h"

namespace plait {
namespace {

constexpr int64_t kWideRegisterBytes = 64;

// AVX-512's range instruction orders the two zeros, but prefers a number to a NaN.
llvm::Value* by_range_instruction(llvm::IRBuilder<>& b, bool smallest, llvm::Value* x, llvm::Value* y) {
  const bool is_single = x->getType()->getScalarType()->isFloatTy();
  const unsigned lanes = is_single ? 16 : 8;
  std::vector<llvm::Value*> parts;
  for (unsigned first = 0; first < llvm::cast<llvm::FixedVectorType>(x->getType())->getNumElements(); first += lanes) {
    llvm::Value* left = b.CreateShuffleVector(x, llvm::createSequentialMask(first, lanes, 0));
    llvm::Value* right = b.CreateShuffleVector(y, llvm::createSequentialMask(first, lanes, 0));
    constexpr int kSignOfResult = 4;
    constexpr int kCurrentRounding = 4;
    parts.push_back(b.CreateIntrinsic(
        left->getType(),
        is_single ? llvm::Intrinsic::x86_avx512_mask_range_ps_512 : llvm::Intrinsic::x86_avx512_mask_range_pd_512,
        {left, right, b.getInt32(kSignOfResult + (smallest ? 0 : 1)), llvm::ConstantFP::getNaN(left->getType()),
         b.CreateBitCast(b.CreateFCmpORD(left, right), b.getIntNTy(lanes)), b.getInt32(kCurrentRounding)}));
  }
  return parts.size() == 1 ? parts[0] : llvm::concatenateVectors(b, parts);
}

// Vector units divide only floats, so this is the quotient of unsigned integers by way of those. `y` is not 0.
llvm::Value* quotient_by_floats(llvm::IRBuilder<>& b, llvm::Value* x, llvm::Value* y) {
  llvm::Type* type = x->getType();
  const unsigned bits = type->getScalarSizeInBits();
  llvm::Type* floats = type->getWithNewType(bits <= 16 ? b.getFloatTy() : b.getDoubleTy());
  const auto number = [&](double value) { return llvm::ConstantFP::get(floats, value); };
  llvm::Value* inverse = b.CreateFDiv(number(1), b.CreateUIToFP(y, floats));
  // The added half keeps an exact quotient further from a whole number than rounding can move it.
  if (bits < 64)
    return b.CreateFPToUI(b.CreateFMul(b.CreateFAdd(b.CreateUIToFP(x, floats), number(0.5)), inverse), type);
  // Each estimate errs low: the first by at most 2^15, and the second by at most 1.
  inverse = b.CreateFMul(inverse, number(1 - 0x1p-50));
  llvm::Value* quotient = llvm::Constant::getNullValue(type);
  for (int round = 0; round < 2; ++round) {
    llvm::Value* part = b.CreateFPToUI(b.CreateFMul(b.CreateUIToFP(x, floats), inverse), type);
    quotient = b.CreateAdd(quotient, part);
    x = b.CreateSub(x, b.CreateMul(part, y));
  }
  return b.CreateAdd(quotient, b.CreateZExt(b.CreateICmpUGE(x, y), type));
}

}  // namespace

namespace intrinsic = llvm::Intrinsic;

llvm::Value* Emitter::float_operation(const Expr& e, const std::vector<Value*>& args) {
  Value* a = args[0];
  Value* b = args.back();
  switch (e->op) {
    case Op::Add: return b_.CreateFAdd(a, b);
    case Op::Sub: return b_.CreateFSub(a, b);
    case Op::Mul: return b_.CreateFMul(a, b);
    case Op::Div: return b_.CreateFDiv(a, b);
    case Op::Min:
    case Op::Max: return float_extreme(e, args);
    case Op::Neg: return b_.CreateFNeg(a);
    case Op::Abs: return b_.CreateUnaryIntrinsic(intrinsic::fabs, a);
    case Op::Floor: return b_.CreateUnaryIntrinsic(intrinsic::floor, a);
    case Op::Ceil: return b_.CreateUnaryIntrinsic(intrinsic::ceil, a);
    case Op::Round: return b_.CreateUnaryIntrinsic(intrinsic::nearbyint, a);
    case Op::Sqrt: return b_.CreateUnaryIntrinsic(intrinsic::sqrt, a);
    case Op::Fma: return b_.CreateIntrinsic(intrinsic::fma, {a->getType()}, args);
    case Op::Eq: return b_.CreateFCmpOEQ(a, b);
    case Op::Lt: return b_.CreateFCmpOLT(a, b);
    case Op::Le: return b_.CreateFCmpOLE(a, b);
    default: internal_error("a float operation is left unlowered");
  }
}

// Against a constant, NaN and the two zeros need no extra work.
llvm::Value* Emitter::float_extreme(const Expr& e, const std::vector<Value*>& args) {
  const bool smallest = e.is(Op::Min);
  for (size_t i = 0; i < 2; ++i) {
    const double limit = e[i].is(Op::Const) ? decode_float(e.scalar(), e[i]->value) : NAN;
    if (std::isnan(limit)) continue;
    Value* other = args[1 - i];
    const bool wins_ties = limit == 0 && std::signbit(limit) == smallest;
    Value* lower = smallest ? args[i] : other;
    Value* upper = smallest ? other : args[i];
    return b_.CreateSelect(wins_ties ? b_.CreateFCmpOLE(lower, upper) : b_.CreateFCmpOLT(lower, upper), args[i], other);
  }
  if (!llvm::Triple(shared_.module.getTargetTriple()).isX86())
    return b_.CreateBinaryIntrinsic(smallest ? intrinsic::minimum : intrinsic::maximum, args[0], args[1]);
  if (shared_.target.vector_bytes >= kWideRegisterBytes && e.lanes() * bytes_of(e.scalar()) % kWideRegisterBytes == 0)
    return by_range_instruction(b_, smallest, args[0], args[1]);
  // x86 gives the second operand on a tie or a NaN. Trying both orders and joining the bits beats LLVM's three blends.
  llvm::Type* bits = type_of(e.scalar() == Scalar::F32 ? Scalar::U32 : Scalar::U64, e.lanes());
  const auto pick = [&](Value* a, Value* b) {
    return b_.CreateBitCast(b_.CreateSelect(smallest ? b_.CreateFCmpOLT(a, b) : b_.CreateFCmpOGT(a, b), a, b), bits);
  };
  Value* one = pick(args[0], args[1]);
  Value* other = pick(args[1], args[0]);
  Value* joined = smallest
                      ? b_.CreateOr(one, other)
                      : b_.CreateOr(b_.CreateAnd(one, other), b_.CreateSExt(b_.CreateFCmpUNO(args[0], args[1]), bits));
  return b_.CreateBitCast(joined, args[0]->getType());
}

llvm::Value* Emitter::integer_operation(const Expr& e, const std::vector<Value*>& args) {
  Value* a = args[0];
  Value* b = args.back();
  const bool has_sign = is_signed(e[0].scalar());
  const auto count = [&] { return b_.CreateAnd(b_.CreateZExtOrTrunc(b, a->getType()), bits_of(e.scalar()) - 1); };
  switch (e->op) {
    case Op::Add: return b_.CreateAdd(a, b);
    case Op::Sub: return b_.CreateSub(a, b);
    case Op::Mul: return b_.CreateMul(a, b);
    case Op::Div:
    case Op::Mod: return divide(e, a, b);
    case Op::Min:
    case Op::Max: {
      const auto which = e.is(Op::Min) ? (has_sign ? intrinsic::smin : intrinsic::umin)
                                       : (has_sign ? intrinsic::smax : intrinsic::umax);
      // Intel's cores have one unit for the extremes of wide vectors, and two for logic. One of a pair gives the other.
      const bool is_wide =
          shared_.target.vector_bytes >= kWideRegisterBytes && e.lanes() * bytes_of(e.scalar()) >= kWideRegisterBytes;
      if (Value* other = is_wide ? emitted(apply(e.is(Op::Min) ? Op::Max : Op::Min, e->args)) : nullptr)
        return b_.CreateXor(b_.CreateXor(a, b), other);
      for (size_t i = 1; i < args.size(); ++i) a = b_.CreateBinaryIntrinsic(which, a, args[i]);
      return a;
    }
    case Op::And:
    case Op::BitAnd: return b_.CreateAnd(a, b);
    case Op::Or:
    case Op::BitOr: return b_.CreateOr(a, b);
    case Op::BitXor: return b_.CreateXor(a, b);
    case Op::Not: return b_.CreateNot(a);
    case Op::Shl: return b_.CreateShl(a, count());
    case Op::Shr: return has_sign ? b_.CreateAShr(a, count()) : b_.CreateLShr(a, count());
    case Op::Neg: return b_.CreateNeg(a);
    case Op::PopCount: return b_.CreateUnaryIntrinsic(intrinsic::ctpop, a);
    case Op::LeadingZeros: return b_.CreateBinaryIntrinsic(intrinsic::ctlz, a, b_.getFalse());
    case Op::Abs: return has_sign ? b_.CreateBinaryIntrinsic(intrinsic::abs, a, b_.getFalse()) : a;
    case Op::Eq: return b_.CreateICmpEQ(a, b);
    case Op::Lt: return has_sign ? b_.CreateICmpSLT(a, b) : b_.CreateICmpULT(a, b);
    case Op::Le: return has_sign ? b_.CreateICmpSLE(a, b) : b_.CreateICmpULE(a, b);
    case Op::NonNeg: return b_.CreateIsNotNeg(a);
    case Op::IsZero: return b_.CreateIsNull(a);
    default: internal_error("an integer operation is left unlowered");
  }
}

llvm::Value* Emitter::divide(const Expr& e, Value* a, Value* b) {
  llvm::Type* type = a->getType();
  const auto number = [type](int64_t n) { return llvm::ConstantInt::getSigned(type, n); };
  const bool has_sign = is_signed(e.scalar());
  const int64_t divisor = e[1].integer().value_or(0);
  if (divisor > 0 && std::has_single_bit(static_cast<uint64_t>(divisor))) {
    const int shift = std::countr_zero(static_cast<uint64_t>(divisor));
    if (e.is(Op::Mod)) return b_.CreateAnd(a, divisor - 1);
    return has_sign ? b_.CreateAShr(a, shift) : b_.CreateLShr(a, shift);
  }
  Value* is_zero = b_.CreateIsNull(b);
  Value* quotient = nullptr;
  // LLVM multiplies by the inverse of a constant, but 64-bit lanes only one by one.
  if (e.lanes() > 1 && (!e[1].is(Op::Const) || bits_of(e.scalar()) == 64) && shared_.target.family == Family::Cpu) {
    // With the divisor's sign moved to the dividend, complementing a negative one and its quotient rounds down.
    Value* flips = has_sign ? b_.CreateIsNeg(b) : llvm::ConstantInt::getFalse(is_zero->getType());
    Value* is_negative = has_sign ? b_.CreateSelect(flips, b_.CreateICmpSGT(a, number(0)), b_.CreateIsNeg(a)) : flips;
    Value* sign = b_.CreateSExt(is_negative, type);
    Value* magnitude = b_.CreateSelect(is_zero, number(1), b_.CreateSelect(flips, b_.CreateNeg(b), b));
    Value* dividend = b_.CreateXor(b_.CreateSelect(flips, b_.CreateNeg(a), a), sign);
    quotient = b_.CreateXor(quotient_by_floats(b_, dividend, magnitude), sign);
  } else if (!has_sign) {
    quotient = b_.CreateUDiv(a, b_.CreateSelect(is_zero, number(1), b));
  } else if (divisor > 0) {
    // Complementing a negative dividend, and then its quotient, rounds down.
    Value* sign = b_.CreateAShr(a, bits_of(e.scalar()) - 1);
    quotient = b_.CreateXor(b_.CreateUDiv(b_.CreateXor(a, sign), b), sign);
  } else {
    Value* is_minus_one = b_.CreateICmpEQ(b, number(-1));
    Value* safe = b_.CreateSelect(b_.CreateOr(is_zero, is_minus_one), number(1), b);
    Value* truncated = b_.CreateSDiv(a, safe);
    Value* rest = b_.CreateSub(a, b_.CreateMul(truncated, safe));
    Value* is_inexact = b_.CreateIsNotNull(rest);
    Value* rounded_up = b_.CreateAnd(is_inexact, b_.CreateIsNeg(b_.CreateXor(rest, safe)));
    Value* floored = b_.CreateSub(truncated, b_.CreateZExt(rounded_up, type));
    quotient = b_.CreateSelect(is_minus_one, b_.CreateNeg(a), floored);
  }
  return b_.CreateSelect(is_zero, number(0), e.is(Op::Div) ? quotient : b_.CreateSub(a, b_.CreateMul(quotient, b)));
}

// LLVM's own saturating conversion takes vectors apart, so up to 32 bits it is done by clamping.
llvm::Value* Emitter::saturate(const Expr& e, Value* from) {
  const Scalar to = e.scalar();
  llvm::Type* type = type_of(to, e.lanes());
  if (to == Scalar::I64 && e.lanes() > 1) {
    // LLVM would convert each lane alone.
    Value* limit = llvm::ConstantFP::get(from->getType(), 0x1p63);
    Value* lowest = llvm::ConstantFP::get(from->getType(), -0x1p63);
    Value* is_low = b_.CreateFCmpOLT(from, lowest);
    Value* is_below = b_.CreateFCmpOLT(from, limit);
    Value* inside =
        b_.CreateSelect(is_below, b_.CreateSelect(is_low, lowest, from), llvm::Constant::getNullValue(from->getType()));
    return b_.CreateSelect(b_.CreateFCmpOGE(from, limit), llvm::ConstantInt::get(type, INT64_MAX),
                           b_.CreateFPToSI(inside, type));
  }
  if (bits_of(to) == 64 || to == Scalar::U32)
    return b_.CreateIntrinsic(is_signed(to) ? intrinsic::fptosi_sat : intrinsic::fptoui_sat, {type, from->getType()},
                              {from});
  const bool falls_short = to == Scalar::I32 && e[0].scalar() == Scalar::F32;  // no f32 is the largest i32
  Value* lo = llvm::ConstantFP::get(from->getType(), static_cast<double>(lowest_of(to)));
  Value* hi = llvm::ConstantFP::get(from->getType(), falls_short ? 0x1p31 - 128 : static_cast<double>(highest_of(to)));
  Value* clamped = b_.CreateSelect(b_.CreateFCmpOGT(from, lo), from, lo);
  clamped = b_.CreateSelect(b_.CreateFCmpOLT(clamped, hi), clamped, hi);
  Value* result = b_.CreateFPToSI(clamped, type_of(Scalar::I32, e.lanes()));
  if (falls_short)
    result = b_.CreateSelect(b_.CreateFCmpOGT(from, hi), llvm::ConstantInt::get(type, INT32_MAX), result);
  if (is_signed(to))
    result = b_.CreateSelect(b_.CreateFCmpORD(from, from), result, llvm::Constant::getNullValue(result->getType()));
  if (bits_of(to) < 32 && e.lanes() > 1) {
    // Clamping again changes nothing, and lets the narrowing be one saturating pack.
    const auto limit = [&](int64_t n) { return llvm::ConstantInt::getSigned(result->getType(), n); };
    result = b_.CreateBinaryIntrinsic(intrinsic::smax, result, limit(static_cast<int64_t>(lowest_of(to))));
    result = b_.CreateBinaryIntrinsic(intrinsic::smin, result, limit(static_cast<int64_t>(highest_of(to))));
  }
  return b_.CreateTrunc(result, type);
}

llvm::Value* Emitter::convert(const Expr& e, Value* from) {
  const Scalar to = e.scalar();
  const Scalar source = e[0].scalar();
  llvm::Type* type = type_of(to, e.lanes());
  llvm::Type* half = type->getWithNewType(b_.getHalfTy());
  // LLVM 22 moves a select to before a conversion, and may then pick the other zero. A fence hides the conversion.
  const auto fenced = [&](Value* converted) -> Value* {
    // On AMD's GPUs it may want a fence in a scalar register, which a converted half cannot reach.
    if (source != Scalar::F16 || !shared_.module.getTargetTriple().isAMDGPU())
      return b_.CreateArithmeticFence(converted, type);
    llvm::CallInst* hidden = b_.CreateCall(
        llvm::InlineAsm::get(llvm::FunctionType::get(type, {type}, false), "", "=v,0", false), {converted});
    hidden->setDoesNotAccessMemory();
    return hidden;
  };
  if (source == Scalar::F16) return fenced(b_.CreateFPExt(b_.CreateBitCast(from, half), type));
  if (to == Scalar::F16) return b_.CreateBitCast(b_.CreateFPTrunc(from, half), type);
  if (to == Scalar::Bool)
    return is_float(source) ? b_.CreateFCmpUNE(from, llvm::Constant::getNullValue(from->getType()))
                            : b_.CreateIsNotNull(from);
  if (is_float(source)) return is_float(to) ? fenced(b_.CreateFPCast(from, type)) : saturate(e, from);
  if (is_float(to)) return is_signed(source) ? b_.CreateSIToFP(from, type) : b_.CreateUIToFP(from, type);
  return b_.CreateIntCast(from, type, is_signed(source));
}

}  // namespace plait
