#include "daemon/core/generators/registry.hpp"

#include "daemon/core/config_check/config_check.hpp"
#include "daemon/core/config_check/unsafe_generators.hpp"
#include "daemon/core/counters/local_counters.hpp"
#include "daemon/core/counters/shared_counters.hpp"
#include "daemon/core/generators/daily_source.hpp"
#include "daemon/core/generators/sequence_source.hpp"
#include "daemon/core/generators/serial_source.hpp"
#include "daemon/core/generators/timestamp_source.hpp"
#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

// For IDs that are all random bits. Its numbers only count them, and are never shown.
class CountOnlySource final : public Source {
 public:
  using Source::Source;

  Outcome<Run> take(const std::string& /*name*/, const Want& want) override {
    return Run{std::exchange(next_, next_ + want.count), 1, want.count};
  }
  [[nodiscard]] RunBounds bounds(const std::string& /*name*/) override { return {check_, max_id}; }
  Outcome<Raised> raise(const std::string& /*name*/, std::uint64_t /*above*/,
                        RaiseProgress& /*progress*/) override {
    return {};
  }
  void describe(GeneratorReport& /*own*/, Report& /*report*/) const override {}

 private:
  std::uint64_t next_ = 0;
  RunCheck check_;
};

std::unique_ptr<Counters> make_counters(const config::Generator& generator,
                                        const std::vector<config::Generator>& all, const Snapshot& start,
                                        const Registry::Deps& deps) {
  if (generator.store.empty())
    return std::make_unique<LocalCounters>(generator, start, deps.gate.clock(), deps.saves);
  return std::make_unique<SharedCounters>(
      generator, start,
      SharedCounters::Deps{deps.gate.clock(), deps.saves, fleet_named(deps.fleets, generator.store),
                           deps.waiters, deps.notices, all});
}

// Whether a counter's value means the same under both. The state then keeps its records too.
bool have_same_counters(const config::Generator& before, const config::Generator& after) {
  if (before.type != after.type || before.store != after.store ||
      before.key_format.text != after.key_format.text ||
      before.key_format.is_default != after.key_format.is_default)
    return false;
  if (after.traits().is_daily())
    return before.layout.same_ids_as(after.layout) && before.utc_offset == after.utc_offset;
  return !after.traits().is_serial() || before.serial().spec() == after.serial().spec();
}

}  // namespace

Registry::Registry(const config::Config& config, const Snapshot& start, const Deps& deps)
    : configs_(config.generators) {
  for (const config::Generator& generator : configs_) {
    Generator& made = generators_.emplace_back(make(generator, start, deps));
    made.depends_on_state = config.depends_on_state(generator);
    made.needs_key = generator.needs_key();
    made.takes_keys = generator.takes_keys();
    made.unsafe = why_unsafe(generator, config, start);
    made.rate_limiter = UserRateLimiter{generator.max_rate};
    if (const std::string store = config.store_of(generator); !store.empty())
      made.fleet_check = std::make_unique<FleetSettingsCheck>(generator, fleet_named(deps.fleets, store),
                                                              deps.gate.clock(), deps.saves, deps.notices);
    by_name_[made.config().name] = &made;
  }
}

void Registry::take_over(Registry& old, bool same_node) {
  for (SharedCursor& shared : cursors_) {
    const bool has_node = shared.nodes != &no_node_bits_;
    for (const SharedCursor& before : old.cursors_) {
      if (has_node == (before.nodes != &old.no_node_bits_) && (same_node || !has_node) &&
          shared.cursor.layout().same_ids_as(before.cursor.layout()))
        shared.cursor.take_over(before.cursor);
    }
  }

  for (Generator& generator : generators_) {
    const config::Generator& config = generator.config();
    if (const auto found = old.by_name_.find(config.name); found != old.by_name_.end()) {
      Generator& before = *found->second;
      std::swap<GeneratorUse>(generator, before);
      generator.rate_limiter.set_max_rate(config.max_rate);
      if (config.max != before.config().max) generator.range = {};
      if (generator.fleet_check && before.fleet_check) generator.fleet_check->take_over(*before.fleet_check);
      if (have_same_counters(before.config(), config)) generator.source->take_over(*before.source);
    }
    // What was kept may be behind a new floor, such as that of a generator which has just joined a cursor.
    if (const auto floor = generator.source->floor().value(); floor && config.traits().has_timestamp())
      generator.source->skip_until(config.layout.start_of(config.layout.first_tick_above(*floor)));
  }
}

