#include "daemon/server/session.hpp"

#include <utility>

#include "protocol/base/overloaded.hpp"
#include "protocol/base/text.hpp"

namespace idmint::server {
namespace {

// An idle connection keeps no more than this of a buffer that a burst made large.
constexpr std::size_t kept_capacity = 2048;

void drop_front(std::string& buffer, std::size_t bytes) {
  buffer.erase(0, bytes);
  if (buffer.empty() && buffer.capacity() > kept_capacity) buffer.shrink_to_fit();
}

// Empty for a request that anyone may make. Every kind is named, so that a new one can't be left open to all
// by default.
std::string admin_action(const core::Request& request) {
  return std::visit(Overloaded{
                        [](const core::Next&) -> std::string { return ""; },
                        [](const core::ListNodeHolders&) -> std::string { return ""; },
                        [](const core::Raise& raise) {
                          return fmt::format("raise {} above {}", quote(raise.name), raise.above);
                        },
                        [](const core::AcceptClock&) -> std::string { return "accept-clock"; },
                        [](const core::Acknowledge&) -> std::string { return "acknowledge"; },
                        [](const core::Adopt& adopt) -> std::string {
                          return adopt.restored ? "adopt --restored" : "adopt --moved";
                        },
                    },
                    request);
}

}  // namespace

Session::Session(core::Ticket ticket, Peer peer, Service& service, Clients& clients)
    : ticket_(ticket), service_(service), clients_(clients), process_(clients.join(peer)) {}

Session::~Session() {
  clients_.note_unread(accounted_, 0);
  clients_.leave(process_.peer);
}

Session::Needs Session::advance() {
  std::string_view input = input_;
  const Needs needs = serve(input);
  drop_front(input_, input_.size() - input.size());
  account();
  return needs;
}

Session::Needs Session::serve(std::string_view& input) {
  while (!closing_ && !waiting_) {
    if (!clients_.may_buffer(output().size())) return Needs::reader;
    if (input.empty()) return Needs::input;
    if (!front_end_) {
      const bool binary = static_cast<std::uint8_t>(input.front()) == frame_magic;
      front_end_ = binary ? make_binary_front_end() : make_redis_front_end(ticket_);
    }

    FrontEnd::Step step = front_end_->read(input, output_);
    input.remove_prefix(step.consumed);
    closing_ = step.then == FrontEnd::Then::close;
    if (step.consumed == 0 && !closing_) return Needs::input;
    run_request(std::move(step.ask));
    if (step.then == FrontEnd::Then::send_status) {
      put_reply(output_, service_.status());
      return Needs::a_pause;  // a status costs as much as thousands of IDs
    }
  }
  return closing_ ? Needs::closing : Needs::reply;
}

void Session::on_reply(const core::Reply& reply) {
  waiting_ = false;
  run_request(write(reply));
}

void Session::run_request(std::optional<Ask> ask) {
  while (ask) {
    const std::optional<core::Reply> reply = submit(*std::move(ask));
    waiting_ = !reply;
    ask = reply ? write(*reply) : std::nullopt;
  }
}

std::optional<core::Reply> Session::submit(Ask&& ask) {
  ++process_.requests;
  if (std::holds_alternative<core::Next>(ask.request)) return service_.ask(ticket_, std::move(ask));

  admin_action_ = admin_action(ask.request);
  if (admin_action_.empty() || process_.peer.is_admin()) return service_.ask(ticket_, std::move(ask));
  if (std::exchange(denied_before_, true)) admin_action_.clear();  // one line in the log is enough
  return Refusal{Code::not_admin, "only root or the daemon's own user may do this; run it with sudo"};
}

std::optional<Ask> Session::write(const core::Reply& reply) {
  if (const auto* grant = std::get_if<Grant>(&reply)) process_.ids += grant->run.count;
  if (!admin_action_.empty()) {
    const auto* refusal = std::get_if<Refusal>(&reply);
    service_.record({refusal != nullptr ? core::Severity::warning : core::Severity::info,
                     fmt::format("{} by {}: {}", std::exchange(admin_action_, {}), process_.peer.describe(),
                                 refusal != nullptr ? "refused: " + refusal->message
                                                    : std::get<core::Confirmation>(reply).message)});
  }
  return front_end_->write(reply, output_);
}

void Session::on_sent(std::size_t bytes) {
  sent_ += bytes;
  // Moving the rest forward only when it is the smaller part keeps the copying linear.
  if (sent_ >= output().size()) drop_front(output_, std::exchange(sent_, 0));
  account();
}

void Session::account() { clients_.note_unread(std::exchange(accounted_, output().size()), output().size()); }

}  // namespace idmint::server
