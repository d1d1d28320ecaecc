"""What the Node client does beyond the shared scenarios. tests/clients has its recipes and its ways of installing."""

import json
import subprocess
import uuid
from pathlib import Path

import pytest

import node_client
from harness import ROOT, clean_environment, increasing, run, succeed
from manual import doc_blocks
from network import over_tcp

pytestmark = pytest.mark.unsanitized

HERE = Path(__file__).parent
CONFIG = """
node: 39
generators:
  exact: {type: sequence}
  kept:  {type: sequence, prefetch: 1h}
  short: {type: snowflake, text: base32}
  asked: {type: sequence, lend: off}
  small: {type: sequence, lend: off, max: 70}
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


@pytest.fixture
def start(kind, scratch, cleanup):
    """Starts a program, which has `Generator` and `FOREVER`."""
    project = node_client.project(scratch(), addon=kind == "native")

    def start(program, **variables):
        program = f'import {{ Generator }} from "idmint"; const FOREVER = {{ timeoutMs: 3_600_000 }}; {program}'
        (project / "main.js").write_text(program)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = "node", "--no-warnings", "main.js"
        process = cleanup.enter_context(
            subprocess.Popen(command, cwd=project, env=clean_environment(**variables), **pipes)
        )
        cleanup.callback(process.kill)
        return process

    return start


def test_a_workers_own_environment_names_the_daemon_and_the_password(start, listening, scratch):
    tcp = {name: str(value) for name, value in over_tcp(listening(CONFIG)).items()}
    program = """
        import { Worker } from "node:worker_threads";
        const take = 'new (require("idmint").Generator)("exact").next().catch((error) => error.code).then(console.log)';
        const env = JSON.parse(process.env.OF_WORKER);
        new Worker(take, { eval: true, env }).on("exit", () => {
            new Worker(take, { eval: true, env: { IDMINT_SOCKET: env.IDMINT_SOCKET } });
        });
    """
    for password_file in scratch() / "absent", tcp["IDMINT_PASSWORD_FILE"]:
        variables = {"IDMINT_SOCKET": scratch() / "absent", "IDMINT_PASSWORD_FILE": password_file}
        id, code = start(program, OF_WORKER=json.dumps(tcp), **variables).stdout.read().split()
        assert id in ("1n", "2n") and code == "13"


@pytest.mark.parametrize(
    "calls", ['orders.take(5000, "a")', 'Promise.all(Array.from({ length: 5000 }, () => orders.next("a")))']
)
def test_many_ids_of_an_unbuffered_counter_share_round_trips(start, host, calls):
    daemon = host("generators: {orders: {type: sequence, lend: off}}").init().start()
    program = f"""
        const orders = (globalThis.kept = new Generator("orders", FOREVER));
        console.log((await {calls}).join(" "));
        process.stdin.resume();
    """
    process = start(program, IDMINT_SOCKET=daemon.socket)
    assert process.stdout.readline().split() == [str(id) for id in range(1, 5001)]
    seen = daemon.client_status(process)
    assert seen["requests"] < 500 and daemon.id("orders:a") == 5001


def test_a_serials_batches_stay_small(start, host):
    daemon = host('generators: {no: {type: serial, format: "{n}", prefetch: 1h, lend: off}}').init().start()
    program = 'const no = new Generator("no", FOREVER); for (let i = 0; i < 2100; i++) await no.nextText();'
    assert start(program, IDMINT_SOCKET=daemon.socket).wait() == 0
    assert 2101 < int(daemon.lines("no")[0]) <= 2164


@pytest.mark.parametrize("call", ["nextText", "nextUuid"])
def test_a_new_prefix_comes_with_the_next_ids(start, host, call):
    config = "generators: {customer: {type: uuid7, text: typeid, prefix: old, prefetch: 0, lend: off}}"
    daemon = host(config).init().start()
    program = f"""
        const ids = new Generator("customer", FOREVER);
        const id = await ids.nextUuid();
        console.log(await ids.toText(id));
        await process.stdin.toArray();
        await ids.{call}();
        console.log(await ids.toText(id), (await ids.uuidFromText(await ids.toText(id))) === id);
    """
    process = start(program, IDMINT_SOCKET=daemon.socket)
    old = process.stdout.readline().strip()
    daemon.configure(config.replace("old", "new"))
    daemon.reload()
    assert process.communicate()[0] == f"new_{old.removeprefix('old_')} true\n"


def test_mocked_timers_neither_end_the_program_nor_hold_up_a_call(start, daemon, scratch):
    program = """
        import timers from "node:timers";
        import promises from "node:timers/promises";
        for (const holder of [globalThis, timers, promises]) holder.setTimeout = holder.setImmediate = () => 1;
        globalThis.performance = { now: () => 0 };
        const orders = new Generator("sequence", FOREVER);
        const ids = await Promise.all([orders.next(), orders.take(10_000), Generator.inMemory("a").take(10_000)]);
        const absent = new Generator("sequence", { socket: process.env.ABSENT, timeoutMs: 50 });
        console.log(ids.flat().length, await absent.next().catch((error) => error.transient));
    """
    process = start(program, IDMINT_SOCKET=daemon.socket, ABSENT=scratch() / "absent")
    assert process.communicate(timeout=120)[0] == "20001 true\n"


def test_the_fake_repeats_nothing_when_it_is_loaded_again_under_a_mocked_date(scratch):
    program = """
        Date.now = () => 0;
        for (const count of [500_000, 1]) {
            for (const path in require.cache) delete require.cache[path];
            const ids = require("idmint").Generator.inMemory("orders").takeSync(count);
            console.log(`${ids[0]} ${ids.at(-1)}`);
        }
    """
    first, last, reloaded, _ = map(int, succeed(run("node", "-e", program, cwd=node_client.project(scratch()))).split())
    assert 2**60 < first < last < reloaded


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
