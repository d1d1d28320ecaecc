#include <linux/magic.h>
#include <sys/vfs.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <random>
#include <thread>

#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/scratch/scratch_daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/base/descriptor.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/uuid.hpp"

namespace idmint::cli {
namespace {

constexpr std::array names{"snowflake", "sequence", "daily", "uuid7"};
constexpr std::size_t clients_per_name = 2;

std::atomic<bool> interrupted = false;

// One client, on the API that programs use. It keeps consecutive IDs as runs, so memory stays small.
struct Client {
  void take_until_stopped(const std::stop_token& stop, const std::string& name,
                          const std::string& socket) try {
    constexpr std::size_t batch = 1000;
    Generator generator{name, {socket, 10s}};
    for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms)) {
      if (name == "uuid7") {
        for (std::size_t i = 0; i < batch; ++i) add(daemons_part_of(generator.next_uuid()));
      } else {
        for (const std::uint64_t id : generator.take(batch)) add(id);
      }
    }
  } catch (const std::exception& failure) {
    error = failure.what();
  }

  // A UUID's random bits would hide a repeat of the part that depends on the saved state.
  static std::uint64_t daemons_part_of(const Uuid& uuid) {
    const auto unix_ms = static_cast<std::uint64_t>(uuid7_time(uuid.bytes).time_since_epoch().count());
    return unix_ms << uuid7_counter_bits | uuid7_counter(uuid.bytes);
  }

  void add(std::uint64_t id) {
    if (runs.empty() || runs.back().last() + 1 != id || runs.back().count == UINT32_MAX)
      runs.push_back({.first = id});
    ++runs.back().count;
  }

  std::vector<Run> runs;
  std::string error;
};

struct DuplicateCount {
  void add(std::vector<Run> runs) {
    std::ranges::sort(runs, {}, &Run::first);
    std::uint64_t covered_below = 0;
    for (const Run& run : runs) {
      ids += run.count;
      duplicates += std::clamp(covered_below, run.first, run.at(run.count)) - run.first;
      covered_below = std::max(covered_below, run.at(run.count));
    }
  }

  std::uint64_t ids = 0;
  std::uint64_t duplicates = 0;
};

// Gives how long a save took in each run of the daemon, in microseconds.
std::vector<std::uint64_t> kill_again_and_again(ScratchDaemon& daemon, Millis span) {
  std::vector<std::uint64_t> save_times;
  std::minstd_rand random{std::random_device{}()};
  const auto end = std::chrono::steady_clock::now() + span;
  do {
    std::this_thread::sleep_for(Millis{100 + random() % 400});
    const double took_ms = ask_daemon({daemon.socket()}, Op::status).at("saves").at("last_took_ms");
    save_times.push_back(static_cast<std::uint64_t>(took_ms * 1000));
    daemon.kill();
    daemon.start();
  } while (!interrupted && std::chrono::steady_clock::now() < end);
  std::ranges::sort(save_times);
  return save_times;
}

bool is_in_memory(const std::string& folder) {
  struct statfs system{};
  return ::statfs(folder.c_str(), &system) == 0 &&
         (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

}  // namespace

int verify(const std::string& folder, const std::string& program, Millis span) {
  if (span > 1h) throw BadInput("the most for --for is 1h, since every ID is remembered");
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = true; });
  const ScratchFolder state{folder};
  const std::string config = state.path() / "idmint.yaml";
  if (!(std::ofstream{config} << "node: 1\nscope: host\n" << std::flush))
    throw BadInput("cannot write in {}: {}; free some space there", quote(folder), error_text(errno));
  ScratchDaemon daemon{program, {"--config", config, "--state-dir", state.path()}};
  daemon.create_state();
  daemon.start();
  print(fmt::format("Taking IDs from a scratch daemon in {} for {}, and killing it.\n", printable(folder),
                    format_duration(span)));

  std::array<Client, names.size() * clients_per_name> clients;
  std::vector<std::uint64_t> save_times;
  {
    std::vector<std::jthread> threads;
    threads.reserve(clients.size());
    for (std::size_t i = 0; i < clients.size(); ++i) {
      threads.emplace_back([&, i](const std::stop_token& stop) {
        clients.at(i).take_until_stopped(stop, names.at(i % names.size()), daemon.socket());
      });
    }
    save_times = kill_again_and_again(daemon, span);
  }

  DuplicateCount checked;
  for (std::size_t name = 0; name < names.size(); ++name) {
    std::vector<Run> runs;
    for (std::size_t i = name; i < clients.size(); i += names.size())
      runs.insert(runs.end(), clients.at(i).runs.begin(), clients.at(i).runs.end());
    checked.add(std::move(runs));
  }
  const auto errors =
      std::ranges::count_if(clients, [](const Client& client) { return !client.error.empty(); });
  const bool passed = checked.ids > 0 && checked.duplicates == 0 && errors == 0;
  print(
      fmt::format("\nIDs checked  {}\nduplicates   {}\nerrors       {}\nkills        {}\n"
                  "sync time    {} µs for both copies, and at worst {} µs\n\n"
                  "{}. Kills can't show whether the disk keeps what it has synced through a power cut.\n",
                  with_commas(checked.ids), with_commas(checked.duplicates), errors, save_times.size(),
                  with_commas(save_times[save_times.size() / 2]), with_commas(save_times.back()),
                  passed ? paint(Colour::green, "passed") : paint(Colour::red, "FAILED")));
  for (const Client& client : clients)
    if (!client.error.empty()) complain(client.error);
  if (is_in_memory(folder))
    complain("this folder is in memory, and a reboot would lose its state; choose one on a disk");
  return passed ? 0 : 1;
}

}  // namespace idmint::cli
