"""What the Node client does beyond the shared scenarios. tests/clients has its recipes and its ways of installing."""

import uuid
from pathlib import Path

import pytest

import node_client
from harness import ROOT, increasing, run, succeed
from manual import doc_blocks

pytestmark = pytest.mark.unsanitized

HERE = Path(__file__).parent
CONFIG = """
node: 39
generators:
  exact: {type: sequence}
  kept:  {type: sequence, prefetch: 1h}
  short: {type: snowflake, text: base32}
"""


@pytest.fixture(params=["native", "portable"])
def kind(request):
    return request.param


def node(daemon, kind, name, *arguments):
    program = node_client.beside_client(HERE / name, addon=kind == "native")
    return succeed(run("node", "--expose-gc", program, *arguments, env=daemon.client_environment(), cwd=program.parent))


def test_cases(host, kind):
    node(host(CONFIG).init().start(), kind, "node_cases.mjs", kind)


def test_vectors(host, kind):
    stand_in = host()
    node(stand_in, kind, "node_vectors.mjs", ROOT / "tests/vectors/vectors.txt", stand_in.socket)


@pytest.mark.parametrize("way", ["idle", "after-a-timeout", "closed", "exit", "terminated-workers"])
def test_a_program_ends_cleanly(daemon, kind, way):
    assert node(daemon, kind, "node_exits.mjs", way) == "done\n"


def test_the_manuals_examples(daemon, scratch):
    project = node_client.project(scratch())

    def printed(heading):
        (block,) = doc_blocks("node.md", heading, "js")
        return succeed(run("node", "--input-type=module", stdin=block, cwd=project, env=daemon.client_environment()))

    *ids, refund, random = printed("Taking IDs").split()
    assert len(ids) == 4 and increasing([*(int(id.removesuffix("n")) for id in ids), daemon.id()])
    assert refund == "1n" and uuid.UUID(random).version == 7
    assert printed("Errors").startswith('true false unknown generator "snowflak"')
    assert printed("The fake") == "true\n"


def test_off_linux_the_awaited_calls_work_and_the_sync_calls_say_why_not(daemon, scratch):
    program = """
        Object.defineProperty(process, "platform", { value: "darwin" });
        const orders = new (require("idmint").Generator)("sequence");
        orders.next().then(console.log).then(() => orders.nextSync()).catch((error) => console.log(error.message));
    """
    result = run("node", "-e", program, cwd=node_client.project(scratch()), env=daemon.client_environment())
    id, message = succeed(result).splitlines()
    assert id == "1n" and "only on Linux" in message and "await next()" in message and result.stderr == ""
