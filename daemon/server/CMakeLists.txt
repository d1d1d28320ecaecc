add_library(idmint_server STATIC
  clients.cpp dispatcher.cpp listeners.cpp login.cpp login_gate.cpp network.cpp peer.cpp request_counts.cpp
  server.cpp session.cpp socket_file.cpp
  admin/audit.cpp admin/config_changes.cpp admin/redaction.cpp admin/refused_start.cpp admin/reloader.cpp admin/status.cpp
  front_ends/binary.cpp front_ends/http.cpp front_ends/http_messages.cpp front_ends/redis.cpp front_ends/resp.cpp)
target_link_libraries(idmint_server PUBLIC idmint_runtime PRIVATE idmint_config idmint_metrics Boost::headers)
