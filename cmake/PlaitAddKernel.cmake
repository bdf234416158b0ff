# plait_add_kernel(NAME FILE [KERNEL K] [SCHEDULE S] [TARGETS T...] [SIZES M=64...] [SET T=32...] [THREADS N])
#
# Adds a static library NAME, which defines the function NAME and brings the header NAME.h. It needs nothing of Plait's
# to link or run.
function(plait_add_kernel name file)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(NOT "C" IN_LIST languages)
    message(FATAL_ERROR "plait_add_kernel needs the C language: add C to the LANGUAGES of project().")
  endif()
  cmake_parse_arguments(PARSE_ARGV 2 given "" "KERNEL;SCHEDULE;THREADS" "TARGETS;SIZES;SET")
  if(given_UNPARSED_ARGUMENTS OR given_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "plait_add_kernel(${name}) does not understand: ${given_UNPARSED_ARGUMENTS}"
                        "${given_KEYWORDS_MISSING_VALUES}. It takes KERNEL, SCHEDULE, TARGETS, SIZES, SET and THREADS.")
  endif()
  get_filename_component(file ${file} ABSOLUTE)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name}.plait.d/${name})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name}.plait.d)

  list(JOIN given_TARGETS , given_TARGET)
  list(JOIN given_SIZES , given_SIZE)
  set(flags --symbol ${name})
  foreach(option kernel schedule threads target size set)
    string(TOUPPER ${option} keyword)
    foreach(value IN LISTS given_${keyword})
      list(APPEND flags --${option} ${value})
    endforeach()
  endforeach()

  set(code ${stem}.o)
  if(given_TARGET STREQUAL "c")
    set(code ${stem}.c)
  endif()
  add_custom_command(
    OUTPUT ${code} ${stem}.h
    COMMAND Plait::command compile ${file} -o ${code} --depfile ${stem}.d ${flags}
    DEPENDS ${file} Plait::command
    DEPFILE ${stem}.d
    VERBATIM)
  add_library(${name} STATIC ${code} ${stem}.h)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${name} INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/${name}.plait.d)
  if(given_TARGET STREQUAL "c")
    find_package(OpenMP QUIET COMPONENTS C)
    target_link_libraries(${name} PRIVATE $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_C> m)
  else()
    target_link_libraries(${name} PRIVATE gomp m)
  endif()
endfunction()
