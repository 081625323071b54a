# The encoders and decoders of each .proto file: pprof's format, and saved profiles.
find_program(PROTOC_C protoc-c REQUIRED)
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS src/*.proto)
foreach(schema IN LISTS schemas)
  get_filename_component(name ${schema} NAME_WE)
  get_filename_component(folder ${schema} DIRECTORY)
  set(generated ${CMAKE_BINARY_DIR}/generated/${name}.pb-c)
  add_custom_command(OUTPUT ${generated}.c ${generated}.h
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_BINARY_DIR}/generated
                     COMMAND ${PROTOC_C} --c_out=${CMAKE_BINARY_DIR}/generated ${name}.proto
                     DEPENDS ${schema} WORKING_DIRECTORY ${folder})
  target_sources(hotfield_core PRIVATE ${generated}.c ${generated}.h)
endforeach()
