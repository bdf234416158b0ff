// Parallel loops: a function for the threads, and how they share out its iterations.
#include "backend/llvm/emitter.h"
#include "plait/runtime.h"

namespace plait {
namespace {

// Threads take this many pieces of a parallel loop each, so that one that runs slowly holds up little.
constexpr int kPiecesPerThread = 8;

}  // namespace

Emitter::Closure Emitter::capture(std::span<const Stmt> body, const std::string& counter, Value* begin, Value* length,
                                  Value* shared) {
  std::vector<Value*> values = {begin, length, shared, b_.getInt32(PLAIT_OK), error_};
  Closure closure{};
  std::set<std::string> used = names_used_in(body);
  for (const Size& size : shared_.nest.signature.sizes) used.insert(size.name);
  // Another variant may have left a value under the name of one of the counters.
  walk(body, [&](const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) used.erase(let->var->name);
    if (const auto* inner = stmt.as<For>()) used.erase(inner->var->name);
  });
  used.erase(counter);
  for (const std::string& name : used) {
    if (!names_.contains(name)) continue;
    closure.names.push_back(name);
    values.push_back(names_.at(name).value);
  }
  std::vector<llvm::Type*> fields;
  for (const Value* value : values) fields.push_back(value->getType());
  closure.type = llvm::StructType::get(b_.getContext(), fields);
  closure.place = local(closure.type);
  for (unsigned i = 0; i < values.size(); ++i)
    b_.CreateStore(values[i], b_.CreateStructGEP(closure.type, closure.place, i));
  return closure;
}

llvm::Function* Emitter::closure_function(const std::string& suffix) {
  return new_function(shared_.module, llvm::FunctionType::get(b_.getVoidTy(), {b_.getPtrTy()}, false),
                      shared_.symbol + "." + suffix, llvm::Function::InternalLinkage);
}

llvm::Value* Emitter::open(const Closure& closure, unsigned field) {
  return b_.CreateLoad(closure.type->getElementType(field),
                       b_.CreateStructGEP(closure.type, function_->getArg(0), field));
}

void Emitter::enter(const Closure& closure) {
  for (unsigned i = 0; i < closure.names.size(); ++i) names_[closure.names[i]] = {open(closure, kFirstCaptured + i)};
}

// The first thread to fail reports it.
void Emitter::leave(const Closure& closure) {
  Value* status = b_.CreateLoad(b_.getInt32Ty(), status_);
  llvm::BasicBlock* claim = block("claim");
  llvm::BasicBlock* report = block("report");
  llvm::BasicBlock* done = block("done");
  b_.CreateCondBr(b_.CreateIsNull(status), done, claim);
  b_.SetInsertPoint(claim);
  Value* swap =
      b_.CreateAtomicCmpXchg(b_.CreateStructGEP(closure.type, function_->getArg(0), kStatus), b_.getInt32(PLAIT_OK),
                             status, {}, llvm::AtomicOrdering::Monotonic, llvm::AtomicOrdering::Monotonic);
  b_.CreateCondBr(b_.CreateExtractValue(swap, 1), report, done);
  b_.SetInsertPoint(report);
  b_.CreateStore(b_.CreateLoad(error_type(b_), error_), open(closure, kError));
  b_.CreateBr(done);
  b_.SetInsertPoint(done);
  b_.CreateRetVoid();
}

void Emitter::take_status(const Closure& closure) {
  llvm::BasicBlock* after = block("after");
  Value* status = b_.CreateLoad(b_.getInt32Ty(), b_.CreateStructGEP(closure.type, closure.place, kStatus));
  b_.CreateStore(status, status_);
  b_.CreateCondBr(b_.CreateIsNull(status), after, exit_);
  b_.SetInsertPoint(after);
}

