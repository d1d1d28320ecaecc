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

// Holds what is seen against the five promises, and throws Violation. Times are the world's true time.
//
// Once a store has lost data, two hosts may share an ID. Still no host may repeat one of its own, and each
// host that the store's replies have shown the loss must say so. Before that, none may.
class Checker {
 public:
  explicit Checker(bool gentle) : gentle_(gentle) {}

  // Unique and Fresh, for every ID that a daemon gives out.
  void on_grant(const Host& host, const std::string& name, const Grant& grant);
  void on_raised(const Host& host, const core::Raise& raise);

  // The same for a run that a borrower has taken, in a call that began under these circumstances.
  struct LentCall {
    config::Generator generator;
    std::uint64_t life;
    UnixMs wall;
  };
  void on_lent(const Host& host, const std::string& name, const Run& run, const LentCall& call);

  // The history of a node number may name no host for an ID, but never a wrong one.
  void check_makers(const FakeStore& store) const;

  // A local sequence skips nothing within one process, however often that reloads, unless it is raised or
  // a borrower writes over its cursor.
  void allow_gap(const Host& host);

  // Available and Loud.
  void on_refusal(const Machine& machine, const std::string& name, const Refusal& refusal) const;
  void on_waited(const std::string& name, Millis in_daemon, Millis uptime) const;
  static void on_started(const Host& host);
  void on_notices(const Host& host, const core::Notices& notices);

  // Whether a result that the store has just given is enough for that host to know of a loss.
  [[nodiscard]] std::vector<core::Add> adds_that_show_loss(const Host& host, const core::Job& job,
                                                           const core::JobResult& result) const;
  [[nodiscard]] bool shows_lost_claim(const Host& host, const core::Job& job, const core::JobResult& result,
                                      const FakeStore& store) const;
  void on_loss_shown(const Host& host, const std::vector<core::Add>& lost_counters, bool lost_claim);

  // Ordered, for every ID that a caller gets.
  void on_returned(const Host& host, const std::string& name, std::uint64_t id, Millis started, Millis now,
                   Millis prefetch);

  // What an admin can look up in the database.
  [[nodiscard]] std::uint64_t highest_sequence_id() const { return highest_sequence_id_; }
  [[nodiscard]] std::uint64_t highest_serial(const std::string& generator) {
    return highest_serials_[generator];
  }
  [[nodiscard]] UnixMs latest_timestamp(const Host& host) { return latest_timestamps_[host.index]; }

  bool counters_lost = false;
  bool nodes_lost = false;
  // A store that is wiped stops every serial. One that is rolled back can't be told by a host that has not
  // seen what it lost, and an admin's repair does not know of other hosts' segments.
  bool serials_may_meet = false;
  std::uint64_t ids = 0;
  std::uint64_t lent_ids = 0;
  std::uint64_t scribbles = 0;  // on an open loan
  std::uint64_t reloads = 0;
  std::uint64_t alarms = 0;  // that were due, and were given

 private:
  // A host's index, its memory or era, and a name.
  using Place = std::tuple<std::size_t, std::size_t, std::string>;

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
  void note_for_admin(const Host& host, const config::Generator& generator, const Run& run);
  void check_no_gap(const Host& host, const std::string& name, const Run& run);
  void expect_alarm(const Host& host, const core::Add& add);
  void expect_alarm(const Host& host, const std::string& lost, std::string_view code);

  bool gentle_;
  std::map<Place, std::unordered_map<std::uint64_t, std::size_t>>
      issued_;  // with the host and memory that last gave each
  std::map<Place, std::unordered_map<std::string, std::size_t>> texts_;  // likewise
  std::map<std::string, std::uint64_t> highest_serials_;
  std::map<Place, std::vector<Returned>> returned_;
  std::map<Place, std::uint64_t> floors_;
  std::map<Place, std::uint64_t> next_in_sequence_;  // by the host's life
  std::map<Place, std::uint64_t> highest_counts_;    // by store key
  std::map<std::size_t, UnixMs> latest_timestamps_;
  // A node, a tick, and the host that used it.
  std::set<std::tuple<std::uint64_t, UnixMs, std::string>> makers_;
  std::uint64_t highest_sequence_id_ = 0;
};

}  // namespace idmint::sim
