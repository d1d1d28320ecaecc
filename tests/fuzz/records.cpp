// The input is one of a fleet's records, as a store gives it.
#include "daemon/core/recovery.hpp"
#include "daemon/core/store/roll_call.hpp"
#include "tests/fuzz/target.hpp"

void idmint::fuzz(std::string_view input) {
  const std::string text{input};
  const core::HostEntry host = core::decode_host(text);
  require(core::decode_host(encode(host)) == host);

  core::FleetRecord record = core::decode_fleet(text);
  require(core::decode_fleet(encode(record)) == record);

  // A host that accepts a record must be able to use it, and to read what it then writes.
  const UnixMs now{1'772'366'400s};
  const core::Hosts hosts{{"host.1", {.name = "host", .node = 1, .window = 10min}}};
  require(!core::explain_recovery("s", record, hosts).empty());
  for (const auto& [name, rules] : record.rules.generators)
    require(rules.editions.back().same_ids_as(rules.editions.front()) ==
            rules.editions.front().same_ids_as(rules.editions.back()));
  core::call_for_fork(record, "cause", "code", now);
  core::add_loss(record, {.hosts = {"lost.1"}});
  core::end_call(record, hosts, now, 10min);
  try {
    std::ignore = core::decode_fleet(encode(record));
  } catch (const BadInput&) {
    require(false);
  }
}
