#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/core/lending/pages.hpp"
#include "protocol/wire/frame.hpp"

namespace idmint::sim {

// A loan's memory, which a borrower keeps for as long as it likes.
struct LentPages {
  static constexpr std::size_t most_places = 2;

  loan::Terms terms;
  loan::Cursor cursor;
  std::array<loan::Place, most_places> places;
  std::array<loan::Word, most_places> words;
};

class FakePages final : public core::PageMaker {
 public:
  std::unique_ptr<core::Pages> make_pages() override {
    std::erase_if(made_, [](const auto& entry) { return entry.second.expired(); });
    const auto memory = std::make_shared<LentPages>();
    memory->terms.lender = 1;
    made_[++last_number_] = memory;
    return std::make_unique<Held>(last_number_, memory, places);
  }

  // Null if nobody has them any more.
  [[nodiscard]] std::shared_ptr<LentPages> find(std::uint64_t number) const {
    const auto found = made_.find(number);
    return found != made_.end() ? found->second.lock() : nullptr;
  }

  std::size_t places = LentPages::most_places;  // So few, that keys often lose theirs.

 private:
  class Held final : public core::Pages {
   public:
    Held(std::uint64_t number, std::shared_ptr<LentPages> memory, std::size_t places)
        : number_(number), memory_(std::move(memory)), places_(places) {}

    [[nodiscard]] std::uint64_t number() const override { return number_; }
    [[nodiscard]] loan::Terms& terms() override { return memory_->terms; }
    [[nodiscard]] loan::Cursor& cursor() override { return memory_->cursor; }
    [[nodiscard]] std::span<loan::Place> places() override { return {memory_->places.data(), places_}; }
    [[nodiscard]] std::span<loan::Word> words() override { return {memory_->words.data(), places_}; }

   private:
    std::uint64_t number_;
    std::shared_ptr<LentPages> memory_;
    std::size_t places_;
  };

  std::map<std::uint64_t, std::weak_ptr<LentPages>> made_;
  std::uint64_t last_number_ = 0;
};

// One call of the library's loan::take(), which can be suspended before any read and before its swap. It goes
// on by running again from the start, and is given again what it had read.
class SuspendableTake {
 public:
  static constexpr std::size_t to_the_end = SIZE_MAX;

  // With no tenancy in `place`, it takes from the loan's own word. It takes nothing up to `highest`.
  SuspendableTake(std::shared_ptr<LentPages> pages, std::uint16_t borrower_index, std::uint32_t wanted,
                  PlaceNote place = {}, std::uint64_t highest = 0)
      : pages_(std::move(pages)),
        borrower_index_(borrower_index),
        wanted_(wanted),
        place_(place),
        highest_(highest) {}

  [[nodiscard]] bool is_of_a_place() const { return place_.tenancy != 0; }
  [[nodiscard]] bool has_lost_its_place() const {
    return is_of_a_place() && pages_->places.at(place_.index).tenancy != place_.tenancy;
  }
  [[nodiscard]] std::size_t steps_before_swap() const { return is_of_a_place() ? 10 : 8; }

  // Gives nothing if it has been suspended again, and an empty run if the daemon must be asked.
  std::optional<Run> go_on(UnixMs wall, std::size_t steps = to_the_end) {
    wall_ = wall;
    steps_left_ = steps;
    replayed_ = 0;
    is_suspended_ = false;
    const loan::BorrowedWord lent = is_of_a_place()
                                        ? loan::BorrowedWord{pages_->terms, pages_->words.at(place_.index),
                                                             &pages_->places.at(place_.index), place_.tenancy}
                                        : loan::BorrowedWord{pages_->terms, pages_->cursor.word};
    const Run run = loan::take(lent, wanted_, *this);
    pages_->cursor.taken_by.at(borrower_index_) += run.count;
    return is_suspended_ ? std::nullopt : std::optional{run};
  }

  [[nodiscard]] UnixMs time_read() const { return UnixMs{Millis{seen_.front()}}; }

  // These are for loan::take().
  std::int64_t now_ms(bool /*precise*/) { return step(wall_.time_since_epoch().count()); }
  template <typename Value>
  Value read(const std::atomic<Value>& shared) {
    return step(shared.load());
  }
  [[nodiscard]] std::uint64_t highest() const { return highest_; }
  bool may_take() { return step(true) && !is_suspended_; }

 private:
  template <typename Value>
  Value step(Value present) {
    if (replayed_ < seen_.size()) return static_cast<Value>(seen_[replayed_++]);
    is_suspended_ = is_suspended_ || steps_left_-- == 0;
    if (is_suspended_) return Value{};  // which soon ends this run of it
    seen_.push_back(static_cast<std::uint64_t>(present));
    ++replayed_;
    return present;
  }

  std::shared_ptr<LentPages> pages_;
  std::uint16_t borrower_index_;
  std::uint32_t wanted_;
  PlaceNote place_;
  std::uint64_t highest_;
  std::vector<std::uint64_t> seen_;
  UnixMs wall_;
  std::size_t steps_left_ = 0;
  std::size_t replayed_ = 0;
  bool is_suspended_ = false;
};

}  // namespace idmint::sim
