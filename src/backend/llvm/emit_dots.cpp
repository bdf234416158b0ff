// Dot products of narrow integers, in x86's instructions.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "backend/llvm/emitter.h"
#include "lower/dot_products.h"

namespace plait {

namespace intrinsic = llvm::Intrinsic;

llvm::Value* Emitter::dot(const Expr& e) {
  const bool is_wide = e.lanes() > 8 && shared_.target.vector_bytes == 64;
  const int lanes = is_wide ? 16 : 8;
  const bool accumulates = has_byte_dots(shared_.target);
  llvm::Type* words = type_of(Scalar::I32, lanes);
  // LLVM's versions differ on whether these instructions take vectors of words or of narrow integers.
  const auto run = [&](intrinsic::ID instruction, std::vector<Value*> operands) {
    const llvm::FunctionType* type = intrinsic::getType(b_.getContext(), instruction);
    for (unsigned i = 0; i < operands.size(); ++i) operands[i] = b_.CreateBitCast(operands[i], type->getParamType(i));
    return b_.CreateIntrinsic(words, instruction, operands);
  };
  const auto add_pairs = [&](Value* total, Value* a, Value* b) -> Value* {
    if (accumulates)
      return run(is_wide ? intrinsic::x86_avx512_vpdpwssd_512 : intrinsic::x86_avx512_vpdpwssd_256, {total, a, b});
    return b_.CreateAdd(total,
                        run(is_wide ? intrinsic::x86_avx512_pmaddw_d_512 : intrinsic::x86_avx2_pmadd_wd, {a, b}));
  };
  const auto part_of = [&](const Expr& operand, int first) {
    const int count = operand.lanes() * bytes_of(operand.scalar()) / 4;
    Value* all = b_.CreateBitCast(value(operand), type_of(Scalar::I32, count));
    if (count == 1) return b_.CreateVectorSplat(lanes, all);
    // The last part may be short, and then repeats a lane.
    llvm::SmallVector<int> picks;
    for (int lane = first; lane < first + lanes; ++lane) picks.push_back(std::min(lane, count - 1));
    return b_.CreateShuffleVector(all, picks);
  };
  const auto widened_bytes = [&](Value* bytes, Scalar scalar, bool odd) {
    Value* pairs = b_.CreateBitCast(bytes, type_of(Scalar::I16, 2 * lanes));
    if (!odd) pairs = b_.CreateShl(pairs, 8);
    return is_signed(scalar) ? b_.CreateAShr(pairs, 8) : b_.CreateLShr(pairs, 8);
  };
  std::vector<Value*> results;
  for (int first = 0; first < e.lanes(); first += lanes) {
    Value* total = part_of(e[2], first);
    Value* left = part_of(e[0], first);
    Value* right = part_of(e[1], first);
    if (e[0].scalar() == Scalar::I16) {
      total = add_pairs(total, left, right);
    } else if (accumulates && e[0].scalar() != e[1].scalar()) {
      if (is_signed(e[0].scalar())) std::swap(left, right);
      total =
          run(is_wide ? intrinsic::x86_avx512_vpdpbusd_512 : intrinsic::x86_avx512_vpdpbusd_256, {total, left, right});
    } else {
      for (const bool odd : {false, true})
        total = add_pairs(total, widened_bytes(left, e[0].scalar(), odd), widened_bytes(right, e[1].scalar(), odd));
    }
    results.push_back(total);
  }
  return b_.CreateShuffleVector(results.size() == 1 ? results[0] : llvm::concatenateVectors(b_, results),
                                llvm::createSequentialMask(0, e.lanes(), 0));
}

}  // namespace plait
