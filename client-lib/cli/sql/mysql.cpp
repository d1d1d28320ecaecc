// The counter is the AUTO_INCREMENT of an InnoDB table. An insert takes its next value, or raises it to a
// given one, and no rollback undoes either. Each row is deleted at once.
//
// When MySQL undoes part of a transaction, as after a failed insert, it locks the gap in each index where an
// undone row was, until the commit. So each connection inserts in a lane of its own, between two rows that
// stay. The index that AUTO_INCREMENT demands has no lanes, so in MySQL it is multi-valued, over an empty
// array, and never has an entry. MariaDB has neither such locks nor such indexes, and skips that comment.
// A query must force the primary key, or it may use that index, and find nothing or lock a gap. A lane is
// held by a named lock, since the servers ignore SKIP LOCKED in a function.
//
// The rows that stay have a second use: MariaDB's bulk load locks an empty table, and can reset its counter.
#include <vector>

#include <fmt/ranges.h>

#include "client-lib/cli/sql/function.hpp"

namespace idmint::cli {
namespace {

// MySQL can't replace a function or a trigger without a moment in which inserts fail, so those that exist are
// kept if they are the same. Only a routine can raise the error for one that isn't.
constexpr std::string_view mysql_function =
    R"sql(SET @idmint_sql_mode = @@sql_mode, sql_mode = 'STRICT_ALL_TABLES';
-- Writers queue behind a statement that waits for an open transaction, so these soon give up.
SET @idmint_lock_wait = @@lock_wait_timeout, lock_wait_timeout = 1;
DELIMITER //
DROP PROCEDURE IF EXISTS idmint_node_{node}_check //
CREATE PROCEDURE idmint_node_{node}_check() BEGIN
  IF @@innodb_autoinc_lock_mode = 0 THEN
    SIGNAL SQLSTATE '45000'
      SET MESSAGE_TEXT = 'its callers would wait for each other; set innodb_autoinc_lock_mode to 1 or 2';
  END IF;
  IF (SELECT MAX(table_schema = DATABASE() AND table_comment = '{signature}, in lanes') = 0
      FROM information_schema.tables WHERE table_name = 'idmint_node_{node}') THEN
    SIGNAL SQLSTATE '45000'
      SET MESSAGE_TEXT = 'node {node} already counts in another database or layout; use another --node';
  END IF;
  IF EXISTS (SELECT 1 FROM information_schema.routines WHERE routine_schema = DATABASE()
             AND routine_name = {name_as_text} AND routine_comment <> '{signature}') THEN
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'the function exists with another node or layout; DROP it first';
  END IF;{column_checks}
END //
CALL idmint_node_{node}_check() //
DROP PROCEDURE idmint_node_{node}_check //

-- Each value of `ticket` is a tick above a count of {count_bits} bits, and makes at most one ID.
CREATE TABLE IF NOT EXISTS idmint_node_{node} (
  lane INT NOT NULL,
  ticket BIGINT NOT NULL AUTO_INCREMENT,
  PRIMARY KEY (lane, ticket),
  KEY (ticket /*!80017 , (CAST(JSON_ARRAY() AS UNSIGNED ARRAY)) */)
) ENGINE = InnoDB COMMENT '{signature}, in lanes' //

-- These rows keep the connections' lanes apart, and must stay.
INSERT IGNORE INTO idmint_node_{node}
WITH RECURSIVE digit (value) AS (SELECT 0 UNION ALL SELECT value + 1 FROM digit WHERE value < 127)
SELECT high.value * 128 + low.value, -1 FROM digit high, digit low //

-- This row says where to start.
INSERT IGNORE INTO idmint_node_{node} VALUES (-1, ({first_tick} << {count_bits}) - 1) //

-- It says READS SQL DATA, as a server with a binary log demands, since it leaves no row changed.
CREATE FUNCTION IF NOT EXISTS {name}({parameters}) RETURNS BIGINT
NOT DETERMINISTIC READS SQL DATA COMMENT '{signature}'
BEGIN
  DECLARE own INT DEFAULT CONNECTION_ID() % 8192;
  DECLARE moment DATETIME(6);
  DECLARE ticks DOUBLE;
  DECLARE wanted, word BIGINT;
  IF @@log_bin AND @@session.binlog_format = 'STATEMENT' THEN
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'a replica would make other IDs; set binlog_format to ROW or MIXED';
  END IF;
  BEGIN
    -- Some clusters refuse named locks. To share a lane risks only a wait.
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END;
    WHILE own < 16383 AND NOT GET_LOCK(CONCAT('idmint_lane_', own), 0) DO
      SET own = own + 1;
    END WHILE;
  END;
  LOOP
    -- Only SYSDATE() moves during a statement, and it is local. Each way to UTC can be an hour off when
    -- daylight saving starts or ends, but both are never ahead.
    SET moment = LEAST(CONVERT_TZ(SYSDATE(6), @@session.time_zone, '+00:00'),
      SYSDATE(6) + INTERVAL TIMESTAMPDIFF(SECOND, NOW(), UTC_TIMESTAMP()) SECOND);
    IF NOW(6) <= SYSDATE(6) THEN  -- SET timestamp can put a statement's start in the future.
      SET moment = GREATEST(moment, UTC_TIMESTAMP(6));
    END IF;
    SET ticks = (TIMESTAMPDIFF(MICROSECOND, '1970-01-01', moment) / 1000 - {epoch_ms}) / {tick_ms};
    SET wanted = COALESCE(wanted, GREATEST(FLOOR(ticks), 0));

