"""JavaScript's Redis clients read integers into doubles, yet with default options they must get each ID exactly."""

import json

import pytest

from harness import increasing, run, succeed
from languages import NODE_REDIS, from_npm
from network import PASSWORD

BORDER = 2**53 - 100
CONFIG = f"""
node: 1
generators:
  snowflake: {{type: snowflake}}
  small: {{type: sequence, scope: host}}
  border: {{type: sequence, scope: host, start_after: {BORDER}}}"""

IOREDIS = """
  const ids = new (require("%s"))({ host: "127.0.0.1", port, password, db: 2 });
  const incrBy = (name) => ids.incrby(name, 1);
  const pipeline = async (name) => (await ids.pipeline().incr(name).incr(name).exec()).map(([, id]) => id);"""
NODE_REDIS_CLIENT = """
  const ids = await require("redis").createClient({ socket: { host: "127.0.0.1", port }, password }).connect();
  const incrBy = (name) => ids.incrBy(name, 1);
  const pipeline = (name) => ids.multi().incr(name).incr(name).execAsPipeline();"""
GLIDE = """
  const { GlideClient, Batch } = require("@valkey/valkey-glide");
  const ids = await GlideClient.createClient({
    addresses: [{ host: "127.0.0.1", port }], credentials: password && { password }, requestTimeout: 60000,
    advancedConfiguration: { connectionTimeout: 60000 } });
  const incrBy = (name) => ids.incrBy(name, 1);
  const pipeline = (name) => ids.exec(new Batch(false).incr(name).incr(name), true);"""
CLIENTS = {
    "ioredis@5.11.1": IOREDIS % "ioredis",
    "ioredis@5.4.1": IOREDIS % "ioredis",  # It gives no name, nor does the next.
    "ioredis@4.28.5": IOREDIS % "ioredis",
    "iovalkey@0.3.3": IOREDIS % "iovalkey",
    NODE_REDIS: NODE_REDIS_CLIENT,
    "redis@4.7.0": NODE_REDIS_CLIENT,
    "@valkey/valkey-glide@2.1.0": GLIDE,
}
# The first commands are sent before the client has connected, if it allows that.
PROGRAM = """(async (port, password) => {
  %s
  const times = (count, take) => Promise.all(Array.from({ length: count }, take));
  console.log(JSON.stringify({
    first: await times(100, () => ids.incr("snowflake")),
    later: [await ids.incr("snowflake"), await incrBy("snowflake"), ...await pipeline("snowflake")],
    border: await times(200, () => ids.incr("border")),
    small: await ids.incr("small"),
  }));
  process.exit();
})(%d, %s);"""


@pytest.mark.parametrize("password", [PASSWORD, None], ids=["password", "no password"])
@pytest.mark.parametrize("package", CLIENTS)
def test_no_id_is_rounded_and_small_ones_stay_numbers(listening, package, password):
    daemon = listening(CONFIG, password=password)
    program = PROGRAM % (CLIENTS[package], daemon.tcp.number, json.dumps(password) if password else "undefined")
    before = daemon.id()
    got = json.loads(succeed(run("node", stdin=program, cwd=from_npm(package))))
    assert increasing([before, *sorted(map(int, got["first"])), *map(int, got["later"]), daemon.id()])
    assert sorted(map(int, got["border"])) == list(range(BORDER + 1, BORDER + 201))
    assert got["small"] == 1
