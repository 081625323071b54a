cmake_minimum_required(VERSION 3.19)
project(hotfield VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Profiler that names the struct fields and call paths that cost a program its time")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
option(HOTFIELD_WERROR "Treat compiler warnings as errors" OFF)
set(HOTFIELD_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
                    $<$<BOOL:${HOTFIELD_WERROR}>:-Werror>)
if(HOTFIELD_SANITIZE)
  add_compile_options(-fsanitize=${HOTFIELD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HOTFIELD_SANITIZE})
endif()

include(cmake/Dependencies.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|preload)/")
add_library(hotfield_core STATIC ${library_sources})
target_include_directories(hotfield_core PUBLIC src ${CMAKE_BINARY_DIR}/generated)
target_link_libraries(hotfield_core PUBLIC hotfield_dependencies)

# Each part of the build that needs more than compiling: the program, generated code, tests, fuzzers, packaging.
file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()
