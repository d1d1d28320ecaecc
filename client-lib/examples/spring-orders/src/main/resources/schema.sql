CREATE TABLE IF NOT EXISTS orders (id BIGINT PRIMARY KEY, number VARCHAR(32) NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS order_lines (
    id BIGINT PRIMARY KEY,
    order_id BIGINT NOT NULL REFERENCES orders (id),
    item VARCHAR(200) NOT NULL
);
CREATE INDEX IF NOT EXISTS order_lines_by_order ON order_lines (order_id);
