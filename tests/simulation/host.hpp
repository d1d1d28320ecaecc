#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "daemon/core/events.hpp"
#include "protocol/wire/names.hpp"
#include "tests/simulation/machine.hpp"
#include "tests/simulation/scenario.hpp"

namespace idmint::sim {

// The generators of one host that must issue nothing: their pause was confirmed, and no resume that could end
// it has been sent. A crash changes nothing here.
class ExpectedPauses {
 public:
  void on_asked(core::Ticket ticket, const core::Request& request) {
    if (std::holds_alternative<core::Pause>(request) && resuming_.empty()) pausing_.insert(ticket);
    const auto* resume = std::get_if<core::Resume>(&request);
    if (resume == nullptr) return;
    resuming_.insert(ticket);
    pausing_.clear();
    std::erase_if(paused_,
                  [&](const std::string& name) { return resume->name.empty() || name == resume->name; });
  }

  void on_confirmed(core::Ticket ticket, const core::Request& request, const config::Config& config) {
    if (!pausing_.contains(ticket)) return;
    const std::string& name = std::get<core::Pause>(request).name;
    // "own" may be out of the config when a pause of all is split up.
    for (const config::Generator& generator : config.generators)
      if (name.empty() ? generator.name != "own" : generator.name == name) paused_.insert(generator.name);
  }

  // The request can have no more effect.
  void on_ended(core::Ticket ticket) { resuming_.erase(ticket); }

  [[nodiscard]] bool contains(const std::string& generator) const { return paused_.contains(generator); }

 private:
  std::set<std::string> paused_;
  std::set<core::Ticket> pausing_;  // Only those that no resume has overlapped.
  std::set<core::Ticket> resuming_;
};

// Nothing means that the connection broke.
using OnReply = std::function<void(std::optional<core::Reply>)>;

// A machine, and what the world knows about it.
struct Host {
  struct Pending {
    core::Request request;
    Millis asked_at;
    OnReply on_reply;
    bool arrived = false;  // in the engine
  };

  // What has been done to its state that no admin has dealt with yet.
  enum class Copy : std::uint8_t { none, clone, restored };

  // Of a name that may have a key. It is null if the config has none.
  [[nodiscard]] const config::Generator* generator(const std::string& name) const {
    const auto& all = machine.config.generators;
    const auto found = std::ranges::find(all, split_name(name).generator, &config::Generator::name);
    return found != all.end() ? &*found : nullptr;
  }

  [[nodiscard]] bool was_troubled_since(Millis time) const {
    return !machine.running() || stopping || reloads_to || std::max(troubled_until, suspended_until) >= time;
  }

  std::size_t index;
  Machine machine;
  HostSettings settings;  // as of its last start

  Millis clock_error{0};
  std::int64_t drift_per_mille = 0;
  Millis suspended_until{0};
  Millis cut_off_until{0};  // from the store
  Millis disk_frozen_until{0};
  bool crash_cuts_power = false;
  bool stopping = false;
  std::optional<HostSettings> reloads_to;  // while a reload is under way
  bool is_new = false;                     // Its state has never been started, and would trust any clock.
  bool in_repair = false;                  // An admin has it stopped.

  // For lose_store_data().
  Millis troubled_until{0};    // Until then it may not have read the store as often as it should.
  std::size_t joins_seen = 0;  // of World::joined_at
  bool is_watching = false;    // It has read the fleet's record, and has not crashed since.

  Copy copy = Copy::none;
  bool ever_copied = false;
  std::optional<FakeDisk::Contents> backup;
  std::size_t state_number = 0;  // counts the times that its state forgot what it issued
  std::size_t order_number = 0;  // counts the times that its IDs may fall: then, and at a rewind

  std::uint64_t process_number = 0;  // What was scheduled for an earlier process is dropped.
  Millis started_at{0};
  core::BootMs alarm = core::never;
  std::map<core::Ticket, Pending> pending;
  ExpectedPauses pauses;
};

}  // namespace idmint::sim
