add_test(NAME gpu COMMAND /usr/bin/python3 -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_LIST_DIR})
set_tests_properties(gpu PROPERTIES ENVIRONMENT "PLAIT=$<TARGET_FILE:plait>;PLAIT_TESTS=$<TARGET_FILE:plait_tests>")
add_test(NAME random.gpu COMMAND plait_random gpu)
set_tests_properties(random.gpu PROPERTIES TIMEOUT 86400)
