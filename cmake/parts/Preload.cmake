# The library that 'record --heap' preloads. It runs inside other people's programs, so it needs only the C library,
# is always optimised, and never has a sanitizer.
include(GNUInstallDirs)

file(GLOB preload_sources CONFIGURE_DEPENDS src/preload/*.c)
add_library(hotfield-heap MODULE ${preload_sources} src/debuginfo/cfi/cfi.c src/debuginfo/cfi/cfi_entry.c
            src/debuginfo/cfi/cfi_program.c)
target_include_directories(hotfield-heap PRIVATE src)
target_compile_options(hotfield-heap PRIVATE -O2 -fno-sanitize=all -fvisibility=hidden -fasynchronous-unwind-tables
                       -ffunction-sections -ftls-model=initial-exec)
# Linked against no C library, it asks for no symbol versions, so the loader of any glibc takes it.
target_link_options(hotfield-heap PRIVATE -fno-sanitize=all -nostdlib LINKER:--gc-sections,-z,now,-z,separate-code)
target_link_libraries(hotfield-heap PRIVATE gcc)
add_dependencies(hotfield_core hotfield-heap)

set(preload_folder ${CMAKE_INSTALL_LIBDIR}/hotfield)
install(TARGETS hotfield-heap DESTINATION ${preload_folder})

# A folder for each value of the loader's $PLATFORM: a link to the library, or for 32-bit programs an empty one.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  file(CONFIGURE OUTPUT generated/empty.c CONTENT "typedef int nothing;\n")
  add_library(hotfield-heap-32 MODULE ${CMAKE_BINARY_DIR}/generated/empty.c)
  set_target_properties(hotfield-heap-32 PROPERTIES OUTPUT_NAME hotfield-heap LIBRARY_OUTPUT_DIRECTORY i686)
  target_compile_options(hotfield-heap-32 PRIVATE -m32 -fno-sanitize=all)
  target_link_options(hotfield-heap-32 PRIVATE -m32 -fno-sanitize=all -nostdlib)
  add_dependencies(hotfield-heap hotfield-heap-32)
  install(TARGETS hotfield-heap-32 DESTINATION ${preload_folder}/i686)
  foreach(platform x86_64 haswell xeon_phi)
    file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/${platform})
    file(CREATE_LINK ../libhotfield-heap.so ${CMAKE_BINARY_DIR}/${platform}/libhotfield-heap.so SYMBOLIC)
    install(DIRECTORY ${CMAKE_BINARY_DIR}/${platform} DESTINATION ${preload_folder})
  endforeach()
endif()

file(RELATIVE_PATH folder_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/hotfield)
file(CONFIGURE OUTPUT generated/preload_path.h CONTENT "#pragma once
#define PRELOAD_NAME \"libhotfield-heap.so\"
#define PRELOAD_INSTALLED_FOLDER \"${folder_from_program}\"
")
