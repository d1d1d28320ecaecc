add_library(idmint_cli_commands STATIC
  daemon.cpp
  commands/admin.cpp commands/encode.cpp commands/id_format.cpp commands/next.cpp commands/probes.cpp
  commands/range.cpp commands/run.cpp commands/store.cpp commands/verify.cpp
  backfill/backfill.cpp backfill/ledger.cpp
  decode/decode.cpp decode/decoder.cpp decode/id_finder.cpp decode/printer.cpp
  input/csv_splitter.cpp input/highest_ids.cpp input/pasted_id.cpp input/pipe.cpp input/table_lines.cpp
  input/table_reader.cpp input/time_reader.cpp input/written_time.cpp
  sql/function.cpp sql/mysql.cpp sql/postgres.cpp sql/sql.cpp
  status/status.cpp status/text.cpp status/watch.cpp
  terminal/output.cpp terminal/progress_bar.cpp terminal/screen.cpp
  scratch/scratch_daemon.cpp)
target_link_libraries(idmint_cli_commands PUBLIC idmint_static idmint_metrics nlohmann_json::nlohmann_json Threads::Threads
                      PRIVATE Boost::headers ${CSV_LIBRARY})

add_executable(idmint_cli main.cpp)
set_target_properties(idmint_cli PROPERTIES OUTPUT_NAME idmint)
target_link_libraries(idmint_cli PRIVATE idmint_cli_commands CLI11::CLI11)
install(TARGETS idmint_cli)
foreach(program idmint idmintd)
  install(FILES completion.bash RENAME ${program}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
