add_library(idmint_cli_commands STATIC
  commands/admin.cpp commands/decode.cpp commands/id_format.cpp commands/next.cpp
  commands/pasted_id.cpp commands/probes.cpp commands/range.cpp commands/run.cpp
  status/status.cpp status/text.cpp status/watch.cpp
  terminal/output.cpp terminal/progress_bar.cpp terminal/screen.cpp
  scratch/scratch_daemon.cpp verify/verify.cpp)
target_link_libraries(idmint_cli_commands PUBLIC idmint_static idmint_metrics nlohmann_json::nlohmann_json Threads::Threads)

add_executable(idmint_cli main.cpp)
set_target_properties(idmint_cli PROPERTIES OUTPUT_NAME idmint)
target_link_libraries(idmint_cli PRIVATE idmint_cli_commands CLI11::CLI11)
install(TARGETS idmint_cli)
foreach(program idmint idmintd)
  install(FILES completion.bash RENAME ${program}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
