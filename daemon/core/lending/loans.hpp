#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/core/generators/registry.hpp"
#include "daemon/core/lending/loan.hpp"

namespace idmint::core {

// Decides who borrows which cursor and for how long, and counts what they take. LentWord keeps the IDs
// unique.
//
// A cursor has one loan at a time, and that has one holder: a user, or with `lend: group` everyone. Each of
// the holder's connections that asks becomes a borrower. The loan ends when they have all gone or are idle,
// and a later one gets new pages.
//
// A generator's loan also lends its keys, to handles that name a key in each call, and a serial is only lent
// in that way. A handle that was opened for one key gets a loan just for it, and the key then has no place.
//
// `name` is a generator's, with its key if it has one.
class Loans {
 public:
  static constexpr Millis reviewed_every = 1s;
  static constexpr Millis yields_after = 5s;  // without use, if another user wants it
  static constexpr Millis ends_after = Watermark::idle_after;
  static constexpr Millis barred_for = 10min;  // after writing a word outside the terms

  // With no `pages`, nothing is lent.
  Loans(PageMaker* pages, const TickGate& gate, Random& random, Notices& notices)
      : pages_(pages), gate_(gate), random_(random), notices_(notices) {}

  // The word that lends the name, if one does. It is out of the borrowers' reach until release().
  [[nodiscard]] LentWord* recall(const Generator& generator, const std::string& name);

  // Borrowers go on only if the source has issued a run, and no request is left waiting for them to overtake.
  static void release(LentWord* word, bool goes_on);

  // For a connection that has just been served and can borrow. It adds a loan to the grant, unless the
  // connection already has it or may not have it, and a place if the name needs one.
  void lend(Generator& generator, const std::string& asked_name, Abilities abilities, Ticket ticket,
            const std::shared_ptr<const Asker>& asker, Grant& grant);
  void leave(Ticket ticket);

  // Counts what was taken, renews terms, and ends the loans that are over. The places may be many, so they
  // wait for next_review(). Whatever takes values away from a counter must therefore end the loans first.
  void review();
  void catch_up();  // with the places too, for the status
  [[nodiscard]] BootMs next_review() const { return lent_.empty() ? never : review_at_; }
  void end_all();

  // For a reload. The loans have ended, but whoever spoiled one stays barred.
  void take_over(const Loans& old) { kept_ = old.kept_; }

  // Adds to `taken` what has been counted since the last call.
  void report_taken(std::vector<Taken>& taken);
  void describe(Report& report) const;

 private:
  // It keeps its count after its connection has closed, until another needs the slot.
  struct Borrower {
    Ticket ticket = 0;  // 0 once it has gone
    Generator* generator = nullptr;
    std::shared_ptr<const Asker> asker;
    std::uint64_t reported = 0;  // its two counts in the pages, as last read
    std::uint64_t taken = 0;
  };

  struct Lent {
    std::unique_ptr<Loan> loan;
    std::string name;
    std::string holder;
    Tick end_tick = 0;  // Generators that share a cursor may differ in this.
    BootMs used_at;
    std::vector<Borrower> borrowers;
    std::size_t connected = 0;
    std::uint64_t counted = 0;
    std::uint64_t most_taken = 0;  // as of the last review
  };

  struct BorrowerSlot {
    Lent* lent;
    std::size_t index;
  };

  // What outlasts a reload.
  struct Kept {
    std::map<std::string, std::pair<BootMs, Finding>> barred;  // holders, each until when and why
  };

  using ByCursor = std::unordered_map<std::string, Lent>;

  Lent* find_borrowed(Ticket ticket, const std::string& cursor);
  Lent* find_or_make(Generator& generator, const std::string& name, const std::string& asked_name,
                     const std::string& holder);
  std::optional<LoanNote> add_borrower(Lent& lent, Borrower borrower);
  void count(Lent& lent);
  ByCursor::iterator end(ByCursor::iterator entry);
  [[nodiscard]] BootMs now() const { return gate_.clock().boot(); }

  PageMaker* pages_;
  const TickGate& gate_;
  Random& random_;
  Notices& notices_;

  ByCursor lent_;
  std::unordered_map<Ticket, BorrowerSlot> slots_;
  Kept kept_;
  std::vector<Taken> taken_;
  BootMs review_at_;
};

}  // namespace idmint::core
