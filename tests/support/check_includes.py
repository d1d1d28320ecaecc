"""Checks that includes point down the layers, and that no layer uses a library that it must do without.

Usage: check_includes.py FILE..., from the top of the tree, with every C and C++ file.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

# A layer may include itself, the layers that are listed for it, and whatever those may include. "a/**" is the folder
# with all folders inside it. A plain "a" is only the files directly in it, so a new folder there needs a line here.
LAYERS: dict[str, list[str]] = {
    "tests/**": ["daemon", "client-lib/cli/**", "client-lib/src/**"],
    "daemon": ["daemon/commands/**"],
    "daemon/commands/**": ["daemon/server/**", "config/reader/**"],
    "daemon/server/**": ["daemon/runtime/**", "protocol/status/**", "config/writer/**"],
    "daemon/runtime/**": ["daemon/disk/**", "daemon/stores/**"],
    "daemon/disk/**": ["daemon/core"],
    "daemon/stores/**": ["daemon/core"],
    "daemon/core": ["daemon/core/lending/**"],
    "daemon/core/lending/**": ["daemon/core/generators/**"],
    "daemon/core/generators/**": ["daemon/core/config_check/**"],
    "daemon/core/config_check/**": ["daemon/core/counters/**"],
    "daemon/core/counters/**": ["daemon/core/nodes/**"],
    "daemon/core/nodes/**": ["daemon/core/store/**"],
    "daemon/core/store/**": ["daemon/core/clock/**"],
    "daemon/core/clock/**": ["daemon/core/state/**"],
    "daemon/core/state/**": ["daemon/core/base/**"],
    "daemon/core/base/**": ["config"],
    "config/reader/**": ["config"],
    "config/writer/**": ["config"],
    "config": ["protocol/wire/**"],
    "client-lib/examples/**": ["client-lib/include/**"],
    "client-lib/cli/**": ["client-lib/include/**", "client-lib/src/connection", "protocol/status/**"],
    "client-lib/node/addon/**": ["client-lib/include/**"],
    "client-lib/postgres/**": ["client-lib/include/**"],
    "client-lib/python/native/**": ["client-lib/src/**"],
    "client-lib/src/**": ["client-lib/include/**", "client-lib/src/connection"],
    "client-lib/src/connection": ["protocol/wire/**"],
    "client-lib/include/**": [],
    "protocol/status/**": ["protocol/wire/**"],
    "protocol/wire/**": ["protocol/ids/**"],
    "protocol/ids/**": ["protocol/base/**"],
    "protocol/base/**": [],
}

# Files that form a layer apart from their folder. The CLI takes IDs through the public API, which has no call for the
# status or for admin requests. For those it shares the library's connection, and nothing else of its insides.
LAYER_OF_FILE = {
    f"client-lib/src/{file}": "client-lib/src/connection"
    for file in ("connection.cpp", "connection.hpp", "dial.cpp", "dial.hpp")
}

INCLUDE_PATHS = [".", "client-lib/include"]

ASIO = "asio* boost/asio* boost/beast*"
SOCKETS = "sys/socket.h sys/un.h netdb.h netinet/* arpa/* boost/beast*"
# Asio's timers and thread pool are not socket code, so only its networking parts are named.
ASIO_SOCKETS = "*asio.hpp *asio/ip/* *asio/local/* *asio/generic/* *asio/ssl* *asio/*socket*"
FILES = "iostream fstream filesystem print cstdio stdio.h unistd.h fcntl.h poll.h dirent.h syslog.h sys/* fmt/os.h"
SERVICES = "systemd/* curl/* hiredis/* mysql* mariadb* libpq*"
# The C++ standard library's headers have neither a dot nor a slash. These are the C library's and the kernel's.
C_LIBRARY = (
    "sys/* linux/* netinet/* arpa/* std*.h assert.h dlfcn.h endian.h errno.h fcntl.h inttypes.h limits.h netdb.h "
    "poll.h pthread.h sched.h signal.h string.h time.h unistd.h"
)


def one_of(*patterns: str) -> Callable[[str], bool]:
    return lambda header: any(fnmatchcase(header, pattern) for pattern in " ".join(patterns).split())


def is_third_party(header: str) -> bool:
    return not re.fullmatch(r"\w+", header) and not one_of(C_LIBRARY)(header)


@dataclass(frozen=True)
class Ban:
    folders: tuple[str, ...]
    covers: Callable[[str], bool]
    reason: str
    # Whether the header is also banned when it comes by way of one of the project's own.
    indirect: bool


BANS = [
    Ban(
        ("daemon/core/",),
        one_of(ASIO, SOCKETS, FILES, SERVICES, "yaml-cpp/* spdlog/*"),
        "the core does no I/O, and knows no Asio, YAML or logging",
        indirect=True,
    ),
    Ban(
        ("daemon/runtime/",),
        one_of(SOCKETS, ASIO_SOCKETS, "nlohmann/*"),
        "sockets and JSON belong in daemon/server",
        indirect=False,
    ),
    Ban(
        ("client-lib/src/", "client-lib/include/"),
        is_third_party,
        "libidmint needs nothing but the C and C++ runtimes",
        indirect=True,
    ),
]


@dataclass(frozen=True)
class Include:
    line: int
    header: str
    # The project's own file that it names, or None for a header from outside.
    file: str | None


def layer_of(file: str) -> str | None:
    if file in LAYER_OF_FILE:
        return LAYER_OF_FILE[file]
    folder = os.path.dirname(file)
    for layer in LAYERS:
        if folder == layer or (layer.endswith("/**") and file.startswith(layer.removesuffix("**"))):
            return layer
    return None


def reach_of(layer: str) -> set[str]:
    return {layer}.union(*(reach_of(lower) for lower in LAYERS[layer]))


def includes_of(file: str) -> Iterator[Include]:
    for number, line in enumerate(Path(file).read_text(encoding="utf-8").splitlines(), 1):
        if match := re.match(r'\s*#\s*include\s*(["<])([^">]+)', line):
            folders = [os.path.dirname(file), *INCLUDE_PATHS] if match[1] == '"' else INCLUDE_PATHS
            candidates = (os.path.normpath(os.path.join(folder, match[2])) for folder in folders)
            yield Include(number, match[2], next((path for path in candidates if os.path.isfile(path)), None))


def outside_headers(include: Include, seen: set[str]) -> Iterator[str]:
    """The headers from outside the project that an include brings in, at any depth."""
    if include.file is None:
        yield include.header
    elif include.file not in seen:
        seen.add(include.file)
        for inner in includes_of(include.file):
            yield from outside_headers(inner, seen)


def faults_of(file: str) -> Iterator[str]:
    layer = layer_of(file)
    if layer is None:
        yield f"{file}: it is in no layer; move it, or add its folder to LAYERS in check_includes.py"
        return
    for include in includes_of(file):
        place = f"{file}:{include.line}"
        if include.file is not None and layer_of(include.file) not in reach_of(layer):
            yield f"{place}: {layer.removesuffix('/**')} may not include {include.file}, which is not below it"
        for ban in BANS:
            if not file.startswith(ban.folders) or (include.file is not None and not ban.indirect):
                continue
            way = f" by way of {include.file}" if include.file else ""
            for header in sorted(set(filter(ban.covers, outside_headers(include, set())))):
                yield f"{place}: it includes <{header}>{way}, but {ban.reason}"


def main(files: list[str]) -> int:
    if not files:
        print(__doc__, file=sys.stderr)
        return 2
    faults = [fault for file in files for fault in faults_of(os.path.normpath(file))]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
