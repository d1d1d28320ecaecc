find_package(yaml-cpp REQUIRED)

add_library(idmint_config STATIC
  reader/documents.cpp reader/files.cpp reader/generators.cpp reader/node.cpp reader/reader.cpp reader/section.cpp
  reader/stores.cpp reader/typos.cpp reader/yaml.cpp
  writer/settings.cpp writer/yaml.cpp)
target_link_libraries(idmint_config
  PUBLIC idmint_protocol nlohmann_json::nlohmann_json
  PRIVATE Boost::headers $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

# The config goes in as an example, so that an install never replaces the one in use.
install(FILES idmint.yaml idmint.schema.json mysql.sql postgres.sql DESTINATION ${CMAKE_INSTALL_DATADIR}/idmint)
install(DIRECTORY kubernetes DESTINATION ${CMAKE_INSTALL_DATADIR}/idmint)
