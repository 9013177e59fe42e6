# Run by CPack. These files name /usr/bin and /etc, so they are in the .deb alone, and
# `cmake --install` writes nothing outside its prefix.
set(from ${CMAKE_CURRENT_LIST_DIR}/../../deploy/systemd)
file(GLOB units ${from}/*.service)
file(COPY ${units} DESTINATION ${CPACK_TEMPORARY_DIRECTORY}/usr/lib/systemd/system
     NO_SOURCE_PERMISSIONS)
file(COPY ${from}/actstore.env DESTINATION ${CPACK_TEMPORARY_DIRECTORY}/etc/actstore
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE)
