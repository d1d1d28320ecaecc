find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

# Each group is compiled as one unit.
set(host_tests
  client_test.cpp config_check_test.cpp config_test.cpp copied_state_test.cpp counter_test.cpp fetch_test.cpp
  limits_test.cpp network_test.cpp pasted_time_test.cpp property_test.cpp protocol_test.cpp run_check_test.cpp
  serial_test.cpp session_test.cpp state_test.cpp time_test.cpp vectors_test.cpp)
set(store_tests
  admin_test.cpp lending_corruption_test.cpp lending_end_test.cpp lending_places_test.cpp lending_test.cpp many_keys_test.cpp
  node_claims_loss_test.cpp node_claims_stop_test.cpp node_claims_test.cpp reload_test.cpp shared_counters_test.cpp
  stored_serial_test.cpp test_host.cpp)
set(fleet_tests
  fleet_admin_test.cpp fleet_settings_test.cpp fleet_test.cpp roll_call_admin_test.cpp roll_call_nodes_test.cpp
  roll_call_test.cpp serial_reset_test.cpp)
add_executable(unit_tests)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(group host_tests store_tests fleet_tests)
  target_sources(unit_tests PRIVATE ${${group}})
  set_source_files_properties(${${group}} PROPERTIES UNITY_GROUP ${group})
endforeach()
target_link_libraries(unit_tests PRIVATE idmint_cli_commands idmint_fakes idmint_server idmint::static rapidcheck)
target_compile_options(unit_tests PRIVATE -O0)  # they take far longer to optimise than to run
target_compile_definitions(unit_tests PRIVATE GOLDEN_DIR="${CMAKE_CURRENT_SOURCE_DIR}/golden"
                           VECTORS_FILE="${PROJECT_SOURCE_DIR}/tests/vectors/vectors.txt")

if(Catch2_VERSION VERSION_LESS 3)
  add_library(catch_main OBJECT catch_main.cpp)
  target_compile_options(catch_main PRIVATE -O0)
  target_link_libraries(catch_main PUBLIC Catch2::Catch2)
  target_link_libraries(unit_tests PRIVATE catch_main)
else()
  target_link_libraries(unit_tests PRIVATE Catch2::Catch2WithMain)
endif()
