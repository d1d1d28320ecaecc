#pragma once

#include <functional>
#include <list>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "daemon/core/counters/counters.hpp"
#include "daemon/core/events.hpp"

namespace idmint::core {

// How far a SetAside has got with the pool's store.
struct SetAsideProgress {
  BootMs list_after;  // The records must be read no earlier.
  bool is_swapping = false;
  bool is_stored = false;
  std::optional<Refusal> refusal;
};

struct FleetProgress;
struct Generator;

struct Waiter {
  Waiter(Asked&& asked, BootMs time)
      : ticket(asked.ticket),
        request(std::move(asked.request)),
        asker(std::move(asked.asker)),
        asked_at(time),
        deadline(time + asked.timeout) {}

  Ticket ticket;
  Request request;
  std::shared_ptr<const Asker> asker;
  BootMs asked_at;
  BootMs deadline;
  BootMs rate_limited_until;       // `max_rate` keeps it out of its queue until then
  std::size_t queue_length = 1;    // as of the present attempt, with this request
  Generator* generator = nullptr;  // of a request for IDs

  // What an admin's request has done in its earlier attempts.
  RaiseProgress raise;
  std::shared_ptr<FleetProgress> fleet;
  std::shared_ptr<SetAsideProgress> set_aside;
  std::optional<std::pair<SaveNumber, Confirmation>> change;
};

// Requests that can't be answered yet. Those that need the same thing wait in one queue and are served in
// order, so a client that was just served goes to the back, and one queue never holds up another.
//
// There may be a queue for each of a million keys. So a queue is tried again only when what it awaits has
// come, and no call goes through all queues or all requests.
class WaitQueues final : public Waiters {
 public:
  using Attempt = std::function<Outcome<Reply>(Waiter&)>;

  // For a request whose time ran out, or whose client left. Its `Wait` is null if it was in no queue.
  using OnGivenUp = std::function<void(const Waiter&, const Wait*)>;

  WaitQueues(Attempt attempt, OnGivenUp on_given_up)
      : attempt_(std::move(attempt)), on_given_up_(std::move(on_given_up)) {}

  // Answers at once if nobody is ahead and nothing is in the way. `queue` may be a name in the waiter's
  // request.
  void enter(const std::string& queue, Waiter&& waiter, std::vector<Answer>& answers);

  // The request may have been answered already.
  void leave(Ticket ticket);

  // These choose queues for the next serve().
  void wake(const std::string& queue) override;
  void wake_all(Awaits event);
  [[nodiscard]] bool has_woken() const { return !woken_.empty(); }

  // Moves the queues that were woken or whose time has come, and refuses the requests whose time is up.
  void serve(BootMs now, std::vector<Answer>& answers);

  [[nodiscard]] std::uint64_t ids_wanted(const std::string& queue) const override;
  [[nodiscard]] BootMs next_alarm() const { return alarms_.empty() ? never : alarms_.begin()->first; }

  // All requests, oldest first. It leaves none.
  std::vector<Waiter> take_all();
  void clear() { *this = WaitQueues{attempt_, on_given_up_}; }

 private:
  struct Queue {
    std::list<Ticket> tickets;
    Wait wait;  // of the first
    std::uint64_t ids_wanted = 0;
  };

  struct Entry {
    std::string queue;  // first, so that it is copied before the waiter is moved
    Waiter waiter;
    std::optional<std::list<Ticket>::iterator> place;  // none while it is rate-limited or parked
    BootMs alarm = never;                              // its deadline, or an earlier time to try it again
    std::optional<Wait> parked;                        // out of its queue, until a resume
  };

  // Answers the request, or else gives what it waits for.
  std::optional<Wait> try_answer(Waiter& waiter, std::size_t queue_length, std::vector<Answer>& answers);
  void serve_queue(const std::string& name, BootMs now, std::vector<Answer>& answers);
  void on_alarm(Ticket ticket, BootMs now, std::vector<Answer>& answers);
  void join(Entry& entry);
  void park(Entry& entry, const Wait& wait, BootMs now);
  void take_out(Entry& entry);
  void await(const std::string& name, const Wait& wait, BootMs now);
  void set_alarm(Entry& entry, BootMs time);
  void give_up(Entry& entry);
  void remove(Entry& entry);

  Attempt attempt_;
  OnGivenUp on_given_up_;
  std::unordered_map<Ticket, Entry> entries_;
  std::unordered_map<std::string, Queue> queues_;
  std::set<std::pair<BootMs, Ticket>> alarms_;
  std::map<Awaits, std::set<std::string>> awaiting_{
      {Awaits::any_event, {}}, {Awaits::save, {}}, {Awaits::fleet, {}}};
  std::set<std::pair<BootMs, Ticket>> parked_;  // in the order in which they came
  std::vector<std::string> woken_;
};

}  // namespace idmint::core
