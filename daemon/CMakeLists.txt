find_package(PkgConfig REQUIRED)

add_subdirectory(core)
add_subdirectory(disk)
add_subdirectory(stores)
add_subdirectory(runtime)
add_subdirectory(server)

add_executable(idmintd
  main.cpp
  commands/check.cpp commands/check_stores.cpp commands/init.cpp commands/real_addresses.cpp commands/rewind.cpp
  commands/run.cpp commands/saved_state.cpp commands/service_check.cpp commands/warnings.cpp)
target_link_libraries(idmintd PRIVATE idmint_config idmint_server CLI11::CLI11)
install(TARGETS idmintd)
