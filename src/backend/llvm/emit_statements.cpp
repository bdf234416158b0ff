#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/TargetParser/Triple.h>

#include <algorithm>
#include <set>

#include "backend/llvm/emitter.h"
#include "backend/llvm/narrow.h"
#include "backend/llvm/reloads.h"
#include "ir/exits.h"
#include "plait/runtime.h"

namespace plait {

llvm::StructType* error_type(llvm::IRBuilder<>& b) {
  return llvm::StructType::get(b.getPtrTy(), b.getInt32Ty(), b.getInt64Ty(), b.getInt64Ty());
}

std::set<std::string> names_used_in(std::span<const Stmt> body) {
  std::set<std::string> names;
  walk(body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) names.insert(store->buffer);
    if (const auto* hint = stmt.as<Prefetch>()) names.insert(hint->buffer);
    for_each_expr(stmt, [&](const Expr& e) {
      visit(e, [&](const Expr& node) {
        if (!node->name.empty()) names.insert(node->name);
        return true;
      });
    });
  });
  return names;
}

llvm::Function* new_function(llvm::Module& module, llvm::FunctionType* type, const std::string& name,
                             llvm::GlobalValue::LinkageTypes linkage) {
  llvm::Function* function = llvm::Function::Create(type, linkage, name, module);
  function->setDoesNotThrow();
  function->addFnAttr("min-legal-vector-width", "512");
  function->addFnAttr("probe-stack", "inline-asm");
  return function;
}

Emitter::Emitter(Shared& shared, llvm::Function* function)
    : shared_(shared), function_(function), b_(function->getContext()), locals_(block("locals")), exit_(block("exit")) {
  llvm::BasicBlock* start = block("start");
  b_.SetInsertPoint(locals_);
  b_.CreateBr(start);
  b_.SetInsertPoint(start);
  status_ = local(b_.getInt32Ty(), b_.getInt32(PLAIT_OK));
  error_ = local(error_type(b_));
}

llvm::BasicBlock* Emitter::block(const char* name) {
  return llvm::BasicBlock::Create(function_->getContext(), name, function_);
}

llvm::Value* Emitter::local(llvm::Type* type, Value* initial) {
  llvm::IRBuilder<> at_top(locals_->getTerminator());
  llvm::AllocaInst* slot = at_top.CreateAlloca(type);
  if (initial != nullptr) at_top.CreateStore(initial, slot);
  return slot;
}

llvm::Value* Emitter::call(const char* name, llvm::Type* result, llvm::ArrayRef<Value*> arguments) {
  std::vector<llvm::Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  return b_.CreateCall(shared_.module.getOrInsertFunction(name, llvm::FunctionType::get(result, types, false)),
                       arguments);
}

// Every way out of the function comes here, and frees its workspaces.
void Emitter::finish(const std::function<void(Value*)>& leave) {
  b_.CreateBr(exit_);
  b_.SetInsertPoint(exit_);
  fence_streams();
  release_workspaces();
  leave(b_.CreateLoad(b_.getInt32Ty(), status_));
}

llvm::Value* Emitter::table(const Buffer& buffer, unsigned address_space) {
  std::vector<llvm::Constant*> cells;
  for (const int64_t bits : buffer.table)
    cells.push_back(llvm::cast<llvm::Constant>(to_memory(value(constant(buffer.scalar, bits)), buffer.scalar)));
  auto* type = llvm::ArrayType::get(memory_type(buffer.scalar), cells.size());
  return new llvm::GlobalVariable(shared_.module, type, true, llvm::GlobalValue::PrivateLinkage,
                                  llvm::ConstantArray::get(type, cells), "table", nullptr,
                                  llvm::GlobalValue::NotThreadLocal, address_space);
}

void Emitter::body(const std::vector<std::string>& arguments) {
  keep_float_mode();
  for (unsigned i = 0; i < arguments.size(); ++i) names_[arguments[i]] = {function_->getArg(i)};
  run_nest();
}

