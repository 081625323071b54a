# Shows the end-to-end tests how a binary is decoded.
if(HOTFIELD_TESTS)
  add_executable(inspect_code tests/tools/inspect_code.c)
  target_include_directories(inspect_code PRIVATE tests/unit)
  target_link_libraries(inspect_code PRIVATE unit_support)
endif()
