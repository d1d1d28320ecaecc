#include "client-lib/src/supply.hpp"

#include <utility>

namespace idmint::client {

// The share comes first, whatever the window, so a late reply is never wasted on the caller.
Run Supply::Batch::share_out(std::uint32_t wanted, RunBuffer& buffer) const {
  const std::uint32_t share = std::min(wanted, run.count);
  buffer.publish({run.at(share), run.stride, run.count - share}, style, asked_at + window);
  return {run.first, run.stride, share};
}

Taken Supply::take_at_hand(const Call& call) {
  if (const Taken taken = take_at_once(call)) return taken;  // The caller before this one may have refilled.
  const std::optional<Way> way = way_of(call);
  if (!way || way->is_keyed || stock_.awaits_own_batch) return {};

  const Instant now = precise_now();
  const std::uint32_t size = empty_own_buffer(now);
  Batch batch{{}, way->style, stock_.loan.window(), coarse_now()};
  // A small batch would save nothing, and could be wasted.
  batch.run = stock_.loan.take(way->style,
                               size < BorrowedLoan::check_every ? call.count : std::max(call.count, size));
  return batch.run.count > 0 ? way->finish(keep_own(batch, call.count, now)) : Taken{};
}

const IdStyle* Supply::adopt(IdStyle&& told) {
  const IdStyle* style = styles_.keep(std::move(told));
  if (stock_.style.exchange(style) == style) return style;
  const bool is_plain = style->field_mask == 0 && style->text != IdStyle::Text::serial;
  for (const Form form : {Form::integer, Form::uuid7})
    stock_.plain_styles.at(static_cast<std::size_t>(form)) =
        is_plain && style->form == form ? style : nullptr;
  return style;
}

// A development daemon may still be running, and its loan open, when the first real one answers. What came
// from it has a style that no later call will have in hand.
void Supply::leave_development() {
  if (std::exchange(has_had_real_ids_, true)) return;
  styles_.start_again();
  stock_.loan.give_up_own_word();
}

std::uint32_t Supply::empty_own_buffer(Instant now) {
  stock_.loan.shut();
  stock_.last_batch.used += stock_.loan.count_direct_takes() - stock_.buffer.close();
  return stock_.last_batch.next_size(now);
}

Run Supply::keep_own(const Batch& batch, std::uint32_t wanted, Instant now) {
  stock_.awaits_own_batch = false;
  stock_.last_batch = {batch.run.count, now, batch.window};
  if (wanted >= batch.run.count) stock_.loan.open();
  return batch.share_out(wanted, stock_.buffer);
}

}  // namespace idmint::client
