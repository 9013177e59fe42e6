pkg_check_modules(ACTSTORE_DEPS REQUIRED IMPORTED_TARGET libcurl libcrypto libcjson sqlite3 zlib)

add_compile_options(-Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
     api/*.c base/*.c cosmos/*.c io/*.c persist/*.c record/*.c store/*.c)

# The whole library with its private headers. Tests link this; users link what is made from it.
add_library(actstore_internal STATIC ${library_sources})
set_target_properties(actstore_internal PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                   C_VISIBILITY_PRESET hidden)
target_include_directories(actstore_internal PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                    ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(actstore_internal PRIVATE ACTSTORE_VERSION="${PROJECT_VERSION}")
target_link_libraries(actstore_internal PUBLIC PkgConfig::ACTSTORE_DEPS Threads::Threads)

add_library(actstore SHARED ${library_sources})
set_target_properties(actstore PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(actstore PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_compile_definitions(actstore PRIVATE ACTSTORE_VERSION="${PROJECT_VERSION}")
target_link_libraries(actstore PRIVATE PkgConfig::ACTSTORE_DEPS Threads::Threads)
