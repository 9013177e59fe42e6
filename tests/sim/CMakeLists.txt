pkg_check_modules(SIM_DEPS REQUIRED IMPORTED_TARGET
    openssl libevent libevent_openssl libmurmurhash)

add_library(sim STATIC
    admin.c admission.c auth.c batch.c documents.c epk.c feed.c gateway.c http.c index.c
    json_parse.c json_read.c metadata.c plan.c policy.c portal.c query.c ranges.c rows.c
    sdk_plan.c server.c sim.c sql_eval.c sql_parse.c util.c)
target_include_directories(sim INTERFACE .)
target_link_libraries(sim PRIVATE PkgConfig::SIM_DEPS Threads::Threads m)

add_executable(cosmos-sim main.c)
target_link_libraries(cosmos-sim PRIVATE sim)

add_library(sim_test_client STATIC test/client.c)
target_link_libraries(sim_test_client PUBLIC sim PkgConfig::CMOCKA)
foreach(name conditions gateway queries server)
  add_executable(test_sim_${name} test/${name}.c)
  target_link_libraries(test_sim_${name} PRIVATE sim_test_client)
  add_test(NAME sim_${name} COMMAND test_sim_${name})
  set_tests_properties(sim_${name} PROPERTIES TIMEOUT 60)
endforeach()

add_test(NAME sim_azure_sdk COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/../interop/azure_sdk.test.mjs)
set_tests_properties(sim_azure_sdk PROPERTIES ENVIRONMENT COSMOS_SIM=$<TARGET_FILE:cosmos-sim>
                                              TIMEOUT 120)
