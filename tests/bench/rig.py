"""The daemons and peers that a benchmark runs against, each on a private socket, started when first needed."""

import contextlib
import functools
import glob
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import BIN, Daemon, run, succeed, wait_for

CONFIG = """
node: 1
generators:
  snowflake: {type: snowflake}
  unlent:    {type: snowflake, lend: off, epoch: 2020-01-01T00:00:00Z}
  wide:      {type: snowflake, layout: "time:41,node:1,sequence:21"}
  sequence:  {type: sequence}
  counter:   {type: sequence, max_keys: 100000, lend: off}
  daily:     {type: daily}
  uuid7:     {type: uuid7}
  typeid:    {type: uuid7, text: typeid, prefix: cus}
  serial:    {type: serial, format: "SO{yyyy}{MM}{dd}-{n:8}", zone: Asia/Shanghai, lend: off}
"""


def cpu_nanoseconds(daemon):
    tasks = Path(f"/proc/{daemon.process.pid}/task")
    return sum(int(file.read_text().split()[0]) for file in tasks.glob("*/schedstat"))


class Rig(contextlib.ExitStack):
    def folder(self):
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="idmint-bench-")))

    def serve(self, socket, *command, **options):
        process = subprocess.Popen(
            [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
        )
        self.enter_context(process)
        self.callback(process.terminate)
        wait_for(socket.exists, command[0])
        return socket

    def new_daemon(self, config=CONFIG, **options):
        daemon = Daemon(self.folder(), config)
        self.callback(daemon.close)
        return daemon.init().start(**options)

    def new_server(self, kind, *flags):
        """One of the tests' servers, which has idmint's tables and listens on loopback too. It is not running yet."""
        server = kind(self.folder(), *flags)
        self.callback(server.close)
        return server

    def new_store(self, kind):
        return self.new_server(kind).start()

    @functools.cached_property
    def daemon(self):
        return self.new_daemon()

    def new_redis(self, *settings):
        folder = self.folder()
        return self.serve(
            folder / "s",
            "redis-server",
            "--port",
            0,
            "--unixsocket",
            folder / "s",
            "--dir",
            folder,
            "--save",
            "",
            *settings,
        )

    @functools.cached_property
    def redis(self):
        return self.new_redis()

    @functools.cached_property
    def durable_redis(self):
        return self.new_redis("--appendonly", "yes", "--appendfsync", "always")

    @functools.cached_property
    def empty_server(self):
        socket = self.folder() / "s"
        return self.serve(socket, BIN / "bench_cases", "empty-server", socket)

    @functools.cached_property
    def uuidd(self):
        socket = self.folder() / "s"
        return self.serve(socket, "/usr/sbin/uuidd", "--no-fork", "--no-pid", "--socket", socket)

    @functools.cached_property
    def mariadb(self):
        folder = self.folder()
        common = ["--no-defaults", f"--datadir={folder}/data", *(["--user=root"] if os.geteuid() == 0 else [])]
        succeed(run("mariadb-install-db", *common, "--skip-test-db"))
        return self.serve(
            folder / "s",
            "/usr/sbin/mariadbd",
            *common,
            f"--socket={folder}/s",
            "--skip-networking",
            "--skip-grant-tables",
        )

    @functools.cached_property
    def postgres(self):
        folder = self.folder()
        programs = Path(max(glob.glob("/usr/lib/postgresql/*/bin")))
        options = {"cwd": folder}
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        succeed(run(programs / "initdb", "-D", "data", "-U", "bench", "-A", "trust", "--no-sync", **options))
        self.serve(folder / ".s.PGSQL.5432", programs / "postgres", "-D", "data", "-k", folder, "-h", "", **options)
        wait_for(lambda: run(programs / "pg_isready", "-h", folder).returncode == 0, "PostgreSQL")
        return f"host={folder} user=bench dbname=postgres"

    def case(self, *arguments, daemon=None):
        """One round of a case of bench_cases."""
        env = (daemon or self.daemon).client_environment()
        return json.loads(succeed(run(BIN / "bench_cases", *arguments, env=env, timeout=900)))

    def java_uuid(self, count):
        return json.loads(succeed(run("java", Path(__file__).parent / "RandomUuid.java", count)))

    def redis_benchmark(self, server, count, pipeline, clients=50):
        """It does not show its replies, so the counter must be seen to have moved once for each request.

        The server is a socket's path, or a port on loopback.
        """
        address = ("-s", server) if isinstance(server, Path) else ("-h", "127.0.0.1", "-p", server)

        def incr():
            return int(succeed(run("redis-cli", *address, "INCR", "counter")))

        before = incr()
        report = succeed(
            run("redis-benchmark", *address, "-c", clients, "-n", count, "-P", pipeline, "--csv", "INCR", "counter")
        )
        assert incr() > before + count
        return {"ns": 1e9 / float(report.splitlines()[-1].split(",")[1].strip('"'))}
