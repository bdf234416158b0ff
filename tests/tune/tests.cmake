add_test(NAME tuning COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_LIST_DIR})
set_tests_properties(tuning PROPERTIES ENVIRONMENT "PLAIT=$<TARGET_FILE:plait>;OMP_WAIT_POLICY=passive")
