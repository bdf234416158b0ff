pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
target_link_libraries(plait PRIVATE PkgConfig::httplib)

# The page and the example that it opens on are built into the command.
file(GLOB explorer_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/page/*)
foreach(path IN LISTS explorer_files)
  cmake_path(GET path FILENAME name)
  file(READ ${path} contents)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(CONFIGURE OUTPUT generated/explorer/${name}.inc CONTENT "R\"embedded(@contents@)embedded\"" @ONLY)
endforeach()
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/page.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
