import functools
import getpass
import os
import shutil

import pymysql

from harness import ROOT, run, succeed

from .base import lasting_folder, unprivileged
from .sql import SqlServer, execute

MYSQL_SERVER = os.environ.get("MYSQL_SERVER") or shutil.which("mariadbd") or "/usr/sbin/mariadbd"


@functools.cache
def is_mariadb():
    return "MariaDB" in succeed(run(MYSQL_SERVER, "--version"))


def small_mysql():
    common = ["--no-defaults", f"--user={getpass.getuser()}", "--innodb-buffer-pool-size=16M", "--skip-name-resolve"]
    if not is_mariadb():
        return [*common, "--loose-mysqlx=0", "--skip-log-bin", "--performance-schema=0", "--auto-generate-certs=0"]
    # From 11.4 on, a server with no certificate would make itself one at each start, but for --skip-ssl.
    return [*common, "--innodb-log-file-size=4M", "--innodb-data-file-path=ibdata1:6M:autoextend", "--skip-ssl"]


@functools.cache
def installed_mariadb():
    """Installing takes seconds, so it is done once and copied."""
    folder = lasting_folder()
    flags = [*small_mysql(), f"--datadir={folder}/data", f"--tmpdir={folder}"]
    if is_mariadb():
        command = ["mariadb-install-db", *flags, "--skip-test-db", "--auth-root-authentication-method=normal"]
    else:
        command = [MYSQL_SERVER, *flags, "--initialize-insecure"]
    succeed(run(*command, timeout=300))
    return folder / "data"


class MariaDB(SqlServer):
    type = "mysql"
    unreachable = (OSError, pymysql.OperationalError, pymysql.InterfaceError)

    def command(self):
        return [
            MYSQL_SERVER,
            *small_mysql(),
            f"--datadir={self.folder}/data",
            f"--tmpdir={self.folder}",
            f"--socket={self.socket}",
            "--bind-address=127.0.0.1",
            f"--port={self.port}",
        ]

    def start(self):
        if (self.folder / "data").exists():
            return super().start()
        shutil.copytree(installed_mariadb(), self.folder / "data", ignore=shutil.ignore_patterns("auto.cnf"))
        super().start()
        with self.connect(database=None) as connection:
            execute(
                connection,
                "CREATE DATABASE ids; USE ids; CREATE USER ids; GRANT SELECT, INSERT, UPDATE ON ids.* TO ids;"
                + (ROOT / "config/mysql.sql").read_text()
                + "GRANT DELETE ON idmint_fleet TO ids",
            )
        return self

    def connect(self, database="ids"):
        return pymysql.connect(
            unix_socket=str(self.socket),
            user="root",
            database=database,
            autocommit=True,
            init_command="SET autocommit = 1",  # MySQL's greeting says that it is on, whatever the default.
            client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS,
        )

    def ping(self):
        self.connect(database=None).close()

    def set_highest(self, tag, value):
        self.sql("REPLACE INTO leaf_alloc (biz_tag, max_id, step) VALUES (%s, %s, 10)", tag, value + 1)

    def require_password(self, password):
        self.sql("ALTER USER ids IDENTIFIED BY %s", password)

    def log_logins(self):
        self.sql("SET GLOBAL general_log_file = %s, general_log = 1", str(self.folder / "requests"))

    def has_seen_login(self):
        return "ids@" in (self.folder / "requests").read_text()


class GaleraNode(MariaDB):
    """One node of a cluster: start() the first, and join() the others to it."""

    account = unprivileged("mysql")  # The rsync that copies the data to a new node won't write as root.

    def __init__(self, folder, *flags):
        super().__init__(folder, *flags)
        self.group_port = self.reserve_port()
        self.peer = ""

    def command(self):
        options = [
            f"gmcast.listen_addr=tcp://127.0.0.1:{self.group_port}",
            f"ist.recv_addr=127.0.0.1:{self.reserve_port()}",
            "gcache.size=4M",
        ]
        return [
            *super().command(),
            "--wsrep-on",
            "--wsrep-provider=/usr/lib/galera/libgalera_smm.so",
            f"--wsrep-provider-options={';'.join(options)}",
            f"--wsrep-cluster-address=gcomm://{self.peer}",
            "--wsrep-node-address=127.0.0.1",
            f"--wsrep-sst-receive-address=127.0.0.1:{self.reserve_port()}",
            "--binlog-format=ROW",
            "--innodb-autoinc-lock-mode=2",
        ]

    def ping(self):
        with self.connect(database=None) as connection:
            execute(connection, "SELECT 1 FROM mysql.user")  # A node that is not ready refuses this.

    def join(self, first):
        self.peer = f"127.0.0.1:{first.group_port}"
        (self.folder / "data").mkdir()
        return self.start()
