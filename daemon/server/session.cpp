#include "daemon/server/session.hpp"

#include <algorithm>
#include <utility>

#include "daemon/server/admin/redaction.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::server {

Session::Session(core::Ticket ticket, const Peer& peer, Via via, const Deps& deps)
    : ticket_(ticket),
      via_(via),
      service_(deps.service),
      config_(deps.config),
      client_(deps.clients, peer),
      gate_(deps.login, client_.process().peer, service_.now()),
      audit_(service_, client_.process()),
      buffers_(ticket, deps.budget),
      time_limits_(service_.now()),
      meter_(deps.requests) {}

void Session::on_input(std::string_view bytes) {
  if (closing_) return;
  if (via_ == Via::http && !bytes.empty()) time_limits_.note_input(service_.now());
  buffers_.add_input(bytes);
}

Session::Needs Session::advance() {
  std::string_view input = buffers_.input();
  const Needs needs = serve(input);
  buffers_.drop_input(buffers_.input().size() - input.size());
  if (uncounted_ids_ > 0) client_.count_ids(std::exchange(uncounted_ids_, 0));
  return needs;
}

// Every request comes through here. In a unit as large as this library's, GCC stops inlining before it has
// done the many small calls on a request's way, unless it is told to flatten them.
[[gnu::flatten]] Session::Needs Session::serve(std::string_view& input) {
  while (!closing_ && !waits()) {
    if (!buffers_.has_room_for_reply()) return Needs::reader;
    if (!next_ask_ && input.empty()) return Needs::input;
    if (!has_turn_ && request_is_large()) return Needs::turn;
    if (next_ask_) {
      end_turn();
      run_request();
    } else if (!read_request(input)) {
      return Needs::input;
    }
  }
  if (closing_) return Needs::closing;
  return gate_.awaits_verdict() ? Needs::verdict : waits_for_status_ ? Needs::status : Needs::reply;
}

// False if more input is needed first.
bool Session::read_request(std::string_view& input) {
  if (!front_end_) choose_front_end(static_cast<std::uint8_t>(input.front()) == frame_magic);
  if (!admit(input)) return true;

  FrontEnd::Step step = front_end_->read(input, buffers_.output());
  const std::size_t consumed = step.consumed;
  input.remove_prefix(consumed);
  gate_.count_request_bytes(consumed);
  follow(std::move(step));
  if (has_turn_ && !request_is_large()) end_turn();
  if (gate_.has_sent_too_much() && !waits()) turn_away(gate_.refusal());
  return consumed > 0 || closing_;
}

void Session::choose_front_end(bool binary) {
  if (via_ == Via::http) {
    front_end_ = make_http_front_end(meter_, gate_);
  } else if (binary) {
    front_end_ = make_binary_front_end(meter_, gate_, config_);
    client_.process().speaks_binary = true;
  } else {
    front_end_ = make_redis_front_end(meter_, gate_, ticket_);
  }
}

// Over the limit on connections, an admin may still do all but take IDs. Going by the user alone would not
// do, since apps that run as root or as the daemon's user would then crowd out `idmint status`.
bool Session::admit(std::string_view input) {
  if (client_.has_slot() || front_end_->may_pass_limit(input, client_.process().peer.is_admin())) return true;
  const std::optional<Refusal> refusal = client_.take_slot();
  if (!refusal) return true;
  service_.record_repeated("turned away",
                           {core::Severity::warning, "turning connections away: " + refusal->message});
  turn_away(*refusal);
  return false;
}

// NOLINTBEGIN(misc-no-recursion): the step that follows a login is never another login

void Session::follow(FrontEnd::Step&& step) {
  using Then = FrontEnd::Then;
  using Topic = LoginGate::Topic;
  if (step.then == Then::log_in) return begin_login(step.password);

  if (step.then == Then::send_status || step.then == Then::send_metrics) {
    if (const auto refusal = gate_.check(step.then == Then::send_metrics ? Topic::metrics : Topic::other))
      return write(*refusal);
    waits_for_status_ = true;
  }
  ask_next(std::move(step.ask));
  closing_ = step.then == Then::close || front_end_->has_ended();
}

void Session::begin_login(std::string_view password) {
  if (!gate_.begin_login(password, service_.now())) {
    service_.record_repeated("wrong password", {core::Severity::warning, "a wrong password came from " +
                                                                             client_.process().describe()});
  }
  if (gate_.verdict_due() <= service_.now()) finish_login();
}

void Session::finish_login() {
  follow(front_end_->on_verdict(gate_.finish_login(), buffers_.output()));
  // A pipeline of guesses is always waiting for a verdict, so its limits are checked nowhere else.
  if (gate_.has_sent_too_much() || service_.now() >= gate_.deadline()) turn_away(gate_.refusal());
}

// NOLINTEND(misc-no-recursion)

void Session::ask_next(std::optional<Ask>&& ask) {
  next_ask_.reset();
  if (ask) next_ask_.emplace(ticket_, std::move(ask->request), ask->timeout, client_.process().asker);
}

