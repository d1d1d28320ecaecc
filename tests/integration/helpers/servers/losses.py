"""Real ways in which a store is set back: a failover to a replica that is behind, a restored backup, and a wipe.

Each is made at the moment to which the store will go back. Its happen() gives the server that then serves.
"""

import shutil
from pathlib import Path

from harness import run, succeed, wait_for

from .base import pause_process
from .etcd import to_base64
from .mysql import MYSQL_SERVER, MariaDB, is_mariadb
from .postgres import Postgres, postgres_program
from .redis import Redis

TABLES = ("leaf_alloc", "idmint_nodes", "idmint_fleet")


def start_primary(server, kind):
    """A server that a replica can follow."""
    made = server(kind)
    if issubclass(kind, MariaDB):
        made.flags = (f"--server-id={made.port}", "--log-bin=log", "--binlog-format=ROW", "--sync-binlog=1")
        made.flags += () if is_mariadb() else ("--gtid-mode=ON", "--enforce-gtid-consistency")
    elif kind is Redis:
        made.flags = ("--repl-diskless-sync-delay", 0)
    return made.start()


def postgres_client(program, postgres, *flags, stdin=""):
    address = ("-h", postgres.folder, "-p", postgres.port, "-U", "postgres", "-d", "ids")
    return succeed(run(postgres_program(program), *address, *flags, stdin=stdin))


def mysql_client(program, mariadb, *flags, stdin=""):
    plain = ["--skip-ssl"] if str(program).startswith("mariadb") else []  # From 11.4 on, its clients demand TLS.
    address = ("-S", mariadb.socket, "-u", "root")
    return succeed(run(program, "--no-defaults", *plain, *address, *flags, "ids", stdin=stdin))


def mysql_dump(mariadb, *flags):
    program = "mariadb-dump" if is_mariadb() else Path(MYSQL_SERVER).with_name("mysqldump")
    return mysql_client(program, mariadb, "--single-transaction", *flags)


def catch_up(replica, mariadb):
    """The replica applies all that has been written, and stops again."""
    written, wait = (
        ("@@gtid_binlog_pos", "MASTER_GTID_WAIT") if is_mariadb() else ("@@gtid_executed", "WAIT_FOR_EXECUTED_GTID_SET")
    )
    ((position,),) = mariadb.sql(f"SELECT {written}")
    assert replica.sql(f"START REPLICA; SELECT {wait}(%s, 60); STOP REPLICA", position) == [(0,)]


class Failover:
    """The replica has all that was written until now, and gets nothing more."""

    def __init__(self, primary, server):
        self.primary = primary
        self.replica = getattr(self, f"_follow_{primary.type}")(server)

    def _follow_postgres(self, server):
        replica = server(Postgres).follow(self.primary)
        receivers = "SELECT 1 FROM pg_stat_wal_receiver"
        wait_for(lambda: replica.sql(receivers), "the standby to connect")
        replica.set("primary_conninfo", "")
        wait_for(lambda: not replica.sql(receivers), "the standby to fall behind")
        return replica

    def _follow_mysql(self, server):
        replica = start_primary(server, MariaDB)
        self.primary.sql("CREATE USER IF NOT EXISTS spare; GRANT REPLICATION SLAVE ON *.* TO spare")
        if is_mariadb():
            reset, dump_flags = "RESET MASTER", ("--master-data", "--gtid")
            follow = (
                "CHANGE MASTER TO master_host = '127.0.0.1', master_port = %s, master_user = 'spare', master_ssl = 0"
            )
        else:
            reset, dump_flags = "RESET BINARY LOGS AND GTIDS", ()
            follow = (
                "CHANGE REPLICATION SOURCE TO source_host = '127.0.0.1', source_port = %s, source_user = 'spare', "
                "source_auto_position = 1, source_ssl = 0"
            )
        replica.sql(reset)
        mysql_client("mariadb", replica, stdin="SET sql_log_bin = 0;" + mysql_dump(self.primary, *dump_flags))
        replica.sql(follow, self.primary.port)
        catch_up(replica, self.primary)
        return replica

    def _follow_redis(self, server):
        replica = start_primary(server, Redis)
        replica.client.execute_command("REPLICAOF", "127.0.0.1", self.primary.port)
        wait_for(lambda: replica.client.info()["master_link_status"] == "up", "the replica")
        replica.client.execute_command("REPLICAOF", "127.0.0.1", replica.reserve_port())
        wait_for(lambda: not replica.client.info()["aof_rewrite_in_progress"], "the replica's append-only file")
        return replica

    def happen(self):
        self.primary.kill()
        if self.replica.type == "redis":
            self.replica.client.execute_command("REPLICAOF", "NO", "ONE")
        else:
            self.replica.sql("SELECT pg_promote()" if self.replica.type == "postgres" else "RESET REPLICA ALL")
        return self.replica


class Restore:
    """A SQL dump goes back into the running server. Redis and etcd are started anew, from a copy of their data."""

    def __init__(self, store, _server=None):
        self.store = store
        if store.type == "postgres":
            self.dump = postgres_client("pg_dump", store, "--clean", "--if-exists")
        elif store.type == "mysql":
            self.dump = mysql_client("mariadb-dump", store, "--single-transaction")
        elif store.type == "redis":
            store.client.save()
            self.dump = (store.folder / "dump.rdb").read_bytes()
        else:
            pause_process(store.process.pid)
            succeed(run("cp", "-r", "--sparse=always", store.folder / "data", store.folder / "backup"))
            store.resume()

    def into(self, store):
        if store.type == "postgres":
            postgres_client("psql", store, "--no-psqlrc", "--set=ON_ERROR_STOP=1", stdin=self.dump)
        elif store.type == "mysql":
            # The server shows a restore by when its tables were made, in whole seconds.
            newest = "SELECT MAX(create_time) < NOW() FROM information_schema.tables WHERE table_schema = 'ids'"
            wait_for(lambda: store.sql(newest) == [(1,)], "the next second")
            mysql_client("mariadb", store, stdin=self.dump)
        elif store.type == "redis":
            store.kill()
            shutil.rmtree(store.folder / "appendonlydir", ignore_errors=True)
            (store.folder / "appendonly.aof").write_bytes(self.dump)  # Such a file may start with a snapshot.
            store.start()
        else:
            store.kill()
            shutil.rmtree(store.folder / "data")
            (self.store.folder / "backup").rename(store.folder / "data")
            store.start()
        return store

    def happen(self):
        return self.into(self.store)


class Wipe:
    """The server runs on, and so keeps its identity."""

    def __init__(self, store, _server=None):
        self.store = store

    def happen(self):
        if self.store.type == "redis":
            self.store.client.flushall()
        elif self.store.type == "etcd":
            self.store.post("kv/deleterange", key=to_base64("idmint/"), range_end=to_base64("idmint0"))
        else:
            self.store.sql("BEGIN;" + "".join(f"DELETE FROM {table};" for table in TABLES) + "COMMIT")
        return self.store


class Restart:
    """A crash, which loses nothing."""

    def __init__(self, store, _server=None):
        self.store = store

    def happen(self):
        self.store.kill()
        return self.store.start()
