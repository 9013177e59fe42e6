# Somebody else's project. It fetches actstore from REPOSITORY if that is set, or else finds it.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES C)
enable_testing()

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(actstore GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(actstore)
else()
  find_package(actstore ${VERSION} REQUIRED)
endif()

add_executable(app_shared main.c)
target_link_libraries(app_shared PRIVATE actstore::actstore)
add_executable(app_static main.c)
target_link_libraries(app_static PRIVATE actstore::static)
