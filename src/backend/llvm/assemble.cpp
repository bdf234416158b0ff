#include "backend/llvm/assemble.h"

#include <llvm-c/Core.h>
#include <llvm-c/Object.h>
#include <llvm-c/TargetMachine.h>

#include <memory>

#include "backend/llvm/llvm_backend.h"

namespace plait {
namespace {

template <typename T>
auto owned(T* object, void (*dispose)(T*)) {
  if (object == nullptr) internal_error("LLVM cannot assemble its own output");
  return std::unique_ptr<T, void (*)(T*)>(object, dispose);
}

void note_failure(LLVMDiagnosticInfoRef diagnostic, void* failure) {
  if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError)
    *static_cast<std::string*>(failure) = owned(LLVMGetDiagInfoDescription(diagnostic), LLVMDisposeMessage).get();
}

}  // namespace

std::map<std::string, int64_t> symbol_offsets(const std::string& assembly, const Target& target) {
  start_llvm();
  const auto context = owned(LLVMContextCreate(), LLVMContextDispose);
  std::string failure;
  LLVMContextSetDiagnosticHandler(context.get(), note_failure, &failure);
  const auto module = owned(LLVMModuleCreateWithNameInContext("", context.get()), LLVMDisposeModule);
  LLVMSetTarget(module.get(), target.triple.c_str());
  LLVMSetModuleInlineAsm2(module.get(), assembly.data(), assembly.size());

  LLVMTargetRef backend = nullptr;
  char* message = nullptr;
  if (LLVMGetTargetFromTriple(target.triple.c_str(), &backend, &message) != 0)
    internal_error(owned(message, LLVMDisposeMessage).get());
  // The x86 assembler takes every instruction; the others must be told what the processor has.
  const auto features =
      owned(target.cpu == "host" ? LLVMGetHostCPUFeatures() : LLVMCreateMessage(target.feature_list().c_str()),
            LLVMDisposeMessage);
  const auto machine = owned(LLVMCreateTargetMachine(backend, target.triple.c_str(), "", features.get(),
                                                     LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall),
                             LLVMDisposeTargetMachine);
  LLVMMemoryBufferRef emitted = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module.get(), LLVMObjectFile, &message, &emitted) != 0)
    failure = owned(message, LLVMDisposeMessage).get();
  const auto bytes = owned(emitted, LLVMDisposeMemoryBuffer);
  if (!failure.empty()) internal_error("LLVM cannot assemble its own output: " + failure);

  const auto object = owned(LLVMCreateBinary(bytes.get(), context.get(), &message), LLVMDisposeBinary);
  const auto symbol = owned(LLVMObjectFileCopySymbolIterator(object.get()), LLVMDisposeSymbolIterator);
  std::map<std::string, int64_t> offsets;
  for (; LLVMObjectFileIsSymbolIteratorAtEnd(object.get(), symbol.get()) == 0; LLVMMoveToNextSymbol(symbol.get()))
    offsets[LLVMGetSymbolName(symbol.get())] = static_cast<int64_t>(LLVMGetSymbolAddress(symbol.get()));
  return offsets;
}

}  // namespace plait
