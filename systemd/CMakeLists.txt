set(unit_dir lib/systemd/system)
install(FILES idmint.socket idmint-metrics.timer DESTINATION ${unit_dir})
install(CODE "file(READ [[${CMAKE_CURRENT_SOURCE_DIR}/sandbox.conf]] sandbox)")
idmint_install_template(idmint.service.in ${unit_dir})
idmint_install_template(idmint-metrics.service.in ${unit_dir})

install(FILES man/idmint.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES man/libidmint.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
install(FILES man/idmintd.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
foreach(program idmint idmintd)
  install(FILES completion.bash RENAME ${program}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()

# The config goes in as an example, so that an install never replaces the one in use.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/config/ DESTINATION ${CMAKE_INSTALL_DATADIR}/idmint
        FILES_MATCHING PATTERN *.yaml PATTERN *.sql)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)
