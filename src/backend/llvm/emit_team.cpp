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
constexpr uint64_t kThreads = 24;
// Its upper half holds the low bits of the step's number, and its lower half how many threads work on that step.
constexpr uint64_t kStillWorking = 128;
// Steps take turns between the first two counters on each line, so that a thread can clear its own for the next step.
constexpr uint64_t kCounters = 256;
constexpr uint64_t kTeamBytes = kCounters + (kMostShares * kCounterBytes);
// A thread that is done helps the others only after this many looks, a microsecond or two. Most short steps end sooner,
// and their data then stays in the cache that has it.
constexpr uint64_t kSpinsBeforeHelping = 48;
// Once in this many looks, a waiting thread offers its core to another, which may be the one that it waits for. One
// that yields more often comes late to most steps.
constexpr uint64_t kSpinsBeforeYielding = 4096;

bool is_parallel(const Stmt& stmt) {
  if (const auto* invoke = stmt.as<Invoke>()) return any_statement(invoke->callee->body, is_parallel);
  return stmt.as<For>() != nullptr && stmt.as<For>()->kind == LoopKind::Parallel;
}

}  // namespace

// A test or an allocation that holds all of the steps leaves the choice to its own body.
bool Emitter::starts_team(std::span<const Stmt> body) const {
  if (team_ != nullptr || thread_ != nullptr || depth_ > 0 || !any_statement(body.first(1), is_parallel)) return false;
  return body[0].as<Invoke>() != nullptr || (body[0].as<For>() != nullptr && !is_parallel(body[0])) ||
         any_statement(body.subspan(1), is_parallel);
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
  b_.CreateStore(b_.CreateZExt(call("omp_get_num_threads", b_.getInt32Ty(), {}), b_.getInt64Ty()),
                 team_field(kThreads));
  enter(closure);
  emit(body);
  finish([&](Value*) {
    Value* nothing = llvm::ConstantPointerNull::get(b_.getPtrTy());
    announce(nothing, nothing);
    leave(closure);
  });
}

llvm::FunctionType* Emitter::step_type() {
  return llvm::FunctionType::get(b_.getVoidTy(), {b_.getPtrTy(), b_.getInt64Ty(), b_.getInt64Ty(), b_.getInt64Ty()},
                                 false);
}

llvm::Value* Emitter::team_field(uint64_t offset) { return b_.CreateConstGEP1_64(b_.getInt8Ty(), team_, offset); }

// A step that the leader runs alone has a third counter.
llvm::Value* Emitter::counters_of_step(Value* is_shared) {
  Value* own = b_.CreateConstGEP1_64(b_.getInt64Ty(), team_field(kCounters), 2);
  b_.CreateStore(b_.getInt64(0), own);
  Value* turn = b_.CreateAnd(b_.CreateLoad(b_.getInt64Ty(), team_field(kStepNumber)), 1);
  return b_.CreateSelect(is_shared, b_.CreateGEP(b_.getInt64Ty(), team_field(kCounters), turn), own);
}

void Emitter::follow() {
  Value* nothing = llvm::ConstantPointerNull::get(b_.getPtrTy());
  Value* thread = b_.CreateZExt(call("omp_get_thread_num", b_.getInt32Ty(), {}), b_.getInt64Ty());
  Value* seen = local(b_.getInt64Ty(), b_.getInt64(0));
  take_part(nothing, nothing, thread, b_.getInt64(0), kStepNumber, b_.getInt64(1));
  llvm::BasicBlock* next = block("next");
  llvm::BasicBlock* work = block("work");
  llvm::BasicBlock* done = block("done");
  b_.CreateBr(next);
  b_.SetInsertPoint(next);
  Value* number = b_.CreateAdd(b_.CreateLoad(b_.getInt64Ty(), seen), b_.getInt64(1));
  b_.CreateStore(number, seen);
  Value* step = b_.CreateLoad(b_.getPtrTy(), team_field(kStepFunction));
  b_.CreateCondBr(b_.CreateIsNull(step), done, work);
  b_.SetInsertPoint(work);
  take_part(step, b_.CreateLoad(b_.getPtrTy(), team_field(kStepClosure)), thread, number, kStepNumber,
            b_.CreateAdd(number, b_.getInt64(1)));
  b_.CreateBr(next);
  b_.SetInsertPoint(done);
  b_.CreateRetVoid();
}

// Returns the step's number.
llvm::Value* Emitter::announce(Value* step, Value* closure) {
  Value* number = b_.CreateAdd(b_.CreateLoad(b_.getInt64Ty(), team_field(kStepNumber)), b_.getInt64(1));
  Value* threads = b_.CreateLoad(b_.getInt64Ty(), team_field(kThreads));
  b_.CreateStore(b_.CreateOr(b_.CreateShl(number, 32), threads), team_field(kStillWorking))
      ->setAtomic(llvm::AtomicOrdering::Monotonic);
  b_.CreateStore(step, team_field(kStepFunction));
  b_.CreateStore(closure, team_field(kStepClosure));
  b_.CreateStore(number, team_field(kStepNumber))->setAtomic(llvm::AtomicOrdering::Release);
  return number;
}

