#pragma once

#include "daemon/core/store/fleet.hpp"

namespace idmint::core {

// An admin's change to the fleet's record. It is dropped with its request, if the store does not have it yet.
class FleetChange {
 public:
  // Succeeds once every listed host obeys the change, or the grace has passed. It gives a suffix for the
  // reply, which names the hosts that don't. `apply` may be called more than once.
  Outcome<std::string> advance(Fleet& fleet, BootMs now, std::function<void(FleetRecord&)> apply) {
    if (!change_) fleet.submit(change_ = std::make_shared<Fleet::Change>(std::move(apply)));
    if (!change_->stored_at) return may_take_effect(fleet.wait_until_open());
    while (true) {
      list_at_ = std::max(list_at_, *change_->stored_at + 1ms);
      if (auto listed = fleet.list_hosts(list_at_); !listed) return may_take_effect(listed.blocked());
      std::vector<std::string> unheard;
      for (const auto& [id, host] : fleet.roster().hosts())
        if (host.revision < change_->revision && id != fleet.host_id() &&
            !host.is_given_up(id, fleet.record()->call))
          unheard.push_back(quote(host.name));
      if (unheard.empty()) return std::string{};
      if (list_at_ >= *change_->stored_at + fleet.grace())
        return "; these hosts are stopped or cut off, and issue what they hold until they hear of it: " +
               join(unheard, ", ");
      list_at_ = now + fleet.period() / 4;
    }
  }

  [[nodiscard]] bool has_begun() const { return change_ != nullptr; }

 private:
  static Blocked may_take_effect(Blocked blocked) {
    if (auto* wait = std::get_if<Wait>(&blocked)) wait->on_timeout = Code::timeout;
    return blocked;
  }

  std::shared_ptr<Fleet::Change> change_;
  BootMs list_at_;
};

}  // namespace idmint::core
