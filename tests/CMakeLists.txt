find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
if(test_sources)
  add_executable(plait_tests ${test_sources})
  target_include_directories(plait_tests PRIVATE .)
  target_compile_definitions(plait_tests PRIVATE PLAIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(plait_tests PRIVATE plait_core GTest::gmock GTest::gtest_main PNG::PNG JPEG::JPEG)
  gtest_discover_tests(plait_tests DISCOVERY_MODE PRE_TEST)
endif()

# Every schedule of every example agrees with the interpreter.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.plait)
foreach(example IN LISTS examples)
  cmake_path(GET example STEM name)
  add_test(NAME example.${name} COMMAND plait test ${example} --dynamic)
endforeach()
