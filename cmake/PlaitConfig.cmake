# find_package(Plait) gives the library Plait::plait, the command Plait::command, and plait_add_kernel.
include(${CMAKE_CURRENT_LIST_DIR}/PlaitTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/PlaitAddKernel.cmake)