void Emitter::run_step(llvm::Function* step, Value* closure) {
  Value* number = announce(step, closure);
  take_part(step, closure, b_.getInt64(0), number, kStillWorking, b_.CreateShl(number, 32));
}

// Does the thread's share of `step`, if there is one, and waits until the team's `word` is `wanted`. The module has one
// function for this.
void Emitter::take_part(Value* step, Value* closure, Value* thread, Value* number, uint64_t word, Value* wanted) {
  const std::string name = shared_.symbol + ".wait";
  const std::vector<Value*> arguments = {team_, step, closure, thread, number, team_field(word), wanted};
  llvm::Function* function = shared_.module.getFunction(name);
  if (function == nullptr) {
    std::vector<llvm::Type*> types;
    for (const Value* argument : arguments) types.push_back(argument->getType());
    function = new_function(shared_.module, llvm::FunctionType::get(b_.getVoidTy(), types, false), name,
                            llvm::Function::InternalLinkage);
    Emitter(shared_, function).work_and_wait();
  }
  b_.CreateCall(function, arguments);
}

void Emitter::work_and_wait() {
  enum Argument : uint8_t { kTeam, kStep, kClosure, kThread, kNumber, kWord, kWanted };
  const auto given = [&](Argument which) { return function_->getArg(which); };
  const auto acquire = [&](Value* word) {
    llvm::LoadInst* found = b_.CreateLoad(b_.getInt64Ty(), word);
    found->setAtomic(llvm::AtomicOrdering::Acquire);
    return found;
  };
  team_ = given(kTeam);
  Value* spins = local(b_.getInt64Ty(), b_.getInt64(0));
  llvm::BasicBlock* own = block("own");
  llvm::BasicBlock* look = block("look");
  llvm::BasicBlock* pause = block("pause");
  llvm::BasicBlock* ask = block("ask");
  llvm::BasicBlock* join = block("join");
  llvm::BasicBlock* help = block("help");
  llvm::BasicBlock* idle = block("idle");
  llvm::BasicBlock* yield = block("yield");
  const auto work = [&](int shares) {
    b_.CreateCall(
        step_type(), given(kStep),
        {given(kClosure), given(kThread), b_.CreateLoad(b_.getInt64Ty(), team_field(kThreads)), b_.getInt64(shares)});
    b_.CreateAtomicRMW(llvm::AtomicRMWInst::Sub, team_field(kStillWorking), b_.getInt64(1), {},
                       llvm::AtomicOrdering::Release);
    b_.CreateBr(look);
  };
  b_.CreateCondBr(b_.CreateIsNull(given(kStep)), look, own);
  b_.SetInsertPoint(own);
  Value* line = b_.CreateMul(b_.CreateURem(given(kThread), b_.getInt64(kMostShares)), b_.getInt64(kCounterBytes));
  Value* next_turn = b_.CreateShl(b_.CreateAnd(given(kNumber), 1), 3);
  b_.CreateStore(b_.getInt64(0), b_.CreateGEP(b_.getInt8Ty(), team_field(kCounters), b_.CreateAdd(line, next_turn)))
      ->setAtomic(llvm::AtomicOrdering::Monotonic);
  work(1);

  b_.SetInsertPoint(look);
  b_.CreateCondBr(b_.CreateICmpEQ(acquire(given(kWord)), given(kWanted)), exit_, pause);
  b_.SetInsertPoint(pause);
  const char* hint = llvm::Triple(shared_.module.getTargetTriple()).isX86() ? "pause" : "yield";
  b_.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(b_.getVoidTy(), false), hint, "", true));
  Value* count = b_.CreateAdd(b_.CreateLoad(b_.getInt64Ty(), spins), b_.getInt64(1));
  b_.CreateStore(count, spins);
  b_.CreateCondBr(b_.CreateICmpEQ(count, b_.getInt64(kSpinsBeforeHelping)), ask, idle);

  // A thread may join a step again only while another still works on it.
  b_.SetInsertPoint(ask);
  Value* state = acquire(team_field(kStillWorking));
  Value* others = b_.CreateSub(b_.CreateSub(state, b_.CreateShl(given(kNumber), 32)), b_.getInt64(1));
  b_.CreateCondBr(b_.CreateICmpULT(others, b_.getInt64(INT32_MAX)), join, look);
  b_.SetInsertPoint(join);
  Value* swap = b_.CreateAtomicCmpXchg(team_field(kStillWorking), state, b_.CreateAdd(state, b_.getInt64(1)), {},
                                       llvm::AtomicOrdering::Acquire, llvm::AtomicOrdering::Monotonic);
  b_.CreateCondBr(b_.CreateExtractValue(swap, 1), help, ask);
  b_.SetInsertPoint(help);
  work(kMostShares);

  b_.SetInsertPoint(idle);
  b_.CreateCondBr(b_.CreateIsNotNull(b_.CreateURem(count, b_.getInt64(kSpinsBeforeYielding))), look, yield);
  b_.SetInsertPoint(yield);
  call("sched_yield", b_.getInt32Ty(), {});
  b_.CreateBr(look);
  b_.SetInsertPoint(exit_);
  b_.CreateRetVoid();
}

}  // namespace plait
