# AMD's code objects are linked in this process.
find_library(LLD_ELF lldELF REQUIRED HINTS ${LLVM_LIBRARY_DIRS})
find_library(LLD_COMMON lldCommon REQUIRED HINTS ${LLVM_LIBRARY_DIRS})
find_library(LLD_ZSTD NAMES zstd libzstd.so.1 REQUIRED)
find_package(ZLIB REQUIRED)
target_link_libraries(plait_core PRIVATE ${LLD_ELF} ${LLD_COMMON} LLVM ZLIB::ZLIB ${LLD_ZSTD})
