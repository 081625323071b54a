# The library that 'record --heap' preloads. It runs inside other people's programs, so it needs only the C library,
# is always optimised, and never has a sanitizer.
include(GNUInstallDirs)

file(GLOB preload_sources CONFIGURE_DEPENDS src/preload/*.c)
add_library(hotfield-heap MODULE ${preload_sources} src/debuginfo/cfi/cfi.c src/debuginfo/cfi/cfi_entry.c
            src/debuginfo/cfi/cfi_program.c)
target_include_directories(hotfield-heap PRIVATE src)
target_compile_options(hotfield-heap PRIVATE -O2 -fno-sanitize=all -fvisibility=hidden -fasynchronous-unwind-tables
                       -ffunction-sections -ftls-model=initial-exec)
target_link_options(hotfield-heap PRIVATE -fno-sanitize=all LINKER:--gc-sections,-z,now,-z,separate-code)
add_dependencies(hotfield_core hotfield-heap)

set(preload_folder ${CMAKE_INSTALL_LIBDIR}/hotfield)
install(TARGETS hotfield-heap DESTINATION ${preload_folder})
file(RELATIVE_PATH folder_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/hotfield)
file(CONFIGURE OUTPUT generated/preload_path.h CONTENT "#pragma once
#define PRELOAD_NAME \"libhotfield-heap.so\"
#define PRELOAD_INSTALLED_FOLDER \"${folder_from_program}\"
")
