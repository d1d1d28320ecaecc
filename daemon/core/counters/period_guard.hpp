#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "daemon/core/counters/shared_counters.hpp"

namespace idmint::core {

// Makes a stored serial's counter for each new period, and tells a counter that is new from one that was
// lost.
//
// Beside the counters, the store holds two kinds of record:
//   a mark for each counter, made after the counter and before its first use. A counter that is missing
//     though it has a mark was lost, and is never made again;
//   one witness for the generator, which only an admin makes. It is moved on before any counter is made, and
//     each host saves the highest value that it has seen. So a store that has lost everything has no witness,
//     and one that was rolled back shows a lower one.
// A loss stops the generator on this host, across restarts, until an admin raises it.
//
// The counters that are waiting go through these steps together, each of which is one job:
//   look    read the witness, the keys' floor and their marks. That is all for those that have a mark;
//   move    add one to the witness;
//   make    make the counters;
//   mark    make the marks, and read the witness again, as the store may have been lost in between.
class PeriodGuard {
 public:
  PeriodGuard(config::Generator generator, const Snapshot& start, const SharedCounters::Deps& deps);

  // Succeeds once the counter `name` of that period may be used. It gives the count that an admin on any host
  // has raised all of the period's keys above.
  Outcome<std::uint64_t> open(const std::string& name, Day period, const Want& want);

  // For a reload. Without it, a serial could not use the segments that it has while its store is down.
  void take_over(PeriodGuard& old);

  // An admin has vouched only for this period and later ones.
  [[nodiscard]] Day earliest_period() const { return Serial::of(record_.witness.seen).period; }

  // Succeeds once that look, or a later one, has read the witness.
  Outcome<> look(std::uint64_t number);
  [[nodiscard]] std::uint64_t next_look() const { return kept_.looks_begun + 1; }

  // Makes the witness, or moves it back up after a loss. The counters must have been raised.
  Outcome<> restore(Serial above);

  [[nodiscard]] bool is_lost() const { return record_.witness.lost; }
  [[nodiscard]] bool needs_restoring() const { return is_lost() || kept_.is_missing; }
  [[nodiscard]] std::optional<Finding> problem() const;
  [[nodiscard]] bool has_looked() const { return kept_.look_answered > 0; }

 private:
  struct Round {
    Day period;
    std::vector<std::string> names;
    std::uint64_t floor = 0;
  };
  using Step = void (PeriodGuard::*)(Round, const Added&);

  struct Setback {
    std::optional<Finding> reason;  // nothing for a lock, which passes by itself
    BootMs retry_at;
  };

  // What outlasts a reload, if the store is the same.
  struct Kept {
    bool is_missing = false;  // The store has no witness, and this host never saw one.
    std::uint64_t looks_begun = 0;
    std::uint64_t look_answered = 0;
    BootMs looked_at;  // when that one began

    Day period;
    std::uint64_t floor = 0;  // of all that period's keys
    std::unordered_set<std::string> opened;
    std::map<std::string, Setback> setbacks;  // by counter; the witness's has the empty name
  };

  void start_round();
  void look_now();
  void run(std::vector<Add> adds, Round round, Step then);
  void on_looked(Round round, const Added& results);
  void on_moved(Round round, const Added& results);
  void on_made(Round round, const Added& results);
  void on_marked(Round round, const Added& results);
  void end_round();

  bool accept_witness(const AddResult& result);
  bool accept(const std::string& name, const AddResult& result);
  void remember(std::uint64_t witness, bool lost);
  [[nodiscard]] Add add_to(std::string key, std::uint64_t amount, bool create = false) const;
  [[nodiscard]] Blocked wait(const std::optional<Setback>& setback, Awaits awaits) const;
  [[nodiscard]] BootMs now() const { return deps_.clock.boot(); }

  config::Generator generator_;
  SharedCounters::Deps deps_;
  SerialRecord record_;
  SaveNumber save_ = 0;
  Kept kept_;
  std::set<std::string> waiting_;
  bool is_busy_ = false;
};

std::string witness_key(const config::Generator& generator);

// What the state knows of the witness. That is nothing once the generator has moved to another.
SerialRecord::Witness known_witness(const config::Generator& generator, const Snapshot& state);

Finding missing_witness(const config::Generator& generator);

}  // namespace idmint::core