    INSERT INTO idmint_node_{node} (lane) VALUES (own);
    SET word = LAST_INSERT_ID();
    DELETE used FROM idmint_node_{node} used FORCE INDEX (PRIMARY) WHERE lane = own AND ticket = word;
    IF word >> {count_bits} >= wanted THEN
      IF word & {count_mask} <= {last_count} THEN
        RETURN {id};
      END IF;
      -- The tick is full. Wait for the next, but only for one tick if the clock has stepped back.
      SET wanted = (word >> {count_bits}) + 1;
      DO SLEEP(GREATEST(LEAST(wanted - ticks, 1), 0) * {tick_ms} / 1000);
    END IF;
    IF wanted >= {end_tick} THEN
      SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'the layout of node {node} has run out of time; check the clock';
    END IF;
    SET word = (wanted << {count_bits}) - 1;
    INSERT INTO idmint_node_{node} VALUES (own, word);
    DELETE used FROM idmint_node_{node} used FORCE INDEX (PRIMARY) WHERE lane = own AND ticket = word;
  END LOOP;
END //
DELIMITER ;

{if_table}CREATE TRIGGER IF NOT EXISTS {trigger} BEFORE INSERT ON {table} FOR EACH ROW
{if_table}  SET NEW.{column} = COALESCE(NULLIF(NEW.{column}, 0), {call});
-- With no default, MariaDB refuses an INSERT ... SELECT before it has run the trigger.
{if_table}ALTER TABLE {table} ALTER {column} SET DEFAULT 0;
SET sql_mode = @idmint_sql_mode, lock_wait_timeout = @idmint_lock_wait;
)sql";

constexpr std::string_view mysql_column_checks = R"sql(
  IF NOT EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
                 AND table_name = {table_as_text} AND column_name = {column_as_text}
                 AND data_type IN ('bigint', 'decimal') AND extra NOT LIKE '%auto_increment%') THEN
    SIGNAL SQLSTATE '45000'
      SET MESSAGE_TEXT = '--table and --column must name a BIGINT that has no AUTO_INCREMENT; check or ALTER it';
  END IF;
  IF EXISTS (SELECT 1 FROM information_schema.triggers WHERE trigger_schema = DATABASE()
             AND trigger_name LIKE '{trigger_prefix}%'
             AND (trigger_name <> '{trigger}' OR event_object_table <> {table_as_text})) THEN
    SIGNAL SQLSTATE '45000'
      SET MESSAGE_TEXT = 'a trigger {trigger_prefix}* has another table or function; DROP it first';
  END IF;)sql";

std::string mysql_name(std::string_view name) {
  std::string quoted = "`";
  for (const char c : name) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + '`';
}

// In hex, it means the same in every character set that a client may have.
std::string mysql_string(std::string_view text) {
  const std::vector<unsigned char> bytes{text.begin(), text.end()};
  return fmt::format("_utf8mb4 X'{:02x}'", fmt::join(bytes, ""));
}

}  // namespace

std::string mysql_script(const SqlFunction& function) {
  const SqlFunction::Column column = function.column.value_or(SqlFunction::Column{"TABLE", "id"});
  const std::string call = mysql_name(function.name) + function.arguments();
  // A trigger's name tells its column and its call, which in full could be too long.
  const std::string trigger_prefix =
      fmt::format("idmint_{:08x}_", checksum_of(column.table + '.' + column.name));

  SqlTerms terms = function.terms();
  terms.add("name", mysql_name(function.name));
  terms.add("name_as_text", mysql_string(function.name));
  terms.add("call", call);
  terms.add("table", mysql_name(column.table));
  terms.add("table_as_text", mysql_string(column.table));
  terms.add("column", mysql_name(column.name));
  terms.add("column_as_text", mysql_string(column.name));
  terms.add("trigger_prefix", trigger_prefix);
  terms.add("trigger", fmt::format("{}{:08x}", trigger_prefix, checksum_of(call)));
  terms.add("if_table", function.column ? "" : "-- ");
  terms.add("column_checks", function.column ? terms.fill(mysql_column_checks) : "");
  return terms.fill(mysql_function);
}

}  // namespace idmint::cli
