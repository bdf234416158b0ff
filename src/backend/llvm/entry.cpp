// A kernel's functions with the public ABI. They check the arguments, and leave the loops to a function of its own.
#include <llvm/IR/ConstantRange.h>

#include "backend/llvm/emitter.h"
#include "backend/llvm/overlaps.h"
#include "plait/runtime.h"

namespace plait {
namespace {

constexpr size_t kChecksInPiece = 256;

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
    nest.sorted_arguments.empty() ? run_checks(nest.entry) : run_checks_in_pieces();
    leave(call_body());
  }

 private:
  // Where checks go when they fail, with the fields of the error that differ among them. Sharing it halves the code.
  struct Failure {
    llvm::BasicBlock* start = nullptr;
    std::vector<llvm::PHINode*> fields;
  };

  void leave(Value* status) {
    b_.CreateRet(status);
    b_.SetInsertPoint(exit_);
    b_.CreateRet(b_.getInt32(PLAIT_BAD_INPUT));
  }

  void run_checks(std::span<const Stmt> checks) {
    for (const Stmt& stmt : checks) stmt.as<Let>() != nullptr ? emit(*stmt.as<Let>()) : check(*stmt.as<Assert>());
  }

  Value* address_of(const std::string& array) {
    return field(seal({.op = Op::Field, .value = static_cast<int64_t>(ArrayField::Address), .name = array}));
  }

  // LLVM's time grows with the values that are alive times the branches that they cross. So a kernel with many arrays
  // keeps all values in one frame, and checks them in small functions.
  struct Frame {
    struct Slot {
      size_t number;
      llvm::Type* type;
    };
    std::map<std::string, Slot> values;
    std::map<std::string, Slot> descriptors;
    size_t size = 0;
  };

  void save(Frame& frame, Value* base, std::map<std::string, Frame::Slot>& slots, const std::string& name,
            Value* held) {
    const size_t number = slots.try_emplace(name, Frame::Slot{frame.size++, held->getType()}).first->second.number;
    b_.CreateStore(held, b_.CreateConstGEP1_64(b_.getInt64Ty(), base, number));
  }

  Value* restored(Value* base, const Frame::Slot& slot) {
    return b_.CreateLoad(slot.type, b_.CreateConstGEP1_64(b_.getInt64Ty(), base, slot.number));
  }

  // The function takes the frame, the table of spans and the error.
  void run_piece(std::span<const Stmt> checks, Frame& frame, const std::map<std::string, size_t>& spans) {
    Value* base = function_->getArg(0);
    for (const Stmt& stmt : checks) {
      for_each_expr(stmt, [&](const Expr& whole) {
        if (!whole) return;
        visit(whole, [&](const Expr& e) {
          if (e.is(Op::Field) && !descriptors_.contains(e->name))
            descriptors_[e->name] = restored(base, frame.descriptors.at(e->name));
          if (e.is(Op::Var) && !names_.contains(e->name)) names_[e->name] = {restored(base, frame.values.at(e->name))};
          return true;
        });
      });
      run_checks({&stmt, 1});
      const auto* let = stmt.as<Let>();
      if (let == nullptr) continue;
      Value* held = names_.at(let->var->name).value;
      const auto span = spans.find(let->var->name);
      if (span != spans.end())
        b_.CreateStore(b_.CreateZExt(held, b_.getInt64Ty()),
                       b_.CreateConstGEP1_64(b_.getInt64Ty(), function_->getArg(1), span->second));
      save(frame, base, frame.values, let->var->name, held);
    }
    leave(b_.getInt32(PLAIT_OK));
  }

  void run_checks_in_pieces() {
    const Nest& nest = shared_.nest;
    const size_t count = nest.sorted_arguments.size();
    Value* base = local(llvm::ArrayType::get(b_.getInt64Ty(), nest.signature.parameters.size() + nest.entry.size()));
    Value* table = local(llvm::ArrayType::get(b_.getInt64Ty(), kWordsOfASpan * count));
    Frame frame;
    for (const auto& [name, descriptor] : descriptors_) save(frame, base, frame.descriptors, name, descriptor);
    for (const auto& [name, named] : names_) save(frame, base, frame.values, name, named.value);
    std::map<std::string, size_t> spans;
    for (size_t word = 0; const std::string& name : nest.sorted_arguments) {
      for (const char* part : {".begin", ".end", ".empty", ".number"}) spans[name + part] = word++;
    }
    const auto require = [&](Value* status) {
      llvm::BasicBlock* passed = block("passed");
      b_.CreateCondBr(b_.CreateIsNull(status), passed, exit_);
      b_.SetInsertPoint(passed);
    };
    auto* type = llvm::FunctionType::get(b_.getInt32Ty(), {b_.getPtrTy(), b_.getPtrTy(), b_.getPtrTy()}, false);
    for (std::span<const Stmt> rest = nest.entry; !rest.empty();) {
      const std::span piece = rest.first(std::min(rest.size(), kChecksInPiece));
      rest = rest.subspan(piece.size());
      llvm::Function* own =
          new_function(shared_.module, type, shared_.symbol + ".check", llvm::Function::InternalLinkage);
      own->addFnAttr(llvm::Attribute::NoInline);
      EntryEmitter(shared_, own).run_piece(piece, frame, spans);
      require(b_.CreateCall(own, {base, table, error_argument()}));
    }
    require(b_.CreateCall(emit_overlap_check(shared_.module, nest, shared_.symbol), {table, error_argument()}));
    const std::set<std::string> used = names_for_body();
    names_.clear();
    for (const std::string& name : used) {
      if (frame.values.contains(name)) names_[name] = {restored(base, frame.values.at(name))};
      if (frame.descriptors.contains(name)) descriptors_[name] = restored(base, frame.descriptors.at(name));
    }
  }

  [[nodiscard]] std::set<std::string> names_for_body() const {
    std::set<std::string> used = names_used_in(shared_.nest.body);
    for (const Size& size : shared_.nest.signature.sizes) used.insert(size.name);
    return used;
  }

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
    const std::set<std::string> used = names_for_body();
    for (const auto& [name, buffer] : shared_.nest.buffers) {
      if (buffer.is_argument() && used.contains(name)) names_[name] = {address_of(name)};
    }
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
