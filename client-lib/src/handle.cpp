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
  if (needs_no_daemon_) return check_kind(Grant{.run = {.count = count}, .form = Form::uuid4}, wants_uuids);

  const Deadline deadline = std::chrono::steady_clock::now() + timeout_;
  const std::lock_guard lock{shared_->lock};
  const Form form = wants_uuids ? Form::uuid7 : Form::integer;
  if (const Run run = take_at_once(form, count); run.count > 0) return Grant{.run = run, .form = form};
  return check_kind(
      refill({name_, shared_->buffer, shared_->batch, count, wants_uuids, &shared_->loan}, deadline),
      wants_uuids);
}

std::variant<Grant, Refusal> Handle::take_for(std::string_view key) {
  if (needs_no_daemon_) return check_kind(Grant{.form = Form::uuid4}, false);
  KeyBuffers::Slot& slot = key_buffers_.get().slot_for(key);
  if (const Run run = slot.take(key, coarse_now()); run.count > 0) return Grant{run};

  auto named = name_with(key);
  if (auto* refusal = std::get_if<Refusal>(&named)) return std::move(*refusal);
  const std::string& name = std::get<std::string>(named);

  const Deadline deadline = std::chrono::steady_clock::now() + timeout_;
  const std::lock_guard lock{shared_->lock};
  if (const Run run = slot.take(key, coarse_now()); run.count > 0) return Grant{run};
  KeyBuffers::Slot unshared{};  // It asks for one ID, so none is left in it.
  KeyBuffers::Slot& used = slot.claim(key, coarse_now()) ? slot : unshared;
  return check_kind(refill({name, used.buffer, used.batch}, deadline), false);
}

std::variant<std::string, Refusal> Handle::take_text(std::optional<std::string_view> key) {
  if (needs_no_daemon_ && !key) return format_uuid(complete_uuid(Form::uuid4, 0).bytes());
  auto named = key ? name_with(*key) : name_;
  if (std::holds_alternative<Refusal>(named)) return named;
  const std::string& name = std::get<std::string>(named);

  const Deadline deadline = std::chrono::steady_clock::now() + timeout_;
  TextBuffer& texts = texts_.get();
  const std::lock_guard lock{shared_->lock};
  if (const auto text = texts.take(name, coarse_now())) return std::string{*text};

  // The numbers that are buffered would be lower than these texts, and those of the loan higher.
  if (!key) {
    shared_->buffer.close();
    shared_->loan.shut();
  }
  if (KeyBuffers* numbers = key ? key_buffers_.if_made() : nullptr) numbers->slot_for(*key).drop(*key);
  const std::uint32_t count = texts.close(name, std::chrono::steady_clock::now().time_since_epoch());
  while (true) {
    Instant asked_at{};
    auto reply =
        ask({.count = count, .name = name, .op = Op::next_text, .can_borrow = !key}, deadline, asked_at);
    if (std::holds_alternative<Refusal>(reply)) return reply;
    const std::optional<TextGrant> grant = read_text_grant(std::get<std::string>(reply));
    if (!grant || grant->texts.size() > count) return connection_.bad_reply();
    if (key || !grant->first || !shared_->loan.is_repeat(*grant->first))
      return std::string{texts.publish(*grant, asked_at)};
    if (auto refusal = skip_repeats(deadline)) return *std::move(refusal);
  }
}

std::variant<std::string, Refusal> Handle::name_with(std::string_view key) const {
  if (const Name own = split_name(name_); !own.key.empty()) {
    return Refusal{Code::invalid, "the handle for " + quote(name_) + " has a key already; open " +
                                      quote(own.generator) + " to use idmint_next_for"};
  }
  std::string name = name_ + ':' + std::string{key};
  if (auto refusal = check_name(name)) return *std::move(refusal);
  return name;
}

std::variant<std::string, Refusal> Handle::ask(NextRequest request, Deadline deadline, Instant& asked_at,
                                               Connection::Passed* passed) {
  if (!std::exchange(shared_->owns_connection, true)) connection_.close_if_still_ours();
  return connection_.exchange(
      [&](std::string& out, Millis left) {
        asked_at = coarse_now();
        request.timeout = left;
        put_request(out, request);
      },
      deadline, Connection::IfAbsent::keep_trying, passed);
}

std::variant<Grant, Refusal> Handle::check_kind(std::variant<Grant, Refusal> taken, bool wants_uuids) const {
  const auto* grant = std::get_if<Grant>(&taken);
  if (grant == nullptr || wants_uuids == (grant->form != Form::integer)) return taken;
  return Refusal{Code::wrong_kind, quote(name_) + (wants_uuids ? " makes integers; use idmint_next"
                                                               : " makes UUIDs; use idmint_next_uuid")};
}

