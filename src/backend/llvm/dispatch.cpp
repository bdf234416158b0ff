#include "backend/llvm/dispatch.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>

#include <array>
#include <ranges>

#include "plait/runtime.h"
#include "support/error.h"

namespace plait {
namespace {

template <int... Positions>
constexpr uint32_t kBits = ((uint32_t{1} << Positions) | ...);

// SSE3, SSSE3, FMA, CMPXCHG16B, SSE4.1, SSE4.2, MOVBE, POPCNT, XSAVE, OSXSAVE, AVX and F16C, in ECX of leaf 1.
constexpr uint32_t kBasicFeatures = kBits<0, 9, 12, 13, 19, 20, 22, 23, 26, 27, 28, 29>;
// LAHF and LZCNT, in ECX of leaf 0x80000001.
constexpr uint32_t kExtendedFeatures = kBits<0, 5>;

struct X86Level {
  std::string_view cpu;
  uint32_t features;   // in EBX of leaf 7: BMI1, AVX2 and BMI2, then AVX-512 F, DQ, CD, BW and VL
  uint32_t registers;  // in XCR0: those that the operating system saves
};
constexpr std::array<X86Level, 2> kLevels = {{
    {"x86-64-v3", kBits<3, 5, 8>, kBits<1, 2>},
    {"x86-64-v4", kBits<3, 5, 8, 16, 17, 28, 30, 31>, kBits<1, 2, 5, 6, 7>},
}};

llvm::BasicBlock* block_in(llvm::Function* function) {
  return llvm::BasicBlock::Create(function->getContext(), "", function);
}

// A function that returns how many of kLevels the processor has.
llvm::Function* emit_probe(llvm::Module& module, const std::string& name) {
  llvm::IRBuilder<> b(module.getContext());
  llvm::Type* word = b.getInt32Ty();
  auto* probe =
      llvm::Function::Create(llvm::FunctionType::get(word, false), llvm::Function::InternalLinkage, name, module);
  const auto read = [&](const char* instruction, uint32_t leaf, unsigned result) {
    auto* type = llvm::FunctionType::get(llvm::StructType::get(word, word, word, word), {word, word}, false);
    auto* code = llvm::InlineAsm::get(type, instruction, "={ax},={bx},={cx},={dx},{ax},{cx}", true);
    return b.CreateExtractValue(b.CreateCall(code, {b.getInt32(leaf), b.getInt32(0)}), result);
  };
  const auto has = [&](llvm::Value* bits, uint32_t wanted) {
    return b.CreateICmpEQ(b.CreateAnd(bits, wanted), b.getInt32(wanted));
  };
  b.SetInsertPoint(block_in(probe));
  llvm::BasicBlock* old = block_in(probe);
  llvm::BasicBlock* recent = block_in(probe);
  // Without the basic features, xgetbv would fault.
  llvm::Value* basic = has(read("cpuid", 1, 2), kBasicFeatures);
  b.CreateCondBr(b.CreateAnd(basic, has(read("cpuid", 0x80000001, 2), kExtendedFeatures)), recent, old);
  b.SetInsertPoint(old);
  b.CreateRet(b.getInt32(0));
  b.SetInsertPoint(recent);
  llvm::Value* features = read("cpuid", 7, 1);
  llvm::Value* registers = read("xgetbv", 0, 0);
  llvm::Value* count = b.getInt32(0);
  for (const X86Level& level : kLevels) {
    llvm::Value* saved = has(registers, level.registers);
    count = b.CreateAdd(count, b.CreateZExt(b.CreateAnd(saved, has(features, level.features)), word));
  }
  b.CreateRet(count);
  return probe;
}

// The probe's answer, which the first call finds and later ones reuse.
llvm::Value* levels_present(llvm::IRBuilder<>& b, llvm::Function* function) {
  llvm::Module& module = *function->getParent();
  auto* known =
      new llvm::GlobalVariable(module, b.getInt32Ty(), false, llvm::GlobalValue::InternalLinkage,
                               llvm::ConstantInt::getSigned(b.getInt32Ty(), -1), function->getName() + ".levels");
  const auto read = [&] {
    llvm::LoadInst* count = b.CreateLoad(b.getInt32Ty(), known);
    count->setAtomic(llvm::AtomicOrdering::Monotonic);
    return count;
  };
  llvm::BasicBlock* first_call = block_in(function);
  llvm::BasicBlock* ready = block_in(function);
  b.CreateCondBr(b.CreateIsNeg(read()), first_call, ready);
  b.SetInsertPoint(first_call);
  b.CreateStore(b.CreateCall(emit_probe(module, function->getName().str() + ".probe")), known)
      ->setAtomic(llvm::AtomicOrdering::Monotonic);
  b.CreateBr(ready);
  b.SetInsertPoint(ready);
  return read();
}

std::string cpu_of(const llvm::Function* function) {
  return function->getFnAttribute("target-cpu").getValueAsString().str();
}

}  // namespace

void emit_dispatcher(const std::vector<llvm::Function*>& versions, const std::string& symbol) {
  auto* function = llvm::Function::Create(versions[0]->getFunctionType(), llvm::Function::ExternalLinkage, symbol,
                                          versions[0]->getParent());
  function->setDoesNotThrow();
  llvm::IRBuilder<> b(block_in(function));
  std::vector<llvm::Value*> arguments;
  for (llvm::Argument& argument : function->args()) arguments.push_back(&argument);
  llvm::Value* present = levels_present(b, function);
  for (llvm::Function* version : std::views::reverse(versions)) {
    const auto* level = std::ranges::find(kLevels, cpu_of(version), &X86Level::cpu);
    if (level == kLevels.end()) internal_error("there is no test for the processor " + cpu_of(version));
    llvm::BasicBlock* chosen = block_in(function);
    llvm::BasicBlock* next = block_in(function);
    b.CreateCondBr(b.CreateICmpSGT(present, b.getInt32(level - kLevels.begin())), chosen, next);
    b.SetInsertPoint(chosen);
    b.CreateRet(b.CreateCall(version, arguments));
    b.SetInsertPoint(next);
  }
  llvm::BasicBlock* report = block_in(function);
  llvm::BasicBlock* done = block_in(function);
  b.CreateCondBr(b.CreateIsNull(arguments.back()), done, report);
  b.SetInsertPoint(report);
  llvm::Constant* message = b.CreateGlobalString("this processor is too old: the kernel needs " + cpu_of(versions[0]));
  b.CreateStore(llvm::ConstantStruct::getAnon({message, b.getInt32(0), b.getInt64(0), b.getInt64(0)}),
                arguments.back());
  b.CreateBr(done);
  b.SetInsertPoint(done);
  b.CreateRet(b.getInt32(PLAIT_UNSUPPORTED_CPU));
}

}  // namespace plait
