cmake_minimum_required(VERSION 3.25)
project(Plait VERSION 0.1.0 DESCRIPTION "A compiler for array programs with proved schedules" LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
option(PLAIT_PYTHON "Build the Python module" OFF)
option(PLAIT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(PLAIT_BUNDLE "Put LLVM, the C++ runtime and the command's code into the library, as the wheel does" OFF)
include(CMakeDependentOption)
if(SKBUILD)
  set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(GNUInstallDirs)

# In a conda environment, the libraries lie beside the compiler.
file(REAL_PATH ${CMAKE_CXX_COMPILER} compiler)
cmake_path(SET compiler_prefix NORMALIZE ${compiler}/../..)
if(EXISTS ${compiler_prefix}/conda-meta)
  list(APPEND CMAKE_PREFIX_PATH ${compiler_prefix})
endif()

find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
# conda-forge's isl.pc names a folder that does not exist.
find_library(ISL_LIBRARY isl REQUIRED)
find_path(ISL_HEADERS isl/set.h REQUIRED)
include(cmake/Llvm.cmake)
if(PLAIT_BUNDLE)
  add_link_options(-static-libstdc++ -static-libgcc -fuse-ld=lld LINKER:--gc-sections,--as-needed)
endif()

# Contraction would make the interpreter's arithmetic depend on the compiler that built it.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-deprecated-declarations -ffp-contract=off)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli/|explore/|api/c_)[^/]*$")
add_library(plait_core STATIC ${core_sources})
target_include_directories(plait_core PUBLIC include src)
target_include_directories(plait_core SYSTEM PRIVATE ${ISL_HEADERS})
target_compile_definitions(plait_core PUBLIC PLAIT_VERSION="${PROJECT_VERSION}")
# isl comes before LLVM, which exports a copy of its own.
target_link_libraries(plait_core PUBLIC $<IF:$<BOOL:${PLAIT_BUNDLE}>,fmt::fmt-header-only,fmt::fmt>
                      PRIVATE ${ISL_LIBRARY} plait_llvm)

# Generated headers and C files carry the kernel ABI within them.
file(READ include/plait/runtime.h runtime_header)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/plait/runtime.h)
file(CONFIGURE OUTPUT generated/runtime_header.inc CONTENT "R\"header(@runtime_header@)header\"" @ONLY)
set_source_files_properties(src/backend/source/c_text.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp src/explore/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(plait_command OBJECT ${cli_sources})
target_link_libraries(plait_command PUBLIC plait_core)
add_executable(plait src/cli/main.cpp)
target_include_directories(plait PRIVATE include src)
set_target_properties(plait PROPERTIES EXPORT_NAME command)
add_executable(Plait::command ALIAS plait)

# A folder that needs a library or a generated file of its own says so beside its sources.
file(GLOB_RECURSE folder_needs CONFIGURE_DEPENDS src/needs.cmake)
foreach(file IN LISTS folder_needs)
  include(${file})
endforeach()

# The library shows only the C interface, on which the C++ headers are built.
file(GLOB c_interface CONFIGURE_DEPENDS src/api/c_*.cpp)
add_library(plait_interface OBJECT ${c_interface})
target_link_libraries(plait_interface PUBLIC plait_core)
add_library(plait_library SHARED)
target_link_libraries(plait_library PRIVATE plait_interface)
target_include_directories(plait_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(plait_library PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(plait_library PROPERTIES OUTPUT_NAME plait EXPORT_NAME plait)
# A wheel cannot hold the links that a version would need.
if(NOT SKBUILD)
  set_target_properties(plait_library PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()
# LLVM is too large to bundle twice. Otherwise the library is better off without what the explorer's server links.
if(PLAIT_BUNDLE)
  target_link_libraries(plait_library PRIVATE plait_command)
  target_link_libraries(plait PRIVATE plait_library)
  set_target_properties(plait PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
else()
  target_link_libraries(plait PRIVATE plait_command)
endif()
add_library(Plait::plait ALIAS plait_library)
include(cmake/PlaitAddKernel.cmake)

include(cmake/Folders.cmake)
plait_compile_by_folder(plait_core)
plait_compile_by_folder(plait_interface)
plait_compile_by_folder(plait_command)

if(PLAIT_PYTHON)
  add_subdirectory(python)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Packaging.cmake)
endif()

if(PLAIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
