#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>

#include "protocol/wire/names.hpp"
#include "tests/simulation/expected_pauses.hpp"
#include "tests/simulation/machine.hpp"
#include "tests/simulation/scenario.hpp"

namespace idmint::sim {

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
    return !machine.running() || stopping || reloads_to || std::max(troubled_until, paused_until) >= time;
  }

  std::size_t index;
  Machine machine;
  HostSettings settings;  // as of its last start

  Millis clock_error{0};
  std::int64_t drift_per_mille = 0;
  Millis paused_until{0};
  Millis cut_off_until{0};  // from the store
  Millis disk_frozen_until{0};
  bool crash_cuts_power = false;
  bool stopping = false;
  std::optional<HostSettings> reloads_to;  // while a reload is under way
  bool is_new = false;                     // Its state has never been started, and would trust any clock.
  bool in_repair = false;                  // An admin has it stopped.

  // What losses.hpp goes by.
  Millis troubled_until{0};    // Until then it may not have read the store as often as it should.
  std::size_t joins_seen = 0;  // of World::joined_at
  bool is_watching = false;    // It has read the fleet's record, and has not crashed since.

  Copy copy = Copy::none;
  bool ever_copied = false;
  std::optional<FakeDisk::Contents> backup;
  std::size_t memory = 0;  // grows when its state forgets what it issued
  std::size_t era = 0;     // grows when its IDs may fall: then, and at a rewind

  std::uint64_t life = 0;  // what was scheduled for an earlier process is dropped
  Millis started_at{0};
  core::BootMs alarm = core::never;
  std::map<core::Ticket, Pending> pending;
  ExpectedPauses pauses;
};

}  // namespace idmint::sim
