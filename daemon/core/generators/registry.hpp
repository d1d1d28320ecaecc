#pragma once

#include <deque>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/core/fleet/store_queue.hpp"
#include "daemon/core/generators/source.hpp"
#include "daemon/core/generators/tick_cursor.hpp"

namespace idmint::core {

// Builds the configured generators, and finds them by name.
class Generators {
 public:
  struct Entry {
    std::unique_ptr<Generator> generator;
    std::string line;  // shared by generators that share a cursor; empty if each key has its own
    std::uint64_t issued = 0;
  };

  Generators(const config::Config& config, const Snapshot& start, Host& host, NodeSource& nodes,
             std::deque<StoreQueue>& stores);

  // `name` may have a key. Null if there is no such generator.
  [[nodiscard]] Entry* find(std::string_view name);

  // Why `name` names nothing, if it doesn't.
  [[nodiscard]] std::optional<Refusal> check(std::string_view name);

  [[nodiscard]] const std::deque<Entry>& all() const { return entries_; }

 private:
  struct SharedCursor {
    TickCursor cursor;
    NodeSource* nodes;
    std::string line;
  };

  SharedCursor& cursor_for(const config::Generator& generator, Host& host, NodeSource& nodes);

  FixedNode no_node_bits_{{.number = 0}};
  std::deque<SharedCursor> cursors_;
  std::deque<Entry> entries_;
  std::unordered_map<std::string_view, Entry*> by_name_;
};

StoreQueue& store_named(std::deque<StoreQueue>& stores, const std::string& name);

}  // namespace idmint::core
