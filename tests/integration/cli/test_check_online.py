"""`idmintd --check --online` finds what would stop a daemon that a plain check passes."""

from servers import Redis, stores_config

USERS = "generators: {users: {type: sequence, store: shared}}\n"
POOL = "node: {store: shared, from: 4, to: 4}\n"


def fault(daemon):
    daemon.check()
    result = daemon.idmintd("--check", "--online")
    assert result.returncode == 78 and 'the store "shared"' in result.stderr, result
    return result.stderr


def test_a_wrong_password_and_a_server_that_hangs(host, store, scratch):
    store.set_highest("users", 1)
    store.require_password("right")
    (secret := scratch() / "secret").write_text("battery")

    def make(**extra):
        return host(USERS + stores_config(shared=store.settings(user="ids", password_file=str(secret), **extra)))

    said = fault(make())
    assert "password" in said and "battery" not in said
    secret.write_text("right")
    make().check("--online", "--strict")
    store.pause()
    fault(make(timeout="100ms"))


def test_missing_tables_and_a_user_who_may_only_read(host, sql_store):
    def make(config, **extra):
        return host(config + stores_config(shared=sql_store.settings(**extra)))

    assert "absent" in fault(make(USERS, table="absent")) and "absent" in fault(make(POOL, nodes_table="absent"))
    make(POOL, table="absent").check("--online", "--strict")
    assert sql_store.claims() == {}
    sql_store.sql(f"REVOKE UPDATE ON {'ids.*' if sql_store.type == 'mysql' else 'leaf_alloc, idmint_nodes'} FROM ids")
    assert "leaf_alloc" in fault(make(USERS)) and "idmint_nodes" in fault(make(POOL))


def test_a_full_pool_is_a_warning_only_for_a_host_that_has_no_number(host, node_store):
    config = POOL + stores_config(shared=node_store.settings())
    holder, newcomer = host(config).init().start(), host(config)
    holder.id()
    holder.check("--online", "--strict")
    assert "no_node" in newcomer.check("--online")
    assert newcomer.idmintd("--check", "--online", "--strict").returncode == 78
    assert list(node_store.claims()) == [4] and not newcomer.state.exists()


def test_every_store_is_tried_and_a_risky_one_is_a_fault_only_for_a_sequence(host, server):
    risky = server(Redis, "--appendonly", "no").start().settings()
    said = fault(host(USERS + stores_config(absent=server(Redis).settings(), shared=risky)))
    assert 'the store "absent"' in said and "accept_data_loss" in said
    daily = "generators: {orders: {type: daily, store: shared, epoch: 2022-01-01T00:00:00Z}}\n"
    assert "store_may_lose_data" in host(daily + stores_config(shared=risky)).check("--online")
