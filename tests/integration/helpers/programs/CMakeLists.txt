foreach(shim advice_shim disk_shim hosts_shim name_shim nfs_shim random_shim timerfd_shim)
  add_library(${shim} SHARED ${shim}.c)
endforeach()

foreach(program count_keys hammer take_for_keys take_texts)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE idmint::idmint Threads::Threads)
  set_target_properties(${program} PROPERTIES CXX_STANDARD 17)  # the oldest that idmint.hpp supports
endforeach()

add_executable(scenarios scenarios.c)
target_link_libraries(scenarios PRIVATE idmint::idmint Threads::Threads)
set_target_properties(scenarios PROPERTIES C_STANDARD 11)

add_executable(run_jobs run_jobs.cpp)
target_compile_options(run_jobs PRIVATE -O0)  # it takes far longer to optimise than to run
target_link_libraries(run_jobs PRIVATE idmint_config idmint_stores nlohmann_json::nlohmann_json)

# These are static, so that a copy runs as another user.
add_executable(take_in_order take_in_order.cpp)
add_executable(library_driver ../client_drivers/driver.c)
target_link_libraries(take_in_order PRIVATE idmint::static)
target_link_libraries(library_driver PRIVATE idmint::static)
