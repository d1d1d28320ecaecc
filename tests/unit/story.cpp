#include "tests/unit/story.hpp"

#include <algorithm>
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

// Two hosts of one story must differ, and a story must not depend on those that ran before it.
std::uint64_t seed_for(const Story::Store& store) { return static_cast<std::uint64_t>(store.use_count()); }

}  // namespace

Story::Story(const std::string& yaml, UnixMs wall, Store shared)
    : Machine(sim::host_config(yaml), wall, seed_for(shared)), store(std::move(shared)) {
  init();
  start();
}

void Story::start() {
  Machine::start();
  settle();
}

void Story::stop() {
  step(core::Stop{});
  settle();
  REQUIRE(effects.stopped);
  kill();
}

void Story::restart() {
  stop();
  start();
}

void Story::crash_and_start() {
  kill();
  start();
}

void Story::settle() {
  for (int rounds = 0;; ++rounds) {
    if (rounds == 1000) FAIL("the engine is spinning");
    for (core::Answer& answer : std::exchange(effects.answers, {}))
      replies.emplace(answer.ticket, std::move(answer.reply));
    if (effects.save && !disk_frozen) {
      ++saves;
      save(*std::exchange(effects.save, std::nullopt));
    } else if (!effects.jobs.empty() && !store_hung) {
      const core::Job job = std::exchange(effects.jobs, {}).front().job;
      step(core::Done{0, store_down ? core::StoreError::no_answer("connection refused") : store->apply(job)});
    } else {
      return;
    }
  }
}

void Story::pass(Millis span) {
  const core::BootMs end = now.boot + span;
  while (true) {
    const bool rings = running() && effects.wake <= end;
    const Millis elapsed = (rings ? effects.wake : end) - now.boot;
    if (rings && elapsed <= 0ms) FAIL("the engine wants to be woken in the past");
    now = {now.wall + (wall_frozen ? 0ms : elapsed), now.boot + elapsed};
    if (!rings) return;
    ++wakes;
    step(core::Wake{});
    settle();
  }
}

core::Ticket Story::send(core::Request request, Millis timeout, std::shared_ptr<const core::Asker> asker) {
  step(core::Asked{++last_ticket_, std::move(request), timeout, std::move(asker)});
  settle();
  return last_ticket_;
}

core::Reply Story::ask(core::Request request) {
  const core::Ticket ticket = send(std::move(request));
  while (!replies.contains(ticket)) {
    waited += effects.wake - now.boot;
    pass(effects.wake - now.boot);
  }
  return std::move(replies.extract(ticket).mapped());
}

Run Story::take(const std::string& name, std::uint32_t count) {
  const core::Reply reply = ask(core::Next{name, count});
  if (const auto* refusal = std::get_if<Refusal>(&reply)) FAIL(refusal->message);
  return std::get<Grant>(reply).run;
}

Ids Story::ids(const std::string& name, std::size_t count) {
  Ids taken;
  while (taken.size() < count) {
    const Run run = take(name, static_cast<std::uint32_t>(count - taken.size()));
    for (std::uint32_t i = 0; i < run.count; ++i) taken.push_back(run.at(i));
  }
  return taken;
}

Refusal Story::refusal(const std::string& name) {
  const core::Reply reply = ask(core::Next{name});
  REQUIRE(std::holds_alternative<Refusal>(reply));
  return std::get<Refusal>(reply);
}

void Story::raise(const std::string& name, std::uint64_t above) {
  const core::Reply reply = ask(core::Raise{name, above});
  if (const auto* refusal = std::get_if<Refusal>(&reply)) FAIL(refusal->message);
}

Millis Story::lead(const std::string& name) {
  const std::uint64_t taken = id(name);
  return layout(name).time_of(taken) - now.wall;
}

const Layout& Story::layout(std::string_view name) const {
  return std::ranges::find(config.generators, split_name(name).generator, &config::Generator::name)->layout;
}

core::Report Story::status() {
  step(core::Wake{});
  settle();
  return report();
}

Codes Story::problems() { return codes_of(status().problems); }
Codes Story::warnings() { return codes_of(status().warnings); }

bool increasing(const Ids& ids) { return std::ranges::adjacent_find(ids, std::greater_equal{}) == ids.end(); }

}  // namespace idmint
