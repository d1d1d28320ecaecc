#include "daemon/core/lending/loans.hpp"

#include <algorithm>
#include <utility>

namespace idmint::core {
namespace {

const std::string& cursor_of(const Generator& generator, const std::string& name) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no caller keeps it
  return generator.queue.empty() ? name : generator.queue;
}

// Only the daemon can enforce `max_rate`, or put a caller's key into an ID.
bool may_be_lent(const Generator& generator) {
  return generator.config().lend != config::Lend::off && !generator.config().max_rate && !generator.needs_key;
}

Finding spoiled_finding(const std::string& name, const std::string& holder) {
  return {"loan_spoiled",
          fmt::format("a process of {} wrote over the lent cursor of {}, so all that was lent has been "
                      "skipped, and IDs that were taken from it just before may repeat",
                      holder, quote(name)),
          fmt::format("look for a program that corrupts its memory; for {} they get no new loan, "
                      "and `lend: off` makes that last",
                      format_duration(Loans::barred_for))};
}

}  // namespace

Loan* Loans::recall(const Generator& generator, const std::string& name) {
  if (lent_.empty()) return nullptr;
  const auto found = lent_.find(cursor_of(generator, name));
  if (found == lent_.end()) return nullptr;
  Loan& loan = *found->second.loan;
  loan.recall();
  if (!loan.is_spoiled()) return &loan;
  end(found);
  return nullptr;
}

void Loans::release(Loan* loan, bool goes_on) {
  if (loan != nullptr) goes_on ? loan->reopen(gate_.clock().wall()) : loan->close();
}

std::optional<LoanNote> Loans::lend(Generator& generator, const std::string& name, Ticket ticket,
                                    const std::shared_ptr<const Asker>& asker) {
  if (pages_ == nullptr || !may_be_lent(generator)) return std::nullopt;
  const bool to_all = generator.config().lend == config::Lend::group;
  if (!to_all && asker->may_be_anyone) return std::nullopt;
  // A connection borrows one cursor at a time, so it can't have the daemon make pages without end.
  if (const auto slot = slots_.find(ticket); slot != slots_.end()) {
    Lent& own = *slot->second.lent;
    const auto asked = lent_.find(cursor_of(generator, name));
    if (asked != lent_.end() && &asked->second == &own) own.used_at = now();
    return std::nullopt;
  }
  Lent* lent = find_or_make(generator, name, to_all ? "the socket's group" : asker->user);
  if (lent == nullptr) return std::nullopt;
  lent->used_at = now();

  auto& borrowers = lent->borrowers;
  const auto index = static_cast<std::size_t>(std::ranges::find(borrowers, Ticket{0}, &Borrower::ticket) -
                                              borrowers.begin());
  if (index == loan::Cursor::most_borrowers) return std::nullopt;
  index == borrowers.size() ? borrowers.resize(index + 1) : count(*lent);
  Pages& pages = lent->loan->pages();
  borrowers[index] = {ticket, &generator, asker, pages.cursor().taken_by.at(index)};
  ++lent->connected;
  slots_[ticket] = {lent, index};
  return LoanNote{static_cast<std::uint16_t>(index), generator.config().prefetch, pages.number()};
}

Loans::Lent* Loans::find_or_make(Generator& generator, const std::string& name, const std::string& holder) {
  const Tick end_tick = generator.config().layout.end_tick();
  const auto barred = kept_.barred.find(holder);
  if (barred != kept_.barred.end() && now() < barred->second.first) return nullptr;
  if (const auto found = lent_.find(cursor_of(generator, name)); found != lent_.end()) {
    Lent& lent = found->second;
    if (lent.holder == holder && lent.end_tick == end_tick) return &lent;
    if (lent.connected > 0 && now() < lent.used_at + yields_after) return nullptr;
    end(found);
  }

  std::unique_ptr<Pages> pages = generator.source->offer(name) ? pages_->make_pages() : nullptr;
  if (!pages) return nullptr;
  if (lent_.empty()) review_at_ = now() + reviewed_every;
  Lent& lent = lent_[cursor_of(generator, name)];
  lent = {.loan = std::make_unique<Loan>(std::move(pages),
                                         shape_of(generator.config(), gate_.rules().max_lead, random_()),
                                         *generator.source, name),
          .name = name,
          .holder = holder,
          .end_tick = end_tick};
  lent.loan->reopen(gate_.clock().wall());
  return &lent;
}

