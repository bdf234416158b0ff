find_package(GTest REQUIRED)
include(GoogleTest)
# GoogleTest's templates take far longer to optimise than to run.
add_compile_options(-O0)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER test_sources EXCLUDE REGEX "/tests/(api|random)/[a-z_]*\\.cpp$|/tests/pinned/|main\\.cpp$")
if(test_sources)
  add_executable(plait_tests ${test_sources})
  target_include_directories(plait_tests PRIVATE .)
  target_compile_definitions(plait_tests PRIVATE PLAIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(plait_tests PRIVATE plait_core GTest::gmock GTest::gtest_main PNG::PNG JPEG::JPEG)
  plait_compile_by_folder(plait_tests)
  gtest_discover_tests(plait_tests DISCOVERY_MODE PRE_TEST)
endif()

# These see only what a user does: the public headers, the shared library, the command and the Python package.
file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
add_executable(plait_api_tests ${api_sources})
target_link_libraries(plait_api_tests PRIVATE Plait::plait GTest::gmock GTest::gtest_main)
gtest_discover_tests(plait_api_tests DISCOVERY_MODE PRE_TEST)
if(PLAIT_PYTHON)
  file(GLOB embedding_tests CONFIGURE_DEPENDS embedding/test_*.py)
  foreach(file IN LISTS embedding_tests)
    cmake_path(GET file STEM name)
    add_test(NAME embedding.${name} COMMAND ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider ${file})
    set_tests_properties(embedding.${name} PROPERTIES ENVIRONMENT
      "PYTHONPATH=${PROJECT_BINARY_DIR}/python;PLAIT_BUILD=${PROJECT_BINARY_DIR};OMP_WAIT_POLICY=passive")
  endforeach()
endif()

# Every schedule of every example agrees with the interpreter.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.plait)
foreach(example IN LISTS examples)
  cmake_path(GET example STEM name)
  # The chain needs more than the smallest sizes, and is slow to interpret at those of its tiles.
  set(sizes "$<$<STREQUAL:${name},stencil_chain>:--size;H=37,W=61>")
  add_test(NAME example.${name} COMMAND plait test ${example} --dynamic "${sizes}" COMMAND_EXPAND_LISTS)
endforeach()

add_test(NAME docs COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_docs.py)
set_tests_properties(docs PROPERTIES ENVIRONMENT PLAIT=$<TARGET_FILE:plait>)

file(GLOB random_sources CONFIGURE_DEPENDS random/*.cpp)
list(FILTER random_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(plait_random_trials STATIC ${random_sources})
plait_compile_by_folder(plait_random_trials)
target_include_directories(plait_random_trials PUBLIC .)
target_link_libraries(plait_random_trials PUBLIC plait_core)
add_executable(plait_random random/main.cpp)
target_link_libraries(plait_random PRIVATE plait_random_trials)
foreach(mode code auto groups proof)
  add_test(NAME random.${mode} COMMAND plait_random ${mode})
  set_tests_properties(random.${mode} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive TIMEOUT 86400)
endforeach()

add_test(NAME cli COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/cli)
set_tests_properties(cli PROPERTIES ENVIRONMENT PLAIT=$<TARGET_FILE:plait>)

file(GLOB_RECURSE folder_tests CONFIGURE_DEPENDS tests.cmake)
foreach(file IN LISTS folder_tests)
  include(${file})
endforeach()
