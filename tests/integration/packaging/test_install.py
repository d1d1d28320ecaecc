"""What `cmake --install` puts in a prefix, and programs outside the checkout that use the library."""

import re
import shutil
from pathlib import Path

import pytest

from harness import BIN, BUILD, ROOT, assert_distinct, clean_environment, run, succeed
from manual import filled_in

pytestmark = pytest.mark.unsanitized

PROGRAMS = {
    "c": """
        #include <idmint/idmint.h>
        #include <inttypes.h>
        #include <stdio.h>
        int main(void) {
          idmint_generator* generator;
          uint64_t id;
          if (idmint_open("snowflake", NULL, &generator) || idmint_next(generator, &id)) return 1;
          printf("%" PRIu64 "\\n", id);
          idmint_close(generator);
        }""",
    "cpp": """
        #include <idmint/idmint.hpp>
        #include <iostream>
        int main() { std::cout << idmint::Generator{"snowflake"}.next() << '\\n'; }""",
}
each_language = pytest.mark.parametrize("language", PROGRAMS)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    log = succeed(run("cmake", "--install", BUILD, "--prefix", folder))
    installed = re.findall(r"^-- (?:Installing|Up-to-date): (.*)", log, re.M)
    assert installed and all(Path(path).is_relative_to(folder) for path in installed)
    return folder


def assert_both_get_ids(daemon, folder, **env):
    """The folder has the programs `shared` and `static`."""
    ids = []
    for program in ("shared", "static"):
        ids.append([int(succeed(run(folder / program, env=daemon.client_environment(**env))))])
        needed = set(re.findall(r"NEEDED.*\[(.*?)\.so", succeed(run("readelf", "--dynamic", folder / program))))
        assert ("libidmint" in needed) == (program == "shared")
    assert_distinct(*ids)


