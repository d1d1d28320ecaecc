#include "tests/simulation/checker.hpp"

#include <algorithm>
#include <utility>

#include "daemon/core/nodes/node_history.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"
#include "tests/support/cat.hpp"

namespace idmint::sim {
namespace {

void check_fresh(const Machine& machine, const config::Generator& generator, std::uint64_t id) {
  const Millis tick = generator.layout.tick();
  const Millis lead = generator.layout.time_of(id) - machine.now.wall;
  const Millis max_lead = machine.config.clock.max_lead;
  constexpr Millis rounding = 2ms;
  if (lead > -tick && lead <= max_lead + tick + rounding) return;

  const core::Report report = machine.report();
  if (!report.problems.empty()) return;
  const Millis after_crash = std::max<Millis>(3s, max_lead + 250ms) + 2s;
  if (lead > 0ms && report.uptime < 10s && lead <= after_crash + tick + rounding) return;
  throw Violation(
      cat("not fresh: status is ok, but ", generator.name, " is ", lead.count(), " ms ahead of the clock"));
}

void check_period(const config::Generator& generator, std::uint64_t number, UnixMs time) {
  if (Serial::of(number).date < generator.date_at(time))
    throw Violation(cat("not fresh: ", generator.name, " still has a date that has ended"));
}

}  // namespace

void Checker::on_grant(const Host& host, const std::string& name, const Grant& grant) {
  const config::Generator& generator = *host.generator(name);
  check_run(host, generator, name, grant.run);
  if (generator.traits().is_serial()) check_period(generator, grant.run.first, host.machine.report().now);
  if (generator.traits().has_timestamp()) check_fresh(host.machine, generator, grant.run.first);
}

void Checker::on_lent(const Host& host, const std::string& name, const Run& run, const LentCall& call) {
  lent_ids += run.count;
  // A swap that was about to be made when the daemon died may still win, like a reply that was on its way.
  call.process_number == host.process_number ? check_run(host, call.generator, name, run)
                                             : check_unique(host, call.generator, name, run);
  if (call.generator.traits().is_serial()) {
    const std::string_view key = split_name(name).key;
    if (const std::string text = call.style.text_of(run.first, key);
        text != call.generator.show(run.first, key))
      throw Violation(cat("a borrower wrote ", text, " for ", call.generator.show(run.first, key)));
    check_period(call.generator, run.first, call.wall);
  }
  if (!call.generator.traits().has_timestamp()) return;
  const Millis lead = call.generator.layout.time_of(run.first) - call.wall;
  if (lead <= -call.generator.layout.tick() || lead > host.machine.config.clock.max_lead)
    throw Violation(cat("not fresh: a borrower of ", name, " is ", lead.count(), " ms ahead of the clock"));
}

void Checker::check_run(const Host& host, const config::Generator& generator, const std::string& name,
                        const Run& run) {
  if (host.pauses.contains(generator.name)) throw Violation(cat(name, " gave an ID while it was paused"));
  check_unique(host, generator, name, run);
  if (generator.traits().is_serial() && name == "own") return;
  if (const auto floor = floors_.find({host.index, host.state_number, name});
      floor != floors_.end() && run.first <= floor->second)
    throw Violation(cat("a raise of ", name, " above ", floor->second, " was forgotten"));
  if (run.first <= generator.start_after)
    throw Violation(cat(name, " gave ", run.first, ", which is not above its start_after"));

  if (generator.name == "seq" && generator.store.empty()) check_no_gap(host, name, run);
  if (const auto floor = fleet_floors_.find(name); floor != fleet_floors_.end() && run.first <= floor->second)
    throw Violation(cat("a raise of ", name, " above ", floor->second, " on another host does not hold"));
}

bool Checker::is_outside_guarantees(const config::Generator& generator, std::uint64_t id) {
  bool is_beyond_promise = outside_guarantees.no_host_could_notice;
  if (generator.traits().needs_node) {
    for (auto [lost, end] = outside_guarantees.lost_claims.equal_range(generator.layout.node_of(id));
         lost != end; ++lost) {
      const auto& [holder, lost_at, until] = lost->second;
      if (generator.layout.time_of(id) < until && holder->was_troubled_since(lost_at))
        is_beyond_promise = true;
    }
  }
  allowed_duplicates += is_beyond_promise ? 1 : 0;
  return is_beyond_promise;
}

void Checker::check_unique(const Host& host, const config::Generator& generator, const std::string& name,
                           const Run& run) {
  if (generator.traits().is_serial()) return check_serials(host, generator, name, run);
  // Hosts change "own" each in their own way, and uuid7 adds random bits.
  std::vector<Scope> spaces{name == "own"     ? Scope{host.index, host.state_number, name}
                            : name == "uuid7" ? Scope{host.index, host.order_number, name}
                                              : Scope{0, 0, name == "twin" ? "fast" : name}};
  // A fleet keeps its hosts' layouts from meeting, as far as their clocks agree.
  if (name == "own" && scenario_.lossy && generator.traits().needs_node)
    spaces.emplace_back(0, 0, "the fleet's own");
  const std::size_t issuer = host.order_number * most_hosts + host.index;
  ids += run.count;
  for (const Scope& space : spaces) {
    auto& issued = issued_[space];
    for (std::uint32_t i = 0; i < run.count; ++i) {
      const auto [earlier, is_new] = issued.try_emplace(run.at(i), issuer);
      if (!is_new &&
          (std::exchange(earlier->second, issuer) == issuer || !is_outside_guarantees(generator, run.at(i))))
        throw Violation(cat("not unique: ", name, " repeated ", run.at(i)));
    }
  }
  note_for_admin(host, generator, name, run);
}

void Checker::note_for_admin(const Host& host, const config::Generator& generator, const std::string& name,
                             const Run& run) {
  if (!generator.store.empty() && !generator.traits().is_daily()) {
    // A serial has a counter in each period.
    const std::string counter =
        generator.traits().is_serial()
            ? cat(name, ' ', format_date(generator.serial().period_of(Serial::of(run.last()).date)))
            : name;
    if (run.last() > highest_numbers_[counter])
      highest_by_counter_[counter] =
          generator.show(highest_numbers_[counter] = run.last(), split_name(name).key);
  }
  if (generator.traits().needs_node && host.machine.config.node.pool)
    node_uses_.emplace(generator.layout.node_of(run.first), generator.layout.time_of(run.first),
                       host.machine.host_name);
  if (generator.name == "seq") highest_sequence_id_ = std::max(highest_sequence_id_, run.last());
  if (generator.traits().has_timestamp()) {
    latest_timestamps_[host.index] =
        std::max(latest_timestamps_[host.index], generator.layout.time_of(run.last()));
  }
}

void Checker::check_no_gap(const Host& host, const std::string& name, const Run& run) {
  const auto is_raise = [](const auto& entry) {
    return std::holds_alternative<core::Raise>(entry.second.request);
  };
  if (std::ranges::any_of(host.pending, is_raise)) return;
  std::uint64_t& next =
      next_in_sequence_.try_emplace({host.index, host.process_number, name}, run.first).first->second;
  if (run.first != next)
    throw Violation(cat("a gap: ", name, " went on from ", run.first, ", and not from ", next));
  next = run.at(run.count);
}

void Checker::allow_gap(const Host& host) {
  std::erase_if(next_in_sequence_,
                [&host](const auto& entry) { return std::get<0>(entry.first) == host.index; });
}

void Checker::check_serials(const Host& host, const config::Generator& generator, const std::string& name,
                            const Run& run) {
  auto& issued =
      texts_[name == "own" ? Scope{host.index, host.state_number, name} : Scope{0, 0, generator.name}];
  const std::size_t issuer = host.state_number * most_hosts + host.index;
  for (std::uint32_t i = 0; i < run.count; ++i, ++ids) {
    const auto [earlier, is_new] =
        issued.try_emplace(generator.show(run.at(i), split_name(name).key), issuer);
    if (!is_new &&
        (std::exchange(earlier->second, issuer) == issuer || !is_outside_guarantees(generator, run.at(i))))
      throw Violation(cat("not unique: ", name, " repeated ", earlier->first));
  }
  highest_serials_[generator.name] = std::max(highest_serials_[generator.name], run.last());
  note_for_admin(host, generator, name, run);
}

void Checker::check_node_history(const FakeStore& store) const {
  if (losses > 0) return;
  std::map<std::uint64_t, core::NodeHistory> histories;
  for (const auto& [node, record] : store.nodes) histories[node] = history_in(record);
  for (const auto& [node, time, maker] : node_uses_) {
    for (const core::Tenure& tenure : histories[node]) {
      if (tenure.from <= time && time < tenure.until && tenure.host != maker)
        throw Violation(cat("the history of node ", node, " names ", tenure.host, " for an ID of ", maker));
    }
  }
}

void Checker::on_raised(const Host& host, const core::Raise& raise, const std::string& confirmation) {
  const config::Generator* generator = host.generator(raise.name);
  const bool all_have_heard = confirmation.find("cut off") == std::string::npos && !scenario_.lossy;
  if (generator != nullptr && !generator->store.empty() && !generator->traits().is_daily() && all_have_heard)
    fleet_floors_[raise.name] = std::max(fleet_floors_[raise.name], raise.above.value_or(0));
  std::uint64_t& floor = floors_[{host.index, host.state_number, raise.name}];
  floor = std::max(floor, raise.above.value_or(0));
}

void Checker::on_started(const Host& host) {
  const bool said = !host.machine.copied().empty();
  if (said && !host.ever_copied) throw Violation("a false alarm: state_copied");
}

void Checker::on_notices(const core::Notices& notices) const {
  for (const core::Notice& notice : notices) {
    if (notice.code == "duplicates_possible" && (losses == 0 || scenario_.has_only_store_faults))
      throw Violation("a false alarm: " + notice.text);
  }
}

void Checker::on_refusal(const Machine& machine, const std::string& name, const Refusal& refusal) const {
  if (refusal.code == Code::unknown_name && name == "own") return;
  if (scenario_.has_only_mild_faults)
    throw Violation(cat("not available: ", name, " was refused: ", refusal.message));
  if (refusal.message.find("; ") == std::string::npos)
    throw Violation(cat("not explained: no remedy in: ", refusal.message));

  // A request can time out in line while nothing is wrong any more.
  const bool timed_out = refusal.message.starts_with("after ");
  // A key that this host has never seen may be a client's mistake.
  const bool unknown_key =
      name.starts_with("seq:") && refusal.message.find("has no counter") != std::string::npos;
  if (!timed_out && !unknown_key && machine.report().problems.empty()) {
    throw Violation(cat("not explained: status is ok, but ", name, " was refused: ", refusal.message));
  }
}

void Checker::on_waited(const std::string& name, Millis in_daemon, Millis uptime) const {
  const bool has_small_ticks = name == "slow" || name == "own";
  if (!scenario_.has_only_mild_faults || has_small_ticks || uptime < 3s || in_daemon < 100ms) return;
  throw Violation(cat("not available: ", name, " paused for ", in_daemon.count(), " ms"));
}

void Checker::on_returned(const Host& host, const std::string& name, std::uint64_t id, Millis started,
                          Millis now, Millis prefetch) {
  std::vector<Returned>& history = returned_[{host.index, host.order_number, name}];
  const Millis horizon = prefetch == 0ms ? started : started - prefetch - kernel_tick;
  const auto later = std::ranges::lower_bound(history, horizon, {}, &Returned::at);
  if (later != history.begin() && std::prev(later)->highest >= id) {
    throw Violation(cat("not ordered: ", name, " gave ", id, " long after ", std::prev(later)->highest));
  }
  history.push_back({now, history.empty() ? id : std::max(id, history.back().highest)});
}

}  // namespace idmint::sim
