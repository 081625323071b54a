# For the benchmark of selections over a loaded profile.
if(HOTFIELD_TESTS)
  add_executable(time_selections bench/speed/time_selections.c)
  target_link_libraries(time_selections PRIVATE hotfield_core)
endif()
