add_library(idmint_core STATIC
  engine.cpp engine_admin.cpp engine_backfill.cpp engine_fleet.cpp engine_raise.cpp engine_reload.cpp recovery.cpp
  wait_queues.cpp
  lending/lent_word.cpp lending/loan.cpp lending/loans.cpp
  generators/registry.cpp generators/serial_source.cpp generators/tick_cursor.cpp generators/timestamp_source.cpp
  generators/user_rate_limiter.cpp
  config_check/config_check.cpp config_check/config_warnings.cpp config_check/fleet_settings_check.cpp
  config_check/reload_check.cpp config_check/rewind.cpp config_check/serial_formats.cpp
  config_check/unsafe_generators.cpp
  counters/counter_guard.cpp counters/counters.cpp counters/shared_counters.cpp counters/shared_counters_adds.cpp
  counters/shared_counters_status.cpp counters/stored_raise.cpp
  nodes/node_claims.cpp nodes/node_claims_choice.cpp nodes/node_claims_fleet.cpp nodes/node_claims_loss.cpp
  nodes/node_claims_stop.cpp nodes/node_history.cpp nodes/pool_move.cpp
  store/fleet.cpp store/fleet_records.cpp store/fleet_status.cpp store/fleet_writes.cpp store/roll_call.cpp
  store/store_queue.cpp
  clock/tick_gate.cpp clock/trusted_clock.cpp
  state/counter_records.cpp state/name_index.cpp state/pauses.cpp)
target_link_libraries(idmint_core PUBLIC idmint_protocol PRIVATE Boost::headers nlohmann_json::nlohmann_json)
