// The limits that are too large or too long to reach on a running daemon. test_limits.py has the others.
#include <system_error>

#include "daemon/disk/state_copies.hpp"
#include "daemon/server/clients.hpp"
#include "tests/unit/test_host.hpp"

namespace idmint {
namespace {

TEST_CASE("there are 32,768 connections by default, and three quarters of them for one user") {
  server::Clients clients{{}, 1U << 20U};
  for (const auto& [uid, all] : {std::pair{1000U, 24'576U}, std::pair{1001U, 32'768U}}) {
    const server::Peer peer{server::UnixProcess{1, uid}};
    while (!clients.check_room(peer)) clients.take_slot(peer);
    CHECK(clients.connections() == all);
  }
}

TEST_CASE("a request waits for a minute at most, whatever its timeout") {
  TestHost host{"generators: {g: {type: sequence, max_rate: 1}}"};
  std::vector<core::Ticket> tickets(100);
  for (core::Ticket& ticket : tickets) ticket = host.send(core::Next{"g"}, 1h);
  host.pass(59s);
  CHECK(!host.replies.contains(tickets.back()));
  host.pass(1s);
  REQUIRE(host.replies.size() == tickets.size());
  CHECK(std::get<Refusal>(host.replies.at(tickets.back())).code == Code::timeout);
}

// The sanitizers would need several times the gigabyte that this takes.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

// It holds a new state until it is first written to, and from then on keeps only the length.
struct ForgetfulDisk final : disk::Disk {
  std::optional<std::string> read(std::size_t /*copy*/, std::size_t /*offset*/,
                                  std::size_t /*length*/) override {
    return longest == 0 ? std::optional{disk::encode_state({.generation = 1})} : std::nullopt;
  }
  void make_file(std::size_t /*copy*/) override {}
  void write(std::size_t /*copy*/, std::size_t offset, std::string_view bytes) override {
    longest = std::max(longest, offset + bytes.size());
  }
  void sync(std::size_t /*copy*/, std::size_t /*length*/) override {}
  disk::Binding binding() override { return {}; }

  std::size_t longest = 0;
};

TEST_CASE("no state over 1 GiB is written, since a start would not read all of it") {
  ForgetfulDisk disk;
  disk::StateCopies copies{disk};
  // Keys far longer than a client's get there in few saves.
  auto save_20_megabytes = [&, keys = 0]() mutable {
    core::Snapshot changes;
    for (int i = 0; i < 320; ++i) changes.counter("g:" + std::string(62'500, 'k') + std::to_string(++keys));
    copies.save(changes);
  };
  for (int saves = 0; saves < 53; ++saves) save_20_megabytes();
  CHECK(disk.longest > 1'060'000'000);
  CHECK_THROWS_WITH(save_20_megabytes(), says("would pass 1 GiB"));
  CHECK(disk.longest <= 1U << 30U);
}

#endif

}  // namespace
}  // namespace idmint
