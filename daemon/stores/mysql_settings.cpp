#include "daemon/stores/mysql_settings.hpp"

#include <boost/algorithm/string/replace.hpp>

namespace idmint::stores {

// MySQL's newer plugin says `source` for `master`.
void MysqlSettings::read(const std::vector<Row>& rows) {
  for (const Row& row : rows)
    values_[boost::replace_first_copy(to_lower(row.at(0)), "_source_", "_master_")] = row.at(1);
}

bool MysqlSettings::uses_semi_sync() const {
  return value("log_bin") == "ON" && value("rpl_semi_sync_master_enabled") == "ON";
}

bool MysqlSettings::has_fallen_back() const {
  return uses_semi_sync() && value("rpl_semi_sync_master_status") != "ON";
}

std::optional<std::string> MysqlSettings::replication_fault() const {
  if (value("slave_running") == "ON" || to_number(value("slaves_running")).value_or(0) > 0)
    return "it is a replica; point the store at the primary";
  if (uses_semi_sync() && value("rpl_semi_sync_master_clients") == "0")
    return "semi-sync is on, but no replica is connected; bring one back, or turn semi-sync off";
  return std::nullopt;
}

std::vector<Risk> MysqlSettings::risks() const {
  std::vector<Risk> found;
  if (const std::string flush = value("innodb_flush_log_at_trx_commit"); flush != "1" && flush != "3")
    found.push_back({"innodb_flush_log_at_trx_commit is not 1"});
  if (value("innodb_flush_method") == "nosync") found.push_back({"innodb_flush_method is nosync"});
  if (value("innodb_redo_log_enabled") == "OFF") found.push_back({"InnoDB's redo log is disabled"});
  // With a binary log, crash recovery undoes the commits that the log is missing.
  if (value("log_bin") == "ON" && value("sync_binlog") != "1") found.push_back({"sync_binlog is not 1"});
  if (const auto fault = replication_fault()) {
    found.push_back({fault->substr(0, fault->find(';'))});
  } else if (has_fallen_back()) {
    // A claim is still sent. It uses nothing up if it fails, and only a write can bring semi-sync on again.
    found.push_back({"semi-sync has fallen back to asynchronous", Use::counters});
  }
  return found;
}

std::string MysqlSettings::value(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? "" : found->second;
}

}  // namespace idmint::stores
