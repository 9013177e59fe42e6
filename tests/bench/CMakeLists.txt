# Benchmarks are built with the tests, and run by hand.
add_executable(bench_embedded embedded.c)
target_link_libraries(bench_embedded PRIVATE actstore_internal)
