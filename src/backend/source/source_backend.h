// C source, and the system's C compiler.
#pragma once

#include <string>
#include <vector>

#include "ir/nest.h"
#include "runtime/openmp.h"
#include "support/temporary_folder.h"
#include "target/target.h"

namespace plait {

inline bool is_c(const Target& target) { return target.name == "c"; }

// A C file that needs no other, and defines `symbol` with the kernel ABI. Given the two halves of its bound form, it
// also defines `symbol`_prepare, _run and _release.
std::string generate_c(const Nest& nest, const std::string& symbol, std::span<const Nest> halves = {});
// To follow that: `symbol`_packed, as the LLVM back end defines it.
std::string packed_entry_in_c(const Signature& signature, const std::string& symbol);
// A header for C and C++ that needs no other, and declares `symbol`.
std::string generate_header(const Signature& signature, const Buffers& buffers, const std::string& symbol);

// Throws an input error unless a program can hold a function of this name.
void check_symbol(const std::string& symbol);

// Whether the command succeeded. All that it prints goes to the file "log" in `folder`. Throws a target error if it
// cannot be started.
bool run_tool(std::vector<std::string> command, const TemporaryFolder& folder);

// What the C compiler makes of `contents`, given as a file called `name`. That is $CC, or else the usual one for
// `target`.
std::string run_c_compiler(const Target& target, const std::string& name, const std::string& contents,
                           const std::vector<std::string>& flags);

// The bytes of a shared library, loaded into this process.
class LoadedLibrary {
 public:
  explicit LoadedLibrary(const std::string& bytes);
  ~LoadedLibrary();
  LoadedLibrary(const LoadedLibrary&) = delete;
  LoadedLibrary& operator=(const LoadedLibrary&) = delete;

  [[nodiscard]] void* address_of(const std::string& symbol) const;
  [[nodiscard]] const OpenMp& openmp() const { return openmp_; }

 private:
  void* handle_;
  OpenMp openmp_;
};

}  // namespace plait
