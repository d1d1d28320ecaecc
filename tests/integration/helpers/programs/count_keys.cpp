// count_keys SEQUENCE SERIAL PROCESSES BOARD: gets a loan of each, and then forks into PROCESSES that go on
// with the same two handles. Two threads of each take IDs of 1,000 keys of the sequence, and of the serial,
// whose text must be digits. It fails on any error, or if a call gives less than one for the same counter
// that had returned before it began, in any process that has the same BOARD. Each thread writes the counter
// and the ID of each call to BOARD.PID.THREAD, as 64-bit integers. The serial is counter 1,000.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <future>
#include <iostream>
#include <random>
#include <thread>

#include <idmint/idmint.hpp>

#include "board.hpp"
#include "taken_ids.hpp"

namespace {

constexpr std::size_t key_count = 1000;

// The test makes this file, and writes `wait_at` and `is_over`.
struct Board {
  std::atomic<std::uint64_t> calls;
  std::atomic<std::uint64_t> wait_at;  // Nobody takes more while there have been so many calls.
  std::atomic<std::uint64_t> is_over;
  std::array<std::atomic<std::uint64_t>, key_count + 1> highest_returned;
};

struct Handles {
  idmint::Generator sequence;
  idmint::Generator serial;

  // As an event loop would, it first tries the call that never blocks.
  std::uint64_t take(std::size_t counter) {
    if (counter == key_count) {
      const auto text = serial.try_next_text();
      return std::stoull(text ? *text : serial.next_text());
    }
    const std::string key = std::string(counter % 60, 'k') + std::to_string(counter);
    const auto id = sequence.try_next_for(key);
    return id ? *id : sequence.next_for(key);
  }
};

void take(Handles& handles, std::size_t counter, Board& board, std::vector<std::uint64_t>& taken) {
  const std::uint64_t id =
      take_above(board.highest_returned.at(counter), [&] { return handles.take(counter); });
  taken.insert(taken.end(), {counter, id});
  ++board.calls;
}

void go_on(Handles& handles, Board& board, std::vector<std::uint64_t> taken, const std::string& path) {
  std::minstd_rand dice{std::random_device{}()};
  while (board.is_over == 0) {
    if (board.calls >= board.wait_at) {
      std::this_thread::sleep_for(std::chrono::milliseconds{5});
      continue;
    }
    take(handles, std::min<std::size_t>(dice() % (key_count * 5 / 4), key_count), board, taken);
  }
  std::ofstream file{path, std::ios::binary};
  write_ids(file, taken);
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: count_keys SEQUENCE SERIAL PROCESSES BOARD");
  const std::string path = argv[4];
  auto& board = map_board<Board>(path);

  // Patient, since the tests kill the daemon far more often than life does, on a busy machine.
  const idmint::Options options{"", std::chrono::seconds{60}};
  Handles handles{idmint::Generator{argv[1], options}, idmint::Generator{argv[2], options}};
  std::vector<std::uint64_t> taken;
  for (std::size_t call = 0; call < 10; ++call) take(handles, call % 2 * key_count, board, taken);
  for (int left = std::stoi(argv[3]); left > 1; --left) {
    if (::fork() != 0) break;
    taken.clear();
  }

  const std::string own_path = path + '.' + std::to_string(::getpid());
  auto other = std::async(std::launch::async, [&] { go_on(handles, board, {}, own_path + ".1"); });
  go_on(handles, board, std::move(taken), own_path + ".0");
  other.get();
  int child_status = 0;
  ::wait(&child_status);
  return child_status == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << std::string{error.what()} + '\n';
  return 2;
}
