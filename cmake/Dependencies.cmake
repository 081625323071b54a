find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(PACKAGED REQUIRED IMPORTED_TARGET
                  libdw libelf libzstd libdeflate liblzma libbpf json-c libprotobuf-c)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
# Only its libraries: its flags would lower the feature level of every file.
pkg_check_modules(CURSES REQUIRED ncursesw)

# Capstone, Unicorn and libdebuginfod take longer to load than a small report takes to make,
# so the one file that uses each opens it on first use.
pkg_check_modules(LOADED_ON_USE REQUIRED capstone unicorn libdebuginfod)

add_library(hotfield_dependencies INTERFACE)
target_include_directories(hotfield_dependencies SYSTEM INTERFACE ${LOADED_ON_USE_INCLUDE_DIRS})
target_link_libraries(hotfield_dependencies INTERFACE
                      PkgConfig::PACKAGED ${ZYDIS_LIBRARY} ${IBERTY_LIBRARY} ${CURSES_LINK_LIBRARIES}
                      Threads::Threads m ${CMAKE_DL_LIBS})
target_link_options(hotfield_dependencies INTERFACE LINKER:--as-needed)
