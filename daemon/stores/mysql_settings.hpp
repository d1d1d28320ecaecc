#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/stores/sql_store.hpp"

namespace idmint::stores {

// What a MySQL or MariaDB server shows of its variables and its status. They are read with SHOW, because each
// version has other ones, and a SELECT of one that is missing fails.
class MysqlSettings {
 public:
  static constexpr const char* show_variables =
      "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('read_only', 'log_bin', 'sync_binlog', "
      "'innodb_flush_log_at_trx_commit', 'innodb_flush_method', 'rpl_semi_sync_master_enabled', "
      "'rpl_semi_sync_source_enabled')";
  static constexpr const char* show_status =
      "SHOW GLOBAL STATUS WHERE Variable_name LIKE 'Rpl_semi_sync_%' "
      "OR Variable_name IN ('Slave_running', 'Slaves_running', 'Innodb_redo_log_enabled')";

  // Takes in the rows of either statement.
  void read(const std::vector<Row>& rows);

  [[nodiscard]] bool is_read_only() const {
    return value("read_only") != "OFF" && !value("read_only").empty();
  }
  [[nodiscard]] bool uses_semi_sync() const;

  // Semi-sync has given up waiting, and commits at once until a replica has caught up.
  [[nodiscard]] bool has_fallen_back() const;

  // This rises with each commit that succeeded though no replica acknowledged it.
  [[nodiscard]] std::string unacknowledged_commits() const { return value("rpl_semi_sync_master_no_tx"); }

  // Why no write would reach the servers that it is meant to, and the fix.
  [[nodiscard]] std::optional<std::string> replication_fault() const;

  [[nodiscard]] std::vector<Risk> risks() const;

 private:
  // Empty if the server has no such name.
  [[nodiscard]] std::string value(const std::string& name) const;

  std::map<std::string, std::string> values_;
};

}  // namespace idmint::stores
