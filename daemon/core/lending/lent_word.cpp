#include "daemon/core/lending/lent_word.hpp"

#include <utility>

#include "protocol/base/assert.hpp"

namespace idmint::core {

LentWord::LentWord(LoanContext& context, loan::Word& word, loan::Limits& limits, std::string name)
    : context_(context), word_(word), limits_(limits), name_(std::move(name)) {}

LentWord::LentWord(LoanContext& context, loan::Word& word, loan::Place& place)
    : context_(context), word_(word), limits_(place.limits), place_(&place), bias_(context.random()) {}

void LentWord::recall() {
  if (!is_open()) return;
  catch_up_with(word_.exchange(loan::busy));
  offer_.reset();
}

void LentWord::close() {
  recall();
  limits_.count_limit = 0;  // so borrowers stop even if one of them overwrites the word
  word_ = loan::closed;
}

void LentWord::reopen() {
  IDMINT_ASSERT(!is_open());
  const std::optional<Offer> offer = find_offer();
  if (!offer) return close();
  const std::uint64_t cursor =
      context_.shape.word(static_cast<std::uint64_t>(offer->next.tick), offer->next.count);
  if (place_ != nullptr) {
    const std::uint64_t last_word = cursor_ + bias_;
    bias_ = last_word + 1 - cursor;
    place_->bias.store(bias_, std::memory_order_release);
    if (tenancy() == 0 || is_of_another_period(*offer)) place_->tenancy = context_.random() | 1U;
  } else {
    IDMINT_ASSERT(cursor > cursor_);
  }
  cursor_ = cursor;
  limits_.floor.store(cursor, std::memory_order_release);
  limits_.node_bits.store(offer->node_bits, std::memory_order_release);
  write_limits(*offer);
  word_.store(cursor + bias_, std::memory_order_release);
}

bool LentWord::catch_up() { return is_open() && catch_up_with(word_); }

void LentWord::renew() {
  if (!is_open()) return;
  const std::optional<Offer> offer = find_offer();
  // An offer that starts at another count is of another segment, and the values in between are other hosts'.
  const bool extends = offer && offer->next.count == context_.shape.count_of(cursor_) &&
                       !is_of_another_period(*offer) && offer->node_bits == offer_->node_bits &&
                       offer->limit.tick >= offer_->limit.tick && offer->limit.count >= offer_->limit.count;
  extends ? write_limits(*offer) : close();
}

void LentWord::rename(std::string name) {
  IDMINT_ASSERT(place_ != nullptr);
  close();
  place_->tenancy = 0;
  name_ = std::move(name);
}

std::optional<Offer> LentWord::find_offer() const {
  return context_.is_spoiled ? std::nullopt : context_.source.offer(name_);
}

bool LentWord::is_of_another_period(const Offer& offer) const {
  const loan::Shape& shape = context_.shape;
  return shape.tick_ms == 0 && static_cast<std::uint64_t>(offer.next.tick) != shape.tick_of(cursor_);
}

void LentWord::write_limits(const Offer& offer) {
  offer_ = offer;
  limits_.tick_limit.store(static_cast<std::uint64_t>(offer.limit.tick), std::memory_order_release);
  limits_.count_limit.store(offer.limit.count, std::memory_order_release);
}

bool LentWord::catch_up_with(std::uint64_t word) {
  const std::uint64_t cursor = word - bias_;
  if (cursor == cursor_ || is_spoiled_) return false;
  if (!is_within_limits(cursor)) {
    context_.is_spoiled = is_spoiled_ = true;
    context_.source.skip_past(name_, {offer_->limit.tick - 1, offer_->limit.count - 1});
    return false;
  }

  const loan::Shape& shape = context_.shape;
  const std::uint64_t last = cursor - shape.increment;
  context_.source.skip_past(name_, {static_cast<Tick>(shape.tick_of(last)), shape.count_of(last)});
  const std::uint64_t moved = cursor - std::exchange(cursor_, cursor);
  context_.most_taken += shape.counts_each_tick ? moved : shape.count_of(moved) / shape.increment;
  if (!shape.counts_each_tick && shape.count_of(last) > context_.highest_count) {
    context_.highest_count = shape.count_of(last);
    context_.highest_name = name_;
  }
  return true;
}

// Whether borrowers that kept to the limits could have moved the cursor there.
bool LentWord::is_within_limits(std::uint64_t cursor) const {
  const loan::Shape& shape = context_.shape;
  if (cursor < cursor_ || cursor - cursor_ < shape.increment) return false;
  const std::uint64_t last = cursor - shape.increment;
  if (shape.tick_of(last) >= static_cast<std::uint64_t>(offer_->limit.tick)) return false;
  if (shape.counts_each_tick) return true;
  const std::uint64_t first = shape.count_of(cursor_);
  const std::uint64_t count = shape.count_of(last);
  return count >= first && count < offer_->limit.count && (count - first) % shape.increment == 0;
}

}  // namespace idmint::core
