"""Builds programs with the Go client. To try another toolchain, put it first in the PATH."""

from pathlib import Path

from harness import HELPERS, ROOT, clean_environment, run, succeed
from languages import digest_of, installed
from manual import doc_blocks

CLIENT = ROOT / "client-lib/go"
DRIVER = HELPERS / "client_drivers/go"


def go(*arguments, cwd=CLIENT, **variables):
    return succeed(run("go", *arguments, cwd=cwd, env=clean_environment(**variables), timeout=600))


def built(module):
    """The program of a module in the checkout. It is built once for each toolchain and state of the code."""

    def install(folder):
        go("build", "-buildvcs=false", "-o", folder / "program", cwd=module)

    name = f"{module.parent.name} {go('env', 'GOVERSION', 'GOARCH')} {digest_of(CLIENT, module)}"
    return installed("go", name, install) / "program"


def driver():
    return [built(DRIVER)]


def new_project(folder):
    """Makes a module in a folder outside the checkout, with the client installed as the manual says."""
    project = Path(folder) / "app"
    project.mkdir()
    go("mod", "init", "app", cwd=project)
    (install,) = doc_blocks("go.md", "Go", "sh")
    succeed(run("sh", "-ec", install.replace("/path/to/idmint", str(ROOT)), cwd=project))
    return project


def build(project):
    """Fetches what the project's sources import, and gives its program."""
    go("mod", "tidy", cwd=project)
    go("build", "-o", "app", cwd=project)
    return project / "app"
