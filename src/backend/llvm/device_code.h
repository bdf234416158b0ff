// PTX and AMD code objects through LLVM. This header shows none of LLVM.
#pragma once

#include "backend/llvm/llvm_backend.h"
#include "lower/gpu/lower.h"

namespace plait {

// Every parameter of a kernel has 64 bits, and its shared memory is dynamic. PTX is assembly.
std::string generate_device_code(const GpuProgram& program, const Target& target, const std::string& symbol,
                                 CodeFormat format, PassTimes& times);

// An AMD object file as the shared object that HIP loads.
std::string link_hsaco(const std::string& object);

// The bytes of machine code in an ELF file.
int64_t code_bytes_in(const std::string& elf);

}  // namespace plait
