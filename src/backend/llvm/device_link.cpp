#include <lld/Common/Driver.h>
#include <llvm/Object/ObjectFile.h>

#include <mutex>

#include "backend/llvm/device_code.h"
#include "support/files.h"
#include "support/temporary_folder.h"

LLD_HAS_DRIVER(elf)

namespace plait {
namespace {

constexpr size_t kLargestHsaco = size_t{1} << 30;

}  // namespace

std::string link_hsaco(const std::string& object) {
  const TemporaryFolder folder;
  const std::string input = folder / "kernel.o";
  const std::string output = folder / "kernel.hsaco";
  write_file(input, {object});
  std::string log;
  llvm::raw_string_ostream stream(log);
  // LLD keeps its state in globals.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const lld::Result result = lld::lldMain({"ld.lld", "-shared", "--threads=1", input.c_str(), "-o", output.c_str()},
                                          stream, stream, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0) internal_error("LLD cannot link the kernel: " + log);
  return read_file(output, kLargestHsaco);
}

int64_t code_bytes_in(const std::string& elf) {
  auto file = llvm::object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(elf, "code"));
  if (!file)
    throw Error(ErrorKind::Target, "the assembler's output cannot be read: " + llvm::toString(file.takeError()));
  uint64_t bytes = 0;
  for (const llvm::object::SectionRef& section : (*file)->sections()) bytes += section.isText() ? section.getSize() : 0;
  return static_cast<int64_t>(bytes);
}

}  // namespace plait