void Loans::leave(Ticket ticket) {
  const auto slot = slots_.extract(ticket);
  if (!slot) return;
  const auto [lent, index] = slot.mapped();
  lent->borrowers[index].ticket = 0;
  --lent->connected;
}

void Loans::review() {
  const bool is_due = now() >= review_at_;
  if (is_due) review_at_ = now() + reviewed_every;
  std::erase_if(kept_.barred, [this](const auto& entry) { return now() >= entry.second.first; });
  for (auto entry = lent_.begin(); entry != lent_.end();) {
    Lent& lent = entry->second;
    lent.loan->review(gate_.clock().wall());
    count(lent);
    const bool is_unused = (is_due && lent.connected == 0) || now() >= lent.used_at + ends_after;
    entry = is_unused || lent.loan->is_spoiled() ? end(entry) : std::next(entry);
  }
}

// The counts that borrowers report are believed only as far as the word has moved.
void Loans::count(Lent& lent) {
  const Loan& loan = *lent.loan;
  const bool has_moved = std::exchange(lent.most_taken, loan.most_taken()) != loan.most_taken();
  if (has_moved) lent.used_at = now();
  for (std::size_t index = 0; index < lent.borrowers.size() && lent.counted < lent.most_taken; ++index) {
    Borrower& borrower = lent.borrowers[index];
    const std::uint64_t reported = loan.pages().cursor().taken_by.at(index).load(std::memory_order_relaxed);
    const auto taken = static_cast<std::uint32_t>(
        std::min<std::uint64_t>({reported - borrower.reported, lent.most_taken - lent.counted, UINT32_MAX}));
    if (taken == 0) continue;
    borrower.reported += taken;
    borrower.taken += taken;
    lent.counted += taken;
    borrower.generator->issued += taken;
    borrower.generator->rate_limiter.settle(borrower.asker, taken, taken);
    if (borrower.ticket != 0) taken_.push_back({borrower.ticket, taken});
  }
  if (Generator* generator =
          has_moved && !lent.borrowers.empty() ? lent.borrowers.front().generator : nullptr;
      generator != nullptr && generator->config().traits().has_counter()) {
    generator->range.note(generator->config(), lent.name, loan.last_taken().count, generator->rate_limiter,
                          now(), notices_);
  }
}

Loans::ByCursor::iterator Loans::end(ByCursor::iterator entry) {
  Lent& lent = entry->second;
  lent.loan->close();
  count(lent);
  if (lent.loan->is_spoiled()) {
    const Finding finding = spoiled_finding(lent.name, lent.holder);
    kept_.barred[lent.holder] = {now() + barred_for, finding};
    notices_.push_back(finding.as_notice(Severity::error));
  }
  for (const Borrower& borrower : lent.borrowers) slots_.erase(borrower.ticket);
  return lent_.erase(entry);
}

void Loans::end_all() {
  while (!lent_.empty()) end(lent_.begin());
}

void Loans::report_taken(std::vector<Taken>& taken) {
  taken.insert(taken.end(), taken_.begin(), taken_.end());
  taken_.clear();
}

void Loans::describe(Report& report) const {
  constexpr std::size_t borrowers_shown = 10;
  for (const auto& [holder, bar] : kept_.barred) report.warnings.push_back(bar.second);
  for (const auto& [cursor, lent] : lent_) {
    LoanReport own{lent.name, lent.holder, lent.loan->is_open(), lent.connected, lent.counted};
    for (const Borrower& borrower : lent.borrowers) {
      if (borrower.ticket == 0) continue;
      own.busiest.push_back({*borrower.asker, borrower.generator->config().name, borrower.taken});
    }
    std::ranges::sort(own.busiest, std::greater{}, &LoanReport::Borrower::taken);
    own.busiest.resize(std::min(own.busiest.size(), borrowers_shown));
    report.loans.push_back(std::move(own));
  }
  std::ranges::sort(report.loans, {}, &LoanReport::name);
}

}  // namespace idmint::core
