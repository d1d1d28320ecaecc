# Every pod gets this file, and keeps nothing. So the node number is claimed, and every counter needs a store.
# The daemon refuses to start with a fixed node number or a local counter.
state: ephemeral
node: {store: db}

# Only the pod's own containers can see the socket, and they may run as any user.
socket_mode: "0666"
listen:
  tcp: 127.0.0.1:7390
  # The kubelet's probes come from outside the pod. With no password set, nobody out there gets IDs.
  http: 0.0.0.0:7391

# The readiness probe in deployment.yaml names these.
generators:
  snowflake: {type: snowflake}
  uuid7: {type: uuid7}
  uuid4: {type: uuid4}

stores:
  db: {type: postgres, host: db.internal, user: ids, database: ids, password_file: /etc/idmint-secret/db-password}
