#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "daemon/stores/store.hpp"

namespace idmint::stores {

// A row of a result. NULL is the empty text.
using Row = std::vector<std::string>;

inline constexpr std::string_view end_the_lock = "end the transaction that holds the lock";

inline std::string make_the_table(const config::Store& store) {
  return fmt::format("run `idmint store init {}`, or create it with the {}.sql that comes with idmint",
                     store.name, store.type());
}

inline constexpr Millis short_wait = 100ms;  // for a lock

// The least that max_id is raised to. An add that only reads leaves even a 0 alone.
inline std::uint64_t raise_target(const core::Add& add) {
  return add.amount == 0 && add.above == 0 && !add.create && !add.has_mark ? 0 : add.above + 1;
}

// What MySQL and PostgreSQL have in common. config/mysql.sql and config/postgres.sql have the three tables:
//
//   leaf_alloc    a row for each counter, with its store key in biz_tag
//   idmint_nodes  a row for each core::NodeRecord
//   idmint_fleet  a row for each core::Record, marks included. Its column `fleet` has the name of the
//                 counters' table, so several fleets can share it. A mark's value is like max_id.
//
// Counters live in Leaf's table, where max_id is the first value not given out: an add gives [old, new).
// Keys that the table's collation finds equal share a row, and so still never share a value.
//
// A transaction is sent whole, with its COMMIT, so that its locks last only while the server works on it. It
// passes over rows that are locked, so hosts neither deadlock nor wait for a row that someone has left
// locked.
//
// A missing row is inserted with max_id 0, and raised in the same transaction. A mark is read and written
// only under the lock of its counter's row. The swaps come last, and are tried in one transaction of the job.
class SqlStore : public Store, public CounterStore, public NodeStore {
 public:
  // `shipped_sql` makes the tables under their default names, and `name_quote` goes around a table's name.
  SqlStore(const config::Store& config, config::SqlServer tables, std::string_view shipped_sql,
           char name_quote)
      : Store(config), tables_(std::move(tables)), shipped_sql_(shipped_sql), name_quote_(name_quote) {}

  core::Added add_many(const std::vector<core::Add>& adds, RecordWork& records) final;

 protected:
  // The columns are node, until_ms, owner, layouts and token.
  static core::Nodes nodes_in(const std::vector<Row>& rows, const std::string& table);
  static std::int64_t unix_ms(UnixMs time) { return time.time_since_epoch().count(); }

  // The columns are name, token and value.
  static core::Records records_in(const std::vector<Row>& rows);

  // `mark` is empty if there was none.
  static core::Counted counted(const core::Add& add, std::string_view before, std::string_view mark,
                               std::uint64_t end);

  // Nothing for the fleet's table, which every use needs.
  [[nodiscard]] std::optional<Use> use_of(std::string_view table) const;

  // The fault of the whole store, when the server has refused a statement on the fleet's table.
  StoreError fleet_table_fault(const StoreError& refusal, bool is_locked);

  static StoreError row_not_kept(const std::string& table) {
    return StoreError::refused("the table {} did not keep the row; check its biz_tag column", table);
  }

 private:
  struct Table {
    std::string name;
    std::string default_name;
    std::string_view rights;
  };

  virtual core::Added add_unless_locked(const std::vector<core::Add>& adds, RecordWork& records) = 0;

  // Queues for the row's lock, for up to short_wait.
  virtual core::AddResult add_after_short_wait(const core::Add& add, RecordWork& records) = 0;

  // Runs a CREATE TABLE, or throws its refusal.
  virtual void define(const std::string& statement) = 0;

  virtual bool has_table(const std::string& name) = 0;

  // The user, as a GRANT names it.
  virtual std::string grantee() = 0;

  void make_tables() final;
  void begin(const core::Exchange& exchange) final;
  std::optional<StoreError> try_to_make(const Table& table);
  [[nodiscard]] Table fleet_table() const;
  [[nodiscard]] StoreError fleet_table_missing() const;
  [[nodiscard]] std::string creating(const Table& table) const;
  std::string granting(const Table& table);

  config::SqlServer tables_;
  std::string_view shipped_sql_;
  char name_quote_;
  std::chrono::steady_clock::time_point may_wait_at_;
  std::size_t waits_ = 0;
};

}  // namespace idmint::stores
