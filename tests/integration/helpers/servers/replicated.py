"""A primary whose commits wait for one standby, with the same ways to break it for PostgreSQL and MariaDB."""

from harness import wait_for

from .mysql import MariaDB
from .postgres import Postgres


class PostgresPair:
    def __init__(self, server):
        self.primary = server(Postgres).start()
        self.standby = server(Postgres, "--cluster_name=spare").follow(self.primary)
        self.primary.set("synchronous_standby_names", "spare")
        wait_for(lambda: self.primary.sql("SELECT sync_state FROM pg_stat_replication") == [("sync",)], "the standby")

    def cut_off(self):
        self.standby.kill()

    def reconnect(self):
        self.standby.start()

    def waiting(self):
        """The sessions whose commits wait for the standby."""
        return [pid for (pid,) in self.primary.sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'")]

    def cancel(self, session):
        self.primary.sql("SELECT pg_cancel_backend(%s)", session)

    def end(self, session):
        self.primary.sql("SELECT pg_terminate_backend(%s)", session)

    def fail_over(self):
        self.primary.kill()
        self.standby.start().sql("SELECT pg_promote()")


class MariaDBPair:
    """Semi-sync, with a timeout that no test reaches unless it sets a shorter one."""

    def __init__(self, server):
        self.primary = server(MariaDB, "--server-id=1", "--log-bin=log", "--binlog-format=ROW", "--sync-binlog=1")
        self.standby = server(MariaDB, "--server-id=2", "--rpl-semi-sync-slave-enabled", "--skip-slave-start").start()
        self.primary.start().sql("CREATE USER spare; GRANT REPLICATION SLAVE ON *.* TO spare; RESET MASTER")
        self.primary.flags += ("--rpl-semi-sync-master-enabled", "--rpl-semi-sync-master-timeout=600000")
        self.primary.sql("SET GLOBAL rpl_semi_sync_master_enabled = 1, rpl_semi_sync_master_timeout = 600000")
        self.standby.sql(
            "CHANGE MASTER TO master_host = '127.0.0.1', master_port = %s, master_user = 'spare', "
            "master_use_gtid = slave_pos, master_ssl = 0",
            self.primary.port,
        )
        self.start_replica()

    def status(self, name):
        return self.primary.sql("SHOW GLOBAL STATUS LIKE %s", f"Rpl_semi_sync_master_{name}")[0][1]

    def start_replica(self):
        self.standby.sql("START SLAVE")
        wait_for(lambda: self.status("clients") == "1", "the replica")

    def stop_replica(self):
        self.standby.sql("STOP SLAVE")
        wait_for(lambda: self.status("clients") == "0", "the replica to leave")

    def cut_off(self):
        """The primary still counts it as connected."""
        ((position,),) = self.primary.sql("SELECT @@gtid_binlog_pos")
        self.standby.sql("SELECT MASTER_GTID_WAIT(%s, 60)", position)
        self.standby.pause()

    def reconnect(self):
        self.standby.resume()

    def waiting(self):
        threads = "SELECT id FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync ACK%'"
        return [thread for (thread,) in self.primary.sql(threads)]

    def cancel(self, session):
        self.primary.sql("KILL QUERY %s", session)

    def end(self, session):
        self.primary.sql("KILL %s", session)

    def fail_over(self):
        self.primary.kill()
        self.standby.kill()  # and with it what was on its way
        self.standby.start()
