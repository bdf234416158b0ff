#include <llvm/Object/ArchiveWriter.h>

#include "backend/llvm/standalone.h"

namespace plait {

std::string archive_of(const std::vector<std::string>& objects, const std::string& name) {
  std::vector<llvm::NewArchiveMember> members;
  for (const std::string& object : objects) members.emplace_back(llvm::MemoryBufferRef(object, name));
  auto archive =
      llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) internal_error("LLVM cannot write an archive: " + llvm::toString(archive.takeError()));
  return (*archive)->getBuffer().str();
}

}  // namespace plait
