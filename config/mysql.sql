-- The tables of a MySQL or MariaDB store. `idmint store init` runs these statements for the missing ones.
-- The daemon's user needs SELECT, INSERT and UPDATE on them, and also DELETE on idmint_fleet.

-- Counters. It has the columns of Leaf's table, and one that Leaf already uses will do as it is.
CREATE TABLE IF NOT EXISTS leaf_alloc (
  biz_tag     VARCHAR(191) NOT NULL,            -- room for the longest key and a date
  max_id      BIGINT       NOT NULL DEFAULT 1,  -- the first value that nobody has taken
  step        INT          NOT NULL,            -- read only by Leaf
  description VARCHAR(256),
  update_time TIMESTAMP    NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  PRIMARY KEY (biz_tag)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- Node numbers. Never delete a row or lower its until_ms.
CREATE TABLE IF NOT EXISTS idmint_nodes (
  node     BIGINT UNSIGNED NOT NULL,
  until_ms BIGINT UNSIGNED NOT NULL,  -- Unix time; the number's earlier ticks are taken
  owner    VARCHAR(255)    NOT NULL,
  layouts  MEDIUMTEXT      NOT NULL,
  token    VARCHAR(64)     NOT NULL,  -- tells a host that its own write was applied
  PRIMARY KEY (node)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- The fleet's records: its hosts, its generators' settings, and a mark for each counter. Only idmint writes here.
CREATE TABLE IF NOT EXISTS idmint_fleet (
  fleet VARBINARY(64)   NOT NULL,  -- the name of the counters' table
  name  VARBINARY(1024) NOT NULL,  -- binary, so that case and trailing blanks count
  token VARCHAR(255)    NOT NULL,  -- new with each write
  value MEDIUMTEXT      NOT NULL,
  PRIMARY KEY (fleet, name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
