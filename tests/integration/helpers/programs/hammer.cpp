// hammer NAME THREADS COUNT PAUSE_US FILE: threads share one handle, and take COUNT IDs each, pausing after
// every 100, or until SIGTERM. It fails on any error, or if the handle ever goes backwards.
// The IDs go to FILE as 64-bit integers; of a UUID, the 63 bits before its random ones.
#include <atomic>
#include <csignal>
#include <fstream>
#include <iostream>
#include <thread>

#include <idmint/idmint.hpp>

#include "taken_ids.hpp"

namespace {

std::atomic<bool> stopping{false};
std::atomic<bool> failed{false};
std::atomic<std::uint64_t> highest_returned{0};

std::uint64_t ordered_part(const idmint::Uuid& uuid) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < 6; ++i) value = value << 8U | uuid.bytes[i];
  const auto& b = uuid.bytes;
  return value << 20U | (b[6] & 15U) << 16U | unsigned{b[7]} << 8U | (b[8] & 63U) << 2U | b[9] / 64U;
}

void take(idmint::Generator& generator, bool uuid, std::size_t count, std::chrono::microseconds pause,
          std::vector<std::uint64_t>& ids) try {
  while (ids.size() < count && !stopping) {
    ids.push_back(take_above(highest_returned,
                             [&] { return uuid ? ordered_part(generator.next_uuid()) : generator.next(); }));
    if (ids.size() % 100 == 0) std::this_thread::sleep_for(pause);
  }
} catch (const std::exception& error) {
  std::cerr << std::string{error.what()} + '\n';
  failed = true;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) throw std::invalid_argument("usage: hammer NAME THREADS COUNT PAUSE_US FILE");
  std::signal(SIGTERM, [](int) { stopping = true; });
  const std::string name = argv[1];
  // Patient, since the tests kill the daemon far more often than life does, on a busy machine.
  idmint::Generator generator{name, {"", std::chrono::seconds{30}}};

  std::vector<std::vector<std::uint64_t>> taken(std::stoul(argv[2]));
  std::vector<std::thread> threads;
  threads.reserve(taken.size());
  for (auto& ids : taken) {
    threads.emplace_back(take, std::ref(generator), name.rfind("uuid", 0) == 0, std::stoul(argv[3]),
                         std::chrono::microseconds{std::stol(argv[4])}, std::ref(ids));
  }
  for (std::thread& thread : threads) thread.join();

  std::ofstream file{argv[5], std::ios::binary};
  for (const auto& ids : taken) write_ids(file, ids);
  return failed || !file.flush() ? 1 : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
