pkg_check_modules(ACTSTORE_PROGRAM_DEPS REQUIRED IMPORTED_TARGET
                  libcurl libevent libevent_openssl libevent_pthreads openssl zlib)

file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS *.c ../serve/*.c)
add_executable(actstore_program ${program_sources})
set_target_properties(actstore_program PROPERTIES OUTPUT_NAME actstore)
# The library's objects, because the program also calls src/base, which the libraries hide.
# .ci/layers.txt keeps it from using anything else but the public header.
target_link_libraries(actstore_program PRIVATE actstore_objects PkgConfig::ACTSTORE_PROGRAM_DEPS m)
