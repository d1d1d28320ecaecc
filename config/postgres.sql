-- The tables of a PostgreSQL store. `idmint store init` runs these statements for the missing ones.
-- The daemon's user needs SELECT, INSERT and UPDATE on them, and also DELETE on idmint_fleet.

-- Counters, with the columns of Leaf's table. The spare room in its pages keeps updates cheap.
CREATE TABLE IF NOT EXISTS leaf_alloc (
  biz_tag     text COLLATE "C" PRIMARY KEY,
  max_id      bigint      NOT NULL DEFAULT 1,     -- the first value that nobody has taken
  step        integer     NOT NULL,               -- read only by Leaf
  description text,
  update_time timestamptz NOT NULL DEFAULT now()  -- when the row was made
) WITH (fillfactor = 50);

-- Node numbers. Never delete a row or lower its until_ms.
CREATE TABLE IF NOT EXISTS idmint_nodes (
  node     bigint PRIMARY KEY,
  until_ms bigint NOT NULL,  -- Unix time; the number's earlier ticks are taken
  owner    text   NOT NULL,
  layouts  text   NOT NULL,
  token    text   NOT NULL   -- tells a host that its own write was applied
);

-- The fleet's records: its hosts, its generators' settings, and a mark for each counter. Only idmint writes here.
CREATE TABLE IF NOT EXISTS idmint_fleet (
  fleet text COLLATE "C" NOT NULL,  -- the name of the counters' table
  name  text COLLATE "C" NOT NULL,
  token text NOT NULL,              -- new with each write
  value text NOT NULL,
  PRIMARY KEY (fleet, name)
) WITH (fillfactor = 50);
