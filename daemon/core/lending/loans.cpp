#include "daemon/core/lending/loans.hpp"

#include <algorithm>
#include <utility>

namespace idmint::core {
namespace {

const std::string& cursor_of(const Generator& generator, const std::string& name) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no caller keeps it
  return generator.queue.empty() ? name : generator.queue;
}

// Only the daemon can enforce `max_rate`.
bool may_be_lent(const Generator& generator, Abilities abilities) {
  const config::Generator& config = generator.config();
  const bool needs_style = generator.needs_key || config.traits().is_serial();
  return config.lend != config::Lend::off && !config.max_rate && (abilities.uses_style || !needs_style);
}

std::uint64_t reported_by(std::size_t borrower, Pages& pages) {
  const auto& counts = pages.cursor().taken_by;
  return counts.at(2 * borrower).load(std::memory_order_relaxed) +
         counts.at(2 * borrower + 1).load(std::memory_order_relaxed);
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

LentWord* Loans::recall(const Generator& generator, const std::string& name) {
  if (lent_.empty()) return nullptr;
  const config::Generator& config = generator.config();
  auto found = config.traits().is_serial() ? lent_.end() : lent_.find(cursor_of(generator, name));
  const bool may_have_place = found == lent_.end() && config.traits().has_counter();
  if (may_have_place) found = lent_.find(config.name);
  if (found == lent_.end()) return nullptr;

  Loan& loan = *found->second.loan;
  LentWord* word = may_have_place ? loan.placed_word(name) : &loan.own_word();
  if (word != nullptr) word->recall();
  if (!loan.context().is_spoiled) return word;
  end(found);
  return nullptr;
}

void Loans::release(LentWord* word, bool goes_on) {
  if (word != nullptr) goes_on ? word->reopen() : word->close();
}

void Loans::lend(Generator& generator, const std::string& asked_name, Abilities abilities, Ticket ticket,
                 const std::shared_ptr<const Asker>& asker, Grant& grant) {
  const config::Generator& config = generator.config();
  const bool to_all = config.lend == config::Lend::group;
  if (pages_ == nullptr || !may_be_lent(generator, abilities) || (!to_all && asker->may_be_anyone)) return;

  const bool is_counter_key = config.traits().has_counter() && asked_name != config.name;
  const bool needs_place = config.traits().is_serial() || (is_counter_key && abilities.has_any_key);
  if (needs_place && is_counter_key && lent_.contains(asked_name)) return;
  const std::string& name = is_counter_key && !needs_place ? asked_name : config.name;

  // A connection borrows one cursor at a time, so it can't have the daemon make pages without end.
  const bool has_loan = slots_.contains(ticket);
  Lent* lent = has_loan
                   ? find_borrowed(ticket, cursor_of(generator, name))
                   : find_or_make(generator, name, asked_name, to_all ? "the socket's group" : asker->user);
  if (lent == nullptr) return;
  lent->used_at = now();
  if (!has_loan) grant.loan = add_borrower(*lent, {ticket, &generator, asker});
  if (needs_place && (has_loan || grant.loan)) grant.place = lent->loan->place(asked_name, now());
}

Loans::Lent* Loans::find_borrowed(Ticket ticket, const std::string& cursor) {
  const auto found = lent_.find(cursor);
  return found != lent_.end() && &found->second == slots_.at(ticket).lent ? &found->second : nullptr;
}

// `name` is the loan's. The source has just issued a run of `asked_name`.
Loans::Lent* Loans::find_or_make(Generator& generator, const std::string& name, const std::string& asked_name,
                                 const std::string& holder) {
  const config::Generator& config = generator.config();
  const Tick end_tick = config.layout.end_tick();
  const auto barred = kept_.barred.find(holder);
  if (barred != kept_.barred.end() && now() < barred->second.first) return nullptr;
  if (const auto found = lent_.find(cursor_of(generator, name)); found != lent_.end()) {
    Lent& lent = found->second;
    if (lent.holder == holder && lent.end_tick == end_tick) return &lent;
    if (lent.connected > 0 && now() < lent.used_at + yields_after) return nullptr;
    end(found);
  }

  std::unique_ptr<Pages> pages = generator.source->offer(asked_name) ? pages_->make_pages() : nullptr;
  if (!pages) return nullptr;
  // No counter may have two words.
  if (const auto whole = lent_.find(config.name); whole != lent_.end())
    whole->second.loan->take_place_from(name);
  if (lent_.empty()) review_at_ = now() + reviewed_every;
  LoanContext context{shape_of(config, gate_.rules().max_lead, random_()), *generator.source, random_};
  Lent& lent = lent_[cursor_of(generator, name)];
  lent = {.loan = std::make_unique<Loan>(std::move(pages), std::move(context), name, gate_.clock().wall()),
          .name = name,
          .holder = holder,
          .end_tick = end_tick};
  const bool has_issued_own =
      !config.traits().has_counter() || (name == asked_name && !config.traits().is_serial());
  if (has_issued_own) lent.loan->own_word().reopen();
  return &lent;
}

std::optional<LoanNote> Loans::add_borrower(Lent& lent, Borrower borrower) {
  auto& borrowers = lent.borrowers;
  const auto index = static_cast<std::size_t>(std::ranges::find(borrowers, Ticket{0}, &Borrower::ticket) -
                                              borrowers.begin());
  if (index == loan::Cursor::most_borrowers) return std::nullopt;
  index == borrowers.size() ? borrowers.resize(index + 1) : count(lent);
  Pages& pages = lent.loan->pages();
  borrower.reported = reported_by(index, pages);
  borrowers[index] = std::move(borrower);
  ++lent.connected;
  slots_[borrowers[index].ticket] = {&lent, index};
  return LoanNote{static_cast<std::uint16_t>(2 * index), borrowers[index].generator->config().prefetch,
                  pages.number()};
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
    if (is_due) {
      lent.loan->renew({.wall = gate_.clock().wall(), .boot = now()});
    } else {
      lent.loan->own_word().catch_up();
      lent.loan->own_word().renew();
    }
    count(lent);
    const bool is_unused = (is_due && lent.connected == 0) || now() >= lent.used_at + ends_after;
    entry = is_unused || lent.loan->context().is_spoiled ? end(entry) : std::next(entry);
  }
}

void Loans::catch_up() {
  for (auto& [cursor, lent] : lent_) lent.loan->catch_up(now());
}

// The counts that borrowers report are believed only as far as the word has moved.
void Loans::count(Lent& lent) {
  LoanContext& context = lent.loan->context();
  if (std::exchange(lent.most_taken, context.most_taken) != context.most_taken) lent.used_at = now();
  for (std::size_t index = 0; index < lent.borrowers.size() && lent.counted < lent.most_taken; ++index) {
    Borrower& borrower = lent.borrowers[index];
    const std::uint64_t reported = reported_by(index, lent.loan->pages());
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
  if (const std::uint64_t highest = std::exchange(context.highest_count, 0);
      highest > 0 && !lent.borrowers.empty()) {
    Generator& generator = *lent.borrowers.front().generator;
    generator.range.note(generator.config(), context.highest_name, highest, generator.rate_limiter, now(),
                         notices_);
  }
}

Loans::ByCursor::iterator Loans::end(ByCursor::iterator entry) {
  Lent& lent = entry->second;
  lent.loan->close();
  count(lent);
  if (lent.loan->context().is_spoiled) {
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
    LoanReport own{lent.name,      lent.holder,       lent.loan->is_open(),
                   lent.connected, lent.loan->keys(), lent.counted};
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