void Session::run_request() {
  while (next_ask_) {
    const std::optional<core::Reply> reply = submit(*std::move(next_ask_));
    next_ask_.reset();
    waits_for_engine_ = !reply;
    reply ? write(*reply) : meter_.begin_wait();
  }
}

std::optional<core::Reply> Session::submit(core::Asked&& asked) {
  ++client_.process().requests;
  auto* next = std::get_if<core::Next>(&asked.request);
  if (next != nullptr) {
    meter_.note_name(next->name);
    next->abilities.borrows = next->abilities.borrows && via_ == Via::socket;
  }
  if (auto refusal = gate_.check(asked.request)) return *std::move(refusal);
  if (next != nullptr) return service_.ask(std::move(asked));
  if (auto refusal = audit_.on_request(asked.request)) return *std::move(refusal);

  // Over HTTP, an earlier login on the connection may have been that of a proxy's other client.
  const bool hides_reason = std::holds_alternative<core::Ready>(asked.request) &&
                            (via_ == Via::http ? gate_.is_guarded() : gate_.needs_login());
  std::optional<core::Reply> reply = service_.ask(std::move(asked));
  auto* refusal = reply && hides_reason ? std::get_if<Refusal>(&*reply) : nullptr;
  if (refusal != nullptr) redact_reason(*refusal);
  return reply;
}

void Session::on_reply(const core::Reply& reply) {
  waits_for_engine_ = false;
  meter_.end_wait();
  write(reply);
  run_request();
}

void Session::write(const core::Reply& reply) {
  if (const auto* grant = std::get_if<Grant>(&reply)) {
    uncounted_ids_ += grant->run.count;
    if (grant->loan) pages_to_pass_ = grant->loan->pages;
    has_borrowed_ = has_borrowed_ || grant->loan;
  }
  audit_.on_reply(reply);
  ask_next(gate_.is_anonymous() ? front_end_->write(redacted_reply(reply), buffers_.output())
                                : front_end_->write(reply, buffers_.output()));
  closing_ = closing_ || front_end_->has_ended();
}

void Session::on_status(std::string_view json) {
  waits_for_status_ = false;
  gate_.is_anonymous() ? front_end_->write_status(redacted_status(json), buffers_.output())
                       : front_end_->write_status(json, buffers_.output());
  closing_ = front_end_->has_ended();
}

void Session::on_sent(std::size_t bytes) {
  if (via_ != Via::socket && bytes > 0) time_limits_.note_sent(service_.now());
  buffers_.on_sent(bytes);
}

void Session::on_hang_up() {
  // Many clients have a shorter timeout of their own, and leave before they can be refused.
  if (waits_for_engine_ && meter_.is_for_ids()) {
    meter_.end_wait();
    meter_.count(Code::timeout);
  }
  audit_.on_hang_up();
}

// Binary clients ask as soon as they have connected, so one that has been silent is taken for a Redis
// client, unless its process has shown otherwise.
void Session::turn_away(const Refusal& refusal) {
  if (std::exchange(closing_, true)) return;
  if (!front_end_) choose_front_end(client_.process().speaks_binary);
  front_end_->write_last(refusal, buffers_.output());
}

core::BootMs Session::deadline() const {
  if (gate_.awaits_verdict()) return gate_.verdict_due();
  if (via_ == Via::socket) return core::never;
  if (closing_) return std::min(gate_.deadline(), time_limits_.closing_deadline(output().empty()));
  if (via_ == Via::http && !waits()) return std::min(gate_.deadline(), time_limits_.http_deadline());
  return gate_.deadline();
}

bool Session::on_deadline() {
  if (gate_.awaits_verdict()) {
    finish_login();
    return true;
  }
  if (!output().empty()) return false;
  if (via_ == Via::tcp && gate_.needs_login()) turn_away(gate_.refusal());
  // An idle HTTP client is closed in silence, or it would take this for the reply to its next request.
  if (via_ == Via::http && time_limits_.request_has_begun()) {
    turn_away({Code::timeout, fmt::format("no whole request came within {}; send it in one go",
                                          format_duration(TimeLimits::to_send_request))});
  }
  return false;
}

bool Session::request_is_large() const {
  return front_end_ && front_end_->memory().request > BufferBudget::large_request;
}

BufferBudget::Group Session::request_group() const {
  const std::hash<std::string_view> hash;
  return hash(client_.process().asker->user) * 31 + hash(split_name(front_end_->first_name()).generator);
}

void Session::account() {
  const FrontEnd::Memory memory = front_end_ ? front_end_->memory() : FrontEnd::Memory{};
  if (waits_for_engine_ && memory.request > BufferBudget::large_request) {
    buffers_.account({.working = std::max(memory.request, memory.held), .group = request_group()});
  } else {
    buffers_.account({.stalled = memory.held});
  }
}

}  // namespace idmint::server
