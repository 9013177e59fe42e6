pkg_check_modules(BENCH_FLOOR_DEPS REQUIRED IMPORTED_TARGET libcurl libcrypto)

add_executable(bench_client_actstore EXCLUDE_FROM_ALL actstore.c meter.c)
target_link_libraries(bench_client_actstore PRIVATE actstore::actstore Threads::Threads)

add_executable(bench_client_floor EXCLUDE_FROM_ALL floor.c meter.c)
target_link_libraries(bench_client_floor PRIVATE PkgConfig::BENCH_FLOOR_DEPS)
