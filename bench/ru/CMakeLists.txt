add_library(ru_parts STATIC bill.c meter.c trace.c)
target_sources(ru_parts PRIVATE ${PROJECT_SOURCE_DIR}/src/cli/doctor/estimate.c
                                ${PROJECT_SOURCE_DIR}/src/cli/doctor/price.c)
target_include_directories(ru_parts PUBLIC ..)
target_link_libraries(ru_parts PUBLIC test_support)
target_link_options(ru_parts PUBLIC LINKER:--wrap=sim_handle)

add_benchmark(ru main.c load.c)
target_link_libraries(bench_ru PRIVATE ru_parts)

add_executable(test_bench_ru test.c)
target_link_libraries(test_bench_ru PRIVATE ru_parts)
add_test(NAME bench_ru COMMAND test_bench_ru)

add_executable(test_bench_estimates test_estimates.c)
target_link_libraries(test_bench_estimates PRIVATE ru_parts)
add_test(NAME bench_estimates COMMAND test_bench_estimates)
