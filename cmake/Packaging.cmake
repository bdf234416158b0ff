# What `cmake --install` copies, and the .deb that CPack makes of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Plait)
write_basic_package_version_file(PlaitConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS plait plait_library EXPORT PlaitTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/plait TYPE INCLUDE)
install(EXPORT PlaitTargets NAMESPACE Plait:: DESTINATION ${package_folder})
install(FILES cmake/PlaitConfig.cmake cmake/PlaitAddKernel.cmake ${PROJECT_BINARY_DIR}/PlaitConfigVersion.cmake
        DESTINATION ${package_folder})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/plait RENAME copyright)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Plait authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler, libxgboost0")
include(CPack)
