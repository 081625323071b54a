# cmake --install, and the Debian package that cpack makes.
include(GNUInstallDirs)

install(TARGETS hotfield)
install(PROGRAMS spark/hotfield_spark.py TYPE BIN RENAME hotfield-spark)
# spark-submit knows a Python program by its suffix alone.
install(FILES spark/hotfield_spark.py DESTINATION ${CMAKE_INSTALL_DATADIR}/hotfield)
install(FILES spark/queries.sql DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR})

# Debian's autofdo package owns these names in bin, so they go in a folder that users may put on their PATH.
set(names_folder ${CMAKE_INSTALL_LIBEXECDIR}/hotfield)
file(RELATIVE_PATH program ${CMAKE_INSTALL_FULL_LIBEXECDIR}/hotfield ${CMAKE_INSTALL_FULL_BINDIR}/hotfield)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/installed-names)
foreach(name create_llvm_prof create_gcov generate_propeller_profiles)
  file(CREATE_LINK ${program} ${CMAKE_BINARY_DIR}/installed-names/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${CMAKE_BINARY_DIR}/installed-names/ DESTINATION ${names_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The hotfield developers")
set(CPACK_PACKAGE_DESCRIPTION "hotfield records and reads perf.data. It attributes samples to struct fields,
unwinds DWARF call graphs, advises on layout and false sharing, and writes
AutoFDO and Propeller profiles, all without a hardware PMU.")
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/CompressManual.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps cannot see the libraries that are opened on first use.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcapstone4, libdebuginfod1, libunicorn2")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libc6-dbg, libjemalloc2, libmimalloc2.0, libtcmalloc-minimal4, python3")
include(CPack)
