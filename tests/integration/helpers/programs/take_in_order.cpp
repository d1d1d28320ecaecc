// take_in_order NAME PROCESSES PAUSE_US BOARD: takes a few IDs, so that it has a loan, and then forks into
// PROCESSES that go on with the same handle, pausing after every 100. It fails on any error, or if a call
// gives less than one that had returned before it began, in any process that has the same BOARD. Each writes
// its IDs to BOARD.PID, as 64-bit integers.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <iostream>
#include <thread>

#include <idmint/idmint.hpp>

#include "board.hpp"
#include "taken_ids.hpp"

namespace {

// The test makes this file, and writes the last two.
struct Board {
  std::atomic<std::uint64_t> highest_returned;
  std::atomic<std::uint64_t> wait_at;  // Nobody takes more while the highest ID is there or above.
  std::atomic<std::uint64_t> is_over;
};

std::uint64_t take(idmint::Generator& generator, Board& board) {
  return take_above(board.highest_returned, [&] { return generator.next(); });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: take_in_order NAME PROCESSES PAUSE_US BOARD");
  const std::string path = argv[4];
  auto& board = map_board<Board>(path);

  // Patient, since the tests kill the daemon far more often than life does, on a busy machine.
  idmint::Generator generator{argv[1], {"", std::chrono::seconds{60}}};
  std::vector<std::uint64_t> ids;
  while (ids.size() < 5) ids.push_back(take(generator, board));
  for (int left = std::stoi(argv[2]); left > 1; --left) {
    if (::fork() != 0) break;
    ids.clear();
  }

  const std::chrono::microseconds pause{std::stol(argv[3])};
  while (board.is_over == 0) {
    if (board.highest_returned >= board.wait_at) {
      std::this_thread::sleep_for(std::chrono::milliseconds{2});
      continue;
    }
    ids.push_back(take(generator, board));
    if (ids.size() % 100 == 0) std::this_thread::sleep_for(pause);
  }

  std::ofstream file{path + '.' + std::to_string(::getpid()), std::ios::binary};
  write_ids(file, ids);
  int child_status = 0;
  ::wait(&child_status);
  return file.flush() && child_status == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << std::string{error.what()} + '\n';
  return 2;
}
