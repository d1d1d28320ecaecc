-- The tables of a MySQL or MariaDB store. The daemon's user needs SELECT, INSERT and UPDATE on them.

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
