# Each NAME.c is one libFuzzer target. run.sh builds them as programs; any other build only checks
# that they still compile.
file(GLOB fuzz_sources CONFIGURE_DEPENDS *.c)
foreach(source ${fuzz_sources})
  get_filename_component(name ${source} NAME_WE)
  if(ACTSTORE_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_${name} ${source})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${source})
  endif()
  target_link_libraries(fuzz_${name} PRIVATE actstore_internal)
endforeach()

# This one belongs to the program.
add_library(serve_parameters STATIC ${PROJECT_SOURCE_DIR}/src/serve/parameters.c)
target_link_libraries(serve_parameters PUBLIC actstore_internal)
# clang-tidy misjudges va_start in a file that it is given twice.
set_target_properties(serve_parameters PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(fuzz_parameters PRIVATE serve_parameters)
