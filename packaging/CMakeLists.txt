# What `cmake --install` puts beside the program, and the Debian package that holds all of it.
include(GNUInstallDirs)
set(units ${PROJECT_SOURCE_DIR}/systemd)
install(FILES ${units}/forerun.service DESTINATION lib/systemd/system)
install(FILES ${units}/forerun.sysusers DESTINATION lib/sysusers.d RENAME forerun.conf)
install(FILES ${units}/forerun.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/forerun)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples TYPE DOC)
# Only the package writes to /etc, since only dpkg keeps an operator's edits on an upgrade.
install(FILES ${units}/forerun.conf DESTINATION /etc/forerun COMPONENT debian EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS
    ${PROJECT_BINARY_DIR} forerun ALL /
    ${PROJECT_BINARY_DIR} forerun debian /)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The forerun project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler daemon for clang's profile-guided optimisation")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"forerun samples running programs with eBPF, and writes the sample profiles and
heap profiles that clang optimises with. It needs no branch-recording hardware.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libdebuginfod1) # Loaded only when DEBUGINFOD_URLS is set.
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
