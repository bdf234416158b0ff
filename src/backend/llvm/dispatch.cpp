#include "backend/llvm/dispatch.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>

#include <algorithm>
#include <array>

#include "plait/runtime.h"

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

llvm::Value* has_bits(llvm::IRBuilder<>& b, llvm::Value* bits, uint32_t wanted) {
  return b.CreateICmpEQ(b.CreateAnd(bits, wanted), llvm::ConstantInt::get(bits->getType(), wanted));
}

llvm::Value* read_x86(llvm::IRBuilder<>& b, const char* instruction, uint32_t leaf, uint32_t subleaf, unsigned result) {
  llvm::Type* word = b.getInt32Ty();
  auto* type = llvm::FunctionType::get(llvm::StructType::get(word, word, word, word), {word, word}, false);
  auto* code = llvm::InlineAsm::get(type, instruction, "={ax},={bx},={cx},={dx},{ax},{cx}", true);
  return b.CreateExtractValue(b.CreateCall(code, {b.getInt32(leaf), b.getInt32(subleaf)}), result);
}

llvm::Value* can_run(llvm::IRBuilder<>& b, const Target& target) {
  const auto* level = std::ranges::find(kLevels, target.level, &X86Level::cpu);
  const bool is_x86 = level != kLevels.end();
  llvm::Value* result = !is_x86 ? b.getTrue()
                                : b.CreateAnd(has_bits(b, read_x86(b, "cpuid", 7, 0, 1), level->features),
                                              has_bits(b, read_x86(b, "xgetbv", 0, 0, 0), level->registers));
  llvm::Module& module = *b.GetInsertBlock()->getModule();
  for (const Feature& feature : known_features()) {
    if (!target.features.contains(std::string(feature.name))) continue;
    llvm::Value* word = is_x86 ? read_x86(b, "cpuid", 7, feature.subleaf, feature.word)
                               : b.CreateCall(module.getOrInsertFunction("getauxval", b.getInt64Ty(), b.getInt64Ty()),
                                              b.getInt64(feature.word));
    result = b.CreateAnd(result, has_bits(b, word, uint32_t{1} << feature.bit));
  }
  return result;
}

// A function that returns the number of the version to run, counted from 1, or else 0.
llvm::Function* emit_probe(llvm::Module& module, const std::string& name,
                           const std::vector<DispatchedVersion>& versions) {
  llvm::IRBuilder<> b(module.getContext());
  auto* probe = llvm::Function::Create(llvm::FunctionType::get(b.getInt32Ty(), false), llvm::Function::InternalLinkage,
                                       name, module);
  b.SetInsertPoint(block_in(probe));
  if (versions[0].target->level.starts_with("x86")) {
    llvm::BasicBlock* old = block_in(probe);
    llvm::BasicBlock* recent = block_in(probe);
    // Without the basic features, xgetbv would fault.
    llvm::Value* basic = has_bits(b, read_x86(b, "cpuid", 1, 0, 2), kBasicFeatures);
    b.CreateCondBr(b.CreateAnd(basic, has_bits(b, read_x86(b, "cpuid", 0x80000001, 0, 2), kExtendedFeatures)), recent,
                   old);
    b.SetInsertPoint(old);
    b.CreateRet(b.getInt32(0));
    b.SetInsertPoint(recent);
  }
  llvm::Value* chosen = b.getInt32(0);
  for (uint32_t number = 0; const DispatchedVersion& version : versions)
    chosen = b.CreateSelect(can_run(b, *version.target), b.getInt32(++number), chosen);
  b.CreateRet(chosen);
  return probe;
}

// The probe's answer, which the first call finds and later ones reuse.
llvm::Value* version_to_run(llvm::IRBuilder<>& b, llvm::Function* function,
                            const std::vector<DispatchedVersion>& versions) {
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
  b.CreateStore(b.CreateCall(emit_probe(module, function->getName().str() + ".probe", versions)), known)
      ->setAtomic(llvm::AtomicOrdering::Monotonic);
  b.CreateBr(ready);
  b.SetInsertPoint(ready);
  return read();
}

}  // namespace

void emit_dispatcher(const std::vector<DispatchedVersion>& versions, const std::string& symbol) {
  auto* function = llvm::Function::Create(versions[0].function->getFunctionType(), llvm::Function::ExternalLinkage,
                                          symbol, versions[0].function->getParent());
  function->setDoesNotThrow();
  llvm::IRBuilder<> b(block_in(function));
  std::vector<llvm::Value*> arguments;
  for (llvm::Argument& argument : function->args()) arguments.push_back(&argument);
  llvm::Value* wanted = version_to_run(b, function, versions);
  for (size_t number = versions.size(); number > 0; --number) {
    llvm::BasicBlock* chosen = block_in(function);
    llvm::BasicBlock* next = block_in(function);
    b.CreateCondBr(b.CreateICmpEQ(wanted, b.getInt32(number)), chosen, next);
    b.SetInsertPoint(chosen);
    b.CreateRet(b.CreateCall(versions[number - 1].function, arguments));
    b.SetInsertPoint(next);
  }
  std::string least = versions[0].target->level;
  for (const std::string& feature : versions[0].target->features) least += "+" + feature;
  llvm::BasicBlock* report = block_in(function);
  llvm::BasicBlock* done = block_in(function);
  b.CreateCondBr(b.CreateIsNull(arguments.back()), done, report);
  b.SetInsertPoint(report);
  llvm::Constant* message = b.CreateGlobalString("this processor is too old: the kernel needs " + least);
  b.CreateStore(llvm::ConstantStruct::getAnon({message, b.getInt32(0), b.getInt64(0), b.getInt64(0)}),
                arguments.back());
  b.CreateBr(done);
  b.SetInsertPoint(done);
  b.CreateRet(b.getInt32(PLAIT_UNSUPPORTED_CPU));
}

}  // namespace plait
