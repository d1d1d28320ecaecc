#include "daemon/core/wait_queues.hpp"

#include <algorithm>
#include <utility>

#include "protocol/base/text.hpp"

namespace idmint::core {
namespace {

constexpr Wait for_rate{never, "its turn under the generator's max_rate; ask for fewer IDs, or raise that",
                        Code::timeout};

std::uint64_t ids_wanted_by(const Waiter& waiter) {
  const auto* next = std::get_if<Next>(&waiter.request);
  return next != nullptr ? next->count : 0;
}

}  // namespace

std::optional<Wait> WaitQueues::try_answer(Waiter& waiter, std::size_t queue_length,
                                           std::vector<Answer>& answers) {
  waiter.queue_length = queue_length;
  Outcome<Reply> reply = attempt_(waiter);
  if (reply) {
    answers.emplace_back(waiter.ticket, std::move(*reply));
  } else if (const auto* wait = std::get_if<Wait>(&reply.blocked())) {
    return *wait;
  } else {
    answers.emplace_back(waiter.ticket, std::get<Refusal>(reply.blocked()));
  }
  return std::nullopt;
}

void WaitQueues::enter(const std::string& queue, Waiter&& waiter, std::vector<Answer>& answers) {
  const BootMs now = waiter.asked_at;
  const bool is_rate_limited = waiter.rate_limited_until > now;
  std::optional<Wait> wait;
  if (!is_rate_limited && !queues_.contains(queue)) {
    wait = try_answer(waiter, 1, answers);
    if (!wait) return;
  }

  const Ticket ticket = waiter.ticket;
  const auto [added, is_new] = entries_.try_emplace(ticket, Entry{queue, std::move(waiter)});
  IDMINT_ASSERT(is_new);
  Entry& entry = added->second;
  if (is_rate_limited) return set_alarm(entry, entry.waiter.rate_limited_until);
  if (wait && wait->awaits == Awaits::resume) return park(entry, *wait, now);
  join(entry);
  if (wait) await(entry.queue, *wait, now);
}

void WaitQueues::join(Entry& entry) {
  take_out(entry);
  Queue& queue = queues_[entry.queue];
  entry.place = queue.tickets.insert(queue.tickets.end(), entry.waiter.ticket);
  queue.ids_wanted += ids_wanted_by(entry.waiter);
  set_alarm(entry, never);
}

void WaitQueues::park(Entry& entry, const Wait& wait, BootMs now) {
  take_out(entry);
  entry.parked = wait;
  parked_.emplace(entry.waiter.asked_at, entry.waiter.ticket);
  set_alarm(entry, std::max(wait.until, now + 1ms));
}

void WaitQueues::await(const std::string& name, const Wait& wait, BootMs now) {
  Queue& queue = queues_.at(name);
  queue.wait = wait;
  set_alarm(entries_.at(queue.tickets.front()), std::max(wait.until, now + 1ms));
  if (const auto found = awaiting_.find(wait.awaits); found != awaiting_.end()) found->second.insert(name);
}

void WaitQueues::set_alarm(Entry& entry, BootMs time) {
  alarms_.erase({entry.alarm, entry.waiter.ticket});
  entry.alarm = std::min(time, entry.waiter.deadline);
  alarms_.emplace(entry.alarm, entry.waiter.ticket);
}

void WaitQueues::leave(Ticket ticket) {
  if (const auto found = entries_.find(ticket); found != entries_.end()) give_up(found->second);
}

void WaitQueues::give_up(Entry& entry) {
  on_given_up_(entry.waiter, entry.place ? &queues_.at(entry.queue).wait : nullptr);
  // The next in line has no alarm but its deadline yet.
  if (entry.place) wake(entry.queue);
  remove(entry);
}

// Afterwards the request is neither in its queue nor parked.
void WaitQueues::take_out(Entry& entry) {
  if (std::exchange(entry.parked, std::nullopt)) parked_.erase({entry.waiter.asked_at, entry.waiter.ticket});
  if (!entry.place) return;
  Queue& queue = queues_.at(entry.queue);
  queue.tickets.erase(*std::exchange(entry.place, std::nullopt));
  queue.ids_wanted -= ids_wanted_by(entry.waiter);
  if (!queue.tickets.empty()) return;
  queues_.erase(entry.queue);
  for (auto& [event, queues] : awaiting_) queues.erase(entry.queue);
}

void WaitQueues::remove(Entry& entry) {
  take_out(entry);
  const Ticket ticket = entry.waiter.ticket;
  alarms_.erase({entry.alarm, ticket});
  entries_.erase(ticket);
}

void WaitQueues::wake(const std::string& queue) {
  if (queues_.contains(queue)) woken_.push_back(queue);
}

void WaitQueues::wake_all(Awaits event) {
  if (event == Awaits::resume) {
    while (!parked_.empty()) {
      Entry& entry = entries_.at(parked_.begin()->second);
      join(entry);
      wake(entry.queue);
    }
    return;
  }
  std::set<std::string>& awaiting = awaiting_.at(event);
  woken_.insert(woken_.end(), awaiting.begin(), awaiting.end());
  awaiting.clear();
}

void WaitQueues::serve(BootMs now, std::vector<Answer>& answers) {
  while (has_woken() || next_alarm() <= now) {
    for (const std::string& name : std::exchange(woken_, {})) serve_queue(name, now, answers);
    if (next_alarm() <= now) on_alarm(alarms_.begin()->second, now, answers);
  }
}

void WaitQueues::serve_queue(const std::string& name, BootMs now, std::vector<Answer>& answers) {
  for (auto queue = queues_.find(name); queue != queues_.end(); queue = queues_.find(name)) {
    Entry& first = entries_.at(queue->second.tickets.front());
    const auto wait = try_answer(first.waiter, queue->second.tickets.size(), answers);
    if (wait && wait->awaits != Awaits::resume) return await(name, *wait, now);
    wait ? park(first, *wait, now) : remove(first);
  }
}

// A request gets a last try before it is refused.
void WaitQueues::on_alarm(Ticket ticket, BootMs now, std::vector<Answer>& answers) {
  Entry& due = entries_.at(ticket);
  if (!due.place && due.waiter.rate_limited_until <= now) join(due);
  if (due.place) serve_queue(std::string{due.queue}, now, answers);

  const auto found = entries_.find(ticket);
  if (found == entries_.end() || found->second.waiter.deadline > now) return;
  Entry& late = found->second;
  const Wait wait = late.place ? queues_.at(late.queue).wait : late.parked.value_or(for_rate);
  answers.push_back({ticket, Refusal{wait.on_timeout,
                                     fmt::format("after {}, still waiting for {}",
                                                 format_roughly(now - late.waiter.asked_at), wait.reason)}});
  give_up(late);
}

std::vector<Waiter> WaitQueues::take_all() {
  std::vector<Waiter> all;
  all.reserve(entries_.size());
  for (auto& [ticket, entry] : entries_) all.push_back(std::move(entry.waiter));
  clear();
  std::ranges::sort(all, {}, [](const Waiter& waiter) { return std::pair{waiter.asked_at, waiter.ticket}; });
  return all;
}

std::uint64_t WaitQueues::ids_wanted(const std::string& queue) const {
  const auto found = queues_.find(queue);
  return found != queues_.end() ? found->second.ids_wanted : 0;
}

}  // namespace idmint::core
