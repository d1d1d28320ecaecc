// Format 1 of the state. It is only ever read.
#include "daemon/disk/fields.hpp"
#include "daemon/disk/state_format.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::disk {
namespace {

// Only the store's name and the claim were kept, so the pool may have held any number.
core::PoolRecord read_pool(FieldReader& in) {
  const auto claim = in.next<core::Claim>();
  core::PoolRecord pool{.to = max_id, .claim = claim};
  in.read(std::tie(pool.store, pool.instance));
  return pool;
}

void read_settings(FieldReader& in, const core::HostRecord& host, core::IdSettings& settings) {
  in.read(std::tie(settings.type, settings.layout, settings.utc_offset));
  settings.progression = {in.get<std::uint32_t>(), in.get<std::uint32_t>()};
  in.read(std::tie(settings.store, settings.floor));
  // After a lost state, a sequence waited until it had a floor.
  if (settings.floor) settings.floor_covers = host.lost_until;
}

// One floor stood for all local daily counters after a rewind, and none of them had got past its own peak.
void convert_daily_counter(const core::IdSettings& settings, const core::Rewind& rewind,
                           std::uint64_t shared_floor, core::CounterRecord& counter) {
  // What a sequence of the same name left behind says nothing about a daily counter.
  if (counter.day == core::Day{} && counter.limit > 0) counter = {};
  if (!settings.store.empty() || shared_floor == 0) return;
  counter.floor.highest = counter.floor.others = std::min(shared_floor, counter.peak.highest);
  counter.floor_day = std::chrono::floor<std::chrono::days>(rewind.from + settings.utc_offset);
}

}  // namespace

StateCopy read_format_1(std::string_view body) {
  FieldReader in{body};
  StateCopy copy{in.get<std::uint64_t>()};
  core::Snapshot& state = copy.snapshot;
  core::HostRecord& host = state.host;
  in.read(std::tie(host.watermark, host.clock, host.lost_until, host.nodes_used, host.rewind.from,
                   host.rewind.retired_nodes));
  const auto daily_floor = in.get<std::uint64_t>();
  if (in.get<bool>()) host.pool = read_pool(in);
  host.started = copy.generation > 1;
  if (!host.pool && host.nodes_used.size() == 1) host.fixed_node = *host.nodes_used.begin();

  for (auto count = in.get<std::uint32_t>(); count > 0 && in.ok(); --count)
    read_settings(in, host, state.settings[in.next<std::string>()]);
  for (auto count = in.get<std::uint32_t>(); count > 0 && in.ok(); --count) {
    const auto name = in.next<std::string>();
    core::CounterRecord& counter = state.counter(name);
    in.read(std::tie(counter.day, counter.limit, counter.lost, counter.peak.highest));
    counter.peak.others = counter.peak.highest;  // Its day was not kept.
    const auto settings = state.settings.find(split_name(name).generator);
    if (settings != state.settings.end() && settings->second.traits().is_daily())
      convert_daily_counter(settings->second, host.rewind, daily_floor, counter);
  }
  FieldReader::expect(in.ok() && in.at_end());
  return copy;
}

}  // namespace idmint::disk
