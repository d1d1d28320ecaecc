"""Copies the version in CMakeLists.txt to the files that must spell it out, such as Maven's and pip's.

usage: stamp_version.py [--check] FILE...
"""

import re
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[2] / "CMakeLists.txt"

# What stands before the version, wherever one of our own packages is named.
BEFORE_VERSION = [
    r"<artifactId>idmint[\w-]*</artifactId>\s*<version>",
    r"io\.idmint:[\w-]+:",
    r'name = "idmint"\nversion = "',
    r'"name": "idmint",\s*"version": "',
    r"\(idmintd ",
]
STAMP = re.compile(rf"({'|'.join(BEFORE_VERSION)})\d+\.\d+\.\d+")


def main(arguments: list[str]) -> int:
    (version,) = re.findall(r"project\(idmint VERSION (\S+)", PROJECT.read_text())
    only_check = "--check" in arguments
    exit_status = 0
    for path in (Path(argument) for argument in arguments if argument != "--check"):
        text = path.read_text()
        stamped = STAMP.sub(rf"\g<1>{version}", text)
        if stamped == text:
            continue
        if only_check:
            print(f"{path} names another version than {version}; run ./dev format", file=sys.stderr)
            exit_status = 1
        else:
            path.write_text(stamped)
    return exit_status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
