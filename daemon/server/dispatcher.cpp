#include "daemon/server/dispatcher.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "daemon/runtime/memory.hpp"
#include "daemon/runtime/system_clock.hpp"
#include "daemon/server/admin/status.hpp"
#include "protocol/base/text.hpp"

namespace idmint::server {
namespace {

using core::Severity;
using Needs = Session::Needs;

constexpr std::size_t status_bytes_a_round = 128U << 10U;
constexpr std::size_t most_holding_replies = 64;
constexpr std::size_t most_bytes_held_each = 1024;

// For reporting a failure, which must not fail in turn when there is no memory for the message.
template <typename Tell>
void if_memory_allows(Tell tell) {
  try {
    tell();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the connection is closed all the same
  }
}

}  // namespace

// Does nothing if the connection has been closed.
template <typename Work>
void Dispatcher::with_connection(core::Ticket ticket, Work work) {
  const auto found = connections_.find(ticket);
  if (found == connections_.end()) return;
  driver_.forget_time();
  try {
    work(found->second);
  } catch (const std::exception& error) {
    on_fault(ticket, error);
  }
  close_stalled();
}

// Applies an event to a connection, and serves it as far as it can.
template <typename Change>
void Dispatcher::serve(core::Ticket ticket, Change change) {
  with_connection(ticket, [&](Connection& connection) {
    change(connection);
    if (!proceed(ticket, connection)) close(ticket);
  });
}

// False if the connection is finished.
bool Dispatcher::proceed(core::Ticket ticket, Connection& connection) {
  Session& session = connection.session;
  Link& link = *connection.link;
  Needs needs = session.advance();
  // A large command is read in one go. Were many read side by side, they would all be held at once.
  for (std::string_view more;
       needs == Needs::input && session.has_turn() && !(more = link.receive()).empty();) {
    driver_.forget_time();
    session.on_input(more);
    needs = session.advance();
  }
  session.end_turn();

  if (const auto pages = driver_.pages().descriptors(session.take_pages_to_pass()))
    session.on_sent(link.send_with(session.output(), *pages));
  if (!session.output().empty()) {
    const std::optional<std::size_t> sent = link.send(session.output());
    if (!sent) return false;
    session.on_sent(*sent);
  }
  session.account();
  if (session.client().has_slot()) over_limit_.leave(ticket);
  if (!session.needs_login()) awaiting_login_.leave(ticket);
  set_alarm(ticket, connection);

  const bool all_sent = session.output().empty();
  if (!all_sent) link.await_writable();
  // To close TCP while the client is still writing would reset it, and the last reply could be lost.
  if (needs == Needs::closing && session.via() != Via::socket && !connection.input_ended) {
    if (all_sent) link.finish_writing();
    link.await_input();
    return true;
  }
  if (needs == Needs::closing || (needs == Needs::input && connection.input_ended)) return !all_sent;
  if (needs == Needs::input) {
    link.await_input();
  } else if (needs == Needs::reader) {
    if (all_sent) link.await_next_round();
  } else {
    if (needs == Needs::turn) large_requests_.join(ticket, session.request_group());
    if (needs == Needs::status && !awaiting_this_status_.contains(ticket)) awaiting_next_status_.join(ticket);
    link.await_hang_up();
  }
  return true;
}

// An alarm is never moved later, which would cost a set operation per request. It rings early instead, and is
// then set again.
void Dispatcher::set_alarm(core::Ticket ticket, Connection& connection) {
  const core::BootMs deadline = connection.session.deadline();
  if (deadline >= connection.alarm_at) return;
  alarms_.emplace(deadline, ticket);
  alarms_.erase({std::exchange(connection.alarm_at, deadline), ticket});
}

void Dispatcher::on_alarm() {
  for (const core::BootMs time = now(); wake() <= time;) {
    const core::Ticket ticket = alarms_.extract(alarms_.begin()).value().second;
    bool has_expired = false;
    serve(ticket, [&](Connection& connection) {
      connection.alarm_at = core::never;
      has_expired = connection.session.deadline() <= time && !connection.session.on_deadline();
    });
    if (has_expired) close(ticket);
  }
}

bool Dispatcher::on_connected(core::Ticket ticket, const Peer& peer, Via via,
                              const std::shared_ptr<Link>& link) {
  connections_.try_emplace(ticket, ticket, peer, via, *this, link);
  share_descriptors();
  bool displaced_none = false;
  serve(ticket, [&](Connection& connection) {
    Session& session = connection.session;
    const bool too_many_logins =
        session.needs_login() && awaiting_login_.size() >= LoginGate::max_connections(clients_.limit());
    if (too_many_logins) close_oldest_awaiting_login();
    if (session.needs_login()) awaiting_login_.join(ticket);
    const bool has_slot = !session.client().take_slot();
    displaced_none = has_slot && !too_many_logins;
    while (over_limit_.size() + (has_slot ? 0 : 1) > clients_.max_over_limit()) close_one_over_limit();
    if (!has_slot) over_limit_.join(ticket);
    if (!displaced_none || session.needs_login()) session.on_input(connection.link->receive());
  });
  return displaced_none;
}

void Dispatcher::share_descriptors() {
  driver_.pages().keep_within(clients_.descriptors() - std::min(connections_.size(), clients_.descriptors()));
}

// The oldest is closed, so that connections which stay silent can't keep out one that has the password.
void Dispatcher::close_oldest_awaiting_login() {
  const Refusal refusal{Code::busy,
                        fmt::format("{} connections have yet to log in, and this was the oldest; send "
                                    "the password as soon as you have connected",
                                    awaiting_login_.size())};
  record_repeated("awaiting login", {Severity::warning, "turning connections away: " + refusal.message});
  turn_away(*awaiting_login_.begin(), refusal);
}

// The oldest is closed, unless a slot has come free for it. One with a request under way is closed last.
void Dispatcher::close_one_over_limit() {
  const auto idle = std::ranges::find_if(
      over_limit_, [this](core::Ticket ticket) { return !connections_.at(ticket).session.waits(); });
  const core::Ticket oldest = idle != over_limit_.end() ? *idle : *over_limit_.begin();
  const std::optional<Refusal> refusal = connections_.at(oldest).session.client().take_slot();
  if (!refusal) return over_limit_.leave(oldest);
  record_repeated("turned away", {Severity::warning, "turning connections away: " + refusal->message});
  turn_away(oldest, *refusal);
}

// To wake a client costs more than to serve it. One that has many connections is woken only once if their
// replies are sent together, so short ones are held while the other connections' input is served.
void Dispatcher::on_input(core::Ticket ticket, std::string_view bytes) {
  with_connection(ticket, [&](Connection& connection) {
    Session& session = connection.session;
    connection.input_ended = bytes.empty();
    session.on_input(bytes);
    if (session.advance() == Needs::input && !session.output().empty() &&
        session.output().size() <= most_bytes_held_each) {
      session.account();
      holding_replies_.push_back(ticket);
    } else if (!proceed(ticket, connection)) {
      close(ticket);
    }
  });
  if (holding_replies_.size() >= most_holding_replies) dispatch_replies();
}

void Dispatcher::on_ready(core::Ticket ticket) {
  serve(ticket, [](Connection&) {});
}

void Dispatcher::count_lent_ids() {
  for (const core::Taken& taken : driver_.take_lent_counts()) {
    const auto found = connections_.find(taken.ticket);
    if (found != connections_.end()) found->second.session.client().count_ids(taken.count);
  }
}

void Dispatcher::dispatch_replies() {
  for (const core::Ticket ticket : holding_replies_) on_ready(ticket);
  holding_replies_.clear();
  count_lent_ids();
  for (auto answers = driver_.take_answers(); !answers.empty(); answers = driver_.take_answers()) {
    for (const core::Answer& answer : answers)
      serve(answer.ticket, [&](Connection& connection) { connection.session.on_reply(answer.reply); });
  }
}

std::optional<core::Reply> Dispatcher::ask(core::Asked&& asked) {
  if (auto* reload = std::get_if<core::Reload>(&asked.request)) reload->round = reloader_.reload();
  return driver_.ask(std::move(asked));
}

void Dispatcher::on_reloaded(const Login& login) {
  login_.use_password_of(login);
  clients_.set_limits(config_);
  requests_.follow(config_.generators);
}

bool Dispatcher::has_statuses_to_send() const {
  return (!awaiting_next_status_.empty() || !awaiting_this_status_.empty()) && !reloader_.is_comparing();
}

bool Dispatcher::has_costly_work() const {
  return has_statuses_to_send() || large_requests_.has_next(budget_);
}

void Dispatcher::do_some_costly_work() {
  send_some_statuses();
  if (const std::optional<core::Ticket> ticket = large_requests_.pop(budget_))
    serve(*ticket, [](Connection& connection) { connection.session.begin_turn(); });
}

// One rendering serves all who had asked by the time it was made, so each sees all that came before it asked.
void Dispatcher::send_some_statuses() {
  if (awaiting_this_status_.empty() && !awaiting_next_status_.empty()) {
    std::swap(awaiting_this_status_, awaiting_next_status_);
    status_.clear();
    if (!runtime::memory_is_short()) if_memory_allows([this] { reloader_.compare_files(); });
  }
  if (reloader_.is_comparing()) return;
  for (std::size_t bytes = 0; !awaiting_this_status_.empty() && bytes < status_bytes_a_round;
       bytes += status_.size()) {
    serve(awaiting_this_status_.pop(), [this](Connection& connection) {
      if (status_.empty()) {
        core::Report report = driver_.report();
        if (const auto& warning = reloader_.config_changed()) report.warnings.push_back(*warning);
        count_lent_ids();
        status_ = status_json(report, driver_, config_, endpoints_, clients_, requests_);
      }
      connection.session.on_status(status_);
    });
  }
}

void Dispatcher::close_stalled() {
  while (const std::optional<core::Ticket> ticket = budget_.next_to_close()) {
    if_memory_allows([&] {
      const Refusal refusal{Code::busy,
                            "idmintd has no more memory for unread replies and half-sent commands; read each "
                            "reply as it comes, or send shorter pipelines"};
      record_repeated("stalled", {Severity::warning,
                                  fmt::format("closed a connection of {}: {}",
                                              connections_.at(*ticket).session.client().process().describe(),
                                              refusal.message)});
      turn_away(*ticket, refusal);
    });
    close(*ticket);
  }
}

void Dispatcher::on_fault(core::Ticket ticket, const std::exception& error) {
  if_memory_allows([&] {
    const Refusal refusal{
        Code::unavailable,
        fmt::format("idmintd failed to serve a connection ({}), and closed it; check the "
                    "daemon's limit on memory and its sandbox, or else report this as a bug",
                    error.what())};
    record_repeated("fault", {Severity::error, refusal.message});
    if (connections_.contains(ticket)) turn_away(ticket, refusal);
  });
  close(ticket);
}

// The client is told why only if no other output is due. That may be half a reply, after a fault, and the
// client could take the refusal's bytes for the rest of an ID.
void Dispatcher::turn_away(core::Ticket ticket, const Refusal& refusal) {
  Connection& connection = connections_.at(ticket);
  if (connection.session.output().empty()) {
    connection.session.turn_away(refusal);
    connection.link->send(connection.session.output());
  }
  close(ticket);
}

void Dispatcher::close(core::Ticket ticket) {
  const auto closed = connections_.extract(ticket);
  if (!closed) return;
  for (TicketQueue* queue : {&awaiting_login_, &over_limit_, &awaiting_next_status_, &awaiting_this_status_})
    queue->leave(ticket);
  large_requests_.leave(ticket);
  alarms_.erase({closed.mapped().alarm_at, ticket});
  Session& session = closed.mapped().session;
  closed.mapped().link->close();
  share_descriptors();
  if (session.waits_for_engine() || session.has_borrowed()) driver_.step(core::Gone{ticket});
  if_memory_allows([&] { session.on_hang_up(); });
}

void Dispatcher::stop() {
  driver_.step(core::Stop{});
  while (!connections_.empty()) close(connections_.begin()->first);
}

core::BootMs Dispatcher::now() const { return runtime::boot_time(); }

void Dispatcher::record(core::Notice notice) {
  driver_.notices().record(std::move(notice), runtime::read_clocks());
}

void Dispatcher::record_repeated(std::string_view topic, core::Notice notice) {
  driver_.notices().record_repeated(topic, std::move(notice), runtime::read_clocks());
}

}  // namespace idmint::server
