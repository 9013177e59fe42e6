# Each test_NAME.py is one test, cli_NAME.
file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module ${modules})
  get_filename_component(name ${module} NAME_WE)
  string(REGEX REPLACE "^test_" "cli_" name ${name})
  add_test(NAME ${name} COMMAND ${TEST_PYTHON} -B -m pytest -q -p no:cacheprovider ${module})
  set_tests_properties(
    ${name} PROPERTIES ENVIRONMENT "BUILD_DIR=${PROJECT_BINARY_DIR};SANITIZE=${ACTSTORE_SANITIZE}")
endforeach()
set_property(TEST cli_blob APPEND PROPERTY LABELS fetches)
