#include "tests/simulation/malicious_borrower.hpp"

#include "tests/support/cat.hpp"

namespace idmint::sim {

MaliciousBorrower::MaliciousBorrower(World& world, Host& host, std::string name)
    : world_(world), host_(host), name_(std::move(name)) {
  world_.after(0ms, [this] { borrow(); });
  world_.after(0ms, [this] { overwrite(); });
}

// It comes back as another user each time, since one that is caught is barred.
void MaliciousBorrower::borrow() {
  if (!world_.faults_on) return;
  world_.leave(host_, client_);
  client_ = world_.new_client(cat("malicious ", had_.size()));
  world_.ask(host_, client_, core::Next{.name = name_, .abilities = {true, true, world_.dice.one_in(2)}},
             [this](const auto& reply) {
               const Grant* grant = reply ? std::get_if<Grant>(&*reply) : nullptr;
               if (auto pages = grant != nullptr && grant->loan
                                    ? host_.machine.pages->find(grant->loan->pages)
                                    : nullptr)
                 had_.push_back(std::move(pages));
               world_.after(world_.dice.between(0ms, 3s), [this] { borrow(); });
             });
}

void MaliciousBorrower::overwrite() {
  if (!world_.faults_on) return;
  Dice& dice = world_.dice;
  if (!had_.empty()) {
    LentPages& pages = *(dice.one_in(4) ? had_[dice.below(had_.size())] : had_.back());
    const std::size_t index = dice.below(pages.places.size());
    const loan::Place& place = pages.places.at(index);
    const bool is_of_place = place.tenancy != 0 && !dice.one_in(4);
    loan::Word& word = is_of_place ? pages.words.at(index) : pages.cursor.word;
    const std::uint64_t bias = is_of_place ? place.bias.load() : 0;
    word = any_cursor(pages.terms.shape, is_of_place ? place.limits : pages.terms.limits, word - bias) + bias;
    pages.cursor.taken_by.at(dice.below(2)) = dice.any() >> dice.below(64);
    if (pages.terms.lender != 0) {
      world_.note(host_, "a malicious borrower writes ", word.load(), " over the cursor of ", name_);
      world_.checker.allow_gap(host_);
      ++world_.checker.overwrites;
    }
  }
  world_.after(dice.between(0ms, 400ms), [this] { overwrite(); });
}

// Most are near the edges of the terms, where a mistake of the daemon's would be.
std::uint64_t MaliciousBorrower::any_cursor(const loan::Shape& shape, const loan::Limits& limits,
                                            std::uint64_t cursor) const {
  Dice& dice = world_.dice;
  const auto near = dice.pick<std::uint64_t>(
      {cursor, cursor + shape.increment, cursor + shape.increment, limits.floor,
       shape.word(limits.tick_limit, 0), shape.word(limits.tick_limit - 1, limits.count_limit),
       shape.word(limits.tick_limit - 1, shape.count_of(cursor)), loan::closed, dice.any()});
  return near + (dice.one_in(2) ? 0 : dice.below(7) - 3);
}

}  // namespace idmint::sim
