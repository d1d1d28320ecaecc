#pragma once

#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <tuple>
#include <unordered_map>

#include "tests/simulation/fake_store.hpp"
#include "tests/simulation/host.hpp"

namespace idmint::sim {

class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The step of the coarse clock that clients read.
inline constexpr Millis kernel_tick = 4ms;

// Checks all that the simulation sees against the guarantees, and throws Violation. Times are the world's
// true time. The checks are:
//
//   unique     no ID is given twice
//   ordered    a caller's IDs rise, and so do a host's, but for `prefetch`
//   fresh      a timestamp is close to the clock, unless status says otherwise
//   available  clock steps and restarts alone cause no refusal and no long wait
//   explained  every refusal names a remedy, and shows in status
//
// A duplicate is allowed only in the two cases in `OutsideGuarantees`, whatever data a store loses.
class Checker {
 public:
  // What the guarantees leave out. Even then no host may repeat one of its own IDs.
  struct OutsideGuarantees {
    // A store went back without a change of identity, and no host that could tell was able to read it in
    // time.
    bool no_host_could_notice = false;

    // The store lost a claim, and kept nothing that names the number. Its holder has not been able to read
    // the store all the time since.
    struct LostClaim {
      const Host* holder;
      Millis lost_at;
      UnixMs until;
    };
    std::multimap<std::uint64_t, LostClaim> lost_claims;
  };

  explicit Checker(const Scenario& scenario) : scenario_(scenario) {}

  // Unique and fresh, for every ID that a daemon gives out.
  void on_grant(const Host& host, const std::string& name, const Grant& grant);
  void on_raised(const Host& host, const core::Raise& raise, const std::string& confirmation);

  // The same for a run that a borrower has taken, in a call that began under these circumstances.
  struct LentCall {
    config::Generator generator;
    std::uint64_t process_number;
    IdStyle style;  // as the borrower was last told it
    UnixMs wall;
  };
  void on_lent(const Host& host, const std::string& name, const Run& run, const LentCall& call);

  // The history of a node number may name no host for an ID, but never a wrong one.
  void check_node_history(const FakeStore& store) const;

  // A local sequence skips nothing within one process, however often that reloads, unless it is raised or
  // a borrower writes over its cursor.
  void allow_gap(const Host& host);

  // Available and explained.
  void on_refusal(const Machine& machine, const std::string& name, const Refusal& refusal) const;
  void on_waited(const std::string& name, Millis in_daemon, Millis uptime) const;
  static void on_started(const Host& host);
  void on_notices(const core::Notices& notices) const;

  // Ordered, for every ID that a caller gets.
  void on_returned(const Host& host, const std::string& name, std::uint64_t id, Millis started, Millis now,
                   Millis prefetch);

  // What an admin can look up in the database.
  [[nodiscard]] std::uint64_t highest_sequence_id() const { return highest_sequence_id_; }
  [[nodiscard]] std::uint64_t highest_serial(const std::string& generator) {
    return highest_serials_[generator];
  }
  [[nodiscard]] UnixMs latest_timestamp(const Host& host) { return latest_timestamps_[host.index]; }

  [[nodiscard]] const std::map<std::string, std::string>& highest_by_counter() const {
    return highest_by_counter_;
  }

  OutsideGuarantees outside_guarantees;
  std::uint64_t losses = 0;  // of acknowledged writes
  std::uint64_t recoveries = 0;
  std::uint64_t allowed_duplicates = 0;  // duplicates
  std::uint64_t ids = 0;
  std::uint64_t lent_ids = 0;
  std::uint64_t placed_ids = 0;  // those of them that came from a place
  std::uint64_t places_lost_in_a_take = 0;
  std::uint64_t overwrites = 0;  // on an open loan
  std::uint64_t reloads = 0;

 private:
  // A host's index, its state_number or order_number, and a name.
  using Scope = std::tuple<std::size_t, std::size_t, std::string>;

  struct Returned {
    Millis at;
    std::uint64_t highest;  // of all that had been returned by then
  };

  void check_run(const Host& host, const config::Generator& generator, const std::string& name,
                 const Run& run);
  void check_unique(const Host& host, const config::Generator& generator, const std::string& name,
                    const Run& run);
  void check_serials(const Host& host, const config::Generator& generator, const std::string& name,
                     const Run& run);
  void note_for_admin(const Host& host, const config::Generator& generator, const std::string& name,
                      const Run& run);
  void check_no_gap(const Host& host, const std::string& name, const Run& run);
  [[nodiscard]] bool is_outside_guarantees(const config::Generator& generator, std::uint64_t id);

  const Scenario& scenario_;
  std::map<Scope, std::unordered_map<std::uint64_t, std::size_t>>
      issued_;  // with the host and state that last gave each
  std::map<Scope, std::unordered_map<std::string, std::size_t>> texts_;  // likewise
  std::map<std::string, std::uint64_t> highest_serials_;
  std::map<Scope, std::vector<Returned>> returned_;
  std::map<Scope, std::uint64_t> floors_;
  std::map<Scope, std::uint64_t> next_in_sequence_;  // by the host's process
  std::map<std::string, std::uint64_t> fleet_floors_;
  std::map<std::string, std::uint64_t> highest_numbers_;
  std::map<std::string, std::string> highest_by_counter_;
  std::map<std::size_t, UnixMs> latest_timestamps_;
  // A node, a tick, and the host that used it.
  std::set<std::tuple<std::uint64_t, UnixMs, std::string>> node_uses_;
  std::uint64_t highest_sequence_id_ = 0;
};

}  // namespace idmint::sim
