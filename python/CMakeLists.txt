find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(plait_python NOMINSIZE NB_SUPPRESS_WARNINGS native.cpp argument.cpp tuning.cpp)
target_link_libraries(plait_python PRIVATE plait_interface)
target_link_options(plait_python PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(plait_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY plait)

if(SKBUILD)
  install(TARGETS plait_python DESTINATION plait)
else()
  # With these links, PYTHONPATH=build/python finds the whole package.
  file(GLOB package CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} plait/*.py plait/*.pyi plait/py.typed)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plait)
  foreach(file IN LISTS package)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
  endforeach()
endif()
