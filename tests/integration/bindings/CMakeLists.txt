set(bindings ${PROJECT_SOURCE_DIR}/bindings)
set(examples ${PROJECT_SOURCE_DIR}/examples)
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(classes ${CMAKE_CURRENT_BINARY_DIR}/classes)
set(jna /usr/share/java/jna.jar)

# The leak tests need malloc's per-thread caches off: what they hold counts as in use.
function(add_binding_test name)
  add_test(NAME bindings_${name} COMMAND ${ARGN})
  set(environment LD_LIBRARY_PATH=$<TARGET_FILE_DIR:actstore_shared>
                  GLIBC_TUNABLES=glibc.malloc.tcache_count=0)
  set_tests_properties(bindings_${name} PROPERTIES LABELS bindings
                                                   ENVIRONMENT "${environment}")
endfunction()

add_binding_test(python env TEST_PYTHON=${TEST_PYTHON} ${here}/python/run.sh ${PROJECT_BINARY_DIR})

if(ACTSTORE_BUILD_NODE)
  add_library(heap MODULE node/heap.c)
  set_target_properties(heap PROPERTIES PREFIX "" SUFFIX .node)
  target_link_libraries(heap PRIVATE node_api)
  add_binding_test(node ${here}/node/run.sh ${PROJECT_BINARY_DIR})
endif()

# The default encoding is made ASCII, to prove that the binding does not depend on it.
add_binding_test(javac javac -encoding UTF-8 -cp ${jna} -d ${classes}
                 -sourcepath ${bindings}/java:${bindings}/openwhisk/java
                 ${examples}/java/Example.java ${here}/JavaTest.java ${here}/WhiskStoreTest.java)
add_binding_test(java java -Xint -XX:+UseSerialGC -Dfile.encoding=US-ASCII -cp ${jna}:${classes}
                 JavaTest ${here}/record.json)
add_binding_test(java_provider java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
                 -XX:ActiveProcessorCount=2 -cp ${jna}:${classes}
                 WhiskStoreTest ${here}/record.json ${PROJECT_BINARY_DIR})
add_binding_test(java_package ${here}/java/run.sh $<TARGET_FILE:cosmos-sim>)
add_binding_test(java_example java -cp ${jna}:${classes} Example)
set_property(TEST bindings_java_package APPEND PROPERTY LABELS fetches)
set_tests_properties(bindings_javac PROPERTIES FIXTURES_SETUP classes)
set_tests_properties(bindings_java bindings_java_provider bindings_java_example
                     PROPERTIES FIXTURES_REQUIRED classes)

set_tests_properties(bindings_java_example
                     PROPERTIES PASS_REGULAR_EXPRESSION "Hello.*hello.*left: 0\nnot_found: ")
