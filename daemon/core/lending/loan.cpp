#include "daemon/core/lending/loan.hpp"

#include <utility>

namespace idmint::core {

Loan::Loan(std::unique_ptr<Pages> pages, const loan::Shape& shape, Source& source, std::string name)
    : pages_(std::move(pages)), shape_(shape), source_(source), name_(std::move(name)) {
  pages_->terms().shape = shape_;
}

Loan::~Loan() { pages_->terms().lender = 0; }

void Loan::recall() {
  if (!is_open()) return;
  catch_up(pages_->cursor().word.exchange(loan::busy));
  offer_.reset();
}

void Loan::close() {
  recall();
  pages_->terms().written_at_ms = 0;  // so borrowers stop even if one of them overwrites the word
  pages_->cursor().word = loan::closed;
}

void Loan::reopen(UnixMs wall) {
  IDMINT_ASSERT(!is_open());
  const std::optional<Offer> offer = spoiled_ ? std::nullopt : source_.offer(name_);
  if (!offer) return close();
  const std::uint64_t word = shape_.word(static_cast<std::uint64_t>(offer->next.tick), offer->next.count);
  IDMINT_ASSERT(word > highest_word_);
  highest_word_ = word;
  pages_->terms().floor.store(word, std::memory_order_release);
  pages_->terms().node_bits.store(offer->node_bits, std::memory_order_release);
  write_terms(*offer, wall);
  pages_->cursor().word.store(word, std::memory_order_release);
}

void Loan::review(UnixMs wall) {
  if (!is_open()) return;
  catch_up(pages_->cursor().word);
  const std::optional<Offer> offer = spoiled_ ? std::nullopt : source_.offer(name_);
  // An offer that starts at another count is of another segment, and the values in between are other hosts'.
  const bool extends = offer && offer->next.count == shape_.count_of(highest_word_) &&
                       offer->node_bits == offer_->node_bits && offer->limit.tick >= offer_->limit.tick &&
                       offer->limit.count >= offer_->limit.count;
  extends ? write_terms(*offer, wall) : close();
}

void Loan::write_terms(const Offer& offer, UnixMs wall) {
  offer_ = offer;
  loan::Terms& terms = pages_->terms();
  terms.tick_limit.store(static_cast<std::uint64_t>(offer.limit.tick), std::memory_order_release);
  terms.count_limit.store(offer.limit.count, std::memory_order_release);
  terms.written_at_ms.store(wall.time_since_epoch().count(), std::memory_order_release);
}

void Loan::catch_up(std::uint64_t word) {
  if (word == highest_word_ || spoiled_) return;
  spoiled_ = !is_within_terms(word);
  if (spoiled_) return source_.skip_past(name_, {offer_->limit.tick - 1, offer_->limit.count - 1});

  const std::uint64_t last = word - shape_.increment;
  last_taken_ = {static_cast<Tick>(shape_.tick_of(last)), shape_.count_of(last)};
  source_.skip_past(name_, last_taken_);
  const std::uint64_t moved = word - std::exchange(highest_word_, word);
  most_taken_ += shape_.counts_each_tick ? moved : shape_.count_of(moved) / shape_.increment;
}

// Whether borrowers that kept to the terms could have moved the word there.
bool Loan::is_within_terms(std::uint64_t word) const {
  if (word < highest_word_ || word - highest_word_ < shape_.increment) return false;
  const std::uint64_t last = word - shape_.increment;
  if (shape_.tick_of(last) >= static_cast<std::uint64_t>(offer_->limit.tick)) return false;
  if (shape_.counts_each_tick) return true;
  const std::uint64_t first = shape_.count_of(highest_word_);
  const std::uint64_t count = shape_.count_of(last);
  return count >= first && count < offer_->limit.count && (count - first) % shape_.increment == 0;
}

loan::Shape shape_of(const config::Generator& generator, Millis max_lead, std::uint64_t seed) {
  const config::TypeTraits& traits = generator.traits();
  loan::Shape shape{.increment = traits.has_counter() ? generator.progression.increment : 1,
                    .form = traits.form};
  if (!traits.has_timestamp()) return shape;
  const Layout& layout = generator.layout;
  shape.epoch_ms = layout.epoch().time_since_epoch().count();
  shape.tick_ms = layout.tick().count();
  shape.max_lead_ms = max_lead.count();
  shape.seed = seed;
  shape.count_bits = static_cast<std::uint8_t>(layout.sequence().bits);
  shape.tick_shift = static_cast<std::uint8_t>(layout.time().shift);
  shape.count_shift = static_cast<std::uint8_t>(layout.sequence().shift);
  shape.counts_each_tick = !traits.has_counter();
  return shape;
}

}  // namespace idmint::core
