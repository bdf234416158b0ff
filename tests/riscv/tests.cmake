add_executable(plait_random_riscv riscv/random_main.cpp)
target_link_libraries(plait_random_riscv PRIVATE plait_random_trials)
add_test(NAME random.riscv COMMAND plait_random_riscv)

add_test(NAME riscv.tools COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_LIST_DIR})
set_tests_properties(riscv.tools PROPERTIES ENVIRONMENT
  "PLAIT=$<TARGET_FILE:plait>;PYTHONPATH=${PROJECT_SOURCE_DIR}/bench")
