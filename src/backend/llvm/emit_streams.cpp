// An ordinary store first reads its cache line. A large output that is only written, in long runs, would leave the
// cache before anyone used it, so its stores go straight to memory and save that read.
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/TargetParser/Triple.h>

#include <algorithm>

#include "backend/llvm/emitter.h"
#include "ir/index.h"
#include "lower/large_outputs.h"

namespace plait {
namespace {

constexpr int64_t kShortestRunBytes = 1024;

bool is_read(const Body& body, const std::string& buffer) {
  return any_statement(body, [&](const Stmt& stmt) {
    bool found = false;
    for_each_expr(stmt, [&](const Expr& e) {
      visit(e, [&](const Expr& node) {
        found = found || ((node.is(Op::Load) || node.is(Op::Gather)) && node->name == buffer);
        return !found;
      });
    });
    return found;
  });
}

// How many cells an iteration writes, if `stores` are whole vectors that continue where the last iteration's ended.
int64_t cells_in_step(const std::vector<const Store*>& stores, const Expr& counter, int64_t vector_bytes) {
  int64_t cells = 0;
  for (const Store* store : stores) {
    const bool is_whole = is_true(store->predicate) && !store->offsets && !store->atomic &&
                          store->value.lanes() * bytes_of(store->value.scalar()) % vector_bytes == 0;
    if (!is_whole || constant_difference(store->indices[0], stores[0]->indices[0]) != cells) return 0;
    cells += store->value.lanes();
  }
  return factor_of(stores[0]->indices[0], counter) == cells ? cells : 0;
}

}  // namespace

void Emitter::find_streams(const For& loop, Value* lo, Value* hi) {
  if (!llvm::Triple(shared_.module.getTargetTriple()).isX86()) return;
  const Target& target = shared_.target;
  std::map<std::string, std::vector<const Store*>> outputs;
  for (const Stmt& stmt : loop.body) {
    const auto* store = stmt.as<Store>();
    if (store != nullptr && shared_.nest.buffers.at(store->buffer).kind == BufferKind::Output)
      outputs[store->buffer].push_back(store);
  }
  for (const auto& [name, stores] : outputs) {
    const int64_t step = cells_in_step(stores, loop.var, target.vector_bytes);
    const int64_t cell_bytes = bytes_of(stores[0]->value.scalar());
    const Expr is_large = is_large_output(shared_.nest.buffers.at(name), target);
    // Parts of lines from several streams leave the processor one by one, which is slower than reading them.
    const bool is_interleaved = outputs.size() > 1 && step * cell_bytes % target.cache_line_bytes != 0;
    if (step == 0 || is_interleaved || is_false(is_large) || is_read(shared_.nest.body, name)) continue;
    Value* is_long = b_.CreateICmpSGE(b_.CreateSub(hi, lo), b_.getInt64(kShortestRunBytes / (step * cell_bytes)));
    Value* forbidden =
        b_.CreateSelect(b_.CreateAnd(value(is_large), is_long), b_.getInt64(target.vector_bytes - 1), b_.getInt64(-1));
    for (const Store* store : stores) streams_[store] = forbidden;
  }
}

void Emitter::stream(const Store& store, Value* values, Value* cell) {
  llvm::BasicBlock* direct = block("direct");
  llvm::BasicBlock* cached = block("cached");
  llvm::BasicBlock* after = block("after");
  Value* bad_bits = b_.CreateAnd(b_.CreatePtrToInt(cell, b_.getInt64Ty()), streams_.at(&store));
  b_.CreateCondBr(b_.CreateIsNull(bad_bits), direct, cached);
  b_.SetInsertPoint(direct);
  llvm::StoreInst* bypass = b_.CreateAlignedStore(values, cell, llvm::Align(shared_.target.vector_bytes));
  bypass->setMetadata(llvm::LLVMContext::MD_nontemporal,
                      llvm::MDNode::get(b_.getContext(), llvm::ConstantAsMetadata::get(b_.getInt32(1))));
  tag(bypass, store.buffer);
  b_.CreateBr(after);
  b_.SetInsertPoint(cached);
  plain_store(store, values, cell);
  b_.CreateBr(after);
  b_.SetInsertPoint(after);
}

// Such stores are not ordered with others until a fence. A team's loop may come round from some that are yet to be
// emitted.
void Emitter::fence_streams() {
  const auto may_stream = [&](const auto& entry) {
    return !is_false(is_large_output(entry.second, shared_.target)) && !is_read(shared_.nest.body, entry.first);
  };
  const bool may_follow = team_ != nullptr && depth_ > 0 && llvm::Triple(shared_.module.getTargetTriple()).isX86() &&
                          std::ranges::any_of(shared_.nest.buffers, may_stream);
  if (!streams_.empty() || may_follow) b_.CreateIntrinsic(b_.getVoidTy(), llvm::Intrinsic::x86_sse_sfence, {});
}

}  // namespace plait
