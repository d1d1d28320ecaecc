"""Each step of the manual that sets something up can be run again, and then changes nothing."""

import shlex

from harness import ROOT, assert_distinct, increasing, run, succeed
from manual import doc_blocks
from network import with_programs
from servers import Redis, stores_config


def files_of(daemon):
    return {path.name: (path.stat().st_ino, path.read_bytes()) for path in daemon.state.iterdir()}


def test_a_second_init_resets_nothing_whatever_has_happened_since(host):
    daemon = host().init()
    ids = []

    def init_again():
        assert "left alone" in succeed(daemon.idmintd("--init"))

    def init_again_while_stopped():
        before = files_of(daemon)
        init_again()
        assert files_of(daemon) == before

    init_again_while_stopped()
    for end in (daemon.stop, daemon.kill):
        ids += daemon.start().ids("sequence", 3)
        init_again()
        ids += daemon.ids("sequence", 3)
        end()
        init_again_while_stopped()
    min(daemon.state.glob("state.*")).unlink()
    init_again_while_stopped()
    assert increasing(ids + daemon.start().ids("sequence", 3))


def test_init_with_the_same_time_can_be_run_again(host):
    time = "2025-01-01T00:00:00Z"
    daemon = host().init("--not-before", time).init("--not-before", time).start()
    succeed(daemon.cli("raise", "sequence", "--above", 7))
    assert daemon.id("sequence") == 8
    assert daemon.stop().init("--not-before", time).start().id("sequence") == 9


def set_up(store):
    if store.type == "redis":
        (line,) = (line for line in (ROOT / "docs/stores.md").read_text().splitlines() if line.startswith("ACL "))
        store.client.execute_command(*shlex.split(line))
    elif store.type != "etcd":
        (grant,) = doc_blocks("stores.md", {"mysql": "MySQL and MariaDB", "postgres": "PostgreSQL"}[store.type], "sql")
        store.sql((ROOT / f"config/{store.type}.sql").read_text() + grant)


def test_a_store_that_is_in_use_can_be_set_up_again(host, store, scratch):
    (password := scratch() / "password").write_text("PASSWORD")
    is_redis = isinstance(store, Redis)
    settings = store.settings(user="ids", password_file=str(password)) if is_redis else store.settings()
    config = stores_config(db=settings) + (
        "generators: {users: {type: sequence, store: db, start_after: 0, segment: 1}, snowflake: {type: snowflake}}\n"
        f"node: {1 if is_redis else '{store: db}'}"
    )
    _, init_store = doc_blocks("fleet.md", "Setting up", "sh")
    ids, nodes = [], []
    for _ in range(2):
        set_up(store)
        daemon = host(config).init().start()
        succeed(run("sh", "-ec", init_store, env=with_programs(IDMINT_SOCKET=daemon.socket)))
        ids += daemon.ids("users", 3)
        nodes.append(daemon.id() >> 12 & 1023)
        assert "answers" in daemon.check("--strict", "--online")
    assert increasing(ids) and ids[0] == 1
    assert is_redis or assert_distinct(nodes)