def build_with_cmake(folder, language, finding, *options):
    (folder / f"main.{language}").write_text(PROGRAMS[language])
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(app {"C" if language == "c" else "CXX"})
        {finding}
        add_executable(shared main.{language})
        target_link_libraries(shared PRIVATE idmint::idmint)
        add_executable(static main.{language})
        target_link_libraries(static PRIVATE idmint::static)""")
    succeed(run("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *options))
    succeed(run("cmake", "--build", folder / "build", timeout=600))
    return folder / "build"


@each_language
def test_find_package(daemon, prefix, scratch, language):
    built = build_with_cmake(scratch(), language, "find_package(idmint 0.1 REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert_both_get_ids(daemon, built)


@each_language
def test_pkg_config(daemon, prefix, scratch, language):
    folder = scratch()
    (folder / f"main.{language}").write_text(PROGRAMS[language])
    (pc_file,) = prefix.rglob("idmint.pc")
    compiler = "cc" if language == "c" else "c++"
    succeed(
        run(
            "sh",
            "-ec",
            f"""
        {compiler} main.{language} -o shared $(pkg-config --cflags --libs idmint)
        {compiler} main.{language} -o static -static $(pkg-config --static --cflags --libs idmint)""",
            cwd=folder,
            env=clean_environment(PKG_CONFIG_PATH=pc_file.parent),
        )
    )
    assert_both_get_ids(daemon, folder, LD_LIBRARY_PATH=pc_file.parent.parent)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The sources as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "build", "build-*", "tests"))
    succeed(
        run(
            "sh",
            "-ec",
            "git init -b main; git add .; git -c user.name=test -c user.email= commit -m test",
            cwd=folder,
            env=clean_environment(GIT_CONFIG_GLOBAL="/dev/null"),
        )
    )
    return folder


@each_language
def test_fetch_content_builds_the_client_alone(daemon, repository, scratch, language):
    built = build_with_cmake(
        scratch(),
        language,
        f"""
        include(FetchContent)
        FetchContent_Declare(idmint GIT_REPOSITORY {repository.as_uri()} GIT_TAG main)
        FetchContent_MakeAvailable(idmint)""",
    )
    assert_both_get_ids(daemon, built)

    assert not re.search(
        r"^(Boost|CLI11|nlohmann_json|spdlog|yaml-cpp)_DIR|^PKG_CONFIG", (built / "CMakeCache.txt").read_text(), re.M
    )
    headers = succeed(run("ninja", "-C", built, "-t", "deps"))
    assert "connection.hpp" in headers
    assert not re.search(r"/include/(boost|CLI|nlohmann|spdlog|yaml-cpp|systemd)/", headers)


def test_systemd_accepts_the_units(prefix):
    units = list(prefix.glob("lib/systemd/system/*"))
    assert len(units) == 6
    result = run("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", *units)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
    assert f"ExecStart={prefix}/bin/idmintd\n" in (prefix / "lib/systemd/system/idmint.service").read_text()


def test_a_build_without_libsystemd(scratch):
    """To save a second build, the one file that differs is compiled alone."""
    folder = scratch()
    flags = ["-G", "Ninja", "-DCMAKE_BUILD_TYPE=None", "-DIDMINT_WERROR=ON", "-DIDMINT_WITH_SYSTEMD=OFF"]
    succeed(run("cmake", "-S", ROOT, "-B", folder, "-DCMAKE_UNITY_BUILD=OFF", *flags))
    assert "libsystemd" not in (folder / "CMakeCache.txt").read_text().replace("(libsystemd)", "")
    assert "idmint.socket" not in (folder / "systemd/cmake_install.cmake").read_text()

    def symbols(build):
        lines = succeed(run("nm", "--demangle", build / compiled)).splitlines()
        return {line[19:] for line in lines if " T " in line}, {line[19:] for line in lines if " U sd_" in line}

    compiled = "daemon/runtime/CMakeFiles/idmint_runtime.dir/systemd.cpp.o"
    succeed(run("ninja", "-C", folder, compiled))
    defined, from_libsystemd = symbols(BUILD)
    assert from_libsystemd and symbols(folder) == (defined, set())


def test_every_service_scores_2_or_better(prefix):
    services = list(prefix.glob("lib/systemd/system/*.service"))
    assert services
    for service in services:
        succeed(run("systemd-analyze", "security", "--offline=true", "--threshold=20", service))


def commands():
    found = re.findall(r"^  ([a-z][a-z-]+)  ", succeed(run(BIN / "idmint", "--help")), re.M)
    assert "status" in found
    return found


def options(*command):
    return set(re.findall(r"--[a-z-]+", succeed(run(BIN / command[0], *command[1:], "--help"))))


def test_the_man_pages_have_every_command_and_option(prefix):
    def rendered(name):
        result = run("groff", "-man", "-Tascii", "-P-cbou", "-rHY=0", "-ww", *prefix.rglob(name))
        assert (result.returncode, result.stderr) == (0, "")
        return set(re.findall(r"[\w-]+", result.stdout))

    assert options("idmintd") <= rendered("idmintd.8")
    assert set(commands()).union(*(options("idmint", command) for command in commands())) <= rendered("idmint.1")
    assert "idmint_next" in rendered("libidmint.3")


def test_completion(daemon, prefix):
    def complete(line):
        script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                    _idmint "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
        return succeed(
            run(
                "bash",
                "-c",
                script,
                prefix / "share/bash-completion/completions/idmint",
                *line.split(" "),
                env=clean_environment(PATH=f"{prefix}/bin:/usr/bin:/bin"),
            )
        ).split()

    assert complete("idmint ") == commands()
    assert complete("idmint status --p") == ["--prometheus"]
    assert complete("idmint decode --layout my") == ["mybatis-plus"]
    assert sorted(complete(f"idmint next --socket {daemon.socket} s")) == ["sequence", "snowflake"]
    assert complete(f"idmint next --socket {daemon.socket}.absent s") == []
    assert set(complete("idmintd --")) == options("idmintd")


def test_every_example_in_the_shipped_config_is_valid(host, scratch):
    settings = re.sub(r"^#(?=[a-z]|  )", "", (ROOT / "config/idmint.yaml").read_text(), flags=re.M)
    (password := scratch() / "password").write_text("open-sesame-open-sesame")
    settings = settings.replace("/etc/idmint/password", str(password))
    nodes = re.findall(r"^node:.*\n", settings, re.M)
    assert nodes
    others = re.sub(r"^(node|socket_group):.*\n", "", settings, flags=re.M)  # the package makes that group
    for node in nodes:
        succeed(host(others + filled_in(node, NUMBER=7)).idmintd("--check"))
