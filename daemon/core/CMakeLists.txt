add_library(idmint_core STATIC
  engine.cpp engine_admin.cpp engine_backfill.cpp engine_raise.cpp wait_queues.cpp
  lending/loan.cpp lending/loans.cpp
  engine_reload.cpp
  generators/config_check.cpp generators/config_warnings.cpp generators/registry.cpp generators/rewind.cpp generators/serial_formats.cpp generators/serial_source.cpp
  generators/reload_check.cpp generators/holds.cpp generators/takers.cpp generators/tick_cursor.cpp generators/timestamp_source.cpp
  counters/counters.cpp counters/period_guard.cpp counters/shared_counters.cpp counters/shared_counters_admin.cpp
  counters/shared_counters_keys.cpp counters/shared_counters_spare.cpp counters/shared_counters_status.cpp
  fleet/node_claims.cpp fleet/node_history.cpp fleet/pool_move.cpp fleet/store_queue.cpp
  clock/tick_gate.cpp clock/trusted_clock.cpp
  state/counter_records.cpp state/name_index.cpp state/pauses.cpp)
target_link_libraries(idmint_core PUBLIC idmint_protocol PRIVATE Boost::headers)
