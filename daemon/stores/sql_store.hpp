#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "daemon/stores/store.hpp"

namespace idmint::stores {

// A row of a result. NULL is the empty text.
using Row = std::vector<std::string>;

inline constexpr std::string_view end_the_lock = "end the transaction that holds the lock";

// What MySQL and PostgreSQL have in common.
//
// Counters live in Leaf's table, where max_id is the first value not given out: an add gives [old, new).
// Keys that the table's collation finds equal share a row, and so still never share a value.
//
// A transaction is sent whole, with its COMMIT, so that its locks last only while the server works on it. It
// passes over rows that are locked, so hosts neither deadlock nor wait for a row that someone has left
// locked.
class SqlStore : public Store, public CounterStore, public NodeStore {
 public:
  using Store::Store;

  core::Added add_many(const std::vector<core::Add>& adds) final;

 protected:
  static constexpr Millis short_wait = 100ms;

  // The columns are node, until_ms, owner, layouts and token.
  static core::Nodes nodes_in(const std::vector<Row>& rows, const std::string& table);
  static std::int64_t unix_ms(UnixMs time) { return time.time_since_epoch().count(); }

  static Use use_of(std::string_view table, const config::SqlServer& server) {
    return to_lower(table) == to_lower(server.table) ? Use::counters : Use::nodes;
  }

  static StoreError row_not_kept(const std::string& table) {
    return StoreError::refused("the table {} did not keep the row; check its biz_tag column", table);
  }

 private:
  virtual core::Added add_unless_locked(const std::vector<core::Add>& adds) = 0;

  // Queues for the row's lock, for up to short_wait.
  virtual core::AddResult add_after_short_wait(const core::Add& add) = 0;

  std::chrono::steady_clock::time_point may_wait_at_;
  std::size_t waits_ = 0;
};

}  // namespace idmint::stores
