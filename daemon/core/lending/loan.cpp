#include "daemon/core/lending/loan.hpp"

#include <algorithm>
#include <utility>

namespace idmint::core {

Loan::Loan(std::unique_ptr<Pages> pages, LoanContext context, std::string name, UnixMs wall)
    : pages_(std::move(pages)),
      context_(std::move(context)),
      own_(context_, pages_->cursor().word, pages_->terms().limits, std::move(name)) {
  pages_->terms().shape = context_.shape;
  pages_->terms().written_at_ms = wall.time_since_epoch().count();
}

Loan::~Loan() { pages_->terms().lender = 0; }

LentWord* Loan::placed_word(const std::string& name) {
  const auto found = index_of_.find(name);
  return found != index_of_.end() ? &places_[found->second].word : nullptr;
}

PlaceNote Loan::place(const std::string& name, BootMs now) {
  auto found = index_of_.find(name);
  if (found == index_of_.end()) {
    const std::optional<std::size_t> index = context_.source.offer(name) ? find_room(now) : std::nullopt;
    if (!index) return {};
    LentWord& word = places_[*index].word;
    index_of_.erase(word.name());
    word.rename(name);
    word.reopen();
    found = index_of_.emplace(word.name(), *index).first;
  }
  Placed& placed = places_[found->second];
  placed.used_at = now;
  return placed.word.is_open() ? PlaceNote{static_cast<std::uint16_t>(found->second), placed.word.tenancy()}
                               : PlaceNote{};
}

// Busy keys keep their places. If they took turns, then none would be there when it was next wanted.
std::optional<std::size_t> Loan::find_room(BootMs now) {
  if (const std::size_t index = places_.size(); index < pages_->places().size()) {
    places_.push_back({LentWord{context_, pages_->words()[index], pages_->places()[index]}, now});
    return index;
  }
  constexpr int most_looked_at = 8;
  for (int looked_at = 0; looked_at < most_looked_at; ++looked_at) {
    const std::size_t index = next_to_yield_++ % places_.size();
    if (now >= places_[index].used_at + place_yields_after) return index;
  }
  return std::nullopt;
}

void Loan::take_place_from(const std::string& name) {
  if (const auto place = index_of_.extract(name)) places_[place.mapped()].word.rename({});
}

void Loan::catch_up(BootMs now) {
  own_.catch_up();
  for (Placed& placed : places_)
    if (placed.word.catch_up()) placed.used_at = now;
}

// The time comes last, as it lets borrowers go on with every word that is open.
void Loan::renew(Now now) {
  catch_up(now.boot);
  own_.renew();
  for (Placed& placed : places_) placed.word.renew();
  pages_->terms().written_at_ms = now.wall.time_since_epoch().count();
}

void Loan::close() {
  own_.close();
  for (Placed& placed : places_) placed.word.close();
}

bool Loan::is_open() const {
  return own_.is_open() || std::ranges::any_of(places_, &LentWord::is_open, &Placed::word);
}

loan::Shape shape_of(const config::Generator& generator, Millis max_lead, std::uint64_t seed) {
  const config::TypeTraits& traits = generator.traits();
  loan::Shape shape{.increment = traits.has_counter() ? generator.progression.increment : 1,
                    .form = traits.form};
  if (traits.is_serial()) shape.count_bits = shape.tick_shift = Serial::count_bits;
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
