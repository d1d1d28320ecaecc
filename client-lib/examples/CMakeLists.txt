find_package(SQLite3 REQUIRED)

add_executable(print_ids print_ids.c)
target_link_libraries(print_ids PRIVATE idmint::idmint)
set_target_properties(print_ids PROPERTIES C_STANDARD 99)

add_executable(insert_orders insert_orders.cpp)
target_link_libraries(insert_orders PRIVATE idmint::idmint SQLite::SQLite3)
set_target_properties(insert_orders PROPERTIES CXX_STANDARD 17)
