cmake_minimum_required(VERSION 3.25)
project(Plait VERSION 0.1.0 DESCRIPTION "A compiler for array programs with proved schedules" LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
option(PLAIT_PYTHON "Build the Python module" OFF)
option(PLAIT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

find_package(fmt REQUIRED)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(isl REQUIRED IMPORTED_TARGET isl)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
find_package(LLVM REQUIRED CONFIG HINTS /usr/lib/llvm-22 /usr/lib/llvm-19)

# Contraction would make the interpreter's arithmetic depend on the compiler that built it.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-deprecated-declarations -ffp-contract=off)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli/|explore/|api/c_)[^/]*$")
add_library(plait_core STATIC ${core_sources})
set_target_properties(plait_core PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(plait_core PUBLIC include src)
target_include_directories(plait_core SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_definitions(plait_core PUBLIC PLAIT_VERSION="${PROJECT_VERSION}")
# isl comes before LLVM, which exports a copy of its own.
target_link_libraries(plait_core PUBLIC fmt::fmt PRIVATE PkgConfig::isl LLVM PkgConfig::hwloc PNG::PNG JPEG::JPEG gomp
                      ${CMAKE_DL_LIBS})

# Generated headers and C files carry the kernel ABI within them.
file(READ include/plait/runtime.h runtime_header)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/plait/runtime.h)
file(CONFIGURE OUTPUT generated/runtime_header.inc CONTENT "R\"header(@runtime_header@)header\"" @ONLY)
set_source_files_properties(src/backend/source/c_text.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp src/explore/*.cpp)
add_executable(plait ${cli_sources})
target_link_libraries(plait PRIVATE plait_core)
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
set_target_properties(plait_interface PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(plait_interface PUBLIC plait_core)
add_library(plait_library SHARED)
target_link_libraries(plait_library PRIVATE plait_interface)
target_include_directories(plait_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(plait_library PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(plait_library PROPERTIES OUTPUT_NAME plait EXPORT_NAME plait VERSION ${PROJECT_VERSION} SOVERSION 0)
add_library(Plait::plait ALIAS plait_library)
include(cmake/PlaitAddKernel.cmake)

include(cmake/Folders.cmake)
plait_compile_by_folder(plait_core)
plait_compile_by_folder(plait_interface)
plait_compile_by_folder(plait)

if(PLAIT_PYTHON)
  add_subdirectory(python)
endif()
if(SKBUILD)
  install(TARGETS plait DESTINATION ${SKBUILD_SCRIPTS_DIR})
elseif(PROJECT_IS_TOP_LEVEL)
  include(cmake/Packaging.cmake)
endif()

if(PLAIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
