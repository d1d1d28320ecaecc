#pragma once

#include "daemon/core/base/now.hpp"
#include "daemon/core/store/fleet_records.hpp"

namespace idmint::core {

// The hosts' records as of the last listing, and which of them belong to hosts that have gone.
class Roster {
 public:
  // A host writes its record at least this often. Any other host removes a record that stays unchanged for
  // three times as long.
  static constexpr Millis written_every = 40s;

  [[nodiscard]] const Hosts& hosts() const { return hosts_; }
  [[nodiscard]] bool was_read_since(BootMs time) const { return read_at_ >= time; }

  // No host has joined or left a roll call since the listing.
  [[nodiscard]] bool is_current_for(const FleetRecord& record) const { return version_ == record.version; }

  // When a host that has not signed was last seen to make progress on the roll call.
  [[nodiscard]] BootMs progress_at() const { return progress_at_; }

  void update(const Records& records, const FleetRecord& fleet, BootMs began, BootMs now) {
    Hosts hosts;
    std::map<std::string, Unchanged> unchanged;
    for (const auto& [name, record] : records) {
      if (!name.starts_with(host_prefix)) continue;
      const std::string id = name.substr(host_prefix.size());
      const auto before = unchanged_.find(id);
      const bool is_same = before != unchanged_.end() && before->second.token == record.token;
      const Unchanged& age = unchanged[id] = is_same ? before->second : Unchanged{record.token, now};
      const HostEntry& host = hosts[id] = is_same ? hosts_.at(id) : decode_host(record.value);

      const RollCall& call = fleet.call;
      const bool has_signed = host.signed_call == call.code;
      if (!is_same && !has_signed && host.answering == call.code) progress_at_ = now;
      if (!call.is_on && (host.is_given_up(id, call) || began >= age.since + written_every * 3))
        removals_.push_back({name, record.token});
    }
    hosts_ = std::move(hosts);
    unchanged_ = std::move(unchanged);
    read_at_ = began;
    version_ = fleet.version;
  }

  [[nodiscard]] bool has_removals() const { return !removals_.empty(); }
  std::vector<RecordSwap> take_removals() { return std::exchange(removals_, {}); }

  // After an outage or a change of server, a record may be unchanged though its host is running.
  void restart_ages() {
    unchanged_.clear();
    removals_.clear();
    version_.reset();
  }

 private:
  struct Unchanged {
    std::string token;
    BootMs since;
  };

  Hosts hosts_;
  std::map<std::string, Unchanged> unchanged_;
  std::vector<RecordSwap> removals_;
  std::optional<BootMs> read_at_;
  std::optional<std::uint64_t> version_;
  BootMs progress_at_;
};

}  // namespace idmint::core
