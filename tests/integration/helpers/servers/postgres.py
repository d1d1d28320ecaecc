import contextlib
import functools
import os
import shutil
import signal
from pathlib import Path

import psycopg2

from harness import ROOT, run, succeed, wait_for
from manual import doc_blocks

from .base import hand_over, lasting_folder, pause_process, unprivileged
from .sql import SqlServer

# PostgreSQL and PgBouncer refuse to run as root.
NOT_ROOT = unprivileged("postgres")


@functools.cache
def postgres_program(name):
    """Debian keeps each version's programs in a folder of its own, which is not in the PATH."""
    server = os.environ.get("POSTGRES_SERVER") or shutil.which("postgres")
    server = server or max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), key=lambda path: int(path.parts[-3]))
    return Path(server).resolve().with_name(name)


@functools.cache
def installed_postgres():
    """Installing takes seconds, so it is done once and copied."""
    folder = lasting_folder()
    hand_over(folder, NOT_ROOT)
    flags = ["--no-sync", "--no-locale", "--encoding=UTF8", "--wal-segsize=1", "--auth=trust", "--username=postgres"]
    succeed(run(postgres_program("initdb"), *flags, "data", cwd=folder, **NOT_ROOT))
    (grant,) = doc_blocks("stores.md", "PostgreSQL", "sql")
    for database, script in [
        ("template1", "ALTER DATABASE postgres RENAME TO ids; CREATE USER ids;"),
        ("ids", (ROOT / "config/postgres.sql").read_text() + grant),
    ]:
        alone = [postgres_program("postgres"), "--single", "-j", "-F", "-D", "data", "--exit_on_error=on", database]
        succeed(run(*alone, stdin=script, cwd=folder, **NOT_ROOT))
    return folder / "data"


def connect(**address):
    connection = psycopg2.connect(dbname="ids", **address)
    connection.autocommit = True
    return contextlib.closing(connection)


class Postgres(SqlServer):
    type = "postgres"
    unreachable = (OSError, psycopg2.Error)
    account = NOT_ROOT

    def command(self):
        return [
            postgres_program("postgres"),
            *("-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", self.folder),
            *("--shared_buffers=16MB", "--dynamic_shared_memory_type=mmap", "--password_encryption=scram-sha-256"),
        ]

    def start(self):
        if not (self.folder / "data").exists():
            shutil.copytree(installed_postgres(), self.folder / "data")
        return super().start()

    def follow(self, primary):
        """Starts it as a standby."""
        address = ["-h", primary.folder, "-p", primary.port, "-U", "postgres"]
        flags = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "-D", self.folder / "data"]
        succeed(run(postgres_program("pg_basebackup"), *address, *flags))
        return self.start()

    def backends(self):
        """Each connection has a process of its own."""
        pid = self.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def pause(self):
        super().pause()
        for pid in self.backends():
            pause_process(pid)

    def resume(self):
        for pid in self.backends():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
        super().resume()

    def kill(self):
        """SIGQUIT ends all its processes as a crash does, and leaves no shared memory behind."""
        if self.process.poll() is None:
            self.resume()
            self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def connect(self):
        return connect(host=str(self.folder), port=self.port, user="postgres")

    def ping(self):
        self.sql("SELECT 1")

    def settings(self, port=None, **extra):
        return super().settings(port) | ({} if port else {"socket": str(self.folder), "port": self.port}) | extra

    def set_highest(self, tag, value):
        self.sql(
            "INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES (%s, %s, 10) "
            "ON CONFLICT (biz_tag) DO UPDATE SET max_id = excluded.max_id, step = 10",
            tag,
            value + 1,
        )

    def reload(self):
        loaded = self.sql("SELECT pg_conf_load_time()")
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.sql("SELECT pg_conf_load_time()") != loaded, "PostgreSQL to read its settings")

    def set(self, setting, value):
        self.sql(f"ALTER SYSTEM SET {setting} = %s", value)
        self.reload()

    def allow(self, *rules):
        """Sets pg_hba.conf for all but the tests' own user."""
        (self.folder / "data/pg_hba.conf").write_text("\n".join(["local all postgres trust", *rules, ""]))
        self.reload()

    def require_password(self, password):
        self.sql("ALTER USER ids PASSWORD %s", password)
        self.allow("local all ids scram-sha-256", "host all ids all scram-sha-256")


class PgBouncer(SqlServer):
    """Pools by transaction. All its clients take turns on two connections."""

    type = "postgres"
    unreachable = Postgres.unreachable
    account = NOT_ROOT

    def command(self):
        return [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", "pgbouncer.ini"]

    def serve(self, postgres):
        (self.folder / "users").write_text('"ids" ""\n')
        (self.folder / "pgbouncer.ini").write_text(f"""
[databases]
ids = host={postgres.folder} port={postgres.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {self.port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
""")
        return self.start()

    def connect(self):
        return connect(host="127.0.0.1", port=self.port, user="ids")

    def ping(self):
        self.sql("SELECT 1")
