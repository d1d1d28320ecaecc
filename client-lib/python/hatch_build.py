"""Adds the native module to a wheel, or leaves it out where it can't be built."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface  # type: ignore

HERE = Path(__file__).parent

# A source archive has its own copy of the C++ that the module shares with libidmint.
ROOT = HERE / "shared" if (HERE / "shared").exists() else HERE.parent.parent
SHARED = ["protocol", "client-lib/src"]

FLAGS = "-std=c++20 -O2 -DNDEBUG -shared -fPIC -fno-plt -fvisibility=hidden -ffunction-sections -Wl,--gc-sections -s"


def compile_module(target: Path) -> None:
    """The sources are compiled as one, which is several times as quick, and lets a call be inlined whole."""
    sources = [HERE / "native/module.cpp"]
    sources += [ROOT / f"client-lib/src/{name}.cpp" for name in ("borrowed_loan", "fetch", "supply")]
    sources += [ROOT / "protocol" / name for name in (ROOT / "protocol/client_sources.txt").read_text().split()]
    includes = [f"-I{folder}" for folder in (ROOT, sysconfig.get_path("include"), sysconfig.get_path("platinclude"))]
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    given_flags = shlex.split(os.environ.get("CXXFLAGS", ""))
    command = [*compiler, *FLAGS.split(), *given_flags, *includes, "-x", "c++", "-", "-o", str(target)]
    subprocess.run(command, input=b"".join(b'#include "%s"\n' % bytes(source) for source in sources), check=True)


class NativeModule(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name == "sdist":
            build_data["force_include"] |= {str(ROOT / folder): f"shared/{folder}" for folder in SHARED}
        elif sys.platform == "linux" and sys.implementation.name == "cpython" and version != "editable":
            self._add_module(build_data)

    def _add_module(self, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()  # The folder that is built from may be read-only.
        module = Path(self._scratch.name, "_native" + sysconfig.get_config_var("EXT_SUFFIX"))
        try:
            compile_module(module)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(
                f"idmint will work, but slowly, since its native module could not be built ({error}); it needs a C++20 "
                "compiler, Python's headers, and a whole checkout or source archive of idmint"
            )
            return
        build_data["force_include"][str(module)] = f"idmint/{module.name}"
        build_data |= {"pure_python": False, "infer_tag": True}
