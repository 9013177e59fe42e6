foreach(check install exports cxx pkg_config find_package fetch_content without_tests deb)
  add_test(NAME package_${check}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${check} ${PROJECT_BINARY_DIR}
                   ${PROJECT_VERSION})
  set_tests_properties(package_${check} PROPERTIES LABELS package)
endforeach()
set_tests_properties(package_install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(package_exports package_cxx package_pkg_config package_find_package
                     PROPERTIES FIXTURES_REQUIRED installed)
add_test(NAME install_packages COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_packages.sh)
# Both write the build folder's install manifest.
set_tests_properties(package_install package_deb PROPERTIES RESOURCE_LOCK install_manifest)
