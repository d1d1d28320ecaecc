#pragma once

#include <optional>
#include <string>

#include "daemon/core/generators/source.hpp"
#include "daemon/core/lending/pages.hpp"

namespace idmint::core {

// The daemon's side of one loan: a generator's cursor in shared memory, from which clients (the borrowers)
// take IDs with no round trip. The cursor is one 64-bit word that they move by compare-and-swap, and the
// terms are read-only limits on it. protocol/wire/loan.hpp has the borrowers' side.
//
// The word is open or closed. While it is open, the source lags behind it and must issue nothing, so every
// take() of the source comes between recall() and reopen(). These rules keep IDs unique:
//
//   1. The terms are an Offer of the source, so they never reach past a durable limit or a node's claim.
//   2. The word opens only just after the source has issued a run, and so at a value that it never had.
//      While it stays open, limits only rise and nothing else changes. Any other change closes it.
//   3. The word is read once, and only ever moves the source up, within the terms. If it is outside them, the
//      loan is spoiled, and the source skips all that was offered. A closed word is not read at all.
//
// The word is untrusted input. But whatever a borrower writes, the IDs that the daemon gives to others rise
// and never repeat. Nor can borrowers starve the daemon, since recall() always takes the word.
class Loan {
 public:
  Loan(std::unique_ptr<Pages> pages, const loan::Shape& shape, Source& source, std::string name);
  Loan(Loan&&) = delete;
  ~Loan();

  // Takes the word from the borrowers for a moment. reopen() or close() must follow.
  void recall();

  // The source must have issued a run since recall(). The word stays closed if the source has no offer.
  void reopen(UnixMs wall);
  void close();

  // Catches the source up with an open word, and renews its terms or closes it.
  void review(UnixMs wall);

  [[nodiscard]] bool is_open() const { return offer_.has_value(); }
  [[nodiscard]] bool is_spoiled() const { return spoiled_; }
  [[nodiscard]] Pages& pages() const { return *pages_; }

  // No more IDs than this can have been taken so far, as far as the source has caught up.
  [[nodiscard]] std::uint64_t most_taken() const { return most_taken_; }
  [[nodiscard]] CursorPosition last_taken() const { return last_taken_; }

 private:
  void catch_up(std::uint64_t word);
  [[nodiscard]] bool is_within_terms(std::uint64_t word) const;
  void write_terms(const Offer& offer, UnixMs wall);

  std::unique_ptr<Pages> pages_;
  loan::Shape shape_;
  Source& source_;
  std::string name_;

  std::optional<Offer> offer_;  // while the word is open
  std::uint64_t highest_word_ = loan::closed;
  std::uint64_t most_taken_ = 0;
  CursorPosition last_taken_;
  bool spoiled_ = false;
};

// For a generator whose source makes offers.
loan::Shape shape_of(const config::Generator& generator, Millis max_lead, std::uint64_t seed);

}  // namespace idmint::core
