pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Debian's python3-* packages serve this interpreter, which need not be the first on PATH.
set(TEST_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python that has pytest")

# A test's LABELS decide where .ci/run runs it:
#   slow               mostly waits; overlaps with the linters and is left out under sanitizers
#   fetches            needs large packages from npm or Maven Central; overlaps with the linters too
#   package, bindings  builds or loads the library from outside; left out under sanitizers
#   threads            also runs under ThreadSanitizer

add_subdirectory(fuzz)
add_subdirectory(integration)

# What several tests share. Being an archive, it costs a test only what that test uses.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC actstore_internal PkgConfig::CMOCKA m sim)
target_compile_definitions(test_support PUBLIC TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
                                               BUILD_DIR="${PROJECT_BINARY_DIR}")

# unit/ mirrors src/. Each FOLDER/NAME.c there is one cmocka program, test_FOLDER_NAME.
add_subdirectory(unit/sim)
file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.c)
list(FILTER unit_sources EXCLUDE REGEX "/unit/sim/[^/]*$")
foreach(source ${unit_sources})
  string(REGEX REPLACE ".*/([^/]+)/([^/]+)\\.c$" "\\1_\\2" name ${source})
  add_executable(test_${name} ${source})
  target_link_libraries(test_${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND test_${name})
endforeach()

set_property(TEST api_queue api_threads io_transport io_worker sqlite_store APPEND PROPERTY LABELS threads)
target_link_options(test_api_threads PRIVATE LINKER:--wrap=curl_multi_cleanup)
foreach(function malloc calloc realloc strdup strndup free sim_handle)
  target_link_options(test_api_memory PRIVATE LINKER:--wrap=${function})
endforeach()

add_subdirectory(faults)
add_subdirectory(contract)

add_test(NAME openwhisk_client COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/peers/openwhisk.test.mjs)
set_tests_properties(openwhisk_client PROPERTIES ENVIRONMENT ACTSTORE=${PROJECT_BINARY_DIR}/actstore)

if(ACTSTORE_KAFKA AND ACTSTORE_BUILD_PROGRAM)
  include(peers/persist.cmake)
endif()
