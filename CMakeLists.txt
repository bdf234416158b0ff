cmake_minimum_required(VERSION 3.25)
project(Plait VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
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
list(FILTER core_sources EXCLUDE REGEX "/src/cli/")
add_library(plait_core STATIC ${core_sources})
target_include_directories(plait_core PUBLIC include src)
target_include_directories(plait_core SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_definitions(plait_core PUBLIC PLAIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(plait_core PUBLIC fmt::fmt PRIVATE LLVM PkgConfig::isl PkgConfig::hwloc PNG::PNG JPEG::JPEG gomp)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
if(cli_sources)
  add_executable(plait ${cli_sources})
  target_link_libraries(plait PRIVATE plait_core)
endif()

if(PLAIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