// The function's last argument takes the error.
void Emitter::run_nest() {
  const Nest& nest = shared_.nest;
  for (const auto& [name, buffer] : nest.buffers) {
    if (buffer.kind == BufferKind::Table) names_[name] = {table(buffer)};
  }
  emit(nest.body);
  finish([&](Value* status) {
    Value* out = function_->getArg(function_->arg_size() - 1);
    llvm::BasicBlock* report = block("report");
    llvm::BasicBlock* done = block("done");
    b_.CreateCondBr(b_.CreateAnd(b_.CreateIsNotNull(status), b_.CreateIsNotNull(out)), report, done);
    b_.SetInsertPoint(report);
    b_.CreateStore(b_.CreateLoad(error_type(b_), error_), out);
    b_.CreateBr(done);
    b_.SetInsertPoint(done);
    b_.CreateRet(status);
  });
}

void Emitter::emit(std::span<const Stmt> body) {
  const size_t outside = pure_order_.size();
  const std::set<const Stmt*> reloads = places_to_reload(body, shared_.target);
  for (const Stmt& stmt : body) {
    if (const std::span rest(&stmt, body.data() + body.size()); starts_team(rest)) {
      with_team(rest);
      break;
    }
    if (reloads.contains(&stmt))
      b_.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(b_.getVoidTy(), false), "", "~{memory}", true));
    current_.clear();
    const auto is_plain = [](const Stmt& each) { return each.as<Let>() != nullptr || each.as<Store>() != nullptr; };
    if (straight_.empty() || &stmt < straight_.data() || &stmt >= straight_.data() + straight_.size()) {
      straight_ = {&stmt, std::find_if_not(&stmt, body.data() + body.size(), is_plain)};
      words_.clear();
    }
    std::visit([this](const auto& node) { this->emit(node); }, static_cast<const Stmt::variant&>(stmt));
  }
  straight_ = {};
  forget_since(outside);
}

// Values that were computed in a branch are of no use after it.
void Emitter::forget_since(size_t count) {
  for (; pure_order_.size() > count; pure_order_.pop_back()) pure_.erase(pure_order_.back());
}

void Emitter::emit(const Let& let) {
  Value* result = value(with_narrow_integers(let.value));
  // LLVM would merge the steps of a transpose, and then find far worse ones.
  if (const int bytes = let.value.lanes() * bytes_of(let.value.scalar());
      let.value.is(Op::Shuffle) && let.var->name.starts_with("transposing") && let.value.scalar() != Scalar::Bool &&
      bytes % 16 == 0 && bytes <= shared_.target.vector_bytes &&
      llvm::Triple(shared_.module.getTargetTriple()).isX86()) {
    llvm::Type* floats = type_of(Scalar::F32, bytes / 4);
    result = b_.CreateBitCast(b_.CreateArithmeticFence(b_.CreateBitCast(result, floats), floats), result->getType());
  }
  // Unrolling repeats a name, and what was worked out from its last value is then stale.
  if (names_.contains(let.var->name))
    std::erase_if(pure_, [&](const auto& entry) { return mentions(entry.first, let.var); });
  names_[let.var->name] = {result, depth_};
}

void Emitter::emit(const If& branch) {
  llvm::BasicBlock* then = block("then");
  llvm::BasicBlock* otherwise = block("else");
  llvm::BasicBlock* after = block("after");
  b_.CreateCondBr(value(branch.condition), then, otherwise, llvm::MDBuilder(b_.getContext()).createBranchWeights(7, 1));
  for (const auto& [start, body] : {std::pair(then, &branch.body), std::pair(otherwise, &branch.otherwise)}) {
    b_.SetInsertPoint(start);
    emit(*body);
    b_.CreateBr(after);
  }
  b_.SetInsertPoint(after);
}

void Emitter::emit(const For& loop) {
  Value* lo = value(loop.lo);
  Value* hi = value(without_exit(loop.hi));
  loop.kind == LoopKind::Parallel ? parallel_loop(loop, lo, hi) : serial_loop(loop, lo, hi);
}

