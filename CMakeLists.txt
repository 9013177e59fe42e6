cmake_minimum_required(VERSION 3.22)
project(
  actstore
  VERSION 0.1.0
  DESCRIPTION "Apache OpenWhisk activation records in Azure Cosmos DB or SQLite"
  LANGUAGES C)

option(ACTSTORE_BUILD_PROGRAM "Build the actstore program" ${PROJECT_IS_TOP_LEVEL})
option(ACTSTORE_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(ACTSTORE_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ACTSTORE_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})
set(ACTSTORE_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra $<$<BOOL:${ACTSTORE_WERROR}>:-Werror>)
if(ACTSTORE_SANITIZE)
  add_compile_options(-fsanitize=${ACTSTORE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ACTSTORE_SANITIZE})
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(src)
if(ACTSTORE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
