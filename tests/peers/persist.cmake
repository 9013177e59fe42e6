# Real persisters, against the simulator's server and librdkafka's mock cluster.
add_executable(kafka-mock ${CMAKE_CURRENT_LIST_DIR}/kafka_mock.c)
target_link_libraries(kafka-mock PRIVATE PkgConfig::RDKAFKA)

# They mostly wait for sessions and claims to run out, so each is a test of its own, to overlap.
foreach(name two_persisters standby throttling sigterm bad_kafka_setting silent_broker retention)
  add_test(NAME persist_${name} COMMAND ${TEST_PYTHON} -m pytest -q -s -p no:cacheprovider -k ${name}
                                        ${CMAKE_CURRENT_LIST_DIR}/test_persist.py)
  set_tests_properties(
    persist_${name} PROPERTIES LABELS slow TIMEOUT 300
                               ENVIRONMENT "BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endforeach()
