# These tests use what was built from outside, as a user would.
add_subdirectory(bindings)
add_subdirectory(cli)
if(ACTSTORE_INSTALL)
  add_subdirectory(package)
endif()

add_test(NAME layers COMMAND ${TEST_PYTHON} -B -m pytest -q -p no:cacheprovider
                             ${CMAKE_CURRENT_SOURCE_DIR}/test_layers.py)
