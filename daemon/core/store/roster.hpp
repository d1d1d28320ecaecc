#pragma once

#include <algorithm>

#include "daemon/core/base/now.hpp"
#include "daemon/core/store/fleet_records.hpp"

namespace idmint::core {

// The hosts' records as of the last listing, and which of them belong to hosts that have gone.
class Roster {
 public:
  // A host writes its record at least this often, and any other removes one that is still for three times
  // that.
  static constexpr Millis written_every = 40s;

  [[nodiscard]] const Hosts& hosts() const { return hosts_; }
  [[nodiscard]] bool was_read_since(BootMs time) const { return read_at_ >= time; }

  // No host has joined or left a roll call since the listing.
  [[nodiscard]] bool goes_with(const FleetRecord& record) const { return version_ == record.version; }

  // When a host was last seen at work on the roll call, though it has not signed.
  [[nodiscard]] BootMs progress_at() const { return progress_at_; }

  void take_in(const Records& records, const FleetRecord& fleet, BootMs began, BootMs now) {
    Hosts hosts;
    std::map<std::string, Still> stills;
    for (const auto& [name, record] : records) {
      if (!name.starts_with(host_prefix)) continue;
      const std::string id = name.substr(host_prefix.size());
      const auto before = stills_.find(id);
      const bool is_same = before != stills_.end() && before->second.token == record.token;
      const Still& still = stills[id] = is_same ? before->second : Still{record.token, now};
      const HostEntry& host = hosts[id] = is_same ? hosts_.at(id) : decode_host(record.value);

      const RollCall& call = fleet.call;
      const bool has_signed = host.signed_call == call.code;
      if (!is_same && !has_signed && host.answering == call.code) progress_at_ = now;
      if (!call.is_on && (host.is_given_up(id, call) || began >= still.since + written_every * 3))
        removals_.push_back({name, record.token});
    }
    hosts_ = std::move(hosts);
    stills_ = std::move(stills);
    read_at_ = began;
    version_ = fleet.version;
  }

  [[nodiscard]] bool has_removals() const { return !removals_.empty(); }
  std::vector<RecordSwap> take_removals() { return std::exchange(removals_, {}); }

  // After an outage or a change of server, a record may be still through no fault of its host's.
  void distrust() {
    stills_.clear();
    removals_.clear();
    version_.reset();
  }

 private:
  struct Still {
    std::string token;
    BootMs since;
  };

  Hosts hosts_;
  std::map<std::string, Still> stills_;
  std::vector<RecordSwap> removals_;
  std::optional<BootMs> read_at_;
  std::optional<std::uint64_t> version_;
  BootMs progress_at_;
};

}  // namespace idmint::core
