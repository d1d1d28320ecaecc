\echo Use "CREATE EXTENSION idmint" to load this file. \quit

CREATE SCHEMA idmint;

-- These stay out of parallel workers, so that a session's IDs come from one handle, and rise.
CREATE FUNCTION idmint.next(name text) RETURNS bigint
  LANGUAGE c STRICT VOLATILE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idmint_sql_next';
CREATE FUNCTION idmint.next(name text, key text) RETURNS bigint
  LANGUAGE c STRICT VOLATILE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idmint_sql_next';
CREATE FUNCTION idmint.next_text(name text) RETURNS text
  LANGUAGE c STRICT VOLATILE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idmint_sql_next_text';
CREATE FUNCTION idmint.next_text(name text, key text) RETURNS text
  LANGUAGE c STRICT VOLATILE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idmint_sql_next_text';
CREATE FUNCTION idmint.next_uuid(name text) RETURNS uuid
  LANGUAGE c STRICT VOLATILE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idmint_sql_next_uuid';

-- These depend on the daemon's config, so they can't be IMMUTABLE.
CREATE FUNCTION idmint.time_of(name text, id bigint) RETURNS timestamptz
  LANGUAGE c STRICT STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idmint_sql_time_of';
CREATE FUNCTION idmint.time_of(name text, id uuid) RETURNS timestamptz
  LANGUAGE c STRICT STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idmint_sql_uuid_time_of';
CREATE FUNCTION idmint.to_text(name text, id bigint) RETURNS text
  LANGUAGE c STRICT STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idmint_sql_to_text';
CREATE FUNCTION idmint.to_text(name text, id uuid) RETURNS text
  LANGUAGE c STRICT STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idmint_sql_uuid_to_text';
CREATE FUNCTION idmint.from_text(name text, id text) RETURNS bigint
  LANGUAGE c STRICT STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idmint_sql_from_text';
CREATE FUNCTION idmint.uuid_from_text(name text, id text) RETURNS uuid
  LANGUAGE c STRICT STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idmint_sql_uuid_from_text';

-- A column's default is not checked against the schema's rights, so the functions' own rights decide alone.
GRANT USAGE ON SCHEMA idmint TO PUBLIC;
REVOKE ALL ON ALL FUNCTIONS IN SCHEMA idmint FROM PUBLIC;

-- Rights from ALTER DEFAULT PRIVILEGES would count as this script's own. pg_dump would then leave out a later grant of
-- the same ones, and the restored database would lack them.
DO $$
DECLARE
  holder regrole;
BEGIN
  FOR holder IN SELECT DISTINCT grantee FROM pg_proc, aclexplode(proacl)
                WHERE pronamespace = 'idmint'::regnamespace AND grantee <> proowner LOOP
    EXECUTE format('REVOKE ALL ON ALL FUNCTIONS IN SCHEMA idmint FROM %s', holder);
  END LOOP;
END $$;
