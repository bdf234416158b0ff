find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
pkg_check_modules(file_formats REQUIRED IMPORTED_TARGET libexif libzip)
find_package(Threads REQUIRED)
target_link_libraries(plait_core PRIVATE PNG::PNG JPEG::JPEG PkgConfig::file_formats Threads::Threads ${CMAKE_DL_LIBS})

# The driver is loaded when it is first needed, so only its header is needed here.
find_path(OPENCL_HEADERS CL/cl.h)
cmake_dependent_option(PLAIT_OPENCL "Run kernels on OpenCL" ON OPENCL_HEADERS OFF)
set_source_files_properties(src/runtime/opencl.cpp PROPERTIES COMPILE_DEFINITIONS PLAIT_OPENCL=$<BOOL:${PLAIT_OPENCL}>)
