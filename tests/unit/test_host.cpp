#include "tests/unit/test_host.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint {
namespace {

Codes codes_of(const std::vector<core::Finding>& findings) {
  Codes codes;
  for (const core::Finding& finding : findings) codes.push_back(finding.code);
  return codes;
}

std::string describe(const std::vector<core::StoreJob>& jobs) {
  std::string text;
  for (const core::StoreJob& job : jobs) {
    text += fmt::format(", at a job of type {}", job.exchange.job.index());
    for (const core::RecordSwap& swap : job.exchange.swaps)
      text += fmt::format("\n{}: {}", swap.name, swap.record ? swap.record->value : "deleted");
  }
  return text;
}

struct AllHosts {
  std::vector<TestHost*> hosts;
  std::uint64_t made = 0;  // since there were none
};

AllHosts& all_hosts() {
  static AllHosts all;
  return all;
}

// Two hosts of one test must differ, and a test must not depend on those that ran before it.
std::uint64_t next_seed() { return all_hosts().made = all_hosts().hosts.empty() ? 1 : all_hosts().made + 1; }

}  // namespace

TestHost::Store TestHost::open_store() {
  auto store = std::make_shared<sim::FakeStore>();
  const core::FleetRecord record{
      .id = "the first", .version = 1, .server = store->server, .period = 100ms, .call = {.number = 1}};
  store->records[std::string{core::fleet_record_name}] = {"token", encode(record)};
  return store;
}

TestHost::TestHost(const std::string& yaml, UnixMs wall, Store shared)
    : Machine(sim::host_config(yaml), wall, next_seed()), store(std::move(shared)) {
  if (all_hosts().made > 1) host_name += std::to_string(all_hosts().made);
  init();
  start();
  all_hosts().hosts.push_back(this);
}

TestHost::~TestHost() { std::erase(all_hosts().hosts, this); }

void TestHost::start() {
  Machine::start();
  settle();
}

void TestHost::stop() {
  step(core::Stop{});
  settle();
  REQUIRE(effects.stopped);
  kill();
}

void TestHost::restart() {
  stop();
  start();
}

void TestHost::crash_and_start() {
  kill();
  start();
}

void TestHost::settle() {
  for (int rounds = 0;; ++rounds) {
    if (rounds == 1000) FAIL("the engine is spinning" << describe(effects.jobs));
    for (core::Answer& answer : std::exchange(effects.answers, {}))
      replies.emplace(answer.ticket, std::move(answer.reply));
    if (effects.save && !disk_frozen) {
      ++saves;
      save(*std::exchange(effects.save, std::nullopt));
    } else if (effects.jobs.empty() || store_hung) {
      return;
    } else if (hangs_at && hangs_at(in_flight())) {
      hangs_at = nullptr;
      store_hung = true;
    } else {
      store_down ? end_exchange({core::StoreError::no_answer("connection refused")}) : answer();
    }
  }
}

void TestHost::end_exchange(core::Exchanged exchanged) {
  effects.jobs.clear();
  step(core::Done{0, std::move(exchanged)});
}

void TestHost::move_clocks_to(core::BootMs boot) {
  now = {now.wall + (wall_frozen ? 0ms : boot - now.boot), boot};
}

// Hosts wake in the order of their alarms. One host's step never moves another's alarm.
void TestHost::pass(Millis span) {
  const std::vector<TestHost*>& hosts = all_hosts().hosts;
  std::vector<core::BootMs> starts;
  std::set<std::pair<Millis, std::size_t>> alarms;
  const auto set_alarm = [&](std::size_t index) {
    TestHost& host = *hosts[index];
    if (!host.running()) return;
    host.settle();
    if (host.effects.wake <= host.now.boot) FAIL("the engine wants to be woken in the past");
    if (host.effects.wake <= starts[index] + span) alarms.emplace(host.effects.wake - starts[index], index);
  };
  for (const TestHost* host : hosts) {
    starts.push_back(host->now.boot);
    set_alarm(starts.size() - 1);
  }
  while (!alarms.empty()) {
    const std::size_t index = alarms.extract(alarms.begin()).value().second;
    TestHost& host = *hosts[index];
    host.move_clocks_to(host.effects.wake);
    ++host.wakes;
    host.step(core::Wake{});
    set_alarm(index);
  }
  for (std::size_t index = 0; index < hosts.size(); ++index)
    hosts[index]->move_clocks_to(starts[index] + span);
}

core::Ticket TestHost::send(core::Request request, Millis timeout, std::shared_ptr<const core::Asker> asker) {
  step(core::Asked{++last_ticket_, std::move(request), timeout, std::move(asker)});
  settle();
  return last_ticket_;
}

core::Reply TestHost::ask(core::Request request) {
  const core::Ticket ticket = send(std::move(request));
  while (!replies.contains(ticket)) {
    waited += effects.wake - now.boot;
    pass(effects.wake - now.boot);
  }
  return std::move(replies.extract(ticket).mapped());
}

core::Confirmation TestHost::confirmed(core::Request request) {
  const core::Reply reply = ask(std::move(request));
  if (const auto* refusal = std::get_if<Refusal>(&reply)) FAIL(refusal->message);
  return std::get<core::Confirmation>(reply);
}

std::string TestHost::refused(core::Request request) {
  const core::Reply reply = ask(std::move(request));
  REQUIRE(std::holds_alternative<Refusal>(reply));
  return std::get<Refusal>(reply).message;
}

Run TestHost::take(const std::string& name, std::uint32_t count) {
  const core::Reply reply = ask(core::Next{name, count});
  if (const auto* refusal = std::get_if<Refusal>(&reply)) FAIL(refusal->message);
  return std::get<Grant>(reply).run;
}

Ids TestHost::ids(const std::string& name, std::size_t count) {
  Ids taken;
  while (taken.size() < count) {
    const Run run = take(name, static_cast<std::uint32_t>(count - taken.size()));
    for (std::uint32_t i = 0; i < run.count; ++i) taken.push_back(run.at(i));
  }
  return taken;
}

Refusal TestHost::refusal(const std::string& name) {
  const core::Reply reply = ask(core::Next{name});
  REQUIRE(std::holds_alternative<Refusal>(reply));
  return std::get<Refusal>(reply);
}

Millis TestHost::lead(const std::string& name) {
  const std::uint64_t taken = id(name);
  return layout(name).time_of(taken) - now.wall;
}

const Layout& TestHost::layout(std::string_view name) const {
  return std::ranges::find(config.generators, split_name(name).generator, &config::Generator::name)->layout;
}

core::Report TestHost::status() {
  step(core::Wake{.for_report = true});
  settle();
  return report();
}

Codes TestHost::problems() { return codes_of(status().problems); }
Codes TestHost::warnings() { return codes_of(status().warnings); }

std::size_t TestHost::times_logged(const std::string& words) const {
  return static_cast<std::size_t>(std::ranges::count_if(effects.notices, [&](const core::Notice& notice) {
    return notice.text.find(words) != std::string::npos;
  }));
}

bool increasing(const Ids& ids) { return std::ranges::adjacent_find(ids, std::greater_equal{}) == ids.end(); }

}  // namespace idmint
