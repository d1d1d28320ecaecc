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
  world_.ask(host_, client_, core::Next{.name = name_, .can_borrow = true}, [this](const auto& reply) {
    const Grant* grant = reply ? std::get_if<Grant>(&*reply) : nullptr;
    if (auto pages =
            grant != nullptr && grant->loan ? host_.machine.pages->find(grant->loan->pages) : nullptr)
      had_.push_back(std::move(pages));
    world_.after(world_.dice.between(0ms, 3s), [this] { borrow(); });
  });
}

void MaliciousBorrower::overwrite() {
  if (!world_.faults_on) return;
  Dice& dice = world_.dice;
  if (!had_.empty()) {
    LentPages& pages = *(dice.one_in(4) ? had_[dice.below(had_.size())] : had_.back());
    pages.cursor.word = any_word(pages);
    pages.cursor.taken_by.at(dice.below(2)) = dice.any() >> dice.below(64);
    if (pages.terms.lender != 0) {
      world_.note(host_, "a malicious borrower writes ", pages.cursor.word.load(), " over the cursor of ",
                  name_);
      world_.checker.allow_gap(host_);
      ++world_.checker.overwrites;
    }
  }
  world_.after(dice.between(0ms, 400ms), [this] { overwrite(); });
}

// Most are near the edges of the terms, where a mistake of the daemon's would be.
std::uint64_t MaliciousBorrower::any_word(const LentPages& pages) const {
  Dice& dice = world_.dice;
  const loan::Terms& terms = pages.terms;
  const std::uint64_t word = pages.cursor.word;
  const auto near = dice.pick<std::uint64_t>(
      {word, word + terms.shape.increment, word + terms.shape.increment, terms.floor,
       terms.shape.word(terms.tick_limit, 0), terms.shape.word(terms.tick_limit - 1, terms.count_limit),
       terms.shape.word(terms.tick_limit - 1, terms.shape.count_of(word)), loan::closed, dice.any()});
  return near + (dice.one_in(2) ? 0 : dice.below(7) - 3);
}

}  // namespace idmint::sim