void Emitter::parallel_loop(const For& loop, Value* lo, Value* hi) {
  Value* length = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, b_.CreateSub(hi, lo), b_.getInt64(0));
  Value* is_shared = b_.CreateICmpSGT(length, b_.getInt64(1));
  if (team_ == nullptr && share_counters_ == nullptr) {
    share_counters_ = local(llvm::ArrayType::get(b_.getInt8Ty(), kMostShares * kCounterBytes));
    llvm::cast<llvm::AllocaInst>(share_counters_)->setAlignment(llvm::Align(kCounterBytes));
  }
  if (team_ == nullptr)
    b_.CreateMemSet(share_counters_, b_.getInt8(0), kMostShares * kCounterBytes, llvm::Align(kCounterBytes));
  const Closure closure =
      capture(loop.body, loop.var->name, lo, length, team_ != nullptr ? counters_of_step(is_shared) : share_counters_);
  const std::string name = plain_name(loop.var->name);
  llvm::Function* body = team_ != nullptr ? new_function(shared_.module, step_type(), shared_.symbol + "." + name,
                                                         llvm::Function::InternalLinkage)
                                          : closure_function(name);
  Emitter(shared_, body).worker(loop, closure);

  fence_streams();
  llvm::BasicBlock* alone = block("alone");
  llvm::BasicBlock* together = block("together");
  llvm::BasicBlock* joined = block("joined");
  b_.CreateCondBr(is_shared, together, alone);
  b_.SetInsertPoint(alone);
  team_ != nullptr ? b_.CreateCall(body, {closure.place, b_.getInt64(0), b_.getInt64(1), b_.getInt64(1)})
                   : b_.CreateCall(body, {closure.place});
  b_.CreateBr(joined);
  b_.SetInsertPoint(together);
  team_ != nullptr ? run_step(body, closure.place)
                   : void(call("GOMP_parallel", b_.getVoidTy(), {body, closure.place, b_.getInt32(0), b_.getInt32(0)}));
  b_.CreateBr(joined);
  b_.SetInsertPoint(joined);
  take_status(closure);
}

// Each thread takes pieces of its own share, whose data its cache may still hold from the last such loop, and then
// helps with the others'. In a team, its caller says how many shares it is to visit.
void Emitter::worker(const For& loop, const Closure& closure) {
  keep_float_mode();
  enter(closure);
  const bool is_step = function_->getFunctionType() == step_type();
  const auto read = [&](unsigned field) { return open(closure, field); };
  const auto least = [&](Value* a, Value* b) { return b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, a, b); };
  const auto ask = [&](unsigned argument, const char* name) {
    return is_step ? function_->getArg(argument) : b_.CreateZExt(call(name, b_.getInt32Ty(), {}), b_.getInt64Ty());
  };
  Value* one = b_.getInt64(1);
  Value* threads = ask(2, "omp_get_num_threads");
  Value* shares = least(threads, b_.getInt64(kMostShares));
  Value* own = thread_ = ask(1, "omp_get_thread_num");
  llvm::BasicBlock* start = b_.GetInsertBlock();
  llvm::BasicBlock* take = block("take");
  llvm::BasicBlock* work = block("work");
  llvm::BasicBlock* move = block("move");
  llvm::BasicBlock* idle = block("idle");
  b_.CreateBr(take);
  b_.SetInsertPoint(take);
  llvm::PHINode* finished = b_.CreatePHI(b_.getInt64Ty(), 3);
  finished->addIncoming(b_.getInt64(0), start);
  Value* share = b_.CreateURem(b_.CreateAdd(own, finished), shares);
  Value* length = read(kLength);
  Value* usual = b_.CreateUDiv(length, shares);
  Value* longer = b_.CreateURem(length, shares);
  Value* even_piece = b_.CreateUDiv(length, b_.CreateMul(threads, b_.getInt64(kPiecesPerThread)));
  Value* piece = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umax, even_piece, one);
  Value* counter = b_.CreateGEP(b_.getInt8Ty(), read(kShared), b_.CreateMul(share, b_.getInt64(kCounterBytes)));
  Value* taken = b_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, counter, piece, {}, llvm::AtomicOrdering::Monotonic);
  Value* size = b_.CreateAdd(usual, b_.CreateZExt(b_.CreateICmpULT(share, longer), b_.getInt64Ty()));
  b_.CreateCondBr(b_.CreateICmpULT(taken, size), work, move);
  b_.SetInsertPoint(work);
  // A few iterations are dealt out in turn, which evens out a triangle; many go in runs.
  Value* dealt = b_.CreateAdd(share, b_.CreateMul(taken, shares));
  Value* in_run = b_.CreateAdd(b_.CreateAdd(b_.CreateMul(share, usual), least(share, longer)), taken);
  Value* first = b_.CreateAdd(read(kBegin), b_.CreateSelect(b_.CreateIsNull(even_piece), dealt, in_run));
  serial_loop(loop, first, b_.CreateAdd(first, least(piece, b_.CreateSub(size, taken))));
  finished->addIncoming(finished, b_.GetInsertBlock());
  b_.CreateBr(take);
  b_.SetInsertPoint(move);
  Value* more = b_.CreateAdd(finished, one);
  finished->addIncoming(more, move);
  b_.CreateCondBr(b_.CreateICmpULT(more, is_step ? least(function_->getArg(3), shares) : shares), take, idle);
  b_.SetInsertPoint(idle);
  finish([&](Value*) { leave(closure); });
}

}  // namespace plait
