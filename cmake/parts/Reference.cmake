# The man page and shell completion, which the program writes from its own command tables.
include(GNUInstallDirs)

function(generate_reference kind name destination)
  set(file ${CMAKE_BINARY_DIR}/reference/${name})
  add_custom_command(OUTPUT ${file}
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_BINARY_DIR}/reference
                     COMMAND hotfield help --generate=${kind} > ${file}
                     DEPENDS hotfield VERBATIM)
  add_custom_target(reference_${kind} ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION ${destination})
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  generate_reference(man hotfield.1 ${CMAKE_INSTALL_MANDIR}/man1)
  generate_reference(bash hotfield ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  # Debian keeps site-functions for /usr/local, and has packages use vendor-completions.
  set(HOTFIELD_ZSH_FOLDER ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions CACHE STRING "Where zsh completion goes")
  generate_reference(zsh _hotfield ${HOTFIELD_ZSH_FOLDER})
endif()
