"""What may depend on what: the check of includes that `./dev lint` runs, on small trees, and the tests' imports."""

import re
import sys

import pytest

from harness import ROOT, run


@pytest.fixture
def check(tmp_path):
    """Takes each file's one include, or None for an empty file, and checks the first file."""

    def check(files):
        for name, header in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"#pragma once\n#include {header}\n" if header else "")
        return run(sys.executable, ROOT / "tests/support/check_includes.py", next(iter(files)), cwd=tmp_path)

    return check


@pytest.mark.parametrize(
    "upper, lower",
    [
        ("daemon/main.hpp", "config/reader/a.hpp"),
        ("daemon/commands/a.hpp", "daemon/server/front_ends/a.hpp"),
        ("daemon/server/a.hpp", "daemon/runtime/a.hpp"),
        ("daemon/runtime/a.hpp", "daemon/disk/a.hpp"),
        ("daemon/stores/a.hpp", "daemon/core/nodes/a.hpp"),
        ("daemon/core/a.hpp", "daemon/core/generators/a.hpp"),
        ("daemon/core/generators/a.hpp", "daemon/core/counters/a.hpp"),
        ("daemon/core/counters/a.hpp", "daemon/core/nodes/a.hpp"),
        ("daemon/core/nodes/a.hpp", "daemon/core/clock/a.hpp"),
        ("daemon/core/clock/a.hpp", "daemon/core/state/a.hpp"),
        ("daemon/core/state/a.hpp", "daemon/core/base/a.hpp"),
        ("daemon/core/base/a.hpp", "config/config.hpp"),
        ("config/config.hpp", "protocol/base/a.hpp"),
        ("protocol/wire/a.hpp", "protocol/ids/a.hpp"),
        ("protocol/ids/a.hpp", "protocol/base/a.hpp"),
        ("client-lib/cli/a.hpp", "client-lib/include/idmint/a.h"),
        ("tests/unit/a.hpp", "client-lib/src/a.hpp"),
    ],
)
def test_an_include_may_point_down_and_not_up(check, upper, lower):
    down = check({upper: f'"{lower}"', lower: None})
    assert (down.returncode, down.stderr) == (0, "")
    up = check({lower: f'"{upper}"', upper: None})
    assert up.returncode == 1 and up.stderr.startswith(f"{lower}:2: ") and f"may not include {upper}" in up.stderr


@pytest.mark.parametrize(
    "file, header, target",
    [
        ("daemon/disk/a.cpp", '"daemon/stores/a.hpp"', "daemon/stores/a.hpp"),
        ("daemon/stores/a.cpp", '"../disk/a.hpp"', "daemon/disk/a.hpp"),
        ("daemon/server/a.cpp", '"config/reader/a.hpp"', "config/reader/a.hpp"),
        ("daemon/server/a.cpp", "<idmint/idmint.h>", "client-lib/include/idmint/idmint.h"),
        ("client-lib/cli/a.cpp", "<client-lib/src/a.hpp>", "client-lib/src/a.hpp"),
    ],
)
def test_an_include_may_not_point_sideways_however_it_is_spelt(check, file, header, target):
    result = check({file: header, target: None})
    assert result.returncode == 1 and f"may not include {target}" in result.stderr


@pytest.mark.parametrize(
    "file, allowed, banned",
    [
        ("daemon/core/a.cpp", "<fmt/core.h>", "<boost/asio/post.hpp>"),
        ("daemon/core/clock/a.cpp", "<chrono>", "<spdlog/logger.h>"),
        ("daemon/core/state/a.cpp", "<string>", "<fstream>"),
        ("daemon/core/base/a.cpp", "<map>", "<yaml-cpp/yaml.h>"),
        ("daemon/runtime/a.cpp", "<boost/asio/thread_pool.hpp>", "<boost/asio/local/stream_protocol.hpp>"),
        ("daemon/runtime/a.cpp", "<spdlog/logger.h>", "<nlohmann/json.hpp>"),
        ("client-lib/src/a.cpp", "<sys/socket.h>", "<fmt/core.h>"),
        ("client-lib/src/a.cpp", "<unistd.h>", "<zlib.h>"),
    ],
)
def test_a_layer_does_without_the_libraries_that_it_is_denied(check, file, allowed, banned):
    assert check({file: allowed}).returncode == 0
    result = check({file: banned})
    assert result.returncode == 1 and f"includes {banned}" in result.stderr


def test_a_banned_header_is_found_behind_one_of_the_projects_own(check):
    result = check({"client-lib/src/a.cpp": '"protocol/base/a.hpp"', "protocol/base/a.hpp": "<fmt/core.h>"})
    assert result.returncode == 1 and "<fmt/core.h> by way of protocol/base/a.hpp" in result.stderr


@pytest.mark.parametrize("file", ["a.cpp", "protocol/a.cpp", "daemon/extra/a.cpp", "daemon/core/extra/a.cpp"])
def test_a_file_in_no_layer_is_an_error(check, file):
    result = check({file: None})
    assert result.returncode == 1 and "in no layer" in result.stderr


def test_no_test_is_imported():
    """What tests share belongs in tests/integration/helpers."""
    imports_a_test = re.compile(r"^\s*(from|import) .*\btest_\w", re.MULTILINE)
    assert [str(file) for file in ROOT.glob("tests/**/*.py") if imports_a_test.search(file.read_text())] == []
