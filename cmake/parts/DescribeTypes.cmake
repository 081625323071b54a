# Prints what the readers of DWARF and BTF find in a binary, for tests/e2e/test_debug_types.py.
if(HOTFIELD_TESTS)
  add_executable(describe_types tests/tools/describe_types.c)
  target_link_libraries(describe_types PRIVATE hotfield_core)
endif()
