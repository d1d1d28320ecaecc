find_package(PkgConfig REQUIRED)
pkg_check_modules(bench_peers REQUIRED IMPORTED_TARGET hiredis libmariadb libpq uuid)

add_executable(bench_cases grid.cpp library.cpp main.cpp peers.cpp sockets.cpp)
target_link_libraries(bench_cases PRIVATE idmint::idmint idmint_protocol PkgConfig::bench_peers Boost::headers Threads::Threads)
