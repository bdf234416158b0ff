# The target plait_llvm: LLVM's shared library or, with PLAIT_BUNDLE, the parts of it that Plait uses.
find_package(LLVM REQUIRED CONFIG HINTS /usr/lib/llvm-22 /usr/lib/llvm-19)
add_library(plait_llvm INTERFACE)
target_include_directories(plait_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})

# AMD's code objects are linked in this process.
find_library(LLD_ELF lldELF REQUIRED HINTS ${LLVM_LIBRARY_DIRS})
find_library(LLD_COMMON lldCommon REQUIRED HINTS ${LLVM_LIBRARY_DIRS})
find_library(LLD_ZSTD NAMES zstd libzstd.so.1 REQUIRED)
find_package(ZLIB REQUIRED)
target_link_libraries(plait_llvm INTERFACE ${LLD_ELF} ${LLD_COMMON} ZLIB::ZLIB ${LLD_ZSTD})

if(NOT PLAIT_BUNDLE)
  target_link_libraries(plait_llvm INTERFACE LLVM)
  return()
endif()

set(used_targets X86 AArch64 NVPTX AMDGPU)
llvm_map_components_to_libnames(parts ${used_targets} orcjit passes lto dtlto option debuginfodwarf)
# LLD starts every target that LLVM was built with. For those that Plait does not use, that is made to do nothing.
set(stubs "")
foreach(target IN LISTS LLVM_TARGETS_TO_BUILD)
  if(NOT target IN_LIST used_targets)
    foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
      string(APPEND stubs "void LLVMInitialize${target}${part}(void) {}\n")
    endforeach()
  endif()
endforeach()
file(CONFIGURE OUTPUT generated/unused_targets.c CONTENT "@stubs@" @ONLY)
add_library(plait_unused_targets STATIC ${PROJECT_BINARY_DIR}/generated/unused_targets.c)
target_link_libraries(plait_llvm INTERFACE plait_unused_targets ${parts})
