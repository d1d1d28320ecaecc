find_package(spdlog REQUIRED)
pkg_check_modules(libsystemd REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

add_library(idmint_server STATIC
  binary_front_end.cpp clients.cpp driver.cpp listener.cpp log.cpp redis_front_end.cpp resp.cpp server.cpp
  session.cpp status.cpp supervisor.cpp)
target_link_libraries(idmint_server
  PUBLIC idmint_stores
  PRIVATE Boost::headers nlohmann_json::nlohmann_json spdlog::spdlog PkgConfig::libsystemd)
