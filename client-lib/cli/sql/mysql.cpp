// The counter is the AUTO_INCREMENT of an empty InnoDB table. An insert takes its next value, or raises it to
// a given one, and no rollback undoes either. Each row also has its connection's number, so that two
// transactions never want the same one.
#include "client-lib/cli/sql/function.hpp"

namespace idmint::cli {
namespace {

// MySQL can't replace a function without a moment in which inserts fail, so one that exists is kept if it is
// the same. Only a routine can raise the error for one that isn't.
constexpr std::string_view mysql_function = R"sql(DELIMITER //
-- Each value of `ticket` is a tick above a count of {count_bits} bits, and makes at most one ID.
CREATE TABLE IF NOT EXISTS idmint_node_{node} (
  ticket BIGINT NOT NULL AUTO_INCREMENT,
  connection BIGINT UNSIGNED NOT NULL,
  PRIMARY KEY (ticket, connection)
) ENGINE = InnoDB AUTO_INCREMENT = {first_word} COMMENT '{signature}' //

DROP PROCEDURE IF EXISTS idmint_node_{node}_check //
CREATE PROCEDURE idmint_node_{node}_check() BEGIN
  IF EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE()
             AND table_name = 'idmint_node_{node}' AND table_comment <> '{signature}') THEN
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'node {node} counts in another layout here; use another --node';
  END IF;
  IF EXISTS (SELECT 1 FROM information_schema.routines WHERE routine_schema = DATABASE()
             AND routine_name = {name_as_text} AND routine_comment <> '{signature}') THEN
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'the function exists with another node or layout; DROP it first';
  END IF;
END //
CALL idmint_node_{node}_check() //
DROP PROCEDURE idmint_node_{node}_check //

-- It says READS SQL DATA, as a server with a binary log demands, since it leaves no row changed.
CREATE FUNCTION IF NOT EXISTS {name}({parameters}) RETURNS BIGINT
NOT DETERMINISTIC READS SQL DATA COMMENT '{signature}'
BEGIN
  DECLARE own BIGINT UNSIGNED DEFAULT CONNECTION_ID();
  DECLARE moment DATETIME(6);
  DECLARE ticks DOUBLE;
  DECLARE wanted, word BIGINT;
  IF @@log_bin AND @@session.binlog_format = 'STATEMENT' THEN
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'a replica would make other IDs; set binlog_format to ROW or MIXED';
  END IF;
  LOOP
    -- Only SYSDATE() moves during a statement, and it is local. Each way to UTC can be an hour off when
    -- daylight saving starts or ends, but both are never ahead.
    SET moment = GREATEST(UTC_TIMESTAMP(6), LEAST(CONVERT_TZ(SYSDATE(6), @@session.time_zone, '+00:00'),
      SYSDATE(6) + INTERVAL TIMESTAMPDIFF(SECOND, NOW(), UTC_TIMESTAMP()) SECOND));
    SET ticks = (TIMESTAMPDIFF(MICROSECOND, '1970-01-01', moment) / 1000 - {epoch_ms}) / {tick_ms};
    SET wanted = COALESCE(wanted, GREATEST(FLOOR(ticks), 0));

    INSERT INTO idmint_node_{node} (connection) VALUES (own);
    SET word = LAST_INSERT_ID();
    DELETE FROM idmint_node_{node} WHERE ticket = word AND connection = own;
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
    INSERT INTO idmint_node_{node} VALUES (word, own);
    DELETE FROM idmint_node_{node} WHERE ticket = word AND connection = own;
  END LOOP;
END //
DELIMITER ;
)sql";

// Without a default, MariaDB refuses an INSERT ... SELECT before it has run the trigger.
std::string mysql_trigger(const SqlFunction& function) {
  const SqlFunction::Column column = function.column.value_or(SqlFunction::Column{"TABLE", "id"});
  return fmt::format(
      "\n{0}CREATE TRIGGER IF NOT EXISTS {1} BEFORE INSERT ON {2} FOR EACH ROW\n"
      "{0}  SET NEW.{3} = COALESCE(NULLIF(NEW.{3}, 0), {4}{5});\n"
      "{0}ALTER TABLE {2} ALTER {3} SET DEFAULT 0;\n",
      function.column ? "" : "-- ", quote_name(fmt::format("idmint.{}.{}", column.table, column.name), '`'),
      quote_name(column.table, '`'), quote_name(column.name, '`'), quote_name(function.name, '`'),
      function.arguments());
}

}  // namespace

std::string mysql_script(const SqlFunction& function) {
  auto terms = function.terms();
  terms.push_back(fmt::arg("name", quote_name(function.name, '`')));
  // What a backslash means in a string depends on sql_mode.
  const std::vector<unsigned char> name{function.name.begin(), function.name.end()};
  terms.push_back(fmt::arg("name_as_text", fmt::format("_utf8mb4 X'{:02x}'", fmt::join(name, ""))));
  return fmt::vformat(mysql_function, terms) + mysql_trigger(function);
}

}  // namespace idmint::cli
