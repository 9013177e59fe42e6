add_executable(
  fault_runs chaos.c checker.c fleet.c followers.c main.c model.c readers.c run.c scenario.c
             stock.c tally.c upkeep.c workload.c writers.c)
target_link_libraries(fault_runs PRIVATE test_support)

# A short run is too short to meet everything that --coverage asks for.
if(ACTSTORE_SANITIZE)
  add_test(NAME fault_runs COMMAND fault_runs --answers 10000)
else()
  add_test(NAME fault_runs COMMAND fault_runs --answers 100000 --coverage)
endif()
set_tests_properties(fault_runs PROPERTIES TIMEOUT 300)
