#include "client-lib/src/handle.hpp"

#include <mutex>
#include <utility>

#include "protocol/base/printable.hpp"

namespace idmint::client {
namespace {

constexpr std::uint32_t most_serials = 64;

Instant precise_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

// Gives the caller its share of a run, and leaves the rest in a closed buffer. The share comes first,
// whatever the window, so a late reply is never wasted on the caller.
Run share_out(Run run, std::uint32_t wanted, RunBuffer& buffer, const IdStyle* style, Instant expires) {
  const std::uint32_t share = std::min(wanted, run.count);
  buffer.publish({run.at(share), run.stride, run.count - share}, style, expires);
  return {run.first, run.stride, share};
}

}  // namespace

Handle::Handle(std::string name, std::string socket, Millis timeout)
    : makes_uuid4_(name == "uuid4"),
      name_(std::move(name)),
      own_key_(split_name(name_).key),
      timeout_(timeout),
      connection_(std::move(socket)) {
  shared_->owner = this;
}

Taken Handle::take_without_waiting(const Call& call) {
  const std::unique_lock lock{shared_->lock, std::try_to_lock};
  return lock ? take_at_hand(call) : Taken{};
}

Handle::Result Handle::take(const Call& call) {
  if (makes_uuid4_ && (!call.key || call.kind != Call::Kind::text))
    return finish(call, {.count = 1}, uuid4_style());
  auto named = name_for(call);
  if (auto* refusal = std::get_if<Refusal>(&named)) return std::move(*refusal);

  const Deadline deadline = std::chrono::steady_clock::now() + timeout_;
  const std::lock_guard lock{shared_->lock};
  if (const Taken taken = take_at_hand(call)) return taken;

  // A program that asks only once would pay for a loan's pages and gain nothing.
  const bool borrows = !connection_.is_tcp() && std::exchange(shared_->has_asked, true);
  const NextRequest request{
      .name = std::get<std::string>(named),
      .op = call.kind == Call::Kind::text ? Op::next_text : Op::next,
      .abilities = {.borrows = borrows, .uses_style = true, .has_any_key = call.key.has_value()}};
  Answer answer = is_keyed(call, shared_->style) ? fetch_keyed(call, request, deadline)
                                                 : fetch_own(call, request, deadline);
  if (const auto* fetched = std::get_if<Fetched>(&answer))
    return finish(call, fetched->grant.run, fetched->style);
  if (auto* text = std::get_if<std::string>(&answer)) return std::move(*text);

  auto& refusal = std::get<Refusal>(answer);
  if (refusal.code == Code::text_only)
    return Refusal{Code::wrong_kind, refusal.message + "; use idmint_next_text"};
  if (refusal.code != Code::made_by_client) return std::move(refusal);
  makes_uuid4_ = true;
  return finish(call, {.count = 1}, uuid4_style());
}

std::variant<const IdStyle*, Refusal> Handle::style() {
  if (makes_uuid4_) return uuid4_style();
  if (const IdStyle* latest = shared_->style; latest != nullptr && gives(*latest, Call::Kind::text))
    return latest;

  const Deadline deadline = std::chrono::steady_clock::now() + timeout_;
  const std::lock_guard lock{shared_->lock};
  auto reply = ask([this](std::string& out, Millis /*left*/) { put_layout_request(out, name_); }, deadline);
  if (auto* refusal = std::get_if<Refusal>(&reply)) return std::move(*refusal);
  std::optional<LayoutReply> layout = read_layout_reply(std::get<std::string>(reply));
  if (!layout) return connection_.bad_reply();
  // Another thread may have been told it meanwhile, and a serial's from there has its period.
  const IdStyle* latest = shared_->style;
  return latest != nullptr && gives(*latest, Call::Kind::text) ? latest : adopt(std::move(layout->style));
}

std::variant<std::string, Refusal> Handle::name_for(const Call& call) const {
  if (!call.key) return name_;
  if (!own_key_.empty()) {
    return Refusal{Code::invalid, "the handle for " + quote(name_) + " has a key already; open " +
                                      quote(split_name(name_).generator) + " to use idmint_next_for"};
  }
  std::string name = name_ + ':' + std::string{*call.key};
  if (auto refusal = check_name(name)) return *std::move(refusal);
  return name;
}

Handle::Result Handle::finish(const Call& call, Run run, const IdStyle* style) const {
  if (!gives(*style, call.kind)) {
    return Refusal{Code::wrong_kind,
                   quote(name_) + (style->form == Form::integer ? " makes integers; use idmint_next"
                                                                : " makes UUIDs; use idmint_next_uuid")};
  }
  return Way{style, false, field_bits(style->field_mask, to_number(key_of(call)).value_or(0))}.finish(run);
}

Taken Handle::take_at_hand(const Call& call) {
  if (const Taken taken = take_at_once(call)) return taken;  // The thread before this one may have refilled.
  const std::optional<Way> way = way_of(call);
  if (!way || way->is_keyed) return {};

  const Instant now = precise_now();
  const std::uint32_t batch = empty_own_buffer(now);
  Fetched lent{{.window = shared_->loan.window()}, way->style, coarse_now()};
  // A small batch would save nothing, and could be wasted.
  lent.grant.run = shared_->loan.take(
      way->style, batch < BorrowedLoan::check_every ? call.count : std::max(call.count, batch));
  return lent.grant.run.count > 0 ? way->finish(keep_own(lent, call.count, now)) : Taken{};
}

// Gives the size of the next batch.
std::uint32_t Handle::empty_own_buffer(Instant now) {
  shared_->loan.shut();
  shared_->last_batch.used += shared_->loan.count_direct_takes() - shared_->buffer.close();
  return shared_->last_batch.next_size(now);
}

Run Handle::keep_own(const Fetched& fetched, std::uint32_t wanted, Instant now) {
  const Grant& grant = fetched.grant;
  shared_->last_batch = {grant.run.count, now, grant.window};
  if (wanted >= grant.run.count) shared_->loan.open();
  return share_out(grant.run, wanted, shared_->buffer, fetched.style, fetched.asked_at + grant.window);
}

// What is left of a batch is wasted, and people see a serial's gaps. Of a daemon's own texts, only one is
// used.
std::uint32_t Handle::most_to_fetch(const Call& call) const {
  const IdStyle* style = shared_->style;
  if (style == nullptr || !gives(*style, call.kind)) return 1;
  return style->text == IdStyle::Text::serial ? most_serials : max_run_count;
}

// These two give the caller's share of what they fetch. A reply may show that the call was to go the other
// way, as a handle's first can, and then the rest is dropped.
Handle::Answer Handle::fetch_own(const Call& call, NextRequest request, Deadline deadline) {
  const Instant now = precise_now();
  request.count = std::max(call.count, std::min(empty_own_buffer(now), most_to_fetch(call)));
  shared_->last_batch = {};
  while (true) {
    Answer answer = ask_for_run(request, deadline);
    auto* fetched = std::get_if<Fetched>(&answer);
    if (fetched == nullptr) return answer;
    Run& run = fetched->grant.run;
    if (is_keyed(call, fetched->style)) {
      run.count = std::min(run.count, call.count);
      return answer;
    }
    if (!shared_->loan.is_own_repeat(run.first)) {
      shared_->loan.set_own_style(fetched->style);
      // A caller that wanted another kind leaves all of it in the buffer.
      run = keep_own(*fetched, gives(*fetched->style, call.kind) ? call.count : 0, now);
      return answer;
    }
    if (auto refusal = skip_past(shared_->loan.highest(), request, deadline)) return *std::move(refusal);
  }
}

// A key has a place or a buffer, and never both. With a place it fetches no more than the caller wants, so
// other threads may go on taking from there meanwhile.
Handle::Answer Handle::fetch_keyed(const Call& call, NextRequest request, Deadline deadline) {
  const PackedKey key{key_of(call)};
  KeyBuffers::Slot unshared{};  // It asks for no more than the caller wants, so nothing is left in it.
  KeyBuffers::Slot& shared = key_buffers_.get().slot_for(key);
  KeyBuffers::Slot& slot = shared.claim(key, coarse_now()) ? shared : unshared;
  const Instant now = precise_now();
  slot.last_batch.used -= slot.buffer.close();
  request.count =
      std::max(call.count, std::min(std::exchange(slot.last_batch, {}).next_size(now), most_to_fetch(call)));

  KeyPlaces& places = key_places_.get();
  const auto known = places.find(key);
  const std::uint64_t highest = known ? known->highest() : 0;
  while (true) {
    Answer answer = ask_for_run(request, deadline);
    auto* fetched = std::get_if<Fetched>(&answer);
    if (fetched == nullptr) return answer;
    auto& [grant, style, asked_at] = *fetched;
    // A serial's counts may start again with a new style.
    if (known && known->style() == style && places.is_repeat(*known, grant.run.first, highest)) {
      if (auto refusal = skip_past(highest, request, deadline)) return *std::move(refusal);
      continue;
    }

    if (!is_keyed(call, style)) grant.run.count = std::min(grant.run.count, call.count);
    const bool has_place = shared_->loan.has_place(grant.place);
    if (has_place && grant.run.count <= call.count) {
      places.remember(key, grant.place, style, grant.run);
      return answer;
    }
    if (known) known->forget_place();
    // If it could have a place, then this batch is its last.
    slot.last_batch = {grant.run.count, now, has_place ? 0ms : grant.window};
    grant.run = share_out(grant.run, call.count, slot.buffer, style, asked_at + grant.window);
    return answer;
  }
}

// Takes and drops IDs until the daemon is past those that the handle has had from its loans. So no other
// client gets them again either.
std::optional<Refusal> Handle::skip_past(std::uint64_t highest, NextRequest request, Deadline deadline) {
  request.abilities.borrows = false;
  for (request.count = 1; until(deadline) > 0ms;) {
    Answer answer = ask_for_run(request, deadline);
    if (auto* refusal = std::get_if<Refusal>(&answer)) return std::move(*refusal);
    const auto* dropped = std::get_if<Fetched>(&answer);
    if (dropped == nullptr || dropped->grant.run.last() >= highest) return std::nullopt;
    const Run run = dropped->grant.run;
    request.count = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(
        (highest - run.last()) / std::max<std::uint64_t>(run.stride, 1), 1, max_run_count));
  }
  return Refusal{Code::timeout, "the daemon's IDs of " + quote(request.name) +
                                    " are still below those that this handle took from its lent cursor; try "
                                    "again, and look for a program that corrupts its memory"};
}

