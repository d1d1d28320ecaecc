#include "client-lib/src/fetch.hpp"

#include <utility>

namespace idmint::client {

Fetch::Fetch(Supply& supply, const Call& call, bool can_borrow)
    : supply_(supply),
      name_(call.key ? supply.name() + ':' + std::string{*call.key} : supply.name()),
      call_{call.kind, call.key ? std::optional{split_name(name_).key} : std::nullopt, call.count},
      key_(supply.key_of(call)),
      // A program that asks only once would pay for a loan's pages and gain nothing.
      borrows_(can_borrow && std::exchange(supply.stock_.has_asked, true)),
      began_keyed_(Supply::is_keyed(call, supply.latest_style())),
      turn_(supply.next_turn()) {
  count_ = std::max(call.count, std::min(empty_buffer(began_keyed_), most_to_fetch()));
  if (!began_keyed_) {
    supply.stock_.awaits_own_batch = true;
    highest_ = supply.stock_.loan.highest();
  } else if (const auto known = supply.key_places_.get().find(key_)) {
    highest_ = known->highest();
    style_of_highest_ = known->style();
  }
}

void Fetch::write_request(std::string& out, Millis left) {
  asked_at_ = coarse_now();
  const Abilities abilities{.borrows = borrows(), .uses_style = true, .has_any_key = call_.key.has_value()};
  put_request(out,
              {.count = count_to_ask(), .timeout = left, .name = name_, .op = op(), .abilities = abilities});
}

Fetch::Outcome Fetch::take_reply(std::string_view body, const PassedPair& pages, bool is_real) {
  if (is_real) supply_.leave_development();
  auto texts = op() == Op::next_text ? read_text_grant(body) : std::nullopt;
  if (texts && texts->texts.size() <= count_to_ask()) {
    if (!end_turn()) empty_buffer(began_keyed_);
    return std::move(texts->texts.front());
  }
  std::optional<StyledGrant> styled = read_styled_grant(body, op());
  if (!styled || styled->grant.run.count > count_to_ask()) return BadReply{};

  const Grant& grant = styled->grant;
  BorrowedLoan& loan = supply_.stock_.loan;
  const bool brings_loan = grant.loan && borrows();
  if (brings_loan) loan.replace(*grant.loan, pages[0], pages[1]);
  Batch batch{grant.run, supply_.adopt(std::move(styled->style)), grant.window, asked_at_};
  batch.run.first &= ~batch.style->field_mask;

  const bool is_keyed = Supply::is_keyed(call_, batch.style);
  if (to_skip_ > 0 || is_repeat(batch, is_keyed)) {
    skip(batch.run);
    return AskAgain{};
  }

  // A caller that wanted another kind has no share.
  const std::uint32_t wanted = gives(*batch.style, call_.kind) ? call_.count : 0;
  const bool was_alone = end_turn();
  // The reply may also show that the call was to go the other way, as a handle's first can.
  if (!was_alone || is_keyed != began_keyed_) {
    empty_buffer(is_keyed);
    batch.run.count = std::min(batch.run.count, wanted);
  }
  if (is_keyed) return Taken{keep_keyed(batch, grant.place, wanted), batch.style};

  // Otherwise the loan may be a later one than this reply, and have another style.
  if (was_alone || brings_loan) loan.set_own_style(batch.style);
  const std::uint64_t field =
      field_bits(batch.style->field_mask, to_number(supply_.key_of(call_)).value_or(0));
  return Supply::Way{batch.style, false, field}.finish(supply_.keep_own(batch, wanted, began_at_));
}

// Says whether no other fetch has begun or ended since this one began.
bool Fetch::end_turn() {
  const bool was_alone = supply_.stock_.turn == turn_;
  supply_.next_turn();
  return was_alone;
}

// What is left of a batch is wasted, and people see a serial's gaps. Of a daemon's own texts, only one is
// used.
std::uint32_t Fetch::most_to_fetch() const {
  constexpr std::uint32_t most_serials = 64;
  const IdStyle* style = supply_.latest_style();
  if (style == nullptr || !gives(*style, call_.kind)) return 1;
  return style->text == IdStyle::Text::serial ? most_serials : max_run_count;
}

// Gives the size of the next batch. If no reply comes, batches start again at one ID.
std::uint32_t Fetch::empty_buffer(bool is_keyed) {
  if (!is_keyed) {
    supply_.empty_own_buffer(began_at_);
    return std::exchange(supply_.stock_.last_batch, {}).next_size(began_at_);
  }
  KeyBuffers::Slot& of_key = slot();
  of_key.last_batch.used -= of_key.buffer.close();
  return std::exchange(of_key.last_batch, {}).next_size(began_at_);
}

KeyBuffers::Slot& Fetch::slot() {
  KeyBuffers::Slot& shared = supply_.key_buffers_.get().slot_for(key_);
  return shared.claim(key_, coarse_now()) ? shared : unshared_;
}

bool Fetch::is_repeat(const Batch& batch, bool is_keyed) {
  if (is_keyed != began_keyed_) return false;
  if (!is_keyed) return supply_.stock_.loan.is_own_repeat(batch.run.first, highest_);
  KeyPlaces& places = supply_.key_places_.get();
  const auto known = places.find(key_);
  // A serial's counts may start again with a new style.
  return known && style_of_highest_ == batch.style && places.is_repeat(*known, batch.run.first, highest_);
}

// IDs are taken and dropped until the daemon is past those that came from loans. So no other client gets them
// again either.
void Fetch::skip(const Run& dropped) {
  const std::uint64_t behind = highest_ - std::min(dropped.last(), highest_);
  to_skip_ = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(
      behind / std::max<std::uint64_t>(dropped.stride, 1), behind > 0 ? 1 : 0, max_run_count));
}

// A key has a place or a buffer, and never both. With a place it fetches no more than the caller wants, so
// other threads may go on taking from there meanwhile.
Run Fetch::keep_keyed(const Batch& batch, PlaceNote place, std::uint32_t wanted) {
  KeyPlaces& places = supply_.key_places_.get();
  const bool has_place = supply_.stock_.loan.has_place(place);
  if (has_place && batch.run.count > 0 && batch.run.count <= wanted) {
    places.remember(key_, place, batch.style, batch.run);
    return batch.run;
  }
  if (const auto known = places.find(key_)) known->forget_place();
  KeyBuffers::Slot& of_key = slot();
  // If it could have a place, then this batch is its last.
  of_key.last_batch = {batch.run.count, began_at_, has_place ? 0ms : batch.window};
  return batch.share_out(wanted, of_key.buffer);
}

}  // namespace idmint::client
