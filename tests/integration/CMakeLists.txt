# These tests use what was built from outside, as a user would.
add_subdirectory(bindings)
add_subdirectory(cli)
if(ACTSTORE_INSTALL)
  add_subdirectory(package)
endif()
