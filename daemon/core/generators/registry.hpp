#pragma once

#include <deque>
#include <memory>
#include <string>
#include <unordered_map>

#include "daemon/core/config_check/fleet_terms.hpp"
#include "daemon/core/generators/range_watch.hpp"
#include "daemon/core/generators/source.hpp"
#include "daemon/core/generators/tick_cursor.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::core {

// How a generator has been used. It outlasts a reload, whatever the new settings are.
struct GeneratorUse {
  bool was_asked_for = false;
  std::uint64_t issued = 0;
  Takers takers;
  RangeWatch range;
};

struct Generator : GeneratorUse {
  explicit Generator(std::unique_ptr<Source> own, std::string shared_queue = {})
      : source(std::move(own)), queue(std::move(shared_queue)) {}

  std::unique_ptr<Source> source;
  std::string queue;  // Generators that share a cursor share a wait queue. Empty if each key has its own.
  bool rests_on_state = false;
  bool needs_key = false;
  std::optional<Finding> hold;        // See holds.hpp.
  std::unique_ptr<FleetTerms> terms;  // null unless it uses a store

  [[nodiscard]] const config::Generator& config() const { return source->config(); }

  // One that the admin never wrote down, and that no client wants, is nobody's problem.
  [[nodiscard]] bool is_dormant() const { return hold && config().is_default && !was_asked_for; }

  // Refuses a request whose IDs could not be shown, before any is spent on it.
  [[nodiscard]] std::optional<Refusal> check(std::string_view key, bool wants_numbers) const;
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

  // Refuses a name that is malformed or unknown, or that has a key where none is allowed.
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
