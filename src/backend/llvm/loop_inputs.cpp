#include "backend/llvm/loop_inputs.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>

namespace plait {
namespace {

void freeze_inputs(const llvm::Loop& loop, llvm::BasicBlock& before) {
  llvm::IRBuilder<> b(before.getTerminator());
  llvm::DenseMap<llvm::Value*, llvm::Value*> frozen;
  for (llvm::BasicBlock* block : loop.blocks()) {
    for (llvm::Instruction& instruction : *block) {
      for (llvm::Use& operand : instruction.operands()) {
        auto* input = llvm::dyn_cast<llvm::Instruction>(operand.get());
        // A stack slot is an offset from the frame, which needs no register.
        if (input == nullptr || loop.contains(input) ||
            llvm::isa<llvm::AllocaInst>(input->stripInBoundsConstantOffsets()) ||
            !(input->getType()->isPointerTy() || input->getType()->isIntegerTy(64)))
          continue;
        llvm::Value*& hidden = frozen[input];
        if (hidden == nullptr) hidden = b.CreateFreeze(input);
        operand.set(hidden);
      }
    }
  }
}

}  // namespace

void hide_loop_inputs(llvm::Function& function) {
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  for (const llvm::Loop* loop : loops.getLoopsInPreorder()) {
    if (loop->isInnermost() && loop->getLoopPredecessor() != nullptr) freeze_inputs(*loop, *loop->getLoopPredecessor());
  }
}

}  // namespace plait
