# yaml-language-server: $schema=/usr/share/idmint/idmint.schema.json
# idmintd's settings. Each commented-out setting shows its default, or an example.
# /usr/share/doc/idmint/configuration.md describes every setting.
# Files in idmint.yaml.d/*.yaml add to this one. `idmintd --print-config` shows the result.
# After a change:  idmint reload

# Snowflake IDs need a node number (worker ID, machine ID) that no other host has: 0 to 1023 in the default layout.
# There is no default, because two hosts with the same number would make the same IDs.
#node: NUMBER
#node: {datacenter: NUMBER, worker: NUMBER}
#node: {store: fleet}                 # claim a free number from a store

# A sequence, daily or serial with no store and no offset counts on this host alone, so it is refused until you say
# that no other host writes to its tables. Say so here for all of them, or on each one.
#scope: host

# Leave this folder out of backups and snapshots: an old copy has no record of the latest IDs.
# To use another folder under systemd, also run `systemctl edit idmint` and add it to ReadWritePaths=.
#state_dir: /var/lib/idmint
#state: durable                       # or ephemeral, if every generator uses a store or is a UUID

# Under systemd these three settings have no effect. Run `systemctl edit idmint.socket`, and set ListenStream=,
# SocketMode= and SocketGroup= instead.
#socket: /run/idmint/idmint.sock
#socket_mode: "0660"
#socket_group: idmint

# For clients that can't use the socket. There is no TLS; see operating.md.
#listen:
#  tcp: 127.0.0.1:7390                # the binary and Redis protocols
#  http: 127.0.0.1:7391
#  password_file: /etc/idmint/password

#max_connections: 32768
#max_connections_per_user: 24576      # three quarters of max_connections

#log: {level: info, format: text}     # debug, info, warning or error; text or json

#clock:
#  on_rollback: continue              # if the clock moves backwards: continue, or refuse
#  max_lead: 250ms                    # how far timestamps may get ahead of the clock in a burst
#  max_jump: 7d                       # the largest forward jump of the clock that is followed
#  max_downtime: 365d                 # the same limit, for the time that the daemon was stopped

# Without this setting there are snowflake, sequence, daily, uuid7 and uuid4. With it, there are only those listed.
#generators:
#  snowflake: {type: snowflake, layout: twitter}
#  events:    {type: snowflake, layout: sonyflake}
#  invoices:  {type: sequence, start_after: 52000, max: 2147483647, max_rate: 10000, scope: host}
#  users:     {type: sequence, store: db}
#  tickets:   {type: sequence, store: db, key_format: "{name}", create_keys: true}    # tickets:TENANT
#  orders:    {type: daily, store: cache, epoch: 2022-01-01T00:00:00Z, utc_offset: "+08:00"}
#  uuid7:     {type: uuid7}
#  order_no:  {type: serial, format: "SO{yyyy}{MM}{dd}-{n:6}", zone: Asia/Shanghai, store: db}
#  customer:  {type: uuid7, text: typeid, prefix: cus}

# Generators that were in use, and are gone on purpose.
#retired: [daily]

# Servers through which several hosts share counters or claim node numbers. Run `idmint store init NAME` once for
# each. Any of them takes `heartbeat: 1s`, and `failover: lossless` if none of its failovers can lose a commit.
#stores:
#  cache: {type: redis, socket: /run/redis/redis.sock}
#  db:    {type: mysql, host: db.internal, user: ids, database: ids, password_credential: db, tls: true}
#  fleet: {type: etcd, endpoints: ["https://etcd1.internal:2379", "https://etcd2.internal:2379"]}
