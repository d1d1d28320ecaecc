"""The Node client, packed and installed from a copy of its sources, so that nothing is built in the checkout."""

import functools
import shutil
from pathlib import Path

from harness import HELPERS, ROOT, run, succeed
from languages import digest_of, installed

PACKAGE = "client-lib/node"
LIBRARY = "client-lib/include", "client-lib/src", "protocol"
BUILT = shutil.ignore_patterns("node_modules", "build", "dist", "libidmint", "*.tgz")


def npm(*arguments, cwd, **options):
    return succeed(
        run("npm", *arguments, "--no-audit", "--no-fund", "--prefer-offline", cwd=cwd, timeout=900, **options)
    )


def sources():
    names = [path.name for path in sorted((ROOT / PACKAGE).iterdir())]
    return [*LIBRARY, *(f"{PACKAGE}/{name}" for name in names if not BUILT(PACKAGE, [name]))]


def clean_copy(folder):
    """Gives the package's folder in what a fresh clone would have of it."""
    for path in (*LIBRARY, PACKAGE):
        shutil.copytree(ROOT / path, folder / path, ignore=BUILT)
    return folder / PACKAGE


def empty_project(folder):
    folder.mkdir(exist_ok=True)
    (folder / "package.json").write_text('{"private": true, "type": "module"}\n')
    return folder


@functools.cache
def _built():
    def install(folder):
        name = npm("pack", clean_copy(folder / "checkout"), cwd=folder).split()[-1]
        shutil.rmtree(folder / "checkout")
        (folder / name).rename(folder / "idmint.tgz")
        npm("install", folder / "idmint.tgz", cwd=empty_project(folder / "native"))
        assert not (failure := folder / "native/node_modules/idmint/build/failure.txt").exists(), failure.read_text()
        npm("install", "--ignore-scripts", folder / "idmint.tgz", cwd=empty_project(folder / "portable"))

    version = succeed(run("node", "--version")).strip()
    return installed("node", f"idmint-{version}-{digest_of(*sources())}", install)


def tarball():
    return _built() / "idmint.tgz"


def project(folder, addon=True):
    """Makes the folder a project of ES modules that has installed the tarball. With no addon, it ran no scripts."""
    shutil.copytree(_built() / ("native" if addon else "portable") / "node_modules", Path(folder) / "node_modules")
    return empty_project(Path(folder))


def beside_client(program, addon=True):
    """A copy of the program, in a folder from which it can import the client."""

    def install(folder):
        shutil.copy(program, project(folder, addon))

    _built()  # It takes the same lock.
    name = f"{program.stem}-{'native' if addon else 'portable'}-{digest_of(program, *sources())}"
    return installed("node", name, install) / program.name


def driver(mode):
    """The command for test_client_scenarios.py. The mode is sync, async, or portable, which has no addon."""
    program = beside_client(HELPERS / "client_drivers/driver.mjs", addon=mode != "portable")
    return ["node", "--no-warnings", program, "Sync" if mode == "sync" else ""]
