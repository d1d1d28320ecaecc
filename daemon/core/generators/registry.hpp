#pragma once

#include <deque>
#include <memory>
#include <string>
#include <unordered_map>

#include "daemon/core/config_check/fleet_settings_check.hpp"
#include "daemon/core/counters/counters.hpp"
#include "daemon/core/generators/source.hpp"
#include "daemon/core/generators/tick_cursor.hpp"
#include "daemon/core/generators/user_rate_limiter.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::core {

// Logs that a generator's counter has reached 80% of its range, and its end, with who took the most. Each is
// said once a day, however many keys and requests there are.
class RangeWarnings {
 public:
  // `last_id` has just been issued for `name`.
  void note(const config::Generator& generator, const std::string& name, std::uint64_t last_id,
            const UserRateLimiter& rate_limiter, BootMs now, Notices& notices) {
    std::uint64_t count = generator.traits().is_daily() ? last_id & generator.max : last_id;
    if (generator.traits().is_serial()) count = Serial::of(last_id).count;
    if (count < generator.max - generator.max / 5) return;
    const bool has_ended = generator.max - count < generator.progression.increment;
    BootMs& quiet_until = has_ended ? end_quiet_until_ : warning_quiet_until_;
    if (now < quiet_until) return;
    quiet_until = now + 24h;

    const Finding end = counter_exhausted(generator, name);
    const std::string what = has_ended ? end.message
                                       : fmt::format("{} has used 80% or more of its range, which ends at {}",
                                                     quote(name), generator.max);
    notices.push_back({has_ended ? Severity::error : Severity::warning,
                       fmt::format("{}; {}; {}, and `max_rate` can hold back a runaway client", what,
                                   rate_limiter.describe_top_user(), end.fix),
                       has_ended ? end.code : "running_out"});
  }

 private:
  BootMs warning_quiet_until_;
  BootMs end_quiet_until_;
};

// How a generator has been used. It outlasts a reload, whatever the new settings are.
struct GeneratorUse {
  bool was_asked_for = false;
  std::uint64_t issued = 0;
  UserRateLimiter rate_limiter;
  RangeWarnings range;
};

struct Generator : GeneratorUse {
  explicit Generator(std::unique_ptr<Source> own, std::string shared_queue = {})
      : source(std::move(own)), queue(std::move(shared_queue)) {}

  std::unique_ptr<Source> source;
  std::string queue;  // Generators that share a cursor share a wait queue. Empty if each key has its own.
  bool depends_on_state = false;
  bool needs_key = false;
  bool takes_keys = false;
  std::optional<Finding> unsafe;                    // See unsafe_generators.hpp.
  std::unique_ptr<FleetSettingsCheck> fleet_check;  // null unless it uses a store

  [[nodiscard]] const config::Generator& config() const { return source->config(); }

  // A default generator that is refused, but that no client has asked for, is not reported as a problem.
  [[nodiscard]] bool is_dormant() const { return unsafe && config().is_default && !was_asked_for; }

  // Refuses a request whose IDs could not be shown, before any is spent on it.
  [[nodiscard]] std::optional<Refusal> check(std::string_view asked_name, bool wants_numbers) const;
};

// Builds the configured generators, and finds them by name.
class Registry {
 public:
  // Each source is given only those of these that it needs.
  struct Deps {
    TickGate& gate;
    SaveTracker& saves;
    NodeSource& nodes;
    std::deque<Fleet>& fleets;
    Waiters& waiters;
    Random& random;
    Notices& notices;
  };

  Registry(const config::Config& config, const Snapshot& start, const Deps& deps);

  // For a reload. `same_node` is whether node numbers come from where they did.
  void take_over(Registry& old, bool same_node);

  // Null if the name is malformed or unknown, or has a key where none is allowed. check() then says which.
  [[nodiscard]] Generator* find(std::string_view name) const;
  [[nodiscard]] std::optional<Refusal> check(std::string_view name) const;

  // `name` may have a key, and must have passed check().
  [[nodiscard]] Generator& at(std::string_view name) { return *by_name_.at(split_name(name).generator); }

  [[nodiscard]] const std::deque<Generator>& all() const { return generators_; }

 private:
  struct SharedCursor {
    TickCursor cursor;
    NodeSource* nodes;
    std::string queue;
  };

  Generator make(const config::Generator& generator, const Snapshot& start, const Deps& deps);
  SharedCursor& cursor_for(const config::Generator& generator, const Deps& deps);

  std::vector<config::Generator> configs_;
  FixedNode no_node_bits_{{.number = 0}};
  std::deque<SharedCursor> cursors_;
  std::deque<Generator> generators_;
  std::unordered_map<std::string_view, Generator*> by_name_;
};

}  // namespace idmint::core
