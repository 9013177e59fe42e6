include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# What a user of the static library must link too. As plain flags they need no search, so a user
# of the shared library needs nobody else's development packages.
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE dl_flags)
set(private_flags ${ACTSTORE_DEPS_LDFLAGS} ${dl_flags} -pthread)
target_link_libraries(actstore_static INTERFACE "$<INSTALL_INTERFACE:${private_flags}>")

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/actstore TYPE INCLUDE)
install(TARGETS actstore_shared actstore_static EXPORT actstore
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
if(ACTSTORE_BUILD_PROGRAM)
  install(TARGETS actstore_program)
  install(FILES ${PROJECT_SOURCE_DIR}/docs/reference/actstore.1
          DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES package/completion.bash
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME actstore)
  # Debian's zsh looks for a package's completions in one folder, and for all others in another.
  install(FILES package/completion.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions
          RENAME _actstore)
  install(FILES package/completion.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions
          RENAME _actstore)
endif()

set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/actstore)
install(EXPORT actstore NAMESPACE actstore:: FILE actstoreConfig.cmake DESTINATION ${cmake_dir})
write_basic_package_version_file(actstoreConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/actstoreConfigVersion.cmake DESTINATION ${cmake_dir})

# actstore.pc finds the rest from its own place, so an installed tree can be moved.
foreach(dir PREFIX FULL_LIBDIR FULL_INCLUDEDIR)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_${dir}
             BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig OUTPUT_VARIABLE PC_${dir})
endforeach()
list(JOIN private_flags " " PC_LIBS_PRIVATE)
configure_file(package/actstore.pc.in actstore.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/actstore.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
