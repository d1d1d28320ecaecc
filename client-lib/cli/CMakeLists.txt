add_library(idmint_cli_commands STATIC
  admin.cpp daemon.cpp decode.cpp id_format.cpp next.cpp nodes.cpp output.cpp pasted_id.cpp range.cpp screen.cpp
  scratch_daemon.cpp status.cpp status_metrics.cpp status_text.cpp status_watch.cpp verify.cpp)
target_link_libraries(idmint_cli_commands PUBLIC idmint_static nlohmann_json::nlohmann_json Threads::Threads)

add_executable(idmint_cli main.cpp)
set_target_properties(idmint_cli PROPERTIES OUTPUT_NAME idmint)
target_link_libraries(idmint_cli PRIVATE idmint_cli_commands CLI11::CLI11)
install(TARGETS idmint_cli)
