# The hotfield program. Each src/cli/commands/NAME.c defines NAME_command; the list of them is generated.
file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS src/cli/*.c)
file(GLOB command_sources CONFIGURE_DEPENDS src/cli/commands/*.c)
set(command_list "")
foreach(source IN LISTS command_sources)
  get_filename_component(name ${source} NAME_WE)
  string(APPEND command_list "COMMAND(${name})\n")
endforeach()
file(CONFIGURE OUTPUT generated/command_list.inc CONTENT "${command_list}")
file(CONFIGURE OUTPUT generated/version.h CONTENT "#pragma once
#define HOTFIELD_VERSION \"${PROJECT_VERSION}\"
#define HOTFIELD_DESCRIPTION \"${PROJECT_DESCRIPTION}\"
")

add_executable(hotfield ${program_sources})
target_link_libraries(hotfield PRIVATE hotfield_core)
