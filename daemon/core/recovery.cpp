#include "daemon/core/recovery.hpp"

#include "daemon/core/store/roll_call.hpp"

namespace idmint::core {
namespace {

std::string last_heard(const HostEntry& host, const RollCall& call) {
  return fmt::format("{}last heard at {}{}", host.node ? fmt::format("with node {}, ", *host.node) : "",
                     format_time(host.heard),
                     host.answering == call.code
                         ? ", while it put back its counters; if it is still at that, wait for it"
                         : "");
}

}  // namespace

std::vector<std::string> waiting_generators(const FleetRecord& record) {
  std::vector<std::string> names;
  for (const auto& [name, rules] : record.rules.generators)
    if (is_strict(rules.editions.back().type) && record.call.stops(name)) names.push_back(name);
  return names;
}

std::string explain_recovery(const std::string& store, const FleetRecord& record, const Hosts& hosts) {
  const RollCall& call = record.call;
  if (call.is_on) {
    return fmt::format(
        "The hosts of the store {} are in a roll call, which ends by itself if all are running.\n"
        "Run this again in a few seconds.",
        quote(store));
  }
  const std::vector<std::string> waiting = waiting_generators(record);
  if (waiting.empty()) return fmt::format("The store {} needs no recovery.", quote(store));

  std::string text = fmt::format(
      "At {} the store {} changed, as {}.\n"
      "It may have forgotten IDs that it gave out. The running hosts have put back theirs, but {}.\n"
      "So these take no more IDs from it: {}.\n",
      format_time(call.since), quote(store), printable(call.cause), why_waiting(call),
      join(texts_of(waiting, quote), ", "));
  if (!call.is_settled() && !call.missing.empty()) {
    constexpr std::size_t most_listed = 50;
    text += "\nMissing:\n";
    std::size_t listed = 0;
    for (auto id = call.missing.begin(); id != call.missing.end() && ++listed <= most_listed; ++id) {
      const auto host = hosts.find(*id);
      text += fmt::format(
          "  {}, {}\n", printable(name_of_host(*id)),
          host != hosts.end() ? last_heard(host->second, call) : "of which the store has no record");
    }
    if (call.doubt.empty())
      text += "If they have their state and have not rebooted, starting idmintd on them may end the wait.\n";
  }
  return text + fmt::format(R"(
To go on:
1. Stop any host that has not signed, its apps, and any other program that uses these counters.
2. Run one of these:
   idmint store recover {0} --incident {1} --highest FILE
     FILE has the highest ID of each counter in your tables, as lines like {2},5120 or {2}:KEY,5120.
     Add a margin for IDs that apps have taken, and may still store.
   idmint store recover {0} --incident {1} --skip N
     N is more than any counter can have moved in the time that was lost. It misses keys that were new then.
   idmint store recover {0} --incident {1} --no-loss
     Only if you know that the store has lost no write.)",
                            store, printable(call.code), printable(waiting.front()));
}

Outcome<std::optional<Add>> add_past(const config::Generator& generator, const Recover::Highest& highest,
                                     UnixMs now) {
  const auto refuse = [&](std::string_view why) {
    return Refusal{Code::invalid, fmt::format("the line for {} has {}, {}; correct it, and run this again",
                                              quote(highest.name), quote(highest.id), why)};
  };
  std::string_view key = split_name(highest.name).key;
  Serial above;
  Day period;
  const auto reading = generator.traits().is_serial() ? generator.serial().read(highest.id) : std::nullopt;
  if (reading) {
    if (!key.empty() && key != reading->key) return refuse("which is an ID of another key");
    key = reading->key;
    above = reading->serial;
    period = generator.serial().period_of(above.date);
  } else if (const auto count = to_number(highest.id)) {
    above.count = *count;
    if (generator.traits().is_serial()) period = generator.period_at(now);
  } else {
    return refuse("which is not one of its IDs");
  }
  if (above.count > generator.max) return refuse("which is past its max");
  if (above.count == 0) return std::optional<Add>{};
  if (generator.needs_key() && key.empty()) return refuse("but names no key");
  return std::optional{Add{generator.key_format.render(key, period), 0, true, false, above.count, true}};
}

std::optional<Refusal> note_date(const config::Generator& generator, const Recover::Highest& highest,
                                 UnixMs latest, SerialDates& dates) {
  const auto reading = generator.traits().is_serial() ? generator.serial().read(highest.id) : std::nullopt;
  if (!reading) return std::nullopt;
  if (reading->serial.date > generator.date_at(latest)) {
    return Refusal{Code::invalid,
                   fmt::format("the line for {} has {}, which is dated more than clock.max_jump ahead; "
                               "correct it or the clock, and run this again",
                               quote(highest.name), quote(highest.id))};
  }
  dates[generator.name] = std::max(dates[generator.name], reading->serial.date);
  return std::nullopt;
}

void move_dates(const SerialDates& dates, FleetRules& rules) {
  for (auto& [name, generator] : rules.generators) {
    const auto date = dates.find(name);
    if (date == dates.end() || generator.editions.back().type != config::Type::serial) continue;
    const SerialFormat format = SerialFormat::from_spec(generator.editions.back().format);
    generator.floor = format.higher(generator.floor, Serial{date->second}.number());
  }
}

Add add_to_own(const config::Generator& generator, std::uint64_t floor, std::uint64_t amount, UnixMs now) {
  // Without a start_after, nothing says where a sequence's counter began.
  if (!generator.traits().is_serial())
    return {generator.key_format.render(""), amount, generator.start_after.has_value(), false, floor, true};
  const Serial lowest = Serial::of(floor);
  const Day period = generator.serial().period_of(std::max(generator.zone.date_at(now), lowest.date));
  return {generator.key_format.render("", period),  amount, true, false,
          lowest.date >= period ? lowest.count : 0, true};
}

std::vector<Add> adds_to_skip(const Records& marks, std::uint64_t amount) {
  std::vector<Add> adds;
  for (const auto& [name, mark] : marks)
    if (name.starts_with(mark_prefix))
      adds.push_back({.key = name.substr(mark_prefix.size()), .amount = amount, .has_mark = true});
  return adds;
}

}  // namespace idmint::core
