// What the engine does for an admin of a whole fleet.
#include "daemon/core/engine.hpp"
#include "daemon/core/recovery.hpp"
#include "daemon/core/state/pauses.hpp"
#include "daemon/core/store/fleet_change.hpp"

namespace idmint::core {

// What such a request has done in its earlier attempts.
struct FleetProgress {
  std::shared_ptr<std::optional<JobResult>> tables;
  Fleet::Marks marks;
  std::optional<AddBatch> adds;
  SerialDates dates;
  std::map<std::string, FleetChange> changes;  // by store
  std::map<std::string, std::string> done;     // likewise: what the change did
  std::set<std::string> heard;                 // the stores whose hosts have all heard of it
};

namespace {

Outcome<> make_tables(Fleet& fleet, FleetProgress& progress) {
  if (!progress.tables) {
    progress.tables = std::make_shared<std::optional<JobResult>>();
    fleet.store().make_tables([tables = progress.tables](const JobResult& result) { *tables = result; });
  }
  if (!*progress.tables) return Wait{never, "the store; see `idmint status`"};
  if (const auto* error = std::get_if<StoreError>(&**progress.tables))
    return Refusal{Code::unavailable, error->kind == StoreError::Kind::refused
                                          ? error->what()
                                          : fmt::format("the store {} does not answer: {}; bring it back or "
                                                        "correct its settings, and run this again",
                                                        quote(fleet.name()), error->what())};
  return {};
}

Outcome<> run_adds(Fleet& fleet, FleetProgress& progress, BootMs now) {
  if (auto done = progress.adds.value().advance(fleet.store(), now); !done) return done;
  if (auto refusal = progress.adds->refusal()) return *std::move(refusal);
  return {};
}

// `more` are moved too, unless they have marks.
Outcome<> skip_all(Fleet& fleet, FleetProgress& progress, std::uint64_t amount, const std::vector<Add>& more,
                   BootMs now) {
  if (!progress.marks && fleet.is_open()) progress.marks = fleet.list_marks();
  if (!progress.marks || !*progress.marks) return fleet.wait_until_open();
  if (!progress.adds) {
    std::vector<Add> adds = adds_to_skip(**progress.marks, amount);
    std::ranges::copy_if(more, std::back_inserter(adds),
                         [&](const Add& add) { return !(*progress.marks)->contains(mark_name(add.key)); });
    progress.adds.emplace(std::move(adds));
  }
  return run_adds(fleet, progress, now);
}

}  // namespace

Outcome<Fleet*> Engine::find_fleet(const std::string& store, Waiter& waiter) {
  if (!waiter.fleet) waiter.fleet = std::make_shared<FleetProgress>();
  if (std::ranges::count(fleets_, store, &Fleet::name) > 0) return &fleet_named(fleets_, store);
  const auto names = texts_of(fleets_, [](const Fleet& fleet) { return fleet.name(); });
  return Blocked{
      Refusal{Code::unknown_name,
              fmt::format("unknown store {}{} {}", quote(store), did_you_mean(store, names),
                          names.empty() ? "This host's config has none under `stores:`"
                                        : "This host's config has " + join(texts_of(names, quote), ", "))}};
}

Outcome<Reply> Engine::attempt(const StoreInit& init, Waiter& waiter) {
  Outcome<Fleet*> found = find_fleet(init.store, waiter);
  if (!found) return found.blocked();
  Fleet& fleet = **found;
  FleetProgress& progress = *waiter.fleet;
  if (auto made = make_tables(fleet, progress); !made) return made.blocked();
  // Each mark must catch up with its counter, or the last write of the other program would look new.
  if (auto skipped = init.is_sole_writer ? skip_all(fleet, progress, 0, {}, clock_.boot()) : Outcome<>{};
      !skipped)
    return skipped.blocked();
  Outcome<std::string> remark = progress.changes[init.store].advance(
      fleet, clock_.boot(), [is_sole_writer = init.is_sole_writer](FleetRecord& record) {
        record.rules.is_set_up = true;
        record.rules.is_sole_writer = record.rules.is_sole_writer || is_sole_writer;
        for (auto& [name, rules] : record.rules.generators)
          rules.has_other_writers = rules.has_other_writers && !is_sole_writer;
      });
  if (!remark) return remark.blocked();

  std::string message = fmt::format("the store {} is set up{}", quote(init.store), *remark);
  if (const auto call = fleet.finding())
    return Confirmation{fmt::format("{}; but {}", message, call->text())};
  // A script's next step is likely to ask for an ID, or whether this host is ready.
  if (auto wait = fleet.wait_after_join()) return Blocked{*wait};
  return Confirmation{message};
}

Outcome<Reply> Engine::attempt(const StoreHosts& list, Waiter& waiter) {
  Outcome<Fleet*> found = find_fleet(list.store, waiter);
  if (!found) return found.blocked();
  Fleet& fleet = **found;
  if (auto listed = fleet.list_hosts(waiter.asked_at + 1ms); !listed) return listed.blocked();

  const RollCall& call = fleet.record()->call;
  Hosts hosts = fleet.roster().hosts();
  if (!call.is_settled()) {
    for (const std::string& id : call.missing) hosts.try_emplace(id, HostEntry{.name = name_of_host(id)});
  }
  HostList reply{.now = clock_.now()};
  for (const auto& [id, host] : hosts) {
    reply.hosts.push_back({host.name, host.version, host.node, host.heard,
                           call.is_settled() ? std::nullopt : std::optional{host.signed_call == call.code},
                           id == fleet.host_id()});
  }
  return reply;
}

Outcome<Reply> Engine::attempt(const Recover& recover, Waiter& waiter) {
  Outcome<Fleet*> found = find_fleet(recover.store, waiter);
  if (!found) return found.blocked();
  Fleet& fleet = **found;
  FleetProgress& progress = *waiter.fleet;
  if (auto listed = fleet.list_hosts(waiter.asked_at + 1ms); !listed) return listed.blocked();
  const FleetRecord& record = *fleet.record();
  if (recover.how == Recover::How::explain)
    return Confirmation{explain_recovery(recover.store, record, fleet.roster().hosts())};

  if (!fleet.is_open()) return fleet.wait_until_open();
  FleetChange& change = progress.changes[recover.store];
  const std::vector<std::string> waiting = waiting_generators(record);
  if (record.call.code != recover.incident) {
    return Blocked{Refusal{
        Code::invalid,
        fmt::format(
            "{} is not the store's latest incident; run `idmint store recover {}` to see what has happened",
            quote(recover.incident), recover.store)}};
  }
  if (!change.has_begun()) {
    if (waiting.empty())
      return Confirmation{fmt::format("the store {} needs no recovery any more, so nothing was changed",
                                      quote(recover.store))};
    if (auto moved = move_counters(recover, fleet, progress); !moved) return moved.blocked();
  }
  if (recover.how == Recover::How::highest_part) {
    if (progress.dates.empty()) return Confirmation{"raised"};
    const auto move = [dates = progress.dates](FleetRecord& stored) { move_dates(dates, stored.rules); };
    if (auto moved = change.advance(fleet, clock_.boot(), move); !moved) return moved.blocked();
    return Confirmation{"raised"};
  }

  Outcome<std::string> remark = change.advance(
      fleet, clock_.boot(),
      [code = recover.incident, dates = progress.dates, now = clock_.now(),
       has_moved = recover.how != Recover::How::no_loss](FleetRecord& stored) {
        if (stored.call.code != code) return;
        move_dates(dates, stored.rules);
        // Another writer may have used the segments that hosts hold.
        for (const std::string& name : has_moved ? waiting_generators(stored) : std::vector<std::string>{})
          stored.rules.generators.at(name).void_segments(now);
        stored.call.is_recovered = stored.rules.is_set_up = true;
        stored.call.shared_counters.clear();
        stored.add_join(std::string{FleetRecord::recovery});
      });
  if (!remark) return remark.blocked();
  return Confirmation{fmt::format("the store {} is recovered, and its sequences and serials go on{}",
                                  quote(recover.store), *remark)};
}

// Null unless `name` is a counter of a sequence or serial that this host has there, with the fleet's
// settings.
const config::Generator* Engine::strict_generator(const std::string& name, const Fleet& fleet) {
  if (generators_.check(name)) return nullptr;
  const config::Generator& generator = generators_.at(name).config();
  const bool fits = generator.store == fleet.name() && is_strict(generator.type);
  return fits && fleet.rules_for(generator.name) != nullptr ? &generator : nullptr;
}

Outcome<> Engine::skip_counters(std::uint64_t amount, Fleet& fleet, FleetProgress& progress) {
  std::vector<Add> own_counters;
  for (const std::string& name : waiting_generators(*fleet.record())) {
    const config::Generator* generator = strict_generator(name, fleet);
    if (generator == nullptr) continue;
    if (amount > generator->max / 2) {
      return Refusal{
          Code::invalid,
          fmt::format(
              "{} is over half the range of {}, and a skip can't be undone; give a lower N, or use --highest",
              amount, quote(name))};
    }
    if (!generator->needs_key())
      own_counters.push_back(add_to_own(*generator, fleet.rules_for(name)->floor, amount, clock_.now()));
  }
  return skip_all(fleet, progress, std::min(amount, max_id), own_counters, clock_.boot());
}

Outcome<> Engine::move_counters(const Recover& recover, Fleet& fleet, FleetProgress& progress) {
  if (recover.how == Recover::How::no_loss) return {};
  if (recover.how == Recover::How::skip) return skip_counters(recover.skip, fleet, progress);
  if (progress.adds) return run_adds(fleet, progress, clock_.boot());
  const std::vector<std::string> waiting = waiting_generators(*fleet.record());
  std::vector<std::string> unnamed =
      recover.how == Recover::How::highest_last ? waiting : std::vector<std::string>{};
  std::erase_if(unnamed,
                [&](const std::string& name) { return std::ranges::count(recover.generators, name) > 0; });
  if (!unnamed.empty()) {
    return Refusal{
        Code::invalid,
        fmt::format(
            "the file has no line for {}; add the highest IDs, or a line like {},0 for one that has none",
            join(texts_of(unnamed, quote), ", "), printable(unnamed.front()))};
  }
  std::vector<Add> adds;
  for (const Recover::Highest& highest : recover.highest) {
    const config::Generator* generator = strict_generator(highest.name, fleet);
    if (generator == nullptr && highest.id == "0" && std::ranges::count(waiting, highest.name) > 0) continue;
    if (generator == nullptr) {
      return Refusal{
          Code::invalid,
          fmt::format("the file has a line for {}, which is no counter of a sequence or serial that this "
                      "host has in the store {}; correct it, or run this on another host",
                      quote(highest.name), quote(recover.store))};
    }
    Outcome<std::optional<Add>> add = add_past(*generator, highest, clock_.now());
    if (!add) return add.blocked();
    if (*add) adds.push_back(**std::move(add));
    if (auto refusal = note_date(*generator, highest, clock_.now() + gate_.rules().max_jump, progress.dates))
      return *std::move(refusal);
  }
  // A file comes in many parts, and a change of the fleet's record waits for every host.
  std::erase_if(progress.dates, [&](const auto& date) {
    return date.second <= Serial::of(fleet.rules_for(date.first)->floor).date;
  });
  progress.adds.emplace(std::move(adds));
  return run_adds(fleet, progress, clock_.boot());
}

// An empty name is for all that use a store, including those that only other hosts have.
Outcome<Reply> Engine::change_fleet_pause(const std::string& name, bool pauses, Waiter& waiter) {
  if (!waiter.fleet) waiter.fleet = std::make_shared<FleetProgress>();
  FleetProgress& progress = *waiter.fleet;
  std::optional<Blocked> blocked;
  for (Fleet& fleet : fleets_) {
    const bool has_it = name.empty() || fleet.has_generator(name) || fleet.rules().paused.contains(name);
    if ((!has_it && !progress.changes.contains(fleet.name())) || progress.heard.contains(fleet.name()))
      continue;
    std::string& done = progress.done[fleet.name()];
    Outcome<std::string> remark = progress.changes[fleet.name()].advance(
        fleet, clock_.boot(), [&done, name, pauses, now = clock_.now()](FleetRecord& record) {
          Pauses& paused = record.rules.paused;
          done = pauses ? pause(paused, name, now, true)
                        : resume(paused, name, texts_of(record.rules.generators, [](const auto& entry) {
                                   return entry.first;
                                 }));
        });
    if (!remark) {
      if (!blocked || std::holds_alternative<Refusal>(remark.blocked())) blocked = remark.blocked();
      continue;
    }
    done += *remark;
    progress.heard.insert(fleet.name());
  }
  if (blocked) return *std::move(blocked);
  if (!progress.done.empty()) {
    return Confirmation{join(texts_of(progress.done,
                                      [](const auto& entry) {
                                        return fmt::format("for the store {}, {}", quote(entry.first),
                                                           entry.second);
                                      }),
                             "; ")};
  }
  if (auto refusal = check_generator_name(name)) return Blocked{*std::move(refusal)};
  return Blocked{Refusal{
      Code::invalid,
      fmt::format(
          "{} uses no store, so there is no fleet to tell; leave out --fleet, and run it on each host",
          name.empty() ? "this host" : quote(name))}};
}

}  // namespace idmint::core
