#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Object/Archive.h>
#include <llvm/Support/MemoryBuffer.h>

#include "backend/llvm/emitter.h"
#include "backend/llvm/llvm_backend.h"
#include "runtime/threads.h"

namespace plait {
namespace {

void check(llvm::Error error) {
  if (error) internal_error("the compiled kernel cannot be loaded: " + llvm::toString(std::move(error)));
}

template <typename T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

}  // namespace

struct LoadedCode::Session {
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

LoadedCode::LoadedCode(const std::string& object) : session_(std::make_unique<Session>()) {
  start_llvm();
  session_->jit = checked(llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create());
  llvm::orc::LLJIT& jit = *session_->jit;
  // Code in a file gets its threads from OpenMP, and the same code here from runtime/threads.h.
  llvm::orc::SymbolMap runtime;
  const auto provide = [&](const char* name, auto* function) {
    runtime[jit.mangleAndIntern(name)] = {llvm::orc::ExecutorAddr::fromPtr(function), llvm::JITSymbolFlags::Exported};
  };
  static std::array<void*, kSpareBlocks> spare_blocks;
  provide(kSpareBlocksSymbol, spare_blocks.data());
  provide("GOMP_parallel", &run_on_team);
  provide("omp_get_num_threads", &team_size);
  provide("omp_get_thread_num", &number_in_team);
  check(jit.getMainJITDylib().define(llvm::orc::absoluteSymbols(std::move(runtime))));
  const auto add = [&](llvm::StringRef bytes) {
    check(jit.addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(bytes)));
  };
  if (!object.starts_with(llvm::object::ArchiveMagic)) {
    add(object);
    return;
  }
  const auto archive = checked(llvm::object::Archive::create({object, "groups"}));
  llvm::Error failure = llvm::Error::success();
  for (const llvm::object::Archive::Child& member : archive->children(failure)) add(checked(member.getBuffer()));
  check(std::move(failure));
}

LoadedCode::~LoadedCode() = default;

void* LoadedCode::address_of(const std::string& symbol) const {
  return checked(session_->jit->lookup(symbol)).toPtr<void*>();
}

}  // namespace plait
