"""The function of `idmint sql`, loaded as its user would: by the server's own client, and with no superuser."""

from harness import run, succeed
from servers import Postgres
from servers.postgres import postgres_program


def add_owner(server):
    """The user `owner` may make things in the database `ids`, and nothing else."""
    if isinstance(server, Postgres):
        server.sql("CREATE USER owner; GRANT CREATE ON SCHEMA public TO owner")
    else:
        server.sql("CREATE USER owner; GRANT ALL ON ids.* TO owner")
    return server


def load(server, script, user="owner"):
    if isinstance(server, Postgres):
        client = [postgres_program("psql"), "-X", "-v", "ON_ERROR_STOP=1", "-h", server.folder, "-p", server.port, "-U"]
    else:
        flags = ["--no-defaults", "--skip-ssl", "--default-character-set=utf8mb4"]
        client = ["mariadb", *flags, "-S", server.socket, "-u"]
    return run(*client, user, "ids", stdin=script)


def install(server, daemon, *flags, node=1000):
    """Gives the script."""
    script = succeed(daemon.cli("sql", server.type, "--node", node, *flags))
    succeed(load(server, script))
    return script


def follow_recipe(server, daemon, line, user="owner"):
    """Runs a line of the manual like `idmint sql ... | CLIENT`, and gives the script."""
    script = succeed(daemon.cli(*line.split("|")[0].split()[1:]))
    succeed(load(server, script, user))
    return script
