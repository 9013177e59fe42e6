# Real persisters, against the simulator's server and librdkafka's mock cluster.
add_executable(kafka-mock ${CMAKE_CURRENT_LIST_DIR}/kafka_mock.c)
target_link_libraries(kafka-mock PRIVATE PkgConfig::RDKAFKA)

add_test(NAME persist_processes COMMAND ${TEST_PYTHON} -m pytest -q -s -p no:cacheprovider
                                        ${CMAKE_CURRENT_LIST_DIR}/test_persist.py)
set_tests_properties(
  persist_processes PROPERTIES LABELS slow TIMEOUT 300
                               ENVIRONMENT "BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