std::variant<Grant, Refusal> Handle::refill(const Refill& what, Deadline deadline) {
  if (TextBuffer* texts = texts_.if_made()) texts->drop(what.name);
  if (what.loan != nullptr) {
    what.loan->shut();
    what.batch.on_taken_directly(what.loan->count_direct_takes());
  }
  const std::uint32_t dropped = what.buffer.close();
  const std::uint32_t batch = what.batch.next(std::chrono::steady_clock::now().time_since_epoch(), dropped);
  Instant asked_at{};
  auto fetched = fetch(what, batch, deadline, asked_at);
  auto* grant = std::get_if<Grant>(&fetched);
  if (grant == nullptr || needs_no_daemon_) return fetched;
  what.batch.on_granted(grant->run.count, grant->window);

  // The caller takes its share before the window is looked at, so a late reply is never wasted on it.
  // A caller that wanted the other form leaves all of it in the buffer.
  const Run run = grant->run;
  grant->run.count =
      what.wants_uuids == (grant->form != Form::integer) ? std::min(what.wanted, run.count) : 0;
  const std::uint32_t left = run.count - grant->run.count;
  what.buffer.publish({run.at(grant->run.count), run.stride, left}, grant->form, asked_at + grant->window);
  if (what.loan != nullptr && left == 0) what.loan->open();
  return fetched;
}

// Takes a run from the lent cursor if it can, and otherwise asks the daemon.
std::variant<Grant, Refusal> Handle::fetch(const Refill& what, std::uint32_t batch, Deadline deadline,
                                           Instant& asked_at) {
  const std::uint32_t count = std::max(what.wanted, batch);
  if (what.loan != nullptr) {
    // A small batch would save nothing, and could be wasted.
    const Form form = what.wants_uuids ? Form::uuid7 : Form::integer;
    asked_at = coarse_now();
    const Run run = what.loan->take(form, batch < BorrowedCursor::check_every ? what.wanted : count);
    if (run.count > 0) return Grant{run, what.loan->window(), form};
  }

  // A program that asks only once would pay for the pages and gain nothing.
  const bool can_borrow =
      what.loan != nullptr && !connection_.is_tcp() && std::exchange(shared_->has_asked, true);
  while (true) {
    Connection::Passed pages;
    auto reply = ask_for_run({.count = count, .name = what.name, .can_borrow = can_borrow}, deadline,
                             asked_at, can_borrow ? &pages : nullptr);
    const auto* grant = std::get_if<Grant>(&reply);
    if (needs_no_daemon_) return Grant{.run = {.count = what.wanted}, .form = Form::uuid4};
    if (grant == nullptr || what.loan == nullptr) return reply;
    if (grant->loan && can_borrow) what.loan->replace(*grant->loan, pages[0], pages[1]);
    if (!what.loan->is_repeat(grant->run.first)) return reply;
    if (auto refusal = skip_repeats(deadline)) return *std::move(refusal);
  }
}

std::variant<Grant, Refusal> Handle::ask_for_run(const NextRequest& request, Deadline deadline,
                                                 Instant& asked_at, Connection::Passed* passed) {
  auto reply = ask(request, deadline, asked_at, passed);
  if (auto* refusal = std::get_if<Refusal>(&reply)) {
    if (refusal->code == Code::text_only)
      return Refusal{Code::wrong_kind, refusal->message + "; use idmint_next_text"};
    if (refusal->code == Code::made_by_client) needs_no_daemon_ = true;
    return std::move(*refusal);
  }
  const std::optional<Grant> grant = read_grant(std::get<std::string>(reply));
  if (!grant || grant->run.count > request.count) return connection_.bad_reply();
  return *grant;
}

// Takes and drops IDs until the daemon is past those that the handle has had from its loans. So no other
// client gets them again either.
std::optional<Refusal> Handle::skip_repeats(Deadline deadline) {
  for (std::uint32_t count = 1; until(deadline) > 0ms;) {
    Instant asked_at{};
    auto reply = ask_for_run({.count = count, .name = name_}, deadline, asked_at);
    if (auto* refusal = std::get_if<Refusal>(&reply)) return std::move(*refusal);
    const Run run = std::get<Grant>(reply).run;
    const std::uint64_t highest = shared_->loan.highest_taken();
    if (run.last() >= highest) return std::nullopt;
    count = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(
        (highest - run.last()) / std::max<std::uint64_t>(run.stride, 1), 1, max_run_count));
  }
  return Refusal{Code::timeout, "the daemon's IDs of " + quote(name_) +
                                    " are still below those that this handle took from its lent cursor; try "
                                    "again, and look for a program that corrupts its memory"};
}

}  // namespace idmint::client
