find_package(PkgConfig REQUIRED)

add_subdirectory(core)
add_subdirectory(stores)
add_subdirectory(server)

add_executable(idmintd main.cpp startup.cpp)
target_link_libraries(idmintd PRIVATE idmint_server CLI11::CLI11)
install(TARGETS idmintd)
