#include "daemon/server/session.hpp"

#include <algorithm>
#include <utility>

#include "daemon/server/admin/redaction.hpp"
#include "protocol/base/overloaded.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::server {
namespace {

// An idle connection keeps no more than this of a buffer that a burst made large.
constexpr std::size_t kept_capacity = 1024;

// It is enough for the largest HTTP request, or a Redis client's handshake.
constexpr std::size_t max_bytes_before_login = 16U << 10U;

void drop_front(std::string& buffer, std::size_t bytes) {
  buffer.erase(0, bytes);
  if (buffer.capacity() > std::max(kept_capacity, 4 * buffer.size())) buffer.shrink_to_fit();
}

std::string describe(const core::Raise& raise) {
  return fmt::format("raise {} above {}", quote(raise.name),
                     raise.above ? std::to_string(*raise.above) : quote(raise.text));
}

std::string with_name(const std::string& action, const std::string& name) {
  return name.empty() ? action : action + ' ' + quote(name);
}

std::string describe(const core::Recover& recover) {
  using How = core::Recover::How;
  const std::string command = with_name("store recover", recover.store);
  if (recover.how == How::explain) return "a dry run of " + command;
  const std::string answer = recover.how == How::no_loss ? "--no-loss"
                             : recover.how == How::skip  ? fmt::format("--skip {}", recover.skip)
                                                         : "--highest";
  return fmt::format("{} --incident {} {}", command, quote(recover.incident), answer);
}

bool is_part_of_list(const core::Request& request) {
  const auto* recover = std::get_if<core::Recover>(&request);
  return recover != nullptr && recover->how == core::Recover::How::highest_part;
}

// Empty for a request that anyone may make. Every kind is named, so that a new one can't be left open to all
// by default.
std::string admin_action(const core::Request& request) {
  return std::visit(
      Overloaded{
          [](const core::Next&) -> std::string { return ""; },
          [](const core::Ready&) -> std::string { return ""; },
          [](const core::ListNodeHolders&) -> std::string { return ""; },
          [](const core::StoreHosts&) -> std::string { return ""; },
          [](const core::SetAside&) -> std::string { return ""; },
          [](const core::Raise& raise) { return describe(raise); },
          [](const core::PreviewRaise& preview) { return "a dry run of " + describe(preview.raise); },
          [](const core::Pause& pause) {
            return with_name(pause.is_for_fleet ? "pause --fleet" : "pause", pause.name);
          },
          [](const core::Resume& resume) {
            return with_name(resume.is_for_fleet ? "resume --fleet" : "resume", resume.name);
          },
          [](const core::StoreInit& init) {
            return with_name(init.is_sole_writer ? "store init --sole-writer" : "store init", init.store);
          },
          [](const core::Recover& recover) { return describe(recover); },
          [](const core::AcceptClock&) -> std::string { return "accept-clock"; },
          [](const core::Reload&) -> std::string { return "reload"; },
          [](const core::Acknowledge&) -> std::string { return "acknowledge"; },
          [](const core::Adopt& adopt) -> std::string {
            return adopt.restored ? "adopt --restored" : "adopt --moved";
          },
      },
      request);
}

}  // namespace

Session::Session(core::Ticket ticket, const Peer& peer, Via via, const Deps& deps)
    : ticket_(ticket),
      service_(deps.service),
      clients_(deps.clients),
      budget_(deps.budget),
      login_(deps.login),
      via_(via),
      meter_(deps.requests),
      until_login_(login_.refusal_for(peer)),
      limits_(service_.now()),
      process_(clients_.join(peer)) {}

Session::~Session() {
  budget_.update(ticket_, counted_, {}, false);
  if (has_slot_) clients_.free_slot(process_.peer);
  clients_.leave(process_);
}

std::optional<Refusal> Session::take_slot() {
  if (has_slot_) return std::nullopt;
  if (auto refusal = clients_.check_room(process_.peer)) return refusal;
  clients_.take_slot(process_.peer);
  has_slot_ = true;
  return std::nullopt;
}

