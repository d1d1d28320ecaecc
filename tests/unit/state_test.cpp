#include <boost/crc.hpp>

#include "protocol/base/bytes.hpp"
#include "protocol/base/text.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/story.hpp"

namespace idmint {
namespace {

using disk::decode_state;
using disk::StateCopies;
using disk::StateCopy;

core::Snapshot with_watermark(UnixMs watermark) {
  return {.host = {.watermark = watermark, .clock = watermark}};
}

sim::FakeDisk disk_with_state(std::uint64_t seed) {
  sim::FakeDisk disk{seed};
  for (std::size_t copy = 0; copy < 2; ++copy) disk.set(copy, disk::encode_state({1, with_watermark(noon)}));
  return disk;
}

UnixMs watermark_after_power_cut(sim::FakeDisk& disk) {
  disk.calls_until_crash.reset();
  disk.lose_power();
  const StateCopies copies{disk};
  REQUIRE(copies.state() != nullptr);
  return copies.state()->host.watermark;
}

TEST_CASE("the golden state of version 1 opens, whole") {
  const std::string bytes = golden("state-v1");
  const StateCopy copy = std::get<StateCopy>(decode_state(bytes));
  const core::HostRecord& host = copy.snapshot.host;
  CHECK(copy.generation == 7);
  CHECK(host.watermark == noon + 3s);
  CHECK(host.clock == noon);
  CHECK(host.lost_until == noon - 1min);
  CHECK(host.nodes_used == std::set<std::uint64_t>{3, 39});
  CHECK(host.rewind.from == noon + 24h);
  CHECK(host.rewind.retired_nodes == std::set<std::uint64_t>{3});
  CHECK(host.rewind.daily_floor == 64);
  CHECK(host.claim->claim.node == 39);
  CHECK(host.claim->claim.from == noon - 1min);
  CHECK(host.claim->claim.until == noon + 10min);
  CHECK(host.claim->store == "fleet");
  CHECK(host.claim->instance == "boot/1/2");

  const core::IdSettings& settings = copy.snapshot.settings.at("orders");
  CHECK(settings.type == config::Type::daily);
  CHECK(settings.layout.same_ids_as(Layout{"daily", UnixMs{1'640'995'200s - 8h}}));
  CHECK(settings.utc_offset == 8h);
  CHECK(settings.progression == config::Progression{4, 2});
  CHECK(settings.store == "cache");
  CHECK(settings.floor == 1000);
  const core::CounterRecord& counter = copy.snapshot.counters.at("orders:refund");
  CHECK(counter.day == noon - 12h);
  CHECK(counter.limit == 33);
  CHECK(counter.lost);
  CHECK(counter.peak == 97);
  CHECK(disk::encode_state(copy) == bytes);
}

TEST_CASE("any changed bit, and any other length, is seen as damage") {
  const std::string bytes = golden("state-v1");
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    REQUIRE(std::holds_alternative<disk::Damaged>(decode_state(bytes.substr(0, i))));
    for (unsigned bit = 0; bit < 8; ++bit) {
      std::string changed = bytes;
      changed[i] = static_cast<char>(static_cast<unsigned char>(changed[i]) ^ 1U << bit);
      REQUIRE(std::holds_alternative<disk::Damaged>(decode_state(changed)));
    }
  }
  CHECK(std::holds_alternative<disk::Damaged>(decode_state(bytes + '\0')));
}

TEST_CASE("a copy from a later release is refused, not repaired") {
  std::string body = golden("state-v1").substr(12);
  body[0] = static_cast<char>(disk::state_version + 1);
  boost::crc_32_type crc;
  crc.process_bytes(body.data(), body.size());
  std::string bytes = "IDMINTST";
  put<std::uint32_t>(bytes, static_cast<std::uint32_t>(crc.checksum()));
  sim::FakeDisk disk = disk_with_state(1);
  disk.set(1, bytes + body);
  CHECK_THROWS_WITH(StateCopies{disk}, says("later release"));
}

TEST_CASE("either copy alone is enough, and a start repairs the other") {
  const std::size_t lost = GENERATE(0U, 1U);
  const auto remains =
      GENERATE(as<std::optional<std::string>>{}, std::nullopt, "", std::string(200, '\0'), "IDMINTST");
  Story host;
  Ids ids = host.ids("sequence", 100);
  for (const std::size_t copy : {lost, 1 - lost}) {
    host.lose_power();
    host.disk.set(copy, remains);
    host.start();
    CHECK(host.disk.both_copies_valid());
    ids.push_back(host.id("sequence"));
  }
  CHECK(increasing(ids));
}

TEST_CASE("a start takes the newer copy, and overwrites the older one first") {
  const std::size_t newer = GENERATE(0U, 1U);
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    sim::FakeDisk disk = disk_with_state(seed);
    disk.set(newer, disk::encode_state({2, with_watermark(noon + 1s)}));
    disk.calls_until_crash = 1;
    CHECK_THROWS_AS(StateCopies{disk}.save(with_watermark(noon + 2s)), sim::Crash);
    CHECK(watermark_after_power_cut(disk) >= noon + 1s);
  }
}

TEST_CASE("a power cut at any point of a save leaves a sound copy, even if one was lost before") {
  const std::size_t lost = GENERATE(0U, 1U);
  const bool lost_while_running = GENERATE(false, true);
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    sim::FakeDisk disk = disk_with_state(seed);
    if (!lost_while_running) disk.set(lost, "");
    StateCopies copies{disk};
    if (lost_while_running) {
      copies.save(with_watermark(noon));
      disk.set(lost, "");
    }
    disk.calls_until_crash = seed % 4;
    CHECK_THROWS_AS(copies.save(with_watermark(noon + 1s)), sim::Crash);
    CHECK(watermark_after_power_cut(disk) >= noon);
  }
}

TEST_CASE("after a failed sync everything is written again") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    sim::FakeDisk disk = disk_with_state(seed);
    StateCopies copies{disk};
    core::Snapshot many_keys = with_watermark(noon);
    for (int key = 0; key < 1000; ++key) many_keys.counters[cat("g:", key)] = {.limit = 1};
    copies.save(many_keys);

    disk.syncs_fail = true;
    CHECK_THROWS(copies.save({.host = many_keys.host, .counters = {{"g:999", {.limit = 2}}}}));
    disk.syncs_fail = false;
    copies.save(with_watermark(noon + 1s));
    disk.lose_power();
    CHECK(disk.both_copies_valid());
    CHECK(StateCopies{disk}.state()->counters.at("g:999").limit == 2);
  }
}

}  // namespace
}  // namespace idmint
