"""The examples, the snippets of docs/languages.md, and the runtimes that they need."""

import fcntl
import re

from harness import BUILD, ROOT, run, succeed

EXAMPLES = ROOT / "client-lib/examples"
NODE_REDIS = "redis@6.4.0"


def snippets(language, daemon):
    """The page's code blocks, pointed at the daemon."""
    page = (ROOT / "docs/languages.md").read_text().replace("/run/idmint/idmint.sock", str(daemon.socket))
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


def python(daemon, program):
    """In a process of its own, where the binding finds the built library."""
    env = daemon.client_environment(PYTHONPATH=EXAMPLES, LD_LIBRARY_PATH=BUILD / "lib")
    return succeed(run("/usr/bin/python3", "-B", "-c", program, env=env))


def php(daemon, program):
    return succeed(run("php", "-r", program, env=daemon.client_environment()))


def node(daemon, program):
    folder = BUILD / "node" / NODE_REDIS.replace("@", "-")
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "installed", "a") as mark:
        fcntl.flock(mark, fcntl.LOCK_EX)  # tests run in parallel
        if (folder / "installed").stat().st_size == 0:
            mark.write(
                succeed(
                    run(
                        "npm",
                        "install",
                        "--prefix",
                        folder,
                        "--no-package-lock",
                        "--no-audit",
                        "--ignore-scripts",
                        NODE_REDIS,
                        timeout=300,
                    )
                )
                + "\n"
            )
    return succeed(run("node", "--input-type=module", stdin=program, cwd=folder, env=daemon.client_environment()))
