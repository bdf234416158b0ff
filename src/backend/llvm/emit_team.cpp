// A call with several parallel steps starts its threads once. The calling thread runs the program, and announces each
// step to the others, which wait for it.
#include <llvm/IR/InlineAsm.h>
#include <llvm/TargetParser/Triple.h>

#include "backend/llvm/emitter.h"

namespace plait {
namespace {

// Offsets in a team's shared state. What the leader writes and what the others do lie on different cache lines.
constexpr uint64_t kStepNumber = 0;
constexpr uint64_t kStepFunction = 8;
constexpr uint64_t kStepClosure = 16;
constexpr uint64_t kFollowers = 24;
constexpr uint64_t kStillWorking = 128;
constexpr uint64_t kTeamBytes = 256;
// Once in this many looks, a waiting thread offers its core to another, which may be the one that it waits for. One
// that yields more often comes late to most steps.
constexpr uint64_t kSpinsBeforeYielding = 4096;

bool is_parallel(const Stmt& stmt) { return stmt.as<For>() != nullptr && stmt.as<For>()->kind == LoopKind::Parallel; }

}  // namespace

// A test or an allocation that holds all of the steps leaves the choice to its own body.
bool Emitter::starts_team(std::span<const Stmt> body) const {
  if (team_ != nullptr || thread_ != nullptr || depth_ > 0 || !any_statement(body.first(1), is_parallel)) return false;
  return (body[0].as<For>() != nullptr && !is_parallel(body[0])) || any_statement(body.subspan(1), is_parallel);
}

void Emitter::with_team(std::span<const Stmt> body) {
  auto* team = llvm::cast<llvm::AllocaInst>(local(llvm::ArrayType::get(b_.getInt8Ty(), kTeamBytes)));
  team->setAlignment(llvm::Align(kStillWorking));
  b_.CreateMemSet(team, b_.getInt8(0), kTeamBytes, team->getAlign());
  const Closure closure = capture(body, "", b_.getInt64(0), b_.getInt64(0), team);
  llvm::Function* function = closure_function("team");
  Emitter inside(shared_, function);
  inside.workspaces_in_use_ = workspaces_in_use_;
  inside.member(body, closure);
  fence_streams();
  call("GOMP_parallel", b_.getVoidTy(), {function, closure.place, b_.getInt32(0), b_.getInt32(0)});
  take_status(closure);
}

void Emitter::member(std::span<const Stmt> body, const Closure& closure) {
  team_ = open(closure, kShared);
  llvm::BasicBlock* leads = block("lead");
  llvm::BasicBlock* follows = block("follow");
  b_.CreateCondBr(b_.CreateIsNull(call("omp_get_thread_num", b_.getInt32Ty(), {})), leads, follows);
  b_.SetInsertPoint(follows);
  follow();
  b_.SetInsertPoint(leads);
  Value* threads = b_.CreateZExt(call("omp_get_num_threads", b_.getInt32Ty(), {}), b_.getInt64Ty());
  b_.CreateStore(b_.CreateSub(threads, b_.getInt64(1)), b_.CreateConstGEP1_64(b_.getInt8Ty(), team_, kFollowers));
  enter(closure);
  emit(body);
  finish([&](Value*) {
    Value* nothing = llvm::ConstantPointerNull::get(b_.getPtrTy());
    announce(nothing, nothing);
    leave(closure);
  });
}

void Emitter::follow() {
  const auto field = [&](uint64_t offset) { return b_.CreateConstGEP1_64(b_.getInt8Ty(), team_, offset); };
  Value* seen = local(b_.getInt64Ty(), b_.getInt64(0));
  llvm::BasicBlock* next = block("next");
  llvm::BasicBlock* work = block("work");
  llvm::BasicBlock* done = block("done");
  b_.CreateBr(next);
  b_.SetInsertPoint(next);
  Value* number = b_.CreateAdd(b_.CreateLoad(b_.getInt64Ty(), seen), b_.getInt64(1));
  b_.CreateStore(number, seen);
  wait_until(field(kStepNumber), number);
  Value* step = b_.CreateLoad(b_.getPtrTy(), field(kStepFunction));
  b_.CreateCondBr(b_.CreateIsNull(step), done, work);
  b_.SetInsertPoint(work);
  b_.CreateCall(function_->getFunctionType(), step, {b_.CreateLoad(b_.getPtrTy(), field(kStepClosure))});
  b_.CreateAtomicRMW(llvm::AtomicRMWInst::Sub, field(kStillWorking), b_.getInt64(1), {}, llvm::AtomicOrdering::Release);
  b_.CreateBr(next);
  b_.SetInsertPoint(done);
  b_.CreateRetVoid();
}

void Emitter::announce(Value* step, Value* closure) {
  const auto field = [&](uint64_t offset) { return b_.CreateConstGEP1_64(b_.getInt8Ty(), team_, offset); };
  b_.CreateStore(b_.CreateLoad(b_.getInt64Ty(), field(kFollowers)), field(kStillWorking));
  b_.CreateStore(step, field(kStepFunction));
  b_.CreateStore(closure, field(kStepClosure));
  b_.CreateStore(b_.CreateAdd(b_.CreateLoad(b_.getInt64Ty(), field(kStepNumber)), b_.getInt64(1)), field(kStepNumber))
      ->setAtomic(llvm::AtomicOrdering::Release);
}

void Emitter::run_step(llvm::Function* step, Value* closure) {
  announce(step, closure);
  b_.CreateCall(step, {closure});
  wait_until(b_.CreateConstGEP1_64(b_.getInt8Ty(), team_, kStillWorking), b_.getInt64(0));
}

// The module has one function for this.
void Emitter::wait_until(Value* word, Value* wanted) {
  const std::string name = shared_.symbol + ".wait";
  llvm::Function* wait = shared_.module.getFunction(name);
  if (wait == nullptr) {
    wait =
        new_function(shared_.module, llvm::FunctionType::get(b_.getVoidTy(), {b_.getPtrTy(), b_.getInt64Ty()}, false),
                     name, llvm::Function::InternalLinkage);
    Emitter(shared_, wait).spin();
  }
  b_.CreateCall(wait, {word, wanted});
}

void Emitter::spin() {
  Value* spins = local(b_.getInt64Ty(), b_.getInt64(0));
  llvm::BasicBlock* look = block("look");
  llvm::BasicBlock* pause = block("pause");
  llvm::BasicBlock* yield = block("yield");
  b_.CreateBr(look);
  b_.SetInsertPoint(look);
  llvm::LoadInst* found = b_.CreateLoad(b_.getInt64Ty(), function_->getArg(0));
  found->setAtomic(llvm::AtomicOrdering::Acquire);
  b_.CreateCondBr(b_.CreateICmpEQ(found, function_->getArg(1)), exit_, pause);
  b_.SetInsertPoint(pause);
  const char* hint = llvm::Triple(shared_.module.getTargetTriple()).isX86() ? "pause" : "yield";
  b_.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(b_.getVoidTy(), false), hint, "", true));
  Value* count = b_.CreateAdd(b_.CreateLoad(b_.getInt64Ty(), spins), b_.getInt64(1));
  b_.CreateStore(count, spins);
  b_.CreateCondBr(b_.CreateIsNotNull(b_.CreateURem(count, b_.getInt64(kSpinsBeforeYielding))), look, yield);
  b_.SetInsertPoint(yield);
  call("sched_yield", b_.getInt32Ty(), {});
  b_.CreateBr(look);
  b_.SetInsertPoint(exit_);
  b_.CreateRetVoid();
}

}  // namespace plait
