add_executable(test_contract main.c contract.c charges.c)
target_link_libraries(test_contract PRIVATE test_support)

add_test(NAME contract COMMAND test_contract)
add_test(NAME contract_simulator_http
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/against.sh $<TARGET_FILE:test_contract>
                 $<TARGET_FILE:cosmos-sim> --port 0 --ranges 4)
add_test(NAME contract_cosmosdb_server
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/against.sh $<TARGET_FILE:test_contract> node
                 ${CMAKE_CURRENT_SOURCE_DIR}/cosmosdb-server.mjs)
add_test(NAME contract_account COMMAND test_contract endpoint)
set_tests_properties(contract_account PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(contract_simulator_http PROPERTIES LABELS threads)
