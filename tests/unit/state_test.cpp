#include <boost/crc.hpp>

#include "protocol/base/bytes.hpp"
#include "protocol/base/text.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/test_host.hpp"

namespace idmint {
namespace {

using disk::decode_state;
using disk::StateCopies;
using disk::StateCopy;

core::Snapshot with_watermark(UnixMs watermark) {
  return {.host = {.watermark = watermark, .clock = watermark}};
}

std::string with_checksum(const std::string& body) {
  boost::crc_32_type crc;
  crc.process_bytes(body.data(), body.size());
  std::string bytes = "IDMINTST";
  put<std::uint32_t>(bytes, static_cast<std::uint32_t>(crc.checksum()));
  return bytes + body;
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
  CHECK(host.started);
  CHECK(host.pool->claim->node == 39);
  CHECK(host.pool->claim->from == noon - 1min);
  CHECK(host.pool->claim->until == noon + 10min);
  CHECK(host.pool->store == "fleet");
  CHECK(host.pool->instance == "boot/1/2");

  const core::IdSettings& settings = copy.snapshot.settings.at("orders");
  CHECK(settings.type == config::Type::daily);
  CHECK(settings.layout.same_ids_as(Layout{"daily", UnixMs{1'640'995'200s - 8h}}));
  CHECK(settings.utc_offset == 8h);
  CHECK(settings.progression == config::Progression{4, 2});
  CHECK(settings.store == "cache");
  CHECK(settings.floor == 1000);
  const core::CounterRecord& counter = *copy.snapshot.counters.at("orders").find("refund");
  CHECK(counter.day == noon - 12h);
  CHECK(counter.limit == 33);
  CHECK(counter.lost);
  CHECK(counter.peak.on(counter.day) == 97);
}

TEST_CASE("the golden state of version 2 opens, whole, and is written as it was") {
  const std::string bytes = golden("state-v2");
  const StateCopy copy = std::get<StateCopy>(decode_state(bytes));
  const core::HostRecord& host = copy.snapshot.host;
  CHECK(std::tuple{copy.generation, host.watermark, host.clock, host.started, host.jump_refused} ==
        std::tuple{7, noon + 3s, noon, true, true});
  CHECK(std::tuple{host.lost_until, host.restored, host.copied} == std::tuple{noon - 1min, true, "why"});
  CHECK(std::tuple{host.nodes_used.size(), host.fixed_node, host.rewind.from} ==
        std::tuple{2, 39, noon + 24h});
  CHECK(host.rewind.retired_nodes == std::set<std::uint64_t>{3});
  const core::PoolRecord& pool = host.pool.value();
  CHECK(std::tuple{pool.store, pool.table, pool.address, pool.from, pool.to} ==
        std::tuple{"fleet", "etcd idmint/", "e:1", 32, 63});
  CHECK(std::tuple{pool.instance, pool.instance_id, pool.window, pool.claim_instance_id} ==
        std::tuple{"boot/1/2", 77, 10min, 76});
  CHECK(std::tuple{pool.claim->node, pool.claim->from, pool.claim->until} ==
        std::tuple{39, noon - 1min, noon + 10min});
  CHECK(pool.record_id == 75);
  CHECK(host.possible_duplicates.at("what").from == noon - 1s);
  CHECK(host.uuid_generators == std::set<std::string>{"uuid7"});
  CHECK(std::tuple{copy.binding.machine.system, copy.binding.machine.hardware} ==
        std::tuple{"machine", "dmi"});
  CHECK(std::tuple{copy.binding.folder.inode, copy.binding.copies[0].born_ns, copy.binding.copies[1].inode} ==
        std::tuple{10, 13, 14});

  const core::IdSettings& settings = copy.snapshot.settings.at("orders");
  CHECK(std::tuple{settings.type, settings.utc_offset, settings.store, settings.key_format} ==
        std::tuple{config::Type::daily, 8h, "cache", "icr:{key}"});
  CHECK(settings.progression == config::Progression{4, 2});
  CHECK(std::tuple{settings.floor, settings.floor_covers} == std::tuple{1000, noon - 1min});
  const core::CounterRecord& counter = *copy.snapshot.counters.at("orders").find("refund");
  CHECK(std::tuple{counter.day, counter.limit, counter.lost, counter.peak.on(counter.day)} ==
        std::tuple{noon - 12h, 33, true, 97});
  CHECK(std::tuple{counter.peak.others, counter.floor.highest, counter.floor.others} ==
        std::tuple{65, 64, 32});
  CHECK(counter.floor_day == noon + 12h);
  CHECK(disk::encode_state(copy) == bytes);
}

TEST_CASE("the golden record of a generator's other keys opens, whole") {
  const StateCopy copy = std::get<StateCopy>(decode_state(golden("state-v2-other-keys")));
  const core::CounterRecord others = copy.snapshot.other_keys_of("orders");
  CHECK(std::tuple{others.day, others.peak.highest, others.peak.others} == std::tuple{noon - 12h, 97, 65});
  CHECK(std::tuple{others.floor.highest, others.floor.others, others.floor_day} ==
        std::tuple{64, 32, noon + 12h});
}

TEST_CASE("the golden state of a serial opens, whole") {
  const core::Snapshot state = std::get<StateCopy>(decode_state(golden("state-v2-serial"))).snapshot;
  const core::SerialRecord& serial = state.serials.at("no");
  const auto day = std::chrono::floor<std::chrono::days>(noon);
  CHECK(serial.format == "B{yy}{MM}{dd}-{n}");
  CHECK(serial.earlier_formats.at("A{yy}{MM}{dd}-{n}") == Serial{day, 41}.number());
  CHECK(std::tuple{serial.legacy.place, serial.legacy.seen, serial.legacy.lost} ==
        std::tuple{"s no#witness", 9, true});
  CHECK(state.settings.at("no").type == config::Type::serial);
  CHECK(state.settings.at("no").floor == Serial{day}.number());
}

TEST_CASE("the golden state of a serial with a reset and a fiscal year opens, whole") {
  const core::Snapshot state = std::get<StateCopy>(decode_state(golden("state-v2-serial-reset"))).snapshot;
  const core::SerialRecord& serial = state.serials.at("no");
  const SerialFormat format = SerialFormat::from_spec(serial.format);
  CHECK(format.reads_like(SerialFormat{"C{yy}{MM}-{n}", SerialFormat::Period::year, std::chrono::April / 1}));
  CHECK(format.spec() == serial.format);
  CHECK(format.write(Serial::of(state.settings.at("no").floor.value()), "") == "C2603-7");
  const auto& [earlier, highest] = *serial.earlier_formats.begin();
  CHECK(SerialFormat::from_spec(earlier).write(Serial::of(highest), "") == "F2025-41");
}

TEST_CASE("the golden records of held generators and of backfills open, and are written as they were") {
  const std::string bytes = golden("state-v2-holds");
  const StateCopy copy = std::get<StateCopy>(decode_state(bytes));
  const core::HostRecord& host = copy.snapshot.host;
  CHECK(host.unscoped_counters == std::set<std::string>{"sequence"});
  CHECK(host.absent_generators == std::map<std::string, std::uint64_t>{{"invoices", 3}});
  CHECK(host.backfills == BackfillRuns{{1023, 10, 20, 2, 77}});
  CHECK(disk::encode_state(copy) == bytes);
}

TEST_CASE("the golden records of a fleet open, whole, and are written as they were") {
  const std::string bytes = golden("state-v2-fleet");
  const StateCopy copy = std::get<StateCopy>(decode_state(bytes));
  const core::FleetMemory expected{
      .place = "e:1",
      .fleet_id = "f2",
      .version = 9,
      .joins = {{4, "b.2"}},
      .instance = "boot/1/2",
      .host_id = "a.1",
      .receipt = 77,
      .is_witness = true,
      .strict_generators = {"seq {key} "},
      .complete_from = 70,
      .signed_call = "c0de",
      .signed_since = noon - 1min,
      .loss = {.cause = "why", .needs_call = true, .doubt = "doubt", .hosts = {"c.3"}, .fleet_id = "f1"}};
  CHECK(copy.snapshot.host.fleets.at("db") == expected);
  CHECK(copy.snapshot.host.awaiting_fleet == std::set<std::string>{"seq"});
  CHECK(disk::encode_state(copy) == bytes);
}

TEST_CASE("only the golden development state is marked as one") {
  for (const std::string name : {"state-v1", "state-v2", "state-v2-development"})
    CHECK(std::get<StateCopy>(decode_state(golden(name))).snapshot.host.development ==
          name.ends_with("development"));
}

TEST_CASE("a power cut at any point of the move from format 1 loses nothing") {
  const std::string whole =
      disk::encode_state({8, std::get<StateCopy>(decode_state(golden("state-v1"))).snapshot});
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    sim::FakeDisk disk{seed};
    disk.restore({golden("state-v1"), golden("state-v1")});
    for (const std::size_t calls : {seed % 4, seed / 4 % 4}) {
      StateCopies copies{disk};
      disk.calls_until_crash = calls;
      CHECK_THROWS_AS(copies.save(core::Snapshot{*copies.state()}), sim::Crash);
      disk.lose_power();
      const StateCopies after{disk};
      REQUIRE(after.state() != nullptr);
      REQUIRE(disk::encode_state({8, *after.state()}) == whole);
    }
  }
}

TEST_CASE("a later release's record is kept if it is optional, and refused if not") {
  StateCopy copy{1, with_watermark(noon)};
  copy.unknown[{200, "name"}] = "body";
  sim::FakeDisk disk{1};
  disk.restore({disk::encode_state(copy), std::nullopt});
  StateCopies{disk}.save(with_watermark(noon + 1s));
  CHECK(std::get<StateCopy>(decode_state(disk.contents()[1].value())).unknown == copy.unknown);

  copy.unknown[{100, ""}] = "";
  disk.set(0, disk::encode_state(copy));
  CHECK_THROWS_WITH(StateCopies{disk}, says("later release"));
}

TEST_CASE("a save reads and writes as little with 20,000 keys as with 1,000") {
  const auto bytes_for_one_change = [](int keys) {
    sim::FakeDisk disk = disk_with_state(1);
    StateCopies copies{disk};
    core::Snapshot state = with_watermark(noon);
    for (int key = 0; key < keys; ++key) state.counter(cat("g:", key)) = {.limit = 1};
    copies.save(state);
    disk.bytes_moved = 0;
    state.host.nodes_used = {1};  // Its record grows, and moves.
    core::Snapshot changes{.host = state.host};
    changes.counter("g:500").limit = 2;
    changes.counter("new").limit = 3;
    copies.save(changes);
    const std::size_t moved = disk.bytes_moved;

    const StateCopies saved{disk};
    CHECK(disk.both_copies_valid());
    CHECK(std::tuple{saved.state()->counters.at("g").find("500")->limit,
                     saved.state()->counters.at("new").find("")->limit} == std::tuple{2, 3});
    CHECK(saved.state()->host.nodes_used == state.host.nodes_used);
    return moved;
  };
  CHECK(bytes_for_one_change(1000) <= 13 * disk::block_bytes);
  CHECK(bytes_for_one_change(20'000) <= 13 * disk::block_bytes);
}

TEST_CASE("damage in the middle of a running daemon's copy is found, and repaired") {
  sim::FakeDisk disk = disk_with_state(1);
  StateCopies copies{disk};
  core::Snapshot state = with_watermark(noon);
  for (int key = 0; key < 1000; ++key) state.counter(cat("g:", key)) = {.limit = 1};
  copies.save(state);
  disk.set(0, disk.contents()[0]->replace(20'000, 6, "damage"));
  for (std::size_t block = 0; block <= disk.contents()[0]->size() / disk::block_bytes; ++block)
    copies.save(with_watermark(noon));
  CHECK(disk.both_copies_valid());
}

TEST_CASE("any changed bit, and any other length, is seen as damage") {
  const std::string bytes = golden(GENERATE("state-v1", "state-v2"));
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

TEST_CASE("generation 0 is damage in either format, since no release writes it") {
  const std::string format_1 = golden("state-v1").substr(12).replace(4, 8, 8, '\0');
  CHECK(std::holds_alternative<disk::Damaged>(decode_state(with_checksum(format_1))));
  CHECK(std::holds_alternative<disk::Damaged>(decode_state(disk::encode_state({0, with_watermark(noon)}))));
}

TEST_CASE("a copy from a later release is refused, not repaired") {
  std::string body = golden("state-v1").substr(12);
  body[0] = static_cast<char>(disk::state_version + 1);
  sim::FakeDisk disk = disk_with_state(1);
  disk.set(1, with_checksum(body));
  CHECK_THROWS_WITH(StateCopies{disk}, says("later release"));
}

TEST_CASE("either copy alone is enough, and a start repairs the other") {
  const std::size_t lost = GENERATE(0U, 1U);
  const auto remains =
      GENERATE(as<std::optional<std::string>>{}, std::nullopt, "", std::string(200, '\0'), "IDMINTST");
  TestHost host;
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
    for (int key = 0; key < 1000; ++key) many_keys.counter(cat("g:", key)) = {.limit = 1};
    copies.save(many_keys);

    disk.syncs_fail = true;
    core::Snapshot change{.host = many_keys.host};
    change.counter("g:999").limit = 2;
    CHECK_THROWS(copies.save(change));
    disk.syncs_fail = false;
    copies.save(with_watermark(noon + 1s));
    disk.lose_power();
    CHECK(disk.both_copies_valid());
    CHECK(StateCopies{disk}.state()->counters.at("g").find("999")->limit == 2);
  }
}

}  // namespace
}  // namespace idmint
