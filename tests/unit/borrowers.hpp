#pragma once

// What the tests of loans share: a client that takes IDs from shared memory with the library's own code.
#include <set>

#include "tests/support/cat.hpp"
#include "tests/unit/test_host.hpp"

namespace idmint::borrowers {

inline constexpr Abilities of_one_name{.borrows = true, .uses_style = true};
inline constexpr Abilities of_any_key{.borrows = true, .uses_style = true, .has_any_key = true};

// A connection that can borrow. It takes from its name's place if it has been told of one.
class Borrower {
 public:
  Borrower(TestHost& host, std::string name, const std::string& user = "uid 1")
      : host_(host),
        name_(std::move(name)),
        asker_(std::make_shared<core::Asker>(core::Asker{user, "pid 7"})) {}

  std::uint64_t ask() {
    host_.step(
        core::Asked{ticket_, core::Next{.name = name_, .abilities = abilities}, default_timeout, asker_});
    for (host_.settle(); !host_.replies.contains(ticket_);) host_.pass(1ms);
    const core::Reply reply = host_.replies.extract(ticket_).mapped();
    if (const auto* refusal = std::get_if<Refusal>(&reply)) FAIL(refusal->message);
    const auto& grant = std::get<Grant>(reply);
    if (grant.loan) {
      pages = host_.pages->find(grant.loan->pages);
      borrower_index_ = grant.loan->borrower;
    }
    place = grant.place;
    return grant.run.first;
  }

  [[nodiscard]] sim::SuspendableTake begin(std::uint32_t wanted = 1, std::uint64_t highest = 0) const {
    REQUIRE(pages);
    return {pages, borrower_index_, wanted, place, highest};
  }

  // It has read all that it will, and its swap comes next.
  [[nodiscard]] sim::SuspendableTake suspend_before_swap() const {
    sim::SuspendableTake taking = begin();
    REQUIRE(!taking.go_on(host_.now.wall, taking.steps_before_swap()));
    return taking;
  }

  Run take(std::uint32_t wanted) { return begin(wanted).go_on(host_.now.wall).value(); }
  bool can_take() { return take(1).count > 0; }

  std::uint64_t lent_id() {
    const Run run = take(1);
    REQUIRE(run.count == 1);
    return run.first;
  }

  // As the library does.
  std::uint64_t id() {
    const Run run = pages && (place.tenancy != 0 || !abilities.has_any_key) ? take(1) : Run{};
    return run.count > 0 ? run.first : ask();
  }

  // Takes all that it can without the daemon, and gives the last ID.
  std::uint64_t drain(UnixMs wall) {
    std::uint64_t last = 0;
    for (Run run; (run = begin(max_run_count).go_on(wall).value()).count > 0;) last = run.last();
    return last;
  }

  void hang_up() { host_.step(core::Gone{ticket_}); }

  std::shared_ptr<sim::LentPages> pages;
  Abilities abilities{.borrows = true};
  PlaceNote place;

 private:
  static inline core::Ticket last_ticket = 1'000'000;

  TestHost& host_;
  std::string name_;
  std::shared_ptr<const core::Asker> asker_;
  core::Ticket ticket_ = ++last_ticket;
  std::uint16_t borrower_index_ = 0;
};

inline Borrower borrow(TestHost& host, const std::string& name, const std::string& user = "uid 1") {
  Borrower borrower{host, name, user};
  borrower.ask();
  REQUIRE(borrower.pages);
  return borrower;
}

inline Borrower borrow_place(TestHost& host, const std::string& name) {
  Borrower borrower{host, name};
  borrower.abilities = of_any_key;
  borrower.ask();
  REQUIRE(borrower.place.tenancy != 0);
  return borrower;
}

inline std::uint64_t issued(TestHost& host, const std::string& name) {
  const core::Report report = host.status();
  return std::ranges::find(report.generators, name, [](const auto& own) { return own.config.name; })->issued;
}

inline std::string stored(const std::string& settings = "") {
  return cat(store_line, "generators: {seq: {type: sequence, store: s", settings,
             "}, day: {type: daily, store: s, epoch: 2022-01-01T00:00:00Z}}");
}

}  // namespace idmint::borrowers
