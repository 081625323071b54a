# The encoder for `hotfield export --format=pprof`.
find_program(PROTOC_C protoc-c REQUIRED)
set(pprof_encoder ${CMAKE_BINARY_DIR}/generated/pprof.pb-c)
add_custom_command(OUTPUT ${pprof_encoder}.c ${pprof_encoder}.h
                   COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_BINARY_DIR}/generated
                   COMMAND ${PROTOC_C} --c_out=${CMAKE_BINARY_DIR}/generated pprof.proto
                   DEPENDS src/export/pprof.proto
                   WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/src/export)
target_sources(hotfield_core PRIVATE ${pprof_encoder}.c ${pprof_encoder}.h)
