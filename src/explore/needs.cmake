# Debian compiles cpp-httplib as a library. Elsewhere it is a header alone.
find_path(HTTPLIB_HEADER httplib.h)
cmake_dependent_option(PLAIT_EXPLORER "Build the explorer's server" ON HTTPLIB_HEADER OFF)
set_source_files_properties(src/explore/server.cpp PROPERTIES COMPILE_DEFINITIONS PLAIT_EXPLORER=$<BOOL:${PLAIT_EXPLORER}>)
pkg_check_modules(httplib QUIET IMPORTED_TARGET cpp-httplib)
if(PLAIT_EXPLORER AND httplib_FOUND)
  target_link_libraries(plait_command PUBLIC PkgConfig::httplib)
endif()

# The page and the example that it opens on are built into the command.
file(GLOB explorer_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/page/*)
foreach(path IN LISTS explorer_files)
  cmake_path(GET path FILENAME name)
  file(READ ${path} contents)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(CONFIGURE OUTPUT generated/explorer/${name}.inc CONTENT "R\"embedded(@contents@)embedded\"" @ONLY)
endforeach()
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/page.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
