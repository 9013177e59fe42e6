pkg_check_modules(SIM_DEPS REQUIRED IMPORTED_TARGET ${simulator_modules})

add_library(sim STATIC
    admin.c admission.c auth.c batch.c documents.c epk.c feed.c flaws.c gateway.c http.c index.c
    json_parse.c json_read.c metadata.c plan.c policy.c portal.c query.c ranges.c rid.c rows.c
    sdk_plan.c server.c sim.c sql_eval.c sql_parse.c util.c)
target_include_directories(sim INTERFACE ..)
target_link_libraries(sim PRIVATE PkgConfig::SIM_DEPS Threads::Threads m)

add_executable(cosmos-sim main.c)
target_link_libraries(cosmos-sim PRIVATE sim)
if(ACTSTORE_INSTALL)
  install(TARGETS cosmos-sim)
endif()
