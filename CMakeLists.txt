cmake_minimum_required(VERSION 3.22)
project(
  actstore
  VERSION 0.1.0
  DESCRIPTION "Apache OpenWhisk activation records in Azure Cosmos DB or SQLite"
  LANGUAGES C)

option(ACTSTORE_BUILD_PROGRAM "Build the actstore program" ${PROJECT_IS_TOP_LEVEL})
option(ACTSTORE_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(ACTSTORE_INSTALL "Add the rules for cmake --install" ${PROJECT_IS_TOP_LEVEL})
option(ACTSTORE_WERROR "Treat warnings as errors" OFF)
set(ACTSTORE_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

# What is a parent project's to decide, when there is one.
if(PROJECT_IS_TOP_LEVEL)
  set(ACTSTORE_BUILD_SIMULATOR AUTO CACHE STRING "Build cosmos-sim: ON, OFF, or AUTO if it can be")
  set(ACTSTORE_BUILD_TESTS AUTO CACHE STRING "Build the tests: ON, OFF, or AUTO if they can be")
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra $<$<BOOL:${ACTSTORE_WERROR}>:-Werror>)
if(ACTSTORE_SANITIZE)
  add_compile_options(-fsanitize=${ACTSTORE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ACTSTORE_SANITIZE})
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(RDKAFKA QUIET rdkafka>=1.7)
option(ACTSTORE_KAFKA "Let persisters read Kafka; needs librdkafka's headers" ${RDKAFKA_FOUND})

set(simulator_modules libevent libevent_openssl libmurmurhash openssl)
if(ACTSTORE_BUILD_SIMULATOR STREQUAL "AUTO")
  pkg_check_modules(SIMULATOR_MODULES QUIET ${simulator_modules})
  if(NOT SIMULATOR_MODULES_FOUND)
    list(JOIN simulator_modules ", " needed)
    message(STATUS "Leaving out cosmos-sim, which needs ${needed}.")
    set(ACTSTORE_BUILD_SIMULATOR OFF)
  endif()
endif()

if(ACTSTORE_BUILD_TESTS STREQUAL "AUTO")
  pkg_check_modules(CMOCKA QUIET cmocka)
  if(NOT CMOCKA_FOUND OR NOT ACTSTORE_BUILD_PROGRAM OR NOT ACTSTORE_BUILD_SIMULATOR)
    message(STATUS "Leaving out the tests, which need the program, cosmos-sim and cmocka. "
                   "tests/run.sh installs what they lack.")
    set(ACTSTORE_BUILD_TESTS OFF)
  endif()
endif()
if(ACTSTORE_BUILD_TESTS)
  enable_testing()
endif()

add_subdirectory(src)
if(ACTSTORE_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(ACTSTORE_BUILD_SIMULATOR OR ACTSTORE_BUILD_TESTS)
  add_subdirectory(tools/cosmos-sim)
endif()
if(ACTSTORE_BUILD_TESTS)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
