cmake_minimum_required(VERSION 3.25)
project(Pinned C CXX)
set(CMAKE_CXX_STANDARD 20)
find_package(Plait 0.1 REQUIRED)

plait_add_kernel(layer words.plait KERNEL layer)
add_executable(kernel kernel.c)
target_link_libraries(kernel PRIVATE layer)

add_executable(library library.c)
target_link_libraries(library PRIVATE Plait::plait)

add_executable(program program.cpp)
target_link_libraries(program PRIVATE Plait::plait)
