file(GLOB fault_sources CONFIGURE_DEPENDS *.c)
add_executable(fault_runs ${fault_sources})
target_link_libraries(fault_runs PRIVATE test_support)
# See scratch.c.
target_link_options(fault_runs PRIVATE LINKER:--wrap=realpath LINKER:--wrap=__realpath_chk)

# A short run is too short to meet everything that --coverage asks for.
if(ACTSTORE_SANITIZE)
  add_test(NAME fault_runs COMMAND fault_runs --answers 10000)
else()
  add_test(NAME fault_runs COMMAND fault_runs --answers 100000 --coverage)
endif()
set_tests_properties(fault_runs PROPERTIES TIMEOUT 300)

if(NOT ACTSTORE_SANITIZE)
  add_test(NAME fault_runs_replay COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/replay.sh
                                          $<TARGET_FILE:fault_runs>)
endif()

add_test(NAME fault_runs_mutations_apply COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mutate.sh --check)
