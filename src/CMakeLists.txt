pkg_check_modules(ACTSTORE_DEPS REQUIRED IMPORTED_TARGET expat libcurl libcrypto>=3 sqlite3 zlib)
set(library_links PkgConfig::ACTSTORE_DEPS Threads::Threads ${CMAKE_DL_LIBS})

add_compile_options(-Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
     api/*.c backend/*.c base/*.c doctor/*.c entra/*.c inspect/*.c io/*.c mux/*.c packing/*.c
     persist/*.c purge/*.c record/*.c search/*.c stream/*.c)

if(NOT ACTSTORE_KAFKA)
  list(FILTER library_sources EXCLUDE REGEX "/persist/sources/kafka/librdkafka/[^/]*$")
endif()

# Compiled once, for all three libraries. Only what the public header declares is visible.
add_library(actstore_objects OBJECT ${library_sources})
set_target_properties(actstore_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                  C_VISIBILITY_PRESET hidden)
target_include_directories(actstore_objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_compile_definitions(actstore_objects PRIVATE ACTSTORE_VERSION="${PROJECT_VERSION}")
target_compile_options(actstore_objects PRIVATE -fno-lto) # objcopy, below, needs machine code
target_link_libraries(actstore_objects PUBLIC ${library_links})

if(ACTSTORE_KAFKA)
  # Only the headers: librdkafka itself is loaded when a persister needs it.
  pkg_check_modules(RDKAFKA REQUIRED IMPORTED_TARGET GLOBAL rdkafka>=1.7)
  target_include_directories(actstore_objects SYSTEM PRIVATE ${RDKAFKA_INCLUDE_DIRS})
  target_compile_definitions(actstore_objects PRIVATE ACTSTORE_KAFKA)
endif()

# For tests: every function, and the private headers.
add_library(actstore_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(actstore_internal PUBLIC actstore_objects)

add_library(actstore_shared SHARED $<TARGET_OBJECTS:actstore_objects>)
set_target_properties(
  actstore_shared PROPERTIES OUTPUT_NAME actstore EXPORT_NAME actstore VERSION ${PROJECT_VERSION}
                             SOVERSION ${PROJECT_VERSION_MAJOR})

# A stop may leave a thread behind in a call that hangs, so dlclose must not unmap its code.
target_link_options(actstore_shared PRIVATE LINKER:-z,nodelete)

# An archive ignores visibility, so names such as buffer_append would collide with a user's.
# Linked into one object first, they can be made local.
add_custom_command(
  OUTPUT actstore.o
  COMMAND ${CMAKE_LINKER} -r -o actstore.o $<TARGET_OBJECTS:actstore_objects>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden actstore.o
  DEPENDS actstore_objects $<TARGET_OBJECTS:actstore_objects>
  COMMENT "Hiding the static library's private names"
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(actstore_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/actstore.o)
set_target_properties(
  actstore_static PROPERTIES OUTPUT_NAME actstore EXPORT_NAME static LINKER_LANGUAGE C
                             ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")

foreach(library actstore_shared actstore_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE "$<BUILD_INTERFACE:${library_links}>")
endforeach()
add_library(actstore::actstore ALIAS actstore_shared)
add_library(actstore::static ALIAS actstore_static)

if(ACTSTORE_BUILD_PROGRAM)
  add_subdirectory(cli)
endif()
if(ACTSTORE_INSTALL)
  include(package/install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(package/deb.cmake)
  endif()
endif()
