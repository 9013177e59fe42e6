set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The actstore maintainers" CACHE STRING "The .deb's Maintainer field")
# The one component that there is. Named, it gets a manifest of its own, so that cpack does not need
# the install_manifest.txt that `sudo cmake --install` leaves to root.
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} actstore Unspecified /)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The actstore program, and its C library with the files to build against it.")
if(ACTSTORE_BUILD_SIMULATOR)
  string(APPEND CPACK_DEBIAN_PACKAGE_DESCRIPTION "\nAlso cosmos-sim, a Cosmos DB simulator.")
endif()
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# What dpkg-shlibdeps cannot see: the roots that verify Azure, and a library loaded on demand.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS librdkafka1)
if(ACTSTORE_BUILD_PROGRAM)
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/deb_services.cmake)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/conffiles
                                         ${CMAKE_CURRENT_LIST_DIR}/prerm)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
endif()
include(CPack)
