# idmintd's settings. What is commented out shows the default, or an example.
# /usr/share/doc/idmint/configuration.md describes every setting.
# After a change:  idmintd --check && systemctl restart idmint

# Snowflake IDs need a number that no other host has: 0 to 1023 in the default layout.
# There is no default, since two hosts with the same number would make the same IDs.
#node: 39
#node: {datacenter: 1, worker: 7}
#node: {store: fleet}                 # claim a free number from a store

# Under systemd another folder also needs ReadWritePaths=, in `systemctl edit idmint`.
#state_dir: /var/lib/idmint

# Under systemd these three have no effect. Use `systemctl edit idmint.socket`, and set ListenStream=,
# SocketMode= and SocketGroup=.
#socket: /run/idmint/idmint.sock
#socket_mode: "0660"
#socket_group: idmint

#max_connections: 32768
#max_connections_per_user: 24576      # three quarters of all

#clock:
#  on_rollback: continue              # or refuse
#  max_lead: 250ms                    # how far a burst may run ahead of the clock
#  max_jump: 7d                       # a longer step forward is not followed
#  max_downtime: 365d                 # the same, at a start

# Without this key there is one generator of each type, named after it.
#generators:
#  snowflake: {type: snowflake, layout: twitter}
#  events:    {type: snowflake, layout: sonyflake}
#  invoices:  {type: sequence, start_after: 52000, max: 2147483647}
#  users:     {type: sequence, store: db}
#  orders:    {type: daily, store: cache, epoch: 2022-01-01T00:00:00Z, utc_offset: "+08:00"}
#  uuid7:     {type: uuid7}

#stores:
#  cache: {type: redis, socket: /run/redis/redis.sock}
#  db:    {type: mysql, host: db.internal, user: ids, database: ids, password_credential: db, tls: true}
#  fleet: {type: etcd, endpoints: ["https://etcd1.internal:2379", "https://etcd2.internal:2379"]}
