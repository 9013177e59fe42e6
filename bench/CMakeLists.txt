# Built on demand, by the commands that the docs give, and never run as tests.
function(add_benchmark name)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(bench_${name} PRIVATE test_support)
endfunction()

add_benchmark(hot hot.c)
add_benchmark(overload overload.c)
add_benchmark(persister persister.c)
add_benchmark(polling polling.c)
add_benchmark(embedded embedded.c)
add_benchmark(local_file local_file.c)
add_subdirectory(client)
add_subdirectory(ru)
