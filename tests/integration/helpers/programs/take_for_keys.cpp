// take_for_keys NAME THREADS KEYS ROUNDS BURST: threads share one handle. In each round, each of them takes
// BURST IDs for each key. It fails on any error, or if a key ever goes backwards.
// It prints "KEY ID" for each ID, and ends when its input does, so that the test can look at the process.
#include <atomic>
#include <iostream>
#include <thread>

#include <idmint/idmint.hpp>

#include "taken_ids.hpp"

namespace {

using Highest = std::vector<std::atomic<std::uint64_t>>;

std::atomic<bool> failed{false};

void take(idmint::Generator& generator, Highest& highest, std::size_t rounds, std::size_t burst) try {
  for (std::size_t turn = 0; turn < rounds * highest.size(); ++turn) {
    const std::size_t key = turn % highest.size();
    std::string lines;
    for (std::size_t i = 0; i < burst; ++i) {
      const std::uint64_t id =
          take_above(highest[key], [&] { return generator.next_for(std::to_string(key)); });
      lines += std::to_string(key) + ' ' + std::to_string(id) + '\n';
    }
    std::cout << lines;
  }
} catch (const std::exception& error) {
  std::cerr << std::string{error.what()} + '\n';
  failed = true;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) throw std::invalid_argument("usage: take_for_keys NAME THREADS KEYS ROUNDS BURST");
  idmint::Generator generator{argv[1], {"", std::chrono::seconds{30}}};
  Highest highest(std::stoul(argv[3]));
  std::vector<std::thread> threads(std::stoul(argv[2]));
  for (std::thread& thread : threads) {
    thread =
        std::thread{take, std::ref(generator), std::ref(highest), std::stoul(argv[4]), std::stoul(argv[5])};
  }
  for (std::thread& thread : threads) thread.join();
  if (failed) return 1;
  std::cout << "done\n" << std::flush;
  std::cin.get();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
