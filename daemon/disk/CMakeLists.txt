add_library(idmint_disk STATIC state_copies.cpp state_directory.cpp state_format.cpp)
target_link_libraries(idmint_disk PUBLIC idmint_core PRIVATE Boost::headers)
