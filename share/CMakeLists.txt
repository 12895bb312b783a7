# What is installed beside the program: the CMake module, the man page and shell completion.
include(GNUInstallDirs)
find_package(Python3 REQUIRED)

add_custom_command(
  OUTPUT forerun.1 forerun.bash _forerun
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/from_help.py $<TARGET_FILE:forerun>
  DEPENDS forerun from_help.py forerun.1.in forerun.bash.in forerun.zsh.in
  COMMENT "Writing the man page and shell completion")
add_custom_target(manual ALL DEPENDS forerun.1)

install(FILES ForerunConfig.cmake ForerunHashProfiles.cmake
        DESTINATION ${CMAKE_INSTALL_DATADIR}/cmake/Forerun)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/forerun.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/forerun.bash RENAME forerun
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_forerun
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
