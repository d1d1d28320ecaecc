find_package(yaml-cpp REQUIRED)

add_library(idmint_config STATIC encoding.cpp generators.cpp node.cpp reader.cpp section.cpp stores.cpp yaml_tree.cpp)
target_link_libraries(idmint_config
  PUBLIC idmint_protocol
  PRIVATE Boost::headers $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
