add_library(sim_test_client STATIC client.c)
target_link_libraries(sim_test_client PUBLIC sim PkgConfig::CMOCKA)
foreach(name conditions gateway queries server)
  add_executable(test_sim_${name} ${name}.c)
  target_link_libraries(test_sim_${name} PRIVATE sim_test_client)
  add_test(NAME sim_${name} COMMAND test_sim_${name})
  set_tests_properties(sim_${name} PROPERTIES TIMEOUT 60)
endforeach()

add_executable(test_sim_transport transport.c)
target_link_libraries(test_sim_transport PRIVATE test_support)
add_test(NAME sim_transport COMMAND test_sim_transport)

add_test(NAME sim_azure_sdk COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/../../peers/azure_sdk.test.mjs)
set_tests_properties(sim_azure_sdk PROPERTIES ENVIRONMENT COSMOS_SIM=$<TARGET_FILE:cosmos-sim>
                                              TIMEOUT 120)
