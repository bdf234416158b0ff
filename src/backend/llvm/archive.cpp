#include <llvm/Object/ArchiveWriter.h>

#include "backend/llvm/standalone.h"

namespace plait {

std::string archive_of(const std::string& object, const std::string& name) {
  const llvm::NewArchiveMember member(llvm::MemoryBufferRef(object, name));
  auto archive = llvm::writeArchiveToBuffer(member, llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
                                            /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) internal_error("LLVM cannot write an archive: " + llvm::toString(archive.takeError()));
  return (*archive)->getBuffer().str();
}

}  // namespace plait