void Emitter::serial_loop(const For& loop, Value* lo, Value* hi) {
  find_streams(loop, lo, hi);
  llvm::BasicBlock* before = b_.GetInsertBlock();
  llvm::BasicBlock* top = block(plain_name(loop.var->name).c_str());
  llvm::BasicBlock* after = block("after");
  b_.CreateCondBr(b_.CreateICmpSLT(lo, hi), top, after);
  b_.SetInsertPoint(top);
  llvm::PHINode* counter = b_.CreatePHI(b_.getInt64Ty(), 2);
  counter->addIncoming(lo, before);
  names_[loop.var->name] = {counter, ++depth_};
  emit(loop.body);
  names_.erase(loop.var->name);
  --depth_;
  Value* next = b_.CreateNSWAdd(counter, b_.getInt64(1));
  Value* goes_on = b_.CreateICmpNE(next, hi);
  if (loop.hi.is(Op::Trips)) {
    current_.clear();
    goes_on =
        without_exit(loop.hi) == kEndless ? value(going_of(loop.hi)) : b_.CreateAnd(value(going_of(loop.hi)), goes_on);
  }
  counter->addIncoming(next, b_.GetInsertBlock());
  b_.CreateCondBr(goes_on, top, after);
  b_.SetInsertPoint(after);
}

void Emitter::emit(const Store& store) {
  if (store.atomic) return atomic_store(store);
  const Scalar scalar = store.value.scalar();
  Value* result = to_memory(value(with_narrow_integers(store.value)), scalar);
  if (store.offsets) return scatter(store, result);
  Value* cell = address(store.buffer, scalar, store.indices[0]);
  const llvm::Align alignment(bytes_of(scalar));
  if (streams_.contains(&store)) return stream(store, result, cell);
  if (is_true(store.predicate)) return plain_store(store, result, cell);
  tag(b_.CreateMaskedStore(result, cell, alignment, value(store.predicate)), store.buffer);
}

// LLVM would store the upper half of a wide vector first, and a processor fetches ahead best for rising addresses.
void Emitter::plain_store(const Store& store, Value* values, Value* cell) {
  const Scalar scalar = store.value.scalar();
  const llvm::Align alignment(bytes_of(scalar));
  const auto lanes = static_cast<int>(shared_.target.vector_bytes / bytes_of(scalar));
  const bool is_wide = lanes > 1 && store.value.lanes() > lanes && store.value.lanes() % lanes == 0;
  if (!is_wide || !shared_.nest.buffers.at(store.buffer).is_argument() || reads(store.value, store.buffer))
    return tag(b_.CreateAlignedStore(values, cell, alignment), store.buffer);
  for (int first = 0; first < store.value.lanes(); first += lanes) {
    Value* part = b_.CreateShuffleVector(values, llvm::createSequentialMask(first, lanes, 0));
    tag(b_.CreateAlignedStore(part, b_.CreateConstGEP1_64(memory_type(scalar), cell, first), alignment), store.buffer);
  }
}

void Emitter::scatter(const Store& store, Value* values) {
  const Scalar scalar = store.value.scalar();
  Value* base = address(store.buffer, scalar, store.indices[0]);
  Value* offsets = value(store.offsets);
  const llvm::Align alignment(bytes_of(scalar));
  if (!is_true(store.predicate)) {
    Value* mask = value(store.predicate);
    for (const auto& part : masked_parts(store.value.lanes())) {
      const auto of = [&](Value* whole) { return b_.CreateShuffleVector(whole, part); };
      tag(b_.CreateMaskedScatter(of(values), b_.CreateGEP(memory_type(scalar), base, of(offsets)), alignment, of(mask)),
          store.buffer);
    }
    return;
  }
  for (int lane = 0; lane < store.value.lanes(); ++lane) {
    Value* cell = b_.CreateGEP(memory_type(scalar), base, b_.CreateExtractElement(offsets, lane));
    tag(b_.CreateAlignedStore(b_.CreateExtractElement(values, lane), cell, alignment), store.buffer);
  }
}

