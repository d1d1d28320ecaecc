#include "client-lib/src/handle.hpp"

#include <mutex>
#include <utility>

#include "client-lib/src/fetch.hpp"
#include "protocol/base/printable.hpp"

namespace idmint::client {

Handle::Handle(std::string name, std::string socket, const char* password_file, Millis timeout,
               ShouldStop should_stop)
    : makes_uuid4_(name == "uuid4"),
      supply_(std::move(name), shared_->stock),
      timeout_(timeout),
      connection_(std::move(socket), password_file, should_stop) {
  shared_->owner = this;
}

Taken Handle::take_without_waiting(const Call& call) {
  const std::unique_lock lock{shared_->lock, std::try_to_lock};
  return lock ? supply_.take_at_hand(call) : Taken{};
}

Handle::Result Handle::take(const Call& call) {
  const Taken uuid4{{.count = 1}, uuid4_style()};
  if (makes_uuid4_ && (!call.key || call.kind != Call::Kind::text)) return if_right_kind(call, uuid4);
  if (auto refusal = call.key ? check_key(*call.key) : std::nullopt) return *std::move(refusal);

  const Deadline deadline = std::chrono::steady_clock::now() + timeout_;
  const std::lock_guard lock{shared_->lock};
  if (const Taken taken = supply_.take_at_hand(call)) return taken;

  Result result = fetch(call, deadline);
  const auto* refusal = std::get_if<Refusal>(&result);
  if (refusal != nullptr && refusal->code == Code::text_only)
    return Refusal{Code::wrong_kind, refusal->message + "; use idmint_next_text"};
  if (refusal == nullptr || refusal->code != Code::made_by_client) return result;
  makes_uuid4_ = true;
  return if_right_kind(call, uuid4);
}

std::variant<const IdStyle*, Refusal> Handle::style() {
  if (makes_uuid4_) return uuid4_style();
  if (const IdStyle* latest = style_with_text()) return latest;

  const Deadline deadline = std::chrono::steady_clock::now() + timeout_;
  const std::lock_guard lock{shared_->lock};
  auto layout = ask_for_layout(deadline);
  if (auto* refusal = std::get_if<Refusal>(&layout)) return std::move(*refusal);
  // Another thread may have been told it meanwhile, and a serial's from there has its period.
  const IdStyle* latest = style_with_text();
  return latest != nullptr ? latest : supply_.adopt(std::move(std::get<LayoutReply>(layout).style));
}

std::variant<UnixMs, Refusal> Handle::time_of(std::uint64_t id) {
  const Deadline deadline = std::chrono::steady_clock::now() + timeout_;
  const std::lock_guard lock{shared_->lock};
  if (!shared_->time_field) {
    auto reply = ask_for_layout(deadline);
    if (auto* refusal = std::get_if<Refusal>(&reply)) return std::move(*refusal);
    const LayoutReply& layout = std::get<LayoutReply>(reply);
    if (layout.fields.empty()) {
      return Refusal{Code::wrong_kind,
                     quote(name()) + " makes no integers with a time in them; name a snowflake or a daily"};
    }
    shared_->time_field = TimeField::read(layout);
    if (!shared_->time_field) return connection_.bad_reply();
  }
  if (const std::optional<UnixMs> time = shared_->time_field->time_of(id)) return *time;
  return Refusal{Code::invalid, std::to_string(static_cast<std::int64_t>(id)) +
                                    " does not fit the layout of " + quote(name()) +
                                    "; check which generator made it"};
}

std::optional<Refusal> Handle::check_key(std::string_view key) const {
  const auto [generator, own_key] = split_name(name());
  if (own_key.empty()) return check_name(name() + ':' + std::string{key});
  return Refusal{Code::invalid, "the handle for " + quote(name()) + " has a key already; open " +
                                    quote(generator) + " to use idmint_next_for"};
}

Handle::Result Handle::if_right_kind(const Call& call, const Taken& taken) const {
  if (gives(*taken.style, call.kind)) return taken;
  return Refusal{Code::wrong_kind,
                 quote(name()) + (taken.style->form == Form::integer ? " makes integers; use idmint_next"
                                                                     : " makes UUIDs; use idmint_next_uuid")};
}

const IdStyle* Handle::style_with_text() const {
  const IdStyle* latest = supply_.latest_style();
  return latest != nullptr && gives(*latest, Call::Kind::text) ? latest : nullptr;
}

Handle::Result Handle::fetch(const Call& call, Deadline deadline) {
  Fetch fetch{supply_, call, !connection_.is_tcp()};
  do {
    PassedPair pages;
    auto reply = ask([&](std::string& out, Millis left) { fetch.write_request(out, left); }, deadline,
                     fetch.borrows() ? &pages : nullptr);
    if (auto* refusal = std::get_if<Refusal>(&reply)) return std::move(*refusal);
    Fetch::Outcome outcome =
        fetch.take_reply(std::get<std::string>(reply), pages, connection_.has_had_real_ids());
    if (const auto* taken = std::get_if<Taken>(&outcome)) return if_right_kind(call, *taken);
    if (auto* text = std::get_if<std::string>(&outcome)) return std::move(*text);
    if (std::holds_alternative<Fetch::BadReply>(outcome)) return connection_.bad_reply();
  } while (until(deadline) > 0ms);
  return Refusal{Code::timeout, "the daemon's IDs of " + quote(name()) +
                                    " are still below those that this handle took from its lent cursor; try "
                                    "again, and look for a program that corrupts its memory"};
}

std::variant<LayoutReply, Refusal> Handle::ask_for_layout(Deadline deadline) {
  auto reply = ask([this](std::string& out, Millis /*left*/) { put_layout_request(out, name()); }, deadline);
  if (auto* refusal = std::get_if<Refusal>(&reply)) return std::move(*refusal);
  std::optional<LayoutReply> layout = read_layout_reply(std::get<std::string>(reply));
  if (!layout) return connection_.bad_reply();
  return *std::move(layout);
}

std::variant<std::string, Refusal> Handle::ask(const Connection::Request& request, Deadline deadline,
                                               PassedPair* passed) {
  if (!std::exchange(shared_->owns_connection, true)) connection_.close_if_still_ours();
  return connection_.exchange(request, deadline, Connection::IfAbsent::keep_trying, passed);
}

}  // namespace idmint::client
