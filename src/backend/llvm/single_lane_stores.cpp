#include "backend/llvm/single_lane_stores.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <vector>

namespace plait {

void scalarise_single_lane_stores(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
      auto* store = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
      if (store == nullptr || store->getIntrinsicID() != llvm::Intrinsic::masked_store) continue;
      const auto* mask = llvm::dyn_cast<llvm::Constant>(store->getArgOperand(store->arg_size() - 1));
      if (mask == nullptr) continue;
      std::vector<unsigned> lanes;
      for (unsigned lane = 0; const llvm::Constant* bit = mask->getAggregateElement(lane); ++lane) {
        if (!bit->isNullValue()) lanes.push_back(lane);
      }
      if (lanes.size() != 1) continue;
      llvm::IRBuilder<> b(store);
      llvm::Value* value = b.CreateExtractElement(store->getArgOperand(0), lanes[0]);
      b.CreateAlignedStore(value, b.CreateConstGEP1_64(value->getType(), store->getArgOperand(1), lanes[0]),
                           llvm::Align(1));
      store->eraseFromParent();
    }
  }
}

}  // namespace plait
