// A kernel's bits must not depend on the floating-point mode that its thread happens to be in.
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/TargetParser/Triple.h>

#include "backend/llvm/emitter.h"

namespace plait {
namespace {

// MXCSR with every trap masked, rounding to nearest, and subnormals kept. Its lowest six bits only record exceptions.
constexpr uint32_t kDefaultMxcsr = 0x1f80;
constexpr uint32_t kMxcsrModeBits = 0xffc0;

}  // namespace

// LLVM moves arithmetic across a change of mode, but not into or out of a call. So in any other mode the function sets
// the default one and calls itself, and in the usual case it pays only for the test.
void Emitter::keep_float_mode() {
  const bool is_x86 = llvm::Triple(shared_.module.getTargetTriple()).isX86();
  Value* word = is_x86 ? local(b_.getInt32Ty()) : nullptr;
  const auto on_fpcr = [&](const char* instruction, llvm::ArrayRef<Value*> operands) {
    auto* type = operands.empty() ? llvm::FunctionType::get(b_.getInt64Ty(), false)
                                  : llvm::FunctionType::get(b_.getVoidTy(), {b_.getInt64Ty()}, false);
    return b_.CreateCall(llvm::InlineAsm::get(type, instruction, operands.empty() ? "=r" : "r,~{memory}", true),
                         operands);
  };
  const auto set = [&](Value* mode) {
    if (is_x86) b_.CreateStore(mode, word);
    is_x86 ? b_.CreateIntrinsic(llvm::Intrinsic::x86_sse_ldmxcsr, {}, {word}) : on_fpcr("msr fpcr, $0", {mode});
  };
  if (is_x86) b_.CreateIntrinsic(llvm::Intrinsic::x86_sse_stmxcsr, {}, {word});
  Value* callers = is_x86 ? static_cast<Value*>(b_.CreateLoad(b_.getInt32Ty(), word)) : on_fpcr("mrs $0, fpcr", {});
  Value* wanted = is_x86 ? b_.getInt32(kDefaultMxcsr) : b_.getInt64(0);
  llvm::BasicBlock* unusual = block("other_mode");
  llvm::BasicBlock* usual = block("default_mode");
  b_.CreateCondBr(b_.CreateICmpEQ(is_x86 ? b_.CreateAnd(callers, kMxcsrModeBits) : callers, wanted), usual, unusual,
                  llvm::MDBuilder(b_.getContext()).createLikelyBranchWeights());
  b_.SetInsertPoint(unusual);
  set(wanted);
  std::vector<Value*> arguments;
  for (llvm::Argument& argument : function_->args()) arguments.push_back(&argument);
  llvm::CallInst* again = b_.CreateCall(function_, arguments);
  again->setIsNoInline();
  set(callers);
  again->getType()->isVoidTy() ? b_.CreateRetVoid() : b_.CreateRet(again);
  b_.SetInsertPoint(usual);
}

}  // namespace plait
