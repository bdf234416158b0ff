add_test(NAME tuning COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_LIST_DIR})
set_tests_properties(tuning PROPERTIES ENVIRONMENT "PLAIT=$<TARGET_FILE:plait>;OMP_WAIT_POLICY=passive")

add_executable(faulty_worker ${CMAKE_CURRENT_LIST_DIR}/faulty_worker_main.cpp)
target_link_libraries(faulty_worker PRIVATE plait_core)
add_dependencies(plait_tests faulty_worker plait)
