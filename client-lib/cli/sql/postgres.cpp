// The counter is a sequence. setval() can also lower one, so it is called under a lock, and only for a later
// tick than that of a word just taken. Meanwhile the others can't count up to that tick: each that gets a
// word which it can't use waits for the lock, and a tick has far more such words than there are connections.
#include "client-lib/cli/input/characters.hpp"
#include "client-lib/cli/sql/function.hpp"

namespace idmint::cli {
namespace {

// It is one statement, so that it is all or nothing in any client. The bodies name their schema, since they
// run with their callers' search_path; a function that sets its own takes twice as long.
constexpr std::string_view postgres_function = R"sql(DO $idmint$
DECLARE
  counter constant text := format('%I.idmint_node_{node}', current_schema());
  signature constant text := '{signature}';
  other regclass;
BEGIN
  PERFORM pg_advisory_xact_lock({lock_class}, -1);  -- One such script runs at a time.
  SELECT oid INTO other FROM pg_class
  WHERE relname = 'idmint_node_{node}' AND relkind = 'S'
    AND (oid IS DISTINCT FROM to_regclass(counter) OR obj_description(oid, 'pg_class') <> signature);
  IF FOUND THEN
    RAISE 'node {node} already counts in %, in another schema or layout, so IDs could repeat', other
      USING HINT = 'Call the function that is there, or run idmint sql with another --node.';
  END IF;

  -- Each value is a tick above a count of {count_bits} bits, and makes at most one ID.
  IF to_regclass(counter) IS NULL THEN
    CREATE SEQUENCE idmint_node_{node} CACHE 1;
    EXECUTE format('COMMENT ON SEQUENCE %s IS %L', counter, signature);
  END IF;

  -- Gives a value of this tick or a later one. Only it may set the sequence.
  EXECUTE format('CREATE OR REPLACE FUNCTION idmint_node_{node}_advance() RETURNS bigint LANGUAGE plpgsql
    SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %L', format($body$
    DECLARE
      word bigint := nextval(%1$L);
      wanted bigint := greatest(floor({clock}), {first_tick});
    BEGIN
      WHILE word >> {count_bits} < wanted OR word & {count_mask} > {last_count} LOOP
        IF word >> {count_bits} >= wanted THEN
          -- The tick is full. Wait for the next, but only for one tick if the clock has stepped back.
          wanted := (word >> {count_bits}) + 1;
          PERFORM pg_sleep(least(wanted - {clock}, 1) * {tick_ms} / 1000);
        END IF;
        IF wanted >= {end_tick} THEN
          RAISE 'the layout of node {node} has run out of time' USING HINT = 'Check the server''s clock.';
        END IF;
        BEGIN
          PERFORM pg_advisory_xact_lock({lock_class}, %1$L::regclass::oid::int);
          word := nextval(%1$L);
          IF word >> {count_bits} < wanted THEN
            word := setval(%1$L, wanted << {count_bits});
          END IF;
          RAISE SQLSTATE 'IDMNT';  -- Undoing this block frees the lock now, and leaves the sequence as it is.
        EXCEPTION WHEN SQLSTATE 'IDMNT' THEN
        END;
      END LOOP;
      RETURN word;
    END $body$, counter));

  EXECUTE format('CREATE OR REPLACE FUNCTION %I({parameters}) RETURNS bigint LANGUAGE plpgsql AS %L',
    {name}, format($body$
    DECLARE
      word bigint := nextval(%1$L);
    BEGIN
      IF word >> {sequence_bits} <> floor({clock})::bigint << {spare_bits} THEN  -- another tick, or a full one
        word := %2$I.idmint_node_{node}_advance();
      END IF;
      RETURN {id};
    END $body$, counter, current_schema()));

  GRANT USAGE ON SEQUENCE idmint_node_{node} TO PUBLIC;
  EXECUTE format('GRANT EXECUTE ON FUNCTION idmint_node_{node}_advance(), %I({parameters}) TO PUBLIC', {name});
  PERFORM idmint_node_{node}_advance();  -- From here on, the sequence is past its first tick.
{set_default}END $idmint$;
)sql";

// ALTER TABLE waits for every open transaction, and holds up inserts meanwhile, so it runs only if it must.
constexpr std::string_view postgres_default = R"sql(
  DECLARE
    target constant regclass := quote_ident({table});
    call constant text := quote_ident({name}) || '{arguments}';
    own record;
  BEGIN
    SELECT atttypid, pg_get_expr(adbin, adrelid) AS old_default INTO own
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = target AND attname = {column};
    IF own.atttypid = ANY ('{{smallint, integer, real, double precision}}'::regtype[]) THEN
      RAISE 'that column can''t hold a snowflake' USING HINT = 'Make it a bigint first.';
    ELSIF own.old_default IS DISTINCT FROM call THEN
      EXECUTE format('ALTER TABLE %s ALTER %I SET DEFAULT %s', target, {column}, call);
    END IF;
  END;
)sql";

constexpr std::int32_t advisory_lock_class = 0x69646d74;  // "idmt"

// A string that has no quote, backslash or dollar of the text's, so it can't end the block that it is in.
std::string postgres_string(std::string_view text) {
  std::string string = "E'";
  for (const char c : text) {
    const bool is_plain = is_letter_or_digit(c) || c == '_' || c == '-' || (c & 0x80) != 0;
    string += is_plain ? std::string{c} : fmt::format("\\x{:02x}", static_cast<int>(c));
  }
  return string + '\'';
}

}  // namespace

std::string postgres_script(const SqlFunction& function) {
  SqlTerms terms = function.terms();
  terms.add("name", postgres_string(function.name));
  terms.add("lock_class", advisory_lock_class);
  terms.add("sequence_bits", function.layout.sequence().bits);
  terms.add("spare_bits", function.count_bits() - function.layout.sequence().bits);
  const std::string elapsed_ms = terms.fill("(date_part('epoch', clock_timestamp()) * 1000 - {epoch_ms})");
  terms.add("clock", function.layout.tick() == 1ms ? elapsed_ms : elapsed_ms + terms.fill(" / {tick_ms}"));
  if (function.column) {
    terms.add("table", postgres_string(function.column->table));
    terms.add("column", postgres_string(function.column->name));
    terms.add("arguments", function.arguments());
  }
  terms.add("set_default", function.column ? terms.fill(postgres_default) : "");
  return terms.fill(postgres_function);
}

}  // namespace idmint::cli
