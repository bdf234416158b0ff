// Allocations. A function takes its heap memory as one block, and leaves that for the next call of any kernel, which
// then touches no fresh pages.
#include <fmt/ranges.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include <ranges>

#include "backend/llvm/emitter.h"

namespace plait {
namespace {

constexpr uint64_t kAlignment = 64;
constexpr uint64_t kHugePageBytes = 2 << 20;
constexpr int kAdviseHugePages = 14;  // MADV_HUGEPAGE on Linux, whatever the host
constexpr uint64_t kLargestSpareBlock = 1 << 30;
constexpr size_t kMostNamesInMessage = 3;

llvm::ArrayType* spares_type(llvm::IRBuilder<>& b) { return llvm::ArrayType::get(b.getPtrTy(), kSpareBlocks); }

// Whoever gets a block by this exchange owns it, so calls from several threads need no lock.
llvm::Value* exchange_spare(llvm::IRBuilder<>& b, llvm::Value* place, llvm::Value* block) {
  llvm::Value* spares = b.GetInsertBlock()->getModule()->getOrInsertGlobal(kSpareBlocksSymbol, spares_type(b));
  return b.CreateAtomicRMW(llvm::AtomicRMWInst::Xchg, b.CreateGEP(b.getPtrTy(), spares, place), block, {},
                           llvm::AtomicOrdering::AcquireRelease);
}

}  // namespace

void define_spare_blocks(llvm::Module& module) {
  llvm::GlobalVariable* spares = module.getGlobalVariable(kSpareBlocksSymbol);
  if (spares == nullptr) return;
  llvm::IRBuilder<> b(module.getContext());
  spares->setInitializer(llvm::Constant::getNullValue(spares_type(b)));
  spares->setLinkage(llvm::GlobalValue::LinkOnceODRLinkage);
  spares->setVisibility(llvm::GlobalValue::HiddenVisibility);
  llvm::Function* unload = new_function(module, llvm::FunctionType::get(b.getVoidTy(), false), "free_spare_blocks",
                                        llvm::Function::InternalLinkage);
  const auto block = [&] { return llvm::BasicBlock::Create(b.getContext(), "", unload); };
  llvm::BasicBlock* start = block();
  llvm::BasicBlock* each = block();
  llvm::BasicBlock* done = block();
  b.SetInsertPoint(start);
  b.CreateBr(each);
  b.SetInsertPoint(each);
  llvm::PHINode* place = b.CreatePHI(b.getInt64Ty(), 2);
  b.CreateCall(module.getFunction("free"), {exchange_spare(b, place, llvm::Constant::getNullValue(b.getPtrTy()))});
  llvm::Value* next = b.CreateAdd(place, b.getInt64(1));
  place->addIncoming(b.getInt64(0), start);
  place->addIncoming(next, each);
  b.CreateCondBr(b.CreateICmpULT(next, b.getInt64(kSpareBlocks)), each, done);
  b.SetInsertPoint(done);
  b.CreateRetVoid();
  llvm::appendToGlobalDtors(module, unload, UINT16_MAX);
}

// Each thread has places of its own, so that it gets back the block that its cache knows. Groups run while their
// kernel holds its block, and share the last places.
llvm::Value* Emitter::spare_place(const Workspace& workspace) {
  if (is_group_) return b_.getInt64(kSpareBlocks - (workspace.is_inner ? 1 : 2));
  Value* thread = thread_ != nullptr ? b_.CreateAdd(thread_, b_.getInt64(1)) : b_.getInt64(0);
  return b_.CreateURem(b_.CreateAdd(b_.CreateShl(thread, 1), b_.getInt64(workspace.is_inner ? 1 : 0)),
                       b_.getInt64(kSpareBlocks));
}

void Emitter::release_workspaces() {
  for (const Workspace& workspace : workspaces_) {
    llvm::BasicBlock* keep = block("keep");
    llvm::BasicBlock* drop = block("drop");
    // Volatile keeps the pointers in memory. As values, each would need a phi with an entry for every way out.
    Value* own = b_.CreateLoad(b_.getPtrTy(), workspace.block, /*isVolatile=*/true);
    Value* capacity = b_.CreateLoad(b_.getInt64Ty(), workspace.capacity, /*isVolatile=*/true);
    llvm::BasicBlock* before = b_.GetInsertBlock();
    b_.CreateCondBr(b_.CreateICmpULT(b_.CreateSub(capacity, b_.getInt64(1)), b_.getInt64(kLargestSpareBlock)), keep,
                    drop);
    b_.SetInsertPoint(keep);
    Value* other = exchange_spare(b_, spare_place(workspace), own);
    b_.CreateBr(drop);
    b_.SetInsertPoint(drop);
    llvm::PHINode* unwanted = b_.CreatePHI(b_.getPtrTy(), 2);
    unwanted->addIncoming(own, before);
    unwanted->addIncoming(other, keep);
    call("free", b_.getVoidTy(), {unwanted});
  }
}

// A block starts with its capacity, and with what clear_padding() knows of it.
llvm::Value* Emitter::workspace(Value* bytes, const std::string& holds) {
  Value* null = llvm::ConstantPointerNull::get(b_.getPtrTy());
  const Workspace slot = workspaces_.emplace_back(
      Workspace{local(b_.getPtrTy(), null), local(b_.getInt64Ty(), b_.getInt64(0)), workspaces_in_use_ > 0});
  llvm::BasicBlock* look = block("look");
  llvm::BasicBlock* measure = block("measure");
  llvm::BasicBlock* grow = block("grow");
  llvm::BasicBlock* ready = block("ready");
  b_.CreateCondBr(b_.CreateICmpUGT(bytes, b_.CreateLoad(b_.getInt64Ty(), slot.capacity)), look, ready);
  b_.SetInsertPoint(look);
  call("free", b_.getVoidTy(), {b_.CreateLoad(b_.getPtrTy(), slot.block)});
  Value* spare = exchange_spare(b_, spare_place(slot), null);
  b_.CreateStore(spare, slot.block);
  b_.CreateCondBr(b_.CreateIsNull(spare), grow, measure);
  b_.SetInsertPoint(measure);
  Value* capacity = b_.CreateLoad(b_.getInt64Ty(), spare);
  b_.CreateStore(capacity, slot.capacity);
  b_.CreateCondBr(b_.CreateICmpUGT(bytes, capacity), grow, ready);
  b_.SetInsertPoint(grow);
  call("free", b_.getVoidTy(), {spare});
  Value* memory = call("malloc", b_.getPtrTy(),
                       {b_.CreateBinaryIntrinsic(llvm::Intrinsic::uadd_sat, bytes, b_.getInt64(kAlignment))});
  b_.CreateStore(memory, slot.block);
  b_.CreateStore(b_.getInt64(0), slot.capacity);
  fail_unless(b_.CreateIsNotNull(memory),
              {.message = "there is not enough memory for " + holds, .out_of_memory = true});
  b_.CreateStore(bytes, slot.capacity);
  b_.CreateStore(bytes, memory);
  b_.CreateStore(b_.getInt64(0), b_.CreateConstGEP1_64(b_.getInt64Ty(), memory, 1));
  if (llvm::Triple(shared_.module.getTargetTriple()).isOSLinux()) {
    llvm::BasicBlock* large = block("large");
    b_.CreateCondBr(b_.CreateICmpUGE(bytes, b_.getInt64(2 * kHugePageBytes)), large, ready);
    b_.SetInsertPoint(large);
    // Only advice, for the huge pages that lie wholly inside the block: they save page faults and TLB misses.
    Value* skipped = b_.CreateAnd(b_.CreateNeg(b_.CreatePtrToInt(memory, b_.getInt64Ty())), kHugePageBytes - 1);
    call("madvise", b_.getInt32Ty(),
         {b_.CreateGEP(b_.getInt8Ty(), memory, skipped),
          b_.CreateAnd(b_.CreateSub(bytes, skipped), ~(kHugePageBytes - 1)), b_.getInt32(kAdviseHugePages)});
  }
  b_.CreateBr(ready);
  b_.SetInsertPoint(ready);
  Value* start = b_.CreateLoad(b_.getPtrTy(), slot.block);
  Value* past_line = b_.CreateAnd(b_.CreatePtrToInt(start, b_.getInt64Ty()), kAlignment - 1);
  return b_.CreateGEP(b_.getInt8Ty(), start, b_.CreateSub(b_.getInt64(kAlignment), past_line));
}

// Idle lanes compute with an array's padding, and what another type left there may be subnormal, which is very slow. A
// block records how many of its bytes have held only floats of one type, with that type in the low bits.
void Emitter::clear_padding(const std::vector<std::pair<const Allocate*, Value*>>& offsets, Value* memory,
                            Value* total) {
  const Scalar scalar = offsets[0].first->scalar;
  const auto is_padded = [](const auto& entry) { return entry.first->zeroed && is_float(entry.first->scalar); };
  Value* record = b_.CreateConstGEP1_64(b_.getInt64Ty(), b_.CreateLoad(b_.getPtrTy(), workspaces_.back().block), 1);
  if (!std::ranges::all_of(offsets, [&](const auto& entry) { return entry.first->scalar == scalar; })) {
    for (const auto& [each, offset] : offsets | std::views::filter(is_padded)) {
      b_.CreateMemSet(b_.CreateGEP(b_.getInt8Ty(), memory, offset), b_.getInt8(0),
                      b_.CreateMul(value(each->elements), b_.getInt64(bytes_of(each->scalar))),
                      llvm::Align(kAlignment));
    }
    b_.CreateStore(b_.getInt64(0), record);
    return;
  }
  Value* type = b_.getInt64(static_cast<uint64_t>(scalar));
  Value* known = b_.CreateXor(b_.CreateLoad(b_.getInt64Ty(), record), type);
  Value* clean = b_.CreateSelect(b_.CreateIsNull(b_.CreateAnd(known, kAlignment - 1)), known, b_.getInt64(0));
  if (std::ranges::any_of(offsets, is_padded)) {
    Value* missing = b_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, total, clean);
    b_.CreateMemSet(b_.CreateGEP(b_.getInt8Ty(), memory, clean), b_.getInt8(0), missing, llvm::Align(kAlignment));
    clean = b_.CreateAdd(clean, missing);
  }
  b_.CreateStore(b_.CreateOr(clean, type), record);
}

