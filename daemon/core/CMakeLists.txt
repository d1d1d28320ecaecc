add_library(idmint_core STATIC
  admission.cpp counters.cpp daily.cpp engine.cpp generators.cpp host.cpp ledger.cpp link.cpp local_counters.cpp node_claims.cpp
  rewind.cpp sequence.cpp shared_counters.cpp store_queue.cpp tick_cursor.cpp timestamped.cpp trusted_clock.cpp
  waiting_room.cpp watermark.cpp)
target_link_libraries(idmint_core PUBLIC idmint_config idmint_protocol)
