"""A PostgreSQL that has the extension as it was built, with nothing written to the system's folders."""

import functools
import shutil
from pathlib import Path

from harness import BUILD, clean_environment, run, succeed

from .base import lasting_folder
from .postgres import NOT_ROOT, Postgres, postgres_program


@functools.cache
def relocated_server():
    """A server looks for its other folders from where its program really is. So that is copied, the rest is links, and
    the extension is installed among them."""
    root = lasting_folder()
    root.chmod(0o755)
    succeed(run("cmake", "--install", BUILD, "--component", "postgres", env=clean_environment(DESTDIR=root)))
    folders = succeed(run(postgres_program("pg_config"), "--bindir", "--pkglibdir", "--sharedir")).splitlines()
    programs = Path(folders[0])
    for folder in folders[1:]:
        # This leaves out an idmint that the system has installed.
        shutil.copytree(
            folder,
            f"{root}{folder}",
            copy_function=lambda source, link: Path(link).symlink_to(source),
            ignore=shutil.ignore_patterns("idmint*", "bitcode", "man"),
            dirs_exist_ok=True,
        )
    Path(f"{root}{programs}").mkdir(parents=True, exist_ok=True)
    return shutil.copy(programs / "postgres", f"{root}{programs}")


class PostgresWithExtension(Postgres):
    """server(PostgresWithExtension).serve(daemon) starts it. After kill(), start() brings it back."""

    def command(self):
        return [relocated_server(), *super().command()[1:]]

    def serve(self, daemon):
        """Its user has the group of a socket that the daemon makes."""
        if NOT_ROOT:
            self.account = NOT_ROOT | {"extra_groups": [daemon.folder.stat().st_gid]}
        self.flags = (f"--idmint.socket={daemon.socket}", *self.flags)
        self.start().sql("CREATE EXTENSION idmint")
        return self
