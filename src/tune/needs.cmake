pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
target_link_libraries(plait_core PRIVATE PkgConfig::sqlite)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_BINDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE commands)
target_compile_definitions(plait_core PRIVATE PLAIT_COMMAND_FROM_LIBRARY="${commands}/plait")
