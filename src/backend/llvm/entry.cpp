// A kernel's functions with the public ABI. They check the arguments, and leave the loops to a function of its own.
#include <llvm/IR/ConstantRange.h>

#include "backend/llvm/emitter.h"
#include "plait/runtime.h"

namespace plait {
namespace {

class EntryEmitter final : public Emitter {
 public:
  using Emitter::Emitter;

  void run() {
    const Nest& nest = shared_.nest;
    for (unsigned position = 0; const Parameter& parameter : nest.signature.parameters) {
      Value* argument = function_->getArg(position++);
      if (parameter.kind == Parameter::Kind::Array) {
        descriptors_[parameter.name] = argument;
      } else {
        names_[parameter.name] = {from_memory(argument, parameter.scalar)};
      }
    }
    for (const Stmt& stmt : nest.entry) stmt.as<Let>() != nullptr ? emit(*stmt.as<Let>()) : check(*stmt.as<Assert>());
    for (const auto& [name, buffer] : nest.buffers) {
      if (buffer.is_argument())
        names_[name] = {
            field(seal({.op = Op::Field, .value = static_cast<int64_t>(ArrayField::Address), .name = name}))};
    }
    b_.CreateRet(call_body());
    b_.SetInsertPoint(exit_);
    b_.CreateRet(b_.getInt32(PLAIT_BAD_INPUT));
  }

 private:
  // Where checks go when they fail, with the fields of the error that differ among them. Sharing it halves the code.
  struct Failure {
    llvm::BasicBlock* start = nullptr;
    std::vector<llvm::PHINode*> fields;
  };

  [[nodiscard]] Value* error_argument() const { return function_->getArg(function_->arg_size() - 1); }

  Failure new_failure(bool has_values) {
    Failure failure{block("failed")};
    llvm::IRBuilder<> b(failure.start);
    const auto varying = [&](llvm::Type* type) -> Value* { return failure.fields.emplace_back(b.CreatePHI(type, 0)); };
    const auto number = [&]() -> Value* { return has_values ? varying(b.getInt64Ty()) : b.getInt64(0); };
    const std::array<Value*, 4> fields = {varying(b.getPtrTy()), b.getInt32(has_values ? 1 : 0), number(), number()};
    llvm::BasicBlock* report = block("report");
    b.CreateCondBr(b.CreateIsNull(error_argument()), exit_, report);
    b.SetInsertPoint(report);
    for (unsigned i = 0; i < fields.size(); ++i)
      b.CreateStore(fields.at(i), b.CreateStructGEP(error_type(b), error_argument(), i));
    b.CreateBr(exit_);
    return failure;
  }

  void check(const Assert& check) {
    Failure& failure = check.found ? with_values_ : plain_;
    if (failure.start == nullptr) failure = new_failure(static_cast<bool>(check.found));
    std::vector<Value*> fields = {b_.CreateGlobalString(check.message)};
    if (check.found) fields.insert(fields.end(), {value(check.found), value(check.expected)});
    llvm::BasicBlock* passed = block("passed");
    b_.CreateCondBr(value(check.condition), passed, failure.start);
    for (size_t i = 0; i < fields.size(); ++i) failure.fields[i]->addIncoming(fields[i], b_.GetInsertBlock());
    b_.SetInsertPoint(passed);
  }

  Value* call_body() {
    std::set<std::string> used = names_used_in(shared_.nest.body);
    for (const Size& size : shared_.nest.signature.sizes) used.insert(size.name);
    std::vector<std::string> names;
    std::vector<Value*> arguments;
    std::vector<llvm::Type*> types;
    for (const auto& [name, named] : names_) {
      if (!used.contains(name)) continue;
      names.push_back(name);
      types.push_back(arguments.emplace_back(named.value)->getType());
    }
    types.push_back(arguments.emplace_back(error_argument())->getType());
    llvm::Function* body = new_function(shared_.module, llvm::FunctionType::get(b_.getInt32Ty(), types, false),
                                        shared_.symbol + ".body", llvm::Function::InternalLinkage);
    mark_sizes(body, names, shared_.nest.signature);
    Emitter(shared_, body).body(names);
    return b_.CreateCall(body, arguments);
  }

  Failure plain_;
  Failure with_values_;
};

void emit_packed_entry(llvm::Function* kernel, const Signature& signature) {
  llvm::IRBuilder<> b(kernel->getContext());
  auto* type = llvm::FunctionType::get(b.getInt32Ty(), {b.getPtrTy(), b.getPtrTy()}, false);
  llvm::Function* packed =
      new_function(*kernel->getParent(), type, kernel->getName().str() + "_packed", llvm::Function::ExternalLinkage);
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", packed));
  std::vector<llvm::Value*> arguments;
  for (const Parameter& parameter : signature.parameters) {
    llvm::Value* pointer =
        b.CreateLoad(b.getPtrTy(), b.CreateConstGEP1_64(b.getPtrTy(), packed->getArg(0), arguments.size()));
    arguments.push_back(parameter.kind == Parameter::Kind::Array
                            ? pointer
                            : b.CreateLoad(kernel->getArg(arguments.size())->getType(), pointer));
  }
  arguments.push_back(packed->getArg(1));
  b.CreateRet(b.CreateCall(kernel, arguments));
}

}  // namespace

llvm::Type* argument_type(llvm::IRBuilder<>& b, Scalar scalar) {
  return scalar == Scalar::F32   ? b.getFloatTy()
         : scalar == Scalar::F64 ? b.getDoubleTy()
                                 : b.getIntNTy(bits_of(scalar));
}

void mark_sizes(llvm::Function* function, const std::vector<std::string>& names, const Signature& signature) {
  const llvm::ConstantRange checked(llvm::APInt(64, 0), llvm::APInt(64, kLargestSize + 1));
  for (const Size& size : signature.sizes) {
    if (const auto name = std::ranges::find(names, size.name); name != names.end())
      function->addParamAttr(name - names.begin(),
                             llvm::Attribute::get(function->getContext(), llvm::Attribute::Range, checked));
  }
}

void emit_kernel(llvm::Module& module, const Nest& nest, const Target& target, const std::string& symbol) {
  llvm::IRBuilder<> b(module.getContext());
  std::vector<llvm::Type*> types;
  for (const Parameter& parameter : nest.signature.parameters)
    types.push_back(parameter.kind == Parameter::Kind::Array ? b.getPtrTy() : argument_type(b, parameter.scalar));
  types.push_back(b.getPtrTy());
  llvm::Function* kernel = new_function(module, llvm::FunctionType::get(b.getInt32Ty(), types, false), symbol,
                                        llvm::Function::ExternalLinkage);
  Emitter::Shared shared{module, nest, target, symbol};
  EntryEmitter(shared, kernel).run();
  emit_packed_entry(kernel, nest.signature);
}

}  // namespace plait
