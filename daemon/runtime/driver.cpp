#include "daemon/runtime/driver.hpp"

#include <algorithm>
#include <utility>

#include "daemon/runtime/log.hpp"
#include "daemon/runtime/system_clock.hpp"

namespace idmint::server {
namespace {

constexpr std::size_t events_kept = 20;

std::chrono::microseconds timed_save(disk::StateCopies& state, const core::Snapshot& changes) {
  const auto started = read_clock(CLOCK_BOOTTIME);
  state.save(changes);
  return std::chrono::ceil<std::chrono::microseconds>(read_clock(CLOCK_BOOTTIME) - started);
}

}  // namespace

Driver::Driver(Parts parts, const Clients& clients, Post post)
    : config_(parts.config),
      clients_(clients),
      post_(std::move(post)),
      state_(parts.state),
      stores_(std::move(parts.stores)),
      engine_(config_, parts.start, read_clocks(), parts.identity),
      store_workers_(stores_.size()) {
  engine_.step(read_clocks(), core::Wake{}, effects_);
  if (const auto changes = std::exchange(effects_.save, std::nullopt))
    last_save_took_ = timed_save(state_, *changes);
  step(core::Saved{});
}

void Driver::step(core::Event event) {
  engine_.step(read_clocks(), std::move(event), effects_);
  carry_out_effects();
}

void Driver::carry_out_effects() {
  if (effects_.save) start_save(*std::exchange(effects_.save, std::nullopt));
  for (const core::StoreJob& job : effects_.jobs) start_job(job);
  for (core::Notice& notice : effects_.notices) record(std::move(notice));
  effects_.jobs.clear();
  effects_.notices.clear();
}

void Driver::start_save(core::Snapshot changes) {
  ++calls_in_flight_;
  disk_worker_.post([this, changes = std::move(changes)] {
    core::Saved saved;
    std::optional<std::chrono::microseconds> took;
    try {
      took = timed_save(state_, changes);
    } catch (const std::exception& error) {
      saved.error = error.what();
    }
    post_([this, saved, took] {
      --calls_in_flight_;
      last_save_took_ = took.value_or(last_save_took_);
      step(saved);
    });
  });
}

void Driver::start_job(const core::StoreJob& job) {
  ++calls_in_flight_;
  store_workers_.at(job.store).post([this, job] {
    post_([this, done = core::Done{job.store, stores_[job.store]->run(job.job)}] {
      --calls_in_flight_;
      step(done);
    });
  });
}

std::optional<core::Reply> Driver::ask(core::Ticket ticket, Ask ask) {
  step(core::Asked{ticket, std::move(ask.request), ask.timeout});
  const auto own = std::ranges::find(effects_.answers, ticket, &core::Answer::ticket);
  if (own == effects_.answers.end()) return std::nullopt;
  core::Reply reply = std::move(own->reply);
  effects_.answers.erase(own);
  return reply;
}

std::vector<core::Answer> Driver::take_answers() {
  if (effects_.answers.empty()) return {};  // and the list keeps its memory for the next request
  return std::exchange(effects_.answers, {});
}

std::string Driver::status() {
  step(core::Wake{});
  return status_json(engine_.report(), {config_, clients_, events_, last_save_took_});
}

std::string Driver::summary() {
  step(core::Wake{});
  return status_line(engine_.report(), clients_);
}

void Driver::record(core::Notice notice) {
  log(notice.severity, notice.text);
  if (events_.size() == events_kept) events_.pop_front();
  events_.push_back({read_clocks().wall, std::move(notice)});
}

}  // namespace idmint::server
