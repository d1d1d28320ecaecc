// bench_cases CASE [ARGUMENT...]: one round of one case, whose figures it prints as JSON. run.py drives it.
#include <iostream>

#include "tests/bench/measure.hpp"

int main(int argc, char** argv) try {
  using namespace idmint::bench;
  Cases cases = library_cases();
  cases.merge(grid_cases());
  cases.merge(peer_cases());
  cases.merge(socket_cases());
  require(argc > 1 && cases.contains(argv[1]), "unknown case; use ./dev bench");

  const char* separator = "{";
  for (const auto& [name, value] : cases.at(argv[1])({argv + 2, argv + argc})) {
    std::cout << separator << '"' << name << "\": " << value;
    separator = ", ";
  }
  std::cout << "}\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
