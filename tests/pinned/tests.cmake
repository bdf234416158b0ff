if(PLAIT_PYTHON)
  add_test(NAME pinned COMMAND ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider --import-mode=importlib
           ${CMAKE_CURRENT_LIST_DIR})
  set_tests_properties(pinned PROPERTIES ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;PLAIT_BUILD=${PROJECT_BINARY_DIR};OMP_WAIT_POLICY=passive")
endif()
