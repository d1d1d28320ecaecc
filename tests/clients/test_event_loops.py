"""The examples' snippets for event loops, run as printed against a daemon that is paused at first."""

import re
import select
import subprocess

import pytest

import jars
from harness import CURRENT, run, succeed
from languages import CLIENT_PYTHON, PYTHON_CLIENT, from_maven
from manual import EXAMPLES, doc_blocks
from network import PASSWORD


def python(code, daemon):
    return [CLIENT_PYTHON, "-B", "-u", "-c", code]


def java(code, daemon):
    imports, body = re.fullmatch(r"((?:import [^\n]*\n)*)(.*)", code, re.DOTALL).groups()
    source = daemon.folder / "App.java"
    source.write_text(f"{imports} class App {{ public static void main(String[] arguments) {{ {body} }} }}")
    classes = f"{jars.client()}:{from_maven('io.projectreactor:reactor-core:3.8.0')}"
    return ["java", "-XX:TieredStopAtLevel=1", "-cp", classes, source]


def js(code, daemon):
    return ["node", "--input-type=module", "--eval", code.replace("7391", str(daemon.http.number))]


def cpp(code, daemon):
    library = f"-I{CURRENT.include}", f"-L{CURRENT.lib}", "-lidmint", f"-Wl,-rpath,{CURRENT.lib}"
    program = daemon.folder / "app"
    succeed(run("g++", "-std=c++20", "-xc++", "-", *library, "-o", program, stdin=code, timeout=600))
    return [program]


SNIPPETS = {"asyncio": python, "Netty and WebFlux": java, "Node.js": js, "Asio and C++": cpp}


@pytest.mark.parametrize("heading", SNIPPETS)
def test_the_loop_runs_while_a_call_waits(listening, cleanup, heading):
    daemon = listening()
    build = SNIPPETS[heading]
    (code,) = doc_blocks(EXAMPLES, heading, build.__name__)
    command = build(code, daemon)
    before = daemon.id()

    daemon.pause()
    env = daemon.client_environment(PYTHONPATH=PYTHON_CLIENT, IDS_PASSWORD=PASSWORD)
    app = cleanup.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True))
    cleanup.callback(app.kill)
    assert select.select([app.stdout], [], [], 120)[0] and app.stdout.readline() == "the loop is free\n"
    daemon.resume()
    assert app.wait(120) == 0 and before < int(app.stdout.read()) < daemon.id()
