cmake_minimum_required(VERSION 3.25)
project(Pinned C CXX)
set(CMAKE_CXX_STANDARD 20)
find_package(Plait 0.1 REQUIRED)

plait_add_kernel(product matmul.plait KERNEL matmul SCHEDULE rows TARGETS host SIZES K=3 SET W=8 THREADS 2)
plait_add_kernel(product_in_c matmul.plait TARGETS c)
add_executable(kernel kernel.c)
target_link_libraries(kernel PRIVATE product product_in_c)

add_executable(library library.c)
target_link_libraries(library PRIVATE Plait::plait)
# As a program that was built against this release, and now finds a later library.
add_executable(library_from_old_headers library.c)
target_include_directories(library_from_old_headers PRIVATE stored)
target_link_libraries(library_from_old_headers PRIVATE Plait::plait)

add_executable(program program.cpp)
target_link_libraries(program PRIVATE Plait::plait)
add_custom_target(version ALL COMMAND Plait::command --version)
