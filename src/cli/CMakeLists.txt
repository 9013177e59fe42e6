pkg_check_modules(ACTSTORE_PROGRAM_DEPS REQUIRED IMPORTED_TARGET
                  libcjson libcurl libevent libevent_openssl libevent_pthreads openssl zlib)

file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS *.c ../serve/*.c)
add_executable(actstore_program ${program_sources})
set_target_properties(actstore_program PROPERTIES OUTPUT_NAME actstore)
target_include_directories(actstore_program PRIVATE . ..)
target_link_libraries(actstore_program PRIVATE actstore_static PkgConfig::ACTSTORE_PROGRAM_DEPS
                                               Threads::Threads m)
