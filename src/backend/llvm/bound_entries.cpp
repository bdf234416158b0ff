#include "backend/llvm/bound_entries.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "lower/halves.h"
#include "plait/runtime.h"

namespace plait {
namespace {

class BoundEntry {
 public:
  BoundEntry(llvm::Module& module, const std::string& name, llvm::Type* result, const std::vector<llvm::Type*>& types)
      : function(llvm::Function::Create(llvm::FunctionType::get(result, types, false), llvm::Function::ExternalLinkage,
                                        name, module)),
        b(block()) {
    function->setDoesNotThrow();
  }

  [[nodiscard]] llvm::BasicBlock* block() const {
    return llvm::BasicBlock::Create(function->getContext(), "", function);
  }
  [[nodiscard]] llvm::Value* error() const { return function->getArg(function->arg_size() - 1); }

  void when(llvm::Value* condition, bool returns, const std::function<void()>& work) {
    llvm::BasicBlock* then = block();
    llvm::BasicBlock* after = block();
    b.CreateCondBr(condition, then, after);
    b.SetInsertPoint(then);
    work();
    if (!returns) b.CreateBr(after);
    b.SetInsertPoint(after);
  }

  void refuse_null(llvm::Value* pointer, int status, const char* message) {
    when(b.CreateIsNull(pointer), true, [&] {
      when(b.CreateIsNotNull(error()), false, [&] {
        b.CreateStore(
            llvm::ConstantStruct::getAnon({b.CreateGlobalString(message), b.getInt32(0), b.getInt64(0), b.getInt64(0)}),
            error());
      });
      b.CreateRet(b.getInt32(status));
    });
  }

  void free(llvm::Value* block) {
    b.CreateCall(function->getParent()->getOrInsertFunction("free", b.getVoidTy(), b.getPtrTy()), block);
  }

  llvm::Function* function;
  llvm::IRBuilder<> b;
};

void emit_prepare(llvm::Function* first, const std::string& symbol) {
  // The state stands in place of the block's address and size.
  std::vector<llvm::Type*> types(first->getFunctionType()->params());
  types.erase(types.end() - 3);
  BoundEntry entry(*first->getParent(), symbol + "_prepare", first->getReturnType(), types);
  llvm::IRBuilder<>& b = entry.b;
  llvm::Value* bytes = b.CreateAlloca(b.getInt64Ty());
  llvm::Value* size = b.CreateAlloca(b.getInt64Ty(), b.getInt64(sizeof(plait_array) / 8));
  b.CreateMemSet(size, b.getInt8(0), sizeof(plait_array), llvm::Align(8));
  const auto set = [&](size_t offset, llvm::Value* value) {
    b.CreateStore(value, b.CreateConstGEP1_64(b.getInt8Ty(), size, offset));
  };
  set(offsetof(plait_array, data), bytes);
  set(offsetof(plait_array, device_type), b.getInt32(PLAIT_CPU));
  set(offsetof(plait_array, type_bits), b.getInt8(64));
  set(offsetof(plait_array, type_lanes), b.getInt16(1));
  llvm::Value* state = entry.function->getArg(types.size() - 2);
  entry.refuse_null(state, PLAIT_BAD_INPUT, "state is a null pointer");
  llvm::Value* none = llvm::ConstantPointerNull::get(b.getPtrTy());
  b.CreateStore(none, state);
  const auto run_on = [&](llvm::Value* block) {
    std::vector<llvm::Value*> arguments;
    for (unsigned i = 0; i + 2 < types.size(); ++i) arguments.push_back(entry.function->getArg(i));
    arguments.insert(arguments.end(), {b.CreatePtrToInt(block, b.getInt64Ty()), size, entry.error()});
    llvm::Value* status = b.CreateCall(first, arguments);
    entry.when(b.CreateIsNotNull(status), true, [&] {
      entry.free(block);
      b.CreateRet(status);
    });
  };
  run_on(none);
  llvm::Value* count = b.CreateLoad(b.getInt64Ty(), bytes);
  llvm::Value* block = b.CreateCall(
      first->getParent()->getOrInsertFunction("aligned_alloc", b.getPtrTy(), b.getInt64Ty(), b.getInt64Ty()),
      {b.getInt64(kKeptAlignment), count});
  entry.refuse_null(block, PLAIT_OUT_OF_MEMORY, "there is not enough memory for the bound arguments");
  b.CreateMemSet(block, b.getInt8(0), count, llvm::Align(kKeptAlignment));
  run_on(block);
  b.CreateStore(block, state);
  b.CreateRet(b.getInt32(PLAIT_OK));
}

void emit_run(const Nest& whole, llvm::Function* second, const std::string& symbol) {
  const std::vector<Parameter>& parameters = whole.signature.parameters;
  llvm::Type* pointer = llvm::PointerType::get(second->getContext(), 0);
  std::vector<llvm::Type*> types = {pointer};
  for (unsigned i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].is_const) types.push_back(second->getArg(i)->getType());
  }
  types.push_back(pointer);
  BoundEntry entry(*second->getParent(), symbol + "_run", second->getReturnType(), types);
  llvm::IRBuilder<>& b = entry.b;
  llvm::Value* state = entry.function->getArg(0);
  entry.refuse_null(state, PLAIT_BAD_INPUT, "state is a null pointer");
  const auto slots = kept_slots(whole.signature, whole.buffers);
  std::vector<llvm::Value*> arguments;
  for (unsigned next = 1; const Parameter& parameter : parameters) {
    llvm::Value* own = parameter.is_const ? b.CreateConstGEP1_64(b.getInt8Ty(), state, slots.at(parameter.name))
                                          : entry.function->getArg(next++);
    const bool is_in_its_slot = parameter.is_const && parameter.kind != Parameter::Kind::Array;
    arguments.push_back(is_in_its_slot ? b.CreateLoad(second->getArg(arguments.size())->getType(), own) : own);
  }
  arguments.insert(arguments.end(), {b.CreatePtrToInt(state, b.getInt64Ty()), entry.error()});
  b.CreateRet(b.CreateCall(second, arguments));
}

}  // namespace

void emit_bound_entries(const Nest& whole, llvm::Function* first, llvm::Function* second, const std::string& symbol) {
  emit_prepare(first, symbol);
  emit_run(whole, second, symbol);
  llvm::LLVMContext& context = first->getContext();
  BoundEntry release(*first->getParent(), symbol + "_release", llvm::Type::getVoidTy(context),
                     {llvm::PointerType::get(context, 0)});
  release.free(release.function->getArg(0));
  release.b.CreateRetVoid();
}

}  // namespace plait
