"""Stock Redis clients, unchanged, on the Unix socket."""

import json
import uuid

import pytest
import redis

from harness import increasing, run, succeed
from languages import node, php
from manual import EXAMPLES, doc_blocks


@pytest.mark.parametrize("protocol", ["-2", "-3"])
def test_redis_cli(daemon, protocol):
    session = "INCR sequence\nMGET sequence sequence\nSET sequence 0\nGET sequence\nINFO\n"
    result = run("redis-cli", "-s", daemon.socket, protocol, "-n", 3, stdin=session)
    lines = succeed(result).split("\n")
    assert result.stderr == ""
    assert lines[:3] == ["1", "2", "3"] and "idmint raise" in lines[3] and "4" in lines[4:6]
    assert "idmint_version:" in result.stdout


def test_redis_cli_pipe_mode(daemon):
    output = succeed(run("redis-cli", "-s", daemon.socket, "--pipe", stdin="INCR sequence\r\n" * 1000))
    assert "errors: 0, replies: 1000" in output
    assert daemon.id("sequence") == 1001


@pytest.mark.parametrize("pipeline", [1, 16])
def test_redis_benchmark(daemon, pipeline):
    result = run("redis-benchmark", "-s", daemon.socket, "-c", 50, "-n", 8000, "-P", pipeline, "-q", "INCR", "sequence")
    assert "requests per second" in succeed(result) and result.stderr == ""
    assert 8000 < daemon.id("sequence") <= 8001 + 50 * pipeline


def test_redis_py(daemon):
    with redis.Redis(unix_socket_path=str(daemon.socket), db=2, client_name="shop", health_check_interval=1) as ids:
        assert ids.ping() and ids.client_getname() == "shop" and ids.info()["loading"] == 0
        assert ids.command()["get"]["flags"] == ["write"]
        assert ids.incr("sequence") == 1
        assert ids.mget(["sequence"] * 2) == [b"2", b"3"]
        assert ids.pipeline(transaction=False).incr("sequence").get("sequence").execute() == [4, b"5"]
        with pytest.raises(redis.ResponseError, match="use MGET"):
            ids.incr("sequence", 10)
        with pytest.raises(redis.ResponseError, match="without a transaction"):
            ids.pipeline().incr("sequence").execute()
        assert ids.incr("sequence") == 7, "the refused transaction's ID goes unused"
        daemon.stop().start()
        assert ids.incr("sequence") == 8


def test_phpredis(daemon):
    before = daemon.id()
    *counted, snowflake, refused, reused = json.loads(
        php(
            daemon,
            """
        function connect() {
            $ids = new Redis();
            $ids->pconnect(getenv('IDMINT_SOCKET'));
            return $ids;
        }
        $ids = connect();
        $ids->select(2);
        $connection = $ids->rawCommand('CLIENT', 'ID');
        // Were a refusal returned as false, an app would store it as the ID 0.
        $refusal = function ($take) { try { return $take(); } catch (RedisException $e) { return $e->getMessage(); } };
        $got = [$ids->ping(), $ids->incr('sequence'), $ids->mget(['sequence', 'sequence']),
                $ids->pipeline()->incr('sequence')->get('sequence')->exec(),
                $ids->incr('snowflake'), [$refusal(fn() => $ids->incr('sequense')),
                $refusal(fn() => $ids->incr('uuid7')), $refusal(fn() => $ids->incrBy('sequence', 2))]];
        unset($ids);  // back to the pool, which checks it with ECHO
        echo json_encode([...$got, connect()->rawCommand('CLIENT', 'ID') === $connection]);
    """,
        )
    )
    assert counted == [True, 1, ["2", "3"], [4, "5"]]
    assert before < snowflake < daemon.id()
    assert all(reason in str(got) for reason, got in zip(["did you mean", "use GET", "use MGET"], refused))
    assert reused


def test_node_redis(host):
    daemon = host("""node: 1
generators: {snowflake: {type: snowflake}, web: {type: snowflake, layout: js53}, count: {type: sequence}}""")
    resp2, resp3, caching = json.loads(
        node(
            daemon.init().start(),
            """
        import { createClient } from "redis";
        const connect = (options) => createClient({
            socket: { path: process.env.IDMINT_SOCKET, reconnectStrategy: false }, ...options,
        }).on("error", () => {}).connect();
        const times = (count, take) => Promise.all(Array.from({ length: count }, take));

        async function use(RESP) {
            const ids = await connect({ RESP, name: "shop", database: 2 });
            const got = {
                counted: [await ids.incr("count"), ...await ids.mGet(["count", "count"])],
                strings: await times(500, () => ids.get("snowflake")),
                js53: await times(500, () => ids.incr("web")),
                large: await times(500, () => ids.incr("snowflake")),
                refused: await ids.set("count", 0).catch((error) => error.message),
            };
            await ids.close();
            return got;
        }
        const caching = connect({ RESP: 3, clientSideCache: {} }).then((ids) => ids.close(), (error) => error.message);
        console.log(JSON.stringify([await use(2), await use(3), await caching]));
    """,
        )
    )
    assert resp2["counted"] + resp3["counted"] == [1, "2", "3", 4, "5", "6"]
    for got in (resp2, resp3):
        assert increasing([int(text) for text in got["strings"]]) and increasing(got["js53"])
        assert increasing([int(text) for text in got["large"]]) and {type(id) for id in got["js53"]} == {int}
        assert "idmint raise" in got["refused"]
    assert "cached GET" in caching


def test_the_manuals_snippets_for_the_unix_socket(daemon):
    blocks = doc_blocks("languages.md", "The Redis protocol", "sh") + doc_blocks(EXAMPLES, "node-redis", "js")
    shell, node_redis = (block.replace("/run/idmint/idmint.sock", str(daemon.socket)) for block in blocks)
    before = daemon.id()
    from_shell, shell_uuid, *refunds = succeed(run("sh", "-ec", shell)).split()
    assert increasing([before, int(from_shell), int(node(daemon, node_redis)), daemon.id()])
    assert uuid.UUID(shell_uuid).version == 7 and int(refunds[0]) < int(refunds[1])