Generator Registry::make(const config::Generator& generator, const Snapshot& start, const Deps& deps) {
  const Floor floor{generator.name, settings_in_force(generator, start), deps.saves};
  switch (generator.traits().source) {
    case config::Source::ticks: {
      SharedCursor& shared = cursor_for(generator, deps);
      return Generator{std::make_unique<TickSource>(generator, floor, deps.gate, shared.cursor),
                       shared.queue};
    }
    case config::Source::counter:
      return Generator{std::make_unique<SequenceSource>(generator, floor, deps.gate.clock(), deps.saves,
                                                        make_counters(generator, configs_, start, deps))};
    case config::Source::daily_counter:
      return Generator{std::make_unique<DailySource>(generator, floor, deps.gate,
                                                     make_counters(generator, configs_, start, deps))};
    case config::Source::serial_counter:
      return Generator{std::make_unique<SerialSource>(generator, floor, deps.gate, deps.saves,
                                                      make_counters(generator, configs_, start, deps))};
    case config::Source::none: break;
  }
  return Generator{std::make_unique<CountOnlySource>(generator, floor)};
}

// Generators that would make the same IDs share one cursor, so that they never do.
Registry::SharedCursor& Registry::cursor_for(const config::Generator& generator, const Deps& deps) {
  NodeSource& nodes = generator.traits().needs_node ? deps.nodes : no_node_bits_;
  for (SharedCursor& shared : cursors_)
    if (shared.nodes == &nodes && shared.cursor.layout().same_ids_as(generator.layout)) return shared;
  return cursors_.emplace_back(
      SharedCursor{TickCursor{generator.layout, deps.gate, nodes, deps.random}, &nodes, generator.name});
}

Generator* Registry::find(std::string_view name) const {
  const auto found = by_name_.find(split_name(name).generator);
  if (found == by_name_.end()) return nullptr;
  const bool has_key = name.size() > found->first.size();
  return !has_key || (found->second->takes_keys && !check_name(name)) ? found->second : nullptr;
}

std::optional<Refusal> Registry::check(std::string_view name) const {
  if (find(name) != nullptr) return std::nullopt;
  if (auto refusal = check_name(name)) return refusal;
  const std::string_view generator = split_name(name).generator;
  if (const auto found = by_name_.find(generator); found != by_name_.end()) {
    const config::TypeTraits& traits = found->second->config().traits();
    if (traits.is_serial()) {
      return Refusal{Code::invalid,
                     fmt::format("the format of {} has no {{key}}, so two keys would give the same texts; "
                                 "leave the key out, or add {{key}} to the format",
                                 quote(generator))};
    }
    return Refusal{
        Code::invalid,
        fmt::format("{} is a {} generator, which takes no key; leave out the colon and what follows",
                    quote(generator), traits.name)};
  }
  const auto names = texts_of(generators_, [](const Generator& known) { return known.config().name; });
  return Refusal{Code::unknown_name, fmt::format("unknown generator {}{} `idmint status` lists them all, and "
                                                 "new ones go under `generators:` in the config",
                                                 quote(generator), did_you_mean(generator, names))};
}

std::optional<Refusal> Generator::check(std::string_view asked_name, bool wants_numbers) const {
  const std::string& name = config().name;
  if (wants_numbers && config().traits().is_serial())
    return Refusal{Code::text_only, fmt::format("{} is a serial, which has only text", quote(name))};
  if (!needs_key) return std::nullopt;
  const std::string_view key = split_name(asked_name).key;
  const Field* field = config().layout.caller_field();
  if (field == nullptr && key.empty()) {
    return Refusal{Code::invalid,
                   fmt::format("the format of {} has {{key}}; ask for {}:KEY", quote(name), name)};
  }
  if (field == nullptr || to_number(key)) return std::nullopt;
  return Refusal{Code::invalid,
                 fmt::format("{} needs a key for its field {}, which is a whole number from 0 up; ask for "
                             "{}:21, say, or give a user's ID",
                             quote(name), field->name, name)};
}

}  // namespace idmint::core
