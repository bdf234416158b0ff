find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

# It uses only the stable ABI and Plait's C interface, so one build serves every Python from 3.11 on.
Python_add_library(plait_python MODULE native.cpp argument.cpp kernel.cpp tuning.cpp)
target_compile_definitions(plait_python PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(plait_python PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(plait_python PRIVATE plait_library)
target_link_options(plait_python PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(plait_python PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY plait
                      INSTALL_RPATH $ORIGIN/lib)
# The tuner's workers are the command.
add_dependencies(plait_python plait)

if(SKBUILD)
  install(TARGETS plait_python DESTINATION .)
  install(PROGRAMS launcher DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME plait)
else()
  # With these links, PYTHONPATH=build/python finds the whole package.
  file(GLOB_RECURSE package CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} plait/*.py plait/*.pyi plait/py.typed)
  # Python would prefer the module that a build of 0.1 has left here.
  file(REMOVE ${CMAKE_CURRENT_BINARY_DIR}/plait/_native.${Python_SOABI}.so)
  # PyTorch finds the back end through the package's entry point.
  file(STRINGS ${PROJECT_SOURCE_DIR}/pyproject.toml entry REGEX "^plait = ")
  string(REPLACE "\"" "" entry "${entry}")
  set(information ${CMAKE_CURRENT_BINARY_DIR}/plait.dist-info)
  file(WRITE ${information}/METADATA "Metadata-Version: 2.1\nName: plait\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE ${information}/entry_points.txt "[torch_dynamo_backends]\n${entry}\n")
  foreach(file IN LISTS package)
    cmake_path(GET file PARENT_PATH folder)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
  endforeach()
endif()
