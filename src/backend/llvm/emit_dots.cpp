// Dot products of narrow numbers, by the table of instructions.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/Config/llvm-config.h>

#include "backend/llvm/emitter.h"
#include "target/instructions.h"

namespace plait {
namespace {

llvm::Value* run_dot(llvm::IRBuilder<>& b, const Instruction& row, llvm::Value* total, llvm::Value* left,
                     llvm::Value* right) {
  const std::string name = "llvm." + std::string(row.intrinsic);
#if LLVM_VERSION_MAJOR >= 20
  const llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID(name);
#else
  const llvm::Intrinsic::ID id = llvm::Function::lookupIntrinsicID(name);
#endif
  llvm::Type* element = is_float(row.left) ? b.getBFloatTy() : b.getIntNTy(bits_of(row.left));
  std::vector<llvm::Type*> overloads;
  if (llvm::Intrinsic::isOverloaded(id))
    overloads = {total->getType(), llvm::FixedVectorType::get(element, row.lanes() * row.group())};
  std::vector<llvm::Value*> operands = {left, right};
  if (row.accumulates) operands.insert(operands.begin(), total);
  // LLVM's versions differ on whether these instructions take vectors of words or of narrow numbers.
  const llvm::FunctionType* type = llvm::Intrinsic::getType(b.getContext(), id, overloads);
  for (unsigned i = 0; i < operands.size(); ++i) operands[i] = b.CreateBitCast(operands[i], type->getParamType(i));
  llvm::Value* result = b.CreateIntrinsic(total->getType(), id, operands);
  return row.accumulates ? result : b.CreateAdd(total, result);
}

}  // namespace

llvm::Value* Emitter::dot(const Expr& e) {
  const Instruction* own = dot_instruction(shared_.target, e[0].scalar(), e[1].scalar(), e.lanes());
  // Bytes that no instruction takes go through one for pairs: first the even ones, then the odd.
  const Instruction& row =
      own != nullptr ? *own : *dot_instruction(shared_.target, Scalar::I16, Scalar::I16, e.lanes());
  const int lanes = row.lanes();
  const auto part_of = [&](const Expr& operand, Scalar word, int first) {
    const int count = operand.lanes() * bytes_of(operand.scalar()) / 4;
    Value* all = b_.CreateBitCast(value(operand), type_of(word, count));
    if (count == 1) return b_.CreateVectorSplat(lanes, all);
    // The last part may be short, and then repeats a lane.
    llvm::SmallVector<int> picks;
    for (int lane = first; lane < first + lanes; ++lane) picks.push_back(std::min(lane, count - 1));
    return b_.CreateShuffleVector(all, picks);
  };
  const auto widened = [&](Value* bytes, Scalar scalar, bool odd) {
    Value* pairs = b_.CreateBitCast(bytes, type_of(Scalar::I16, 2 * lanes));
    if (!odd) pairs = b_.CreateShl(pairs, 8);
    return is_signed(scalar) ? b_.CreateAShr(pairs, 8) : b_.CreateLShr(pairs, 8);
  };
  std::vector<Value*> results;
  for (int first = 0; first < e.lanes(); first += lanes) {
    Value* total = part_of(e[2], e.scalar(), first);
    Value* left = part_of(e[0], Scalar::I32, first);
    Value* right = part_of(e[1], Scalar::I32, first);
    if (own != nullptr) {
      if (e[0].scalar() != row.left) std::swap(left, right);
      total = run_dot(b_, row, total, left, right);
    } else {
      for (const bool odd : {false, true})
        total = run_dot(b_, row, total, widened(left, e[0].scalar(), odd), widened(right, e[1].scalar(), odd));
    }
    results.push_back(total);
  }
  return b_.CreateShuffleVector(results.size() == 1 ? results[0] : llvm::concatenateVectors(b_, results),
                                llvm::createSequentialMask(0, e.lanes(), 0));
}

}  // namespace plait