void Emitter::atomic_store(const Store& store, llvm::SyncScope::ID scope) {
  const Scalar scalar = store.value.scalar();
  const Expr target = plait::load(store.buffer, scalar, store.indices);
  Value* cell = address(store.buffer, scalar, store.indices[0]);
  const auto order = llvm::AtomicOrdering::Monotonic;
  if (is_integer(scalar) && store.value.is(Op::Add) && store.value[0] == target) {
    b_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, cell, value(store.value[1]), {}, order);
    return;
  }
  llvm::Type* bits = b_.getIntNTy(bits_of(scalar));
  llvm::BasicBlock* retry = block("retry");
  llvm::BasicBlock* after = block("after");
  b_.CreateBr(retry);
  b_.SetInsertPoint(retry);
  llvm::LoadInst* seen = b_.CreateLoad(bits, cell);
  seen->setAtomic(order, scope);
  current_[target] = from_memory(b_.CreateBitCast(seen, memory_type(scalar)), scalar);
  Value* updated = b_.CreateBitCast(to_memory(value(store.value), scalar), bits);
  // An update that changes nothing is done once it has read the cell, as most steps of a minimum or maximum are.
  llvm::BasicBlock* swap = block("swap");
  b_.CreateCondBr(b_.CreateICmpEQ(seen, updated), after, swap);
  b_.SetInsertPoint(swap);
  b_.CreateCondBr(b_.CreateExtractValue(b_.CreateAtomicCmpXchg(cell, seen, updated, {}, order, order, scope), 1), after,
                  retry);
  b_.SetInsertPoint(after);
}

void Emitter::emit(const Assert& check) { fail_unless(value(check.condition), check); }

void Emitter::fail_unless(Value* condition, const Assert& check) {
  llvm::BasicBlock* failed = block("failed");
  llvm::BasicBlock* passed = block("passed");
  b_.CreateCondBr(condition, passed, failed, llvm::MDBuilder(b_.getContext()).createBranchWeights(1 << 20, 1));
  b_.SetInsertPoint(failed);
  const size_t outside = pure_order_.size();
  const auto number = [this](const Expr& e) { return e ? value(e) : b_.getInt64(0); };
  const std::array<Value*, 4> fields = {b_.CreateGlobalString(check.message), b_.getInt32(check.found ? 1 : 0),
                                        number(check.found), number(check.expected)};
  for (unsigned i = 0; i < fields.size(); ++i)
    b_.CreateStore(fields.at(i), b_.CreateStructGEP(error_type(b_), error_, i));
  b_.CreateStore(b_.getInt32(check.out_of_memory ? PLAIT_OUT_OF_MEMORY : PLAIT_BAD_INPUT), status_);
  b_.CreateBr(exit_);
  forget_since(outside);
  current_.clear();
  b_.SetInsertPoint(passed);
}

void Emitter::emit(const Prefetch& hint) {
  Value* cell = address(hint.buffer, shared_.nest.buffers.at(hint.buffer).scalar, hint.indices[0]);
  b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                     {cell, b_.getInt32(0), b_.getInt32(3), b_.getInt32(1)});
}

void Emitter::emit(const Count& count) {
  const std::string name = shared_.symbol + "_counters";
  auto* type = llvm::ArrayType::get(b_.getInt64Ty(), kMostCounters * kCounterSpacing);
  llvm::GlobalVariable* counters = shared_.module.getGlobalVariable(name);
  if (counters == nullptr)
    counters = new llvm::GlobalVariable(shared_.module, type, false, llvm::GlobalValue::ExternalLinkage,
                                        llvm::Constant::getNullValue(type), name);
  counters->setDSOLocal(true);
  Value* amount = value(count.amount);
  if (count.kind == Count::Kind::AddClock)
    amount = b_.CreateMul(amount, b_.CreateIntrinsic(b_.getInt64Ty(), llvm::Intrinsic::readcyclecounter, {}));
  b_.CreateAtomicRMW(count.kind == Count::Kind::Max ? llvm::AtomicRMWInst::Max : llvm::AtomicRMWInst::Add,
                     b_.CreateConstGEP1_64(b_.getInt64Ty(), counters, count.counter * kCounterSpacing), amount, {},
                     llvm::AtomicOrdering::Monotonic);
}

}  // namespace plait
