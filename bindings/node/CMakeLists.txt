# The addon of the Node.js package, with the library inside it. Node-API is a stable ABI, so the
# headers of any version of Node.js will do.
find_program(NODE_PROGRAM node REQUIRED)
file(REAL_PATH ${NODE_PROGRAM} node_program)
cmake_path(GET node_program PARENT_PATH node_folder)
find_path(NODE_API_HEADERS node_api.h HINTS ${node_folder}/../include PATH_SUFFIXES node REQUIRED)

add_library(node_api INTERFACE)
target_include_directories(node_api SYSTEM INTERFACE ${NODE_API_HEADERS})

add_library(actstore_node MODULE addon/addon.c addon/call.c addon/event.c addon/handle.c
                                 addon/operations.c)
set_target_properties(actstore_node PROPERTIES PREFIX "" OUTPUT_NAME actstore SUFFIX .node
                                               C_VISIBILITY_PRESET hidden)
target_compile_options(actstore_node PRIVATE -Wconversion -Wshadow)
target_link_libraries(actstore_node PRIVATE actstore::static node_api)
# Node unloads a worker's addons, but a stop may leave a thread of the library behind.
target_link_options(actstore_node PRIVATE LINKER:-z,nodelete,--exclude-libs,ALL)
