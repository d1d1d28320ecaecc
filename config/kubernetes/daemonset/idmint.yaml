# Every node gets this file, and a node's disk can be replaced at any time. So the node number is claimed, and every
# counter needs a store. The pod refuses to start with a fixed node number or a local counter.
node: {store: db}

listen:
  tcp: 0.0.0.0:7390
  http: 0.0.0.0:7391
  password_file: /etc/idmint-secret/password

# The readiness probe in daemonset.yaml names these.
generators:
  snowflake: {type: snowflake}
  uuid7: {type: uuid7}
  uuid4: {type: uuid4}

stores:
  db: {type: postgres, host: db.internal, user: ids, database: ids, password_file: /etc/idmint-secret/db-password}
