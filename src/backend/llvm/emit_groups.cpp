// Each distinct group of a kernel is a function. It takes what its Invoke names, then the team of threads if it has
// parallel loops, and last the error.
#include "backend/llvm/emitter.h"

namespace plait {
namespace {

llvm::FunctionType* type_of_group(llvm::IRBuilder<>& b, const Invoke& invoke) {
  std::vector<llvm::Type*> types;
  for (const auto& [name, value] : invoke.arguments)
    types.push_back(value.is(Op::Load) ? b.getPtrTy() : argument_type(b, value.scalar()));
  types.insert(types.end(), {b.getPtrTy(), b.getPtrTy()});
  return llvm::FunctionType::get(b.getInt32Ty(), types, false);
}

llvm::Function* function_of(llvm::Module& module, const Invoke& invoke, const std::string& symbol) {
  const std::string name = symbol + ".group." + invoke.name;
  llvm::IRBuilder<> b(module.getContext());
  llvm::Function* known = module.getFunction(name);
  return known != nullptr ? known
                          : new_function(module, type_of_group(b, invoke), name, llvm::Function::ExternalLinkage);
}

}  // namespace

void Emitter::emit(const Invoke& invoke) {
  std::vector<Value*> arguments;
  for (const auto& [name, e] : invoke.arguments)
    arguments.push_back(e.is(Op::Load) ? address(e->name, e.scalar(), e[0]) : to_memory(value(e), e.scalar()));
  arguments.insert(arguments.end(), {team_ != nullptr ? team_ : llvm::ConstantPointerNull::get(b_.getPtrTy()), error_});
  Value* status = b_.CreateCall(function_of(shared_.module, invoke, shared_.symbol), arguments);
  b_.CreateStore(status, status_);
  llvm::BasicBlock* after = block("after");
  b_.CreateCondBr(b_.CreateIsNull(status), after, exit_);
  b_.SetInsertPoint(after);
}

void Emitter::group(const Invoke& invoke) {
  keep_float_mode();
  unsigned position = 0;
  for (const auto& [name, e] : invoke.arguments) {
    Value* given = function_->getArg(position++);
    names_[name] = {e.is(Op::Load) ? given : from_memory(given, e.scalar())};
  }
  team_ = function_->getArg(position);
  is_group_ = true;
  run_nest();
}

llvm::Function* emit_group(llvm::Module& module, const Invoke& invoke, const Target& target,
                           const std::string& symbol) {
  llvm::Function* function = function_of(module, invoke, symbol);
  std::vector<std::string> names;
  for (const auto& [name, value] : invoke.arguments) names.push_back(name);
  mark_sizes(function, names, invoke.callee->signature);
  Emitter::Shared shared{module, *invoke.callee, target, function->getName().str()};
  Emitter(shared, function).group(invoke);
  return function;
}

}  // namespace plait
