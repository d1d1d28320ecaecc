#include "client-lib/src/handle.hpp"

#include <mutex>
#include <utility>

#include "protocol/base/printable.hpp"

namespace idmint::client {

Handle::Handle(std::string name, std::string socket, Millis timeout)
    : name_(std::move(name)),
      needs_no_daemon_(name_ == "uuid4"),
      timeout_(timeout),
      connection_(std::move(socket)) {}

std::variant<Grant, Refusal> Handle::take(std::size_t wanted, bool wants_uuids) {
  const auto count = static_cast<std::uint32_t>(std::min<std::size_t>(wanted, max_run_count));
  std::variant<Grant, Refusal> taken = Grant{.run = {.count = count}, .form = Form::uuid4};
  if (!needs_no_daemon_) {
    const Deadline deadline = std::chrono::steady_clock::now() + timeout_;
    const std::lock_guard lock{shared_->lock};
    const Form form = wants_uuids ? Form::uuid7 : Form::integer;
    if (const Run run = take_buffered(form, count); run.count > 0) return Grant{.run = run, .form = form};
    taken = refill(count, wants_uuids, deadline);
  }
  const auto* grant = std::get_if<Grant>(&taken);
  if (grant == nullptr || wants_uuids == (grant->form != Form::integer)) return taken;
  return Refusal{Code::wrong_kind, quote(name_) + (wants_uuids ? " makes integers; use idmint_next"
                                                               : " makes UUIDs; use idmint_next_uuid")};
}

std::variant<Grant, Refusal> Handle::refill(std::uint32_t wanted, bool wants_uuids, Deadline deadline) {
  if (!std::exchange(shared_->owns_connection, true)) connection_.close_if_still_ours();

  const std::uint32_t dropped = shared_->buffer.close();
  const std::uint32_t count =
      std::max(wanted, shared_->batch.next(std::chrono::steady_clock::now().time_since_epoch(), dropped));
  Instant asked_at{};
  auto reply = connection_.exchange(
      [&](std::string& out, Millis left) {
        asked_at = coarse_now();
        put_request(out, {count, left, name_});
      },
      deadline, Connection::IfAbsent::keep_trying);
  if (auto* refusal = std::get_if<Refusal>(&reply)) {
    if (refusal->code != Code::made_by_client) return std::move(*refusal);
    needs_no_daemon_ = true;
    return Grant{.run = {.count = wanted}, .form = Form::uuid4};
  }
  std::optional<Grant> grant = read_grant(std::get<std::string>(reply));
  if (!grant || grant->run.count > count) return connection_.bad_reply();
  shared_->batch.on_granted(*grant);

  // The caller takes its share before the window is looked at, so a late reply is never wasted on it.
  // A caller that wanted the other form leaves all of it in the buffer.
  const Run run = grant->run;
  grant->run.count = wants_uuids == (grant->form != Form::integer) ? std::min(wanted, run.count) : 0;
  shared_->buffer.publish({run.at(grant->run.count), run.stride, run.count - grant->run.count}, grant->form,
                          asked_at + grant->window);
  return *grant;
}

}  // namespace idmint::client
