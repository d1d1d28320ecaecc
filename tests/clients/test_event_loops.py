"""The examples' snippets for event loops, run as printed against a daemon that is paused at first."""

import re
import select
import subprocess

import pytest

import jars
from harness import CURRENT, run, succeed
from languages import from_maven
from manual import EXAMPLES, doc_blocks


def java(code, daemon):
    imports, body = re.fullmatch(r"((?:import [^\n]*\n)*)(.*)", code, re.DOTALL).groups()
    source = daemon.folder / "App.java"
    source.write_text(f"{imports} class App {{ public static void main(String[] arguments) {{ {body} }} }}")
    classes = f"{jars.client()}:{from_maven('io.projectreactor:reactor-core:3.8.0')}"
    return ["java", "-XX:TieredStopAtLevel=1", "-cp", classes, source]


def cpp(code, daemon):
    library = f"-I{CURRENT.include}", f"-L{CURRENT.lib}", "-lidmint", f"-Wl,-rpath,{CURRENT.lib}"
    program = daemon.folder / "app"
    succeed(run("g++", "-std=c++20", "-xc++", "-", *library, "-o", program, stdin=code, timeout=600))
    return [program]


SNIPPETS = {"Netty and WebFlux": java, "Asio and C++": cpp}


@pytest.mark.parametrize("heading", SNIPPETS)
def test_the_loop_runs_while_a_call_waits(host, cleanup, heading):
    daemon = host().init().start()
    build = SNIPPETS[heading]
    (code,) = doc_blocks(EXAMPLES, heading, build.__name__)
    command = build(code, daemon)
    before = daemon.id()

    daemon.pause()
    env = daemon.client_environment()
    app = cleanup.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True))
    cleanup.callback(app.kill)
    assert select.select([app.stdout], [], [], 120)[0] and app.stdout.readline() == "the loop is free\n"
    daemon.resume()
    assert app.wait(120) == 0 and before < int(app.stdout.read()) < daemon.id()
