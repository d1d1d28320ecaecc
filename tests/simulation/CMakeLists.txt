# The fakes also serve the unit tests.
add_library(idmint_fakes STATIC fake_disk.cpp fake_store.cpp machine.cpp)
target_link_libraries(idmint_fakes PUBLIC idmint_config idmint_disk)

add_executable(simulate
  admin.cpp app.cpp checker.cpp faults.cpp losses.cpp main.cpp malicious_borrower.cpp scenario.cpp status_facts.cpp
  world.cpp)
target_link_libraries(simulate PRIVATE idmint_fakes Threads::Threads)
