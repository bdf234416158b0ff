#include "backend/llvm/overlaps.h"

#include <llvm/IR/IRBuilder.h>

#include "backend/llvm/emitter.h"
#include "plait/runtime.h"

namespace plait {
namespace {

llvm::Function* new_span_function(llvm::Module& module, const std::string& name, llvm::IRBuilder<>& b) {
  auto* type = llvm::FunctionType::get(b.getInt32Ty(), {b.getPtrTy(), b.getPtrTy()}, false);
  llvm::Function* function = new_function(module, type, name, llvm::Function::InternalLinkage);
  b.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
  return function;
}

// `work` gets the counter, which runs from 0 up to `count`.
void emit_counted_loop(llvm::IRBuilder<>& b, size_t count, const std::function<void(llvm::Value*)>& work) {
  llvm::BasicBlock* before = b.GetInsertBlock();
  auto* body = llvm::BasicBlock::Create(b.getContext(), "", before->getParent());
  auto* after = llvm::BasicBlock::Create(b.getContext(), "", before->getParent());
  b.CreateBr(body);
  b.SetInsertPoint(body);
  llvm::PHINode* counter = b.CreatePHI(b.getInt64Ty(), 2);
  work(counter);
  llvm::Value* next = b.CreateAdd(counter, b.getInt64(1));
  counter->addIncoming(b.getInt64(0), before);
  counter->addIncoming(next, b.GetInsertBlock());
  b.CreateCondBr(b.CreateICmpULT(next, b.getInt64(count)), body, after);
  b.SetInsertPoint(after);
}

}  // namespace

llvm::Function* emit_overlap_check(llvm::Module& module, const Nest& nest, const std::string& symbol) {
  llvm::IRBuilder<> b(module.getContext());
  llvm::Type* word = b.getInt64Ty();
  llvm::Function* by_start = new_span_function(module, symbol + ".by_start", b);
  const std::array starts = {b.CreateLoad(word, by_start->getArg(0)), b.CreateLoad(word, by_start->getArg(1))};
  b.CreateRet(b.CreateIntrinsic(b.getInt32Ty(), llvm::Intrinsic::scmp, {starts[0], starts[1]}));

  llvm::Function* check = new_span_function(module, symbol + ".overlaps", b);
  std::string messages;
  std::vector<uint64_t> codes;  // twice the place of an array's message, and one more if it is written
  for (const std::string& name : nest.sorted_arguments) {
    codes.push_back((2 * messages.size()) + (nest.buffers.at(name).is_mutable() ? 1 : 0));
    messages += overlap_message(name) + '\0';
  }
  llvm::Constant* listed = llvm::ConstantDataArray::get(b.getContext(), codes);
  llvm::Value* list =
      new llvm::GlobalVariable(module, listed->getType(), true, llvm::GlobalValue::PrivateLinkage, listed);
  const auto part = [&](llvm::Value* span, uint64_t which) {
    return b.CreateGEP(llvm::ArrayType::get(word, kWordsOfASpan), check->getArg(0), {span, b.getInt64(which)});
  };
  const std::array<llvm::Value*, 2> ends = {b.CreateAlloca(word), b.CreateAlloca(word)};  // of the written, and of all
  for (llvm::Value* end : ends) b.CreateStore(b.getInt64(0), end);
  emit_counted_loop(b, codes.size(), [&](llvm::Value* span) {
    llvm::Value* is_empty = b.CreateIsNotNull(b.CreateLoad(word, part(span, 2)));
    for (const uint64_t which : {0, 1})
      b.CreateStore(b.CreateSelect(is_empty, b.getInt64(0), b.CreateLoad(word, part(span, which))), part(span, which));
    b.CreateStore(b.CreateLoad(word, b.CreateGEP(word, list, span)), part(span, 3));
  });
  b.CreateCall(module.getOrInsertFunction("qsort", b.getVoidTy(), b.getPtrTy(), word, word, b.getPtrTy()),
               {check->getArg(0), b.getInt64(codes.size()), b.getInt64(8 * kWordsOfASpan), by_start});
  emit_counted_loop(b, codes.size(), [&](llvm::Value* span) {
    const auto block = [&] { return llvm::BasicBlock::Create(b.getContext(), "", check); };
    const std::array blocks = {block(), block(), block(), block()};
    const auto [failed, report, leave, passed] = blocks;
    llvm::Value* code = b.CreateLoad(word, part(span, 3));
    llvm::Value* is_written = b.CreateTrunc(code, b.getInt1Ty());
    llvm::Value* written = b.CreateLoad(word, ends[0]);
    llvm::Value* any = b.CreateLoad(word, ends[1]);
    b.CreateCondBr(b.CreateICmpSLT(b.CreateLoad(word, part(span, 0)), b.CreateSelect(is_written, any, written)), failed,
                   passed);
    b.SetInsertPoint(failed);
    b.CreateCondBr(b.CreateIsNull(check->getArg(1)), leave, report);
    b.SetInsertPoint(report);
    b.CreateMemSet(check->getArg(1), b.getInt8(0), sizeof(plait_error), llvm::Align(8));
    b.CreateStore(b.CreateGEP(b.getInt8Ty(), b.CreateGlobalString(messages), b.CreateLShr(code, 1)), check->getArg(1));
    b.CreateBr(leave);
    b.SetInsertPoint(leave);
    b.CreateRet(b.getInt32(PLAIT_BAD_INPUT));
    b.SetInsertPoint(passed);
    llvm::Value* end = b.CreateLoad(word, part(span, 1));
    const auto later = [&](llvm::Value* other) { return b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, end, other); };
    b.CreateStore(b.CreateSelect(is_written, later(written), written), ends[0]);
    b.CreateStore(later(any), ends[1]);
  });
  b.CreateRet(b.getInt32(PLAIT_OK));
  return check;
}

}  // namespace plait