void Session::on_input(std::string_view bytes) {
  if (closing_) return;
  if (via_ == Via::http && !bytes.empty()) limits_.note_input(service_.now());
  // Left to itself, the string would double, and an ordinary pipeline would outgrow the allowance.
  if (input_.size() + bytes.size() > input_.capacity()) input_.shrink_to_fit();
  input_ += bytes;
  moved_ = true;
}

Session::Needs Session::advance() {
  std::string_view input = input_;
  const Needs needs = serve(input);
  drop_front(input_, input_.size() - input.size());
  return needs;
}

Session::Needs Session::serve(std::string_view& input) {
  while (!closing_ && !waits()) {
    if (!budget_.may_buffer(output().size())) return Needs::reader;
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
  return verdict_ ? Needs::verdict : waits_for_status_ ? Needs::status : Needs::reply;
}

// False if more input is needed first.
bool Session::read_request(std::string_view& input) {
  if (!front_end_) choose_front_end(static_cast<std::uint8_t>(input.front()) == frame_magic);
  if (!admit(input)) return true;

  FrontEnd::Step step = front_end_->read(input, output_);
  const std::size_t consumed = step.consumed;
  input.remove_prefix(consumed);
  if (until_login_) bytes_before_login_ += consumed;
  follow(std::move(step));
  if (has_turn_ && !request_is_large()) end_turn();
  if (until_login_ && !waits() && bytes_before_login_ > max_bytes_before_login) turn_away(*until_login_);
  return consumed > 0 || closing_;
}

// NOLINTNEXTLINE(misc-no-recursion): a verdict is never followed by another login
void Session::follow(FrontEnd::Step step) {
  using Then = FrontEnd::Then;
  if (step.then == Then::log_in) return log_in(step.password);
  const bool needs_login =
      step.then == Then::send_status || (step.then == Then::send_metrics && !login_.has_public_metrics());
  if (needs_login && until_login_) return write(*until_login_);
  next_ask_ = std::move(step.ask);
  closing_ = step.then == Then::close || front_end_->has_ended();
  waits_for_status_ = step.then == Then::send_status || step.then == Then::send_metrics;
}

void Session::log_in(std::string_view password) {  // NOLINT(misc-no-recursion): as above
  verdict_ = login_.judge(process_.peer, password, service_.now());
  if (verdict_->refusal && verdict_->refusal->code == Code::unauthorized) {
    service_.record_repeated("wrong password",
                             {core::Severity::warning, "a wrong password came from " + process_.describe()});
  }
  if (verdict_->may_tell_at <= service_.now()) tell_verdict();
}

void Session::tell_verdict() {  // NOLINT(misc-no-recursion): as above
  const std::optional<Refusal> refusal = std::exchange(verdict_, std::nullopt)->refusal;
  if (!refusal) until_login_.reset();
  follow(front_end_->on_verdict(refusal, output_));
  // A pipeline of guesses is always waiting for a verdict, so its limits are looked at nowhere else.
  if (until_login_ &&
      (bytes_before_login_ > max_bytes_before_login || service_.now() >= limits_.login_deadline()))
    turn_away(*until_login_);
}

core::BootMs Session::deadline() const {
  if (verdict_) return verdict_->may_tell_at;
  if (via_ == Via::socket) return core::never;
  core::BootMs deadline = until_login_ ? limits_.login_deadline() : core::never;
  if (closing_) return std::min(deadline, limits_.closing_deadline(output().empty()));
  if (via_ == Via::http && !waits()) deadline = std::min(deadline, limits_.http_deadline());
  return deadline;
}

bool Session::on_deadline() {
  if (verdict_) {
    tell_verdict();
    return true;
  }
  if (!output().empty()) return false;
  if (via_ == Via::tcp && until_login_) turn_away(*until_login_);
  // An idle HTTP client would take any reply for that to its next request.
  if (via_ == Via::http && limits_.request_has_begun()) {
    turn_away({Code::timeout, fmt::format("no whole request came within {}; send it in one go",
                                          format_duration(TimeLimits::to_send_request))});
  }
  return false;
}

// Past the limit on connections, an admin may still do all but take IDs. Going by the user alone would not
// do, since apps that run as root or as the daemon's user would then crowd out `idmint status`.
bool Session::admit(std::string_view input) {
  if (has_slot_ || front_end_->may_pass_limit(input, process_.peer.is_admin())) return true;
  const std::optional<Refusal> refusal = take_slot();
  if (!refusal) return true;
  service_.record_repeated("turned away",
                           {core::Severity::warning, "turning connections away: " + refusal->message});
  turn_away(*refusal);
  return false;
}

void Session::choose_front_end(bool binary) {
  if (via_ == Via::http) {
    front_end_ = make_http_front_end(meter_, {.until_login = until_login_,
                                              .is_near = login_.is_near(process_.peer),
                                              .is_anonymous = login_.is_anonymous(process_.peer),
                                              .public_metrics = login_.has_public_metrics()});
    return;
  }
  front_end_ = binary ? make_binary_front_end(meter_, login_.is_for_development())
                      : make_redis_front_end(meter_, ticket_, until_login_);
  process_.speaks_binary = process_.speaks_binary || binary;
}

// Binary clients ask as soon as they have connected, so one that has been silent is taken for a Redis
// client, unless its process has shown otherwise.
void Session::turn_away(const Refusal& refusal) {
  if (std::exchange(closing_, true)) return;
  if (!front_end_) choose_front_end(process_.speaks_binary);
  front_end_->write_last(refusal, output_);
}

bool Session::request_is_large() const {
  return front_end_ && front_end_->memory().request > BufferBudget::large_request;
}

BufferBudget::Group Session::request_group() const {
  const std::hash<std::string_view> hash;
  return hash(process_.asker->user) * 31 + hash(split_name(front_end_->first_name()).generator);
}

void Session::on_reply(const core::Reply& reply) {
  waits_for_engine_ = false;
  meter_.end_wait();
  write(reply);
  run_request();
}

void Session::on_status(std::string_view json) {
  waits_for_status_ = false;
  if (login_.is_anonymous(process_.peer)) {
    front_end_->write_status(redacted_status(json), output_);
  } else {
    front_end_->write_status(json, output_);
  }
  closing_ = front_end_->has_ended();
}

void Session::on_hang_up() {
  // Many clients have a shorter timeout of their own, and leave before they can be refused.
  if (waits_for_engine_ && meter_.is_for_ids()) {
    meter_.end_wait();
    meter_.count(Code::timeout);
  }
  if (!admin_action_.empty())
    record_admin_action(core::Severity::warning,
                        "its client left before the answer; it may still take effect");
}

void Session::run_request() {
  while (next_ask_) {
    const std::optional<core::Reply> reply = submit(*std::move(next_ask_));
    next_ask_.reset();
    waits_for_engine_ = !reply;
    reply ? write(*reply) : meter_.begin_wait();
  }
}

std::optional<core::Reply> Session::submit(Ask&& ask) {
  ++process_.requests;
  auto* next = std::get_if<core::Next>(&ask.request);
  if (next != nullptr) meter_.note_name(next->name);
  const bool asks_if_ready = std::holds_alternative<core::Ready>(ask.request);
  if (until_login_ && !asks_if_ready) return *until_login_;
  if (next != nullptr) {
    next->can_borrow = next->can_borrow && via_ == Via::socket;
  } else if (std::holds_alternative<core::SetAside>(ask.request) && login_.is_anonymous(process_.peer)) {
    return Refusal{Code::unauthorized,
                   "a node number is set aside for good, so use the daemon's socket, or set "
                   "`listen.password_file` and log in"};
  } else {
    std::string action = admin_action(ask.request);
    if (!action.empty() && !process_.peer.is_admin()) {
      Refusal refusal{Code::not_admin, how_to_be_admin(process_.peer)};
      service_.record_repeated("not an admin",
                               {core::Severity::warning, fmt::format("{} by {}: refused: {}", action,
                                                                     process_.describe(), refusal.message)});
      return refusal;
    }
    admin_action_ = std::move(action);
    admin_action_repeats_ = is_part_of_list(ask.request);
    // A reload logs its own outcome, as it must after a signal.
    if (std::holds_alternative<core::Reload>(ask.request)) record_admin_action(core::Severity::info, "begun");
  }
  std::optional<core::Reply> reply =
      service_.ask({ticket_, std::move(ask.request), ask.timeout, process_.asker});
  // Over HTTP, an earlier login on the connection may have been that of a proxy's other client.
  const bool hides_reason =
      asks_if_ready && (via_ == Via::http ? login_.refusal_for(process_.peer) : until_login_);
  auto* refusal = reply && hides_reason ? std::get_if<Refusal>(&*reply) : nullptr;
  if (refusal != nullptr) redact_reason(*refusal);
  return reply;
}

void Session::write(const core::Reply& reply) {
  if (const auto* grant = std::get_if<Grant>(&reply)) {
    on_taken(grant->run.count);
    if (grant->loan) pages_to_pass_ = grant->loan->pages;
    has_borrowed_ = has_borrowed_ || grant->loan;
  }
  if (!admin_action_.empty()) {
    const auto* refusal = std::get_if<Refusal>(&reply);
    refusal != nullptr
        ? record_admin_action(core::Severity::warning, "refused: " + refusal->message)
        : record_admin_action(core::Severity::info, std::get<core::Confirmation>(reply).message);
  }
  if (const auto* nodes = std::get_if<core::NodeList>(&reply);
      nodes != nullptr && login_.is_anonymous(process_.peer)) {
    next_ask_ = front_end_->write(redacted_nodes(*nodes), output_);
  } else if (const auto* hosts = std::get_if<core::HostList>(&reply);
             hosts != nullptr && login_.is_anonymous(process_.peer)) {
    next_ask_ = front_end_->write(redacted_hosts(*hosts), output_);
  } else {
    next_ask_ = front_end_->write(reply, output_);
  }
  closing_ = closing_ || front_end_->has_ended();
}

void Session::record_admin_action(core::Severity severity, std::string_view outcome) {
  outcome = outcome.substr(0, outcome.find("\n\n"));  // Further paragraphs hold advice or SQL.
  core::Notice notice{severity, fmt::format("{} by {}: {}", std::exchange(admin_action_, {}),
                                            process_.describe(), on_one_line(outcome))};
  admin_action_repeats_ ? service_.record_repeated("part of a list", std::move(notice))
                        : service_.record(std::move(notice));
}

void Session::on_sent(std::size_t bytes) {
  sent_ += bytes;
  moved_ = moved_ || bytes > 0;
  if (via_ != Via::socket && bytes > 0) limits_.note_sent(service_.now());
  // Moving the rest forward only when it is the smaller part keeps the copying linear.
  if (sent_ >= output().size()) drop_front(output_, std::exchange(sent_, 0));
}

void Session::account() {
  const FrontEnd::Memory memory = front_end_ ? front_end_->memory() : FrontEnd::Memory{};
  BufferBudget::Use use{.stalled = input_.capacity() + output_.capacity()};
  if (waits_for_engine_ && memory.request > BufferBudget::large_request) {
    use.working = std::max(memory.request, memory.held);
    use.group = request_group();
  } else {
    use.stalled += memory.held;
  }
  budget_.update(ticket_, counted_, use, std::exchange(moved_, false));
}

}  // namespace idmint::server
