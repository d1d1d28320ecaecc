#include "daemon/core/generators/registry.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "daemon/core/counters/local_counters.hpp"
#include "daemon/core/counters/shared_counters.hpp"
#include "daemon/core/generators/config_check.hpp"
#include "daemon/core/generators/daily_source.hpp"
#include "daemon/core/generators/sequence_source.hpp"
#include "daemon/core/generators/tick_source.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::core {
namespace {

using config::Type;

// Random UUIDs are made by whoever asks. The daemon only says that the name means them.
class Uuid4 final : public Generator {
 public:
  using Generator::Generator;

  [[nodiscard]] Take take(const std::string& /*name*/, std::uint32_t count,
                          std::size_t /*sharers*/) override {
    return Run{.count = count};
  }
  [[nodiscard]] std::optional<Obstacle> raise(const std::string& /*name*/, std::uint64_t /*above*/) override {
    return Refusal{Code::invalid, "random UUIDs have no order"};
  }
  void describe(GeneratorReport& own, Report& /*report*/) const override { own.unique_by = "chance"; }
};

std::unique_ptr<Counters> make_counters(const config::Generator& generator, const Snapshot& start, Host& host,
                                        std::deque<StoreQueue>& stores) {
  if (generator.store.empty()) return std::make_unique<LocalCounters>(generator, start, host);
  return std::make_unique<SharedCounters>(generator, start, host, store_named(stores, generator.store));
}

}  // namespace

StoreQueue& store_named(std::deque<StoreQueue>& stores, const std::string& name) {
  return *std::ranges::find_if(stores, [&](const StoreQueue& store) { return store.config().name == name; });
}

Generators::Generators(const config::Config& config, const Snapshot& start, Host& host, NodeSource& nodes,
                       std::deque<StoreQueue>& stores) {
  for (config::Generator generator : config.generators) {
    generator.start_after = floor_of(generator, start);
    Entry& entry = entries_.emplace_back();
    switch (generator.type) {
      case Type::snowflake:
      case Type::uuid7: {
        SharedCursor& shared =
            cursor_for(generator, host, generator.type == Type::uuid7 ? no_node_bits_ : nodes);
        entry = {std::make_unique<Ticking>(generator, host, shared.cursor), shared.line};
        break;
      }
      case Type::sequence:
        entry = {std::make_unique<Sequence>(generator, start.shapes.at(generator.name), host,
                                            make_counters(generator, start, host, stores))};
        break;
      case Type::daily:
        entry = {std::make_unique<Daily>(generator, host, make_counters(generator, start, host, stores))};
        break;
      case Type::uuid4: entry = {std::make_unique<Uuid4>(generator)}; break;
    }
    by_name_[entry.generator->config().name] = &entry;
  }
}

// Generators that would make the same IDs share one cursor, so that they never do.
Generators::SharedCursor& Generators::cursor_for(const config::Generator& generator, Host& host,
                                                 NodeSource& nodes) {
  for (SharedCursor& shared : cursors_) {
    if (shared.nodes == &nodes && shared.cursor.layout().same_ids_as(generator.layout)) return shared;
  }
  return cursors_.emplace_back(
      SharedCursor{TickCursor{generator.layout, host, nodes}, &nodes, generator.name});
}

Generators::Entry* Generators::find(std::string_view name) {
  const auto found = by_name_.find(split_name(name).generator);
  return found == by_name_.end() ? nullptr : found->second;
}

std::optional<Refusal> Generators::check(std::string_view name) {
  if (by_name_.contains(name)) return std::nullopt;
  if (auto refusal = check_name(name)) return refusal;
  const std::string_view generator = split_name(name).generator;
  if (const Entry* entry = find(name)) {
    const config::Generator& config = entry->generator->config();
    if (config.traits().has_counter()) return std::nullopt;
    return Refusal{
        Code::invalid,
        fmt::format("{} is a {} generator, which takes no key; leave out the colon and what follows",
                    quote(generator), name_of(config.type))};
  }
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const Entry& entry : entries_) names.push_back(entry.generator->config().name);
  return Refusal{Code::unknown_name, fmt::format("unknown generator {}{} `idmint status` lists them all, and "
                                                 "new ones go under `generators:` in the config",
                                                 quote(generator), did_you_mean(generator, names))};
}

}  // namespace idmint::core