// It shares a block with those on the heap that stand directly inside it.
void Emitter::allocate_on_heap(const Allocate& first) {
  std::vector<std::pair<const Allocate*, Value*>> offsets;
  std::vector<std::string> names;
  Value* total = b_.getInt64(0);
  for (const Allocate* each = &first;
       each == &first || (each != nullptr && each->memory == Memory::Heap && !each->address);
       each = each->body.size() == 1 ? each->body[0].as<Allocate>() : nullptr) {
    offsets.emplace_back(each, total);
    if (names.size() < kMostNamesInMessage) names.push_back(plain_name(each->name));
    Value* needed = b_.CreateMul(value(each->elements), b_.getInt64(bytes_of(each->scalar)));
    Value* lines = b_.CreateAnd(b_.CreateAdd(needed, b_.getInt64(kAlignment)), ~(kAlignment - 1));
    total = b_.CreateBinaryIntrinsic(llvm::Intrinsic::uadd_sat, total, lines);
  }
  Value* memory = workspace(total, fmt::to_string(fmt::join(names, ", ")));
  clear_padding(offsets, memory, total);
  for (const auto& [each, offset] : offsets)
    names_[each->name] = {b_.CreateGEP(b_.getInt8Ty(), memory, offset), depth_};
  ++workspaces_in_use_;
  emit(offsets.back().first->body);
  --workspaces_in_use_;
  for (const auto& [each, offset] : offsets) names_.erase(each->name);
}

void Emitter::emit(const Allocate& allocate) {
  if (allocate.address) {
    names_[allocate.name] = {b_.CreateIntToPtr(value(allocate.address), b_.getPtrTy()), depth_};
    emit(allocate.body);
    names_.erase(allocate.name);
    return;
  }
  if (allocate.memory == Memory::Heap) return allocate_on_heap(allocate);
  const uint64_t bytes = allocate.elements->value * bytes_of(allocate.scalar);
  auto* slot =
      llvm::cast<llvm::AllocaInst>(local(llvm::ArrayType::get(memory_type(allocate.scalar), allocate.elements->value)));
  slot->setAlignment(llvm::Align(kAlignment));
  // Registers are cleared each time, which costs nothing and ends the life of their old values.
  llvm::IRBuilder<> at_top(locals_->getTerminator());
  if (allocate.zeroed || allocate.memory == Memory::Register)
    (allocate.memory == Memory::Register ? b_ : at_top)
        .CreateMemSet(slot, b_.getInt8(0), bytes, llvm::Align(kAlignment));
  names_[allocate.name] = {slot, depth_};
  emit(allocate.body);
  names_.erase(allocate.name);
}

}  // namespace plait