Handle::Answer Handle::ask_for_run(NextRequest request, Deadline deadline) {
  Instant asked_at{};
  Connection::Passed pages;
  auto reply = ask(
      [&](std::string& out, Millis left) {
        asked_at = coarse_now();
        request.timeout = left;
        put_request(out, request);
      },
      deadline, request.abilities.borrows ? &pages : nullptr);
  if (auto* refusal = std::get_if<Refusal>(&reply)) return std::move(*refusal);

  const std::string& body = std::get<std::string>(reply);
  auto texts = request.op == Op::next_text ? read_text_grant(body) : std::nullopt;
  if (texts && texts->texts.size() <= request.count) return std::move(texts->texts.front());
  std::optional<StyledGrant> styled = read_styled_grant(body, request.op);
  if (!styled || styled->grant.run.count > request.count) return connection_.bad_reply();
  Grant& grant = styled->grant;
  if (grant.loan && request.abilities.borrows) shared_->loan.replace(*grant.loan, pages[0], pages[1]);
  grant.run.first &= ~styled->style.field_mask;
  return Fetched{grant, adopt(std::move(styled->style)), asked_at};
}

std::variant<std::string, Refusal> Handle::ask(const Connection::Request& request, Deadline deadline,
                                               Connection::Passed* passed) {
  if (!std::exchange(shared_->owns_connection, true)) connection_.close_if_still_ours();
  return connection_.exchange(request, deadline, Connection::IfAbsent::keep_trying, passed);
}

// Makes it the latest.
const IdStyle* Handle::adopt(IdStyle&& told) {
  const IdStyle* style = styles_.keep(std::move(told));
  if (shared_->style.exchange(style) == style) return style;
  const bool is_plain = style->field_mask == 0 && style->text != IdStyle::Text::serial;
  for (const Form form : {Form::integer, Form::uuid7})
    shared_->plain_styles.at(static_cast<std::size_t>(form)) =
        is_plain && style->form == form ? style : nullptr;
  return style;
}

}  // namespace idmint::client
