"""Files in `<config file>.d`, which add to the config and override nothing."""

import os

import pytest

from configs import load
from harness import BIN, run, succeed

DEFAULTS = ["snowflake", "sequence", "daily", "uuid7"]
ORDERS = "generators: {orders: {type: sequence, scope: host}}\n"


@pytest.fixture
def with_drop_ins(host):
    def make(main, files):
        daemon = host(main)
        daemon.drop_ins = daemon.folder / "idmint.yaml.d"
        daemon.drop_ins.mkdir()
        for name, content in files.items():
            (daemon.drop_ins / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return daemon

    return make


def settings(daemon):
    return load(succeed(daemon.idmintd("--print-config")))


def refusal(daemon):
    result = daemon.idmintd("--check")
    assert result.returncode == 78
    return result.stderr.replace(f"{daemon.folder}/", "")


def test_they_add_to_the_default_generators_and_serve(with_drop_ins):
    daemon = with_drop_ins("", {"orders.yaml": ORDERS, "node.yaml": "node: 39"})
    assert list(settings(daemon)["generators"]) == [*DEFAULTS, "orders", "uuid4"]
    assert daemon.init().start().ids("orders", 2) == [1, 2] and daemon.id() >> 12 & 1023 == 39
    assert daemon.status()["node_source"] == f"{daemon.drop_ins}/node.yaml:1"
    assert daemon.status()["drop_ins"] == [f"{daemon.drop_ins}/{name}.yaml" for name in ("node", "orders")]
    assert f"{daemon.drop_ins}/orders.yaml" in daemon.check("--strict")


def test_they_add_to_the_main_files_generators_in_name_order_and_share_stores(with_drop_ins):
    daemon = with_drop_ins(
        "generators: {main: {type: sequence, store: late}}",
        {f"{name}.yaml": f"generators: {{g{name}: {{type: sequence, store: late}}}}" for name in ("a", "9", "B", "10")}
        | {"z.yaml": "stores: {late: {type: redis, host: h}}"},
    )
    assert list(settings(daemon)["generators"]) == ["main", "g10", "g9", "gB", "ga", "uuid4"]


def test_they_set_what_is_left_unset(with_drop_ins):
    daemon = with_drop_ins(
        "clock: {max_lead: 1s}\nlisten: {tcp: '127.0.0.1:1'}\nlog: {level: error}\nretired: [a]",
        {
            "1.yaml": "clock: {max_jump: 2s}\nlisten: {http: '127.0.0.1:2'}\nlog: {format: json}\nretired: b",
            "2.yaml": "generators: {snowflake: {type: snowflake, layout: js53}}",
        },
    )
    found = settings(daemon)
    assert (found["clock"]["max_lead"], found["clock"]["max_jump"]) == ("1s", "2s")
    assert found["listen"] == {"tcp": "127.0.0.1:1", "http": "127.0.0.1:2"}
    assert found["log"] == {"level": "error", "format": "json"} and found["retired"] == ["a", "b"]
    assert found["generators"]["snowflake"]["layout"] == "js53" and set(found["generators"]) == {*DEFAULTS, "uuid4"}


@pytest.mark.parametrize(
    "first, second, what",
    [
        ("node: 1", "node: 1", '"node"'),
        ("node: {datacenter: 1}", "node: {worker: 1}", '"node"'),
        ("clock: {max_lead: 1s}", "clock: {max_lead: 2s}", '"max_lead" under `clock`'),
        (ORDERS, "generators: {orders: {max_rate: 5}}", '"orders" under `generators`'),
        ("stores: {s: {type: redis, host: a}}", "stores: {s: {type: redis, host: b}}", '"s" under `stores`'),
        ("retired: [a]", "retired: [b, a]", '"a" under `retired`'),
    ],
)
def test_what_is_set_twice_is_refused_with_both_places(with_drop_ins, first, second, what):
    later = f"idmint.yaml.d/b.yaml:3: {what} is already set at "
    assert later + "idmint.yaml:2;" in refusal(with_drop_ins("\n" + first, {"b.yaml": "\n\n" + second}))
    assert later + "idmint.yaml.d/a.yaml:1;" in refusal(with_drop_ins("", {"a.yaml": first, "b.yaml": "\n\n" + second}))


@pytest.mark.parametrize(
    "text, words",
    [
        ("\nnod: 1", '2: unknown key "nod"'),
        ("clock:\n\n  max_jum: 1s", '3: unknown key "max_jum"'),
        ("generators:\n  x:\n    type: sequence\n    store: s", "4: store: there is no store"),
        ("\ngenerators: [x]", "2: generators: expected keys"),
        ("\nlisten: {password_credential: c}", "2: password_credential: give password_file or"),
        ("\nretired: [orders]", '2: retired: "orders" is still a generator (idmint.yaml:1)'),
        ("generators:\n  x: {type: snowflake, epoch: 2999-01-01T00:00:00Z}", "2: "),
        ("\nsocket: 'a\n", "2: unclosed quote"),
        ("just text", "1: expected keys"),
        (b"\n# caf\xe9", "2: the byte"),
        ("#" * 2**20 + "\n", " larger than 1 MiB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_told_with_its_own_file_and_line(with_drop_ins, text, words):
    daemon = with_drop_ins(
        ORDERS + "clock: {max_lead: 1s}\nlisten: {password_file: /f}", {"a.yaml": "", "b.yaml": text}
    )
    assert refusal(daemon).startswith(f"idmintd: idmint.yaml.d/b.yaml:{words}")


def test_what_editors_and_package_managers_leave_is_not_read(with_drop_ins):
    endings = ["~", ".bak", ".dpkg-old", ".dpkg-new", ".rpmsave", ".orig", ".swp", ".disabled"]
    litter = ["a.yaml" + ending for ending in endings] + ["#a.yaml#", ".a.yaml", "._a.yaml", "README", "README.md"]
    daemon = with_drop_ins("node: 1", {"a.yaml": ORDERS} | dict.fromkeys(litter, "{{{"))
    (daemon.drop_ins / ".#a.yaml").symlink_to("user@host.1234")
    (daemon.drop_ins / "old").mkdir()
    (daemon.drop_ins / "old/a.yaml").write_text(ORDERS)
    (daemon.drop_ins / "off.yaml").symlink_to("/dev/null")
    assert "orders" in settings(daemon)["generators"]
    daemon.check("--strict")


@pytest.mark.parametrize("name", ["a.yml", "a.YAML", "a.Yml"])
def test_each_ending_of_yaml_is_read(with_drop_ins, name):
    daemon = with_drop_ins("node: 1", {name: ORDERS})
    assert "orders" in settings(daemon)["generators"] and "drop_in_ignored" not in daemon.check()


def test_a_file_with_nearly_the_right_name_gets_a_warning(with_drop_ins):
    daemon = with_drop_ins("node: 1", {"a.conf": ORDERS, "b.JSON": ORDERS})
    assert "orders" not in settings(daemon)["generators"]
    for said in (daemon.check(), daemon.init().start().log()):
        assert said.count("drop_in_ignored") == 2 and "a.conf" in said and "b.JSON" in said
    assert daemon.idmintd("--check", "--strict").returncode == 78


def test_they_read_the_same_however_they_were_saved(with_drop_ins):
    def saved(name, encoding):
        return f"generators:\r\n  {name}: {{type: uuid7}}\r\n".encode(encoding)

    files = {"a.yaml": saved("a", "utf-8-sig"), "b.yaml": saved("b", "utf-16"), "c d\n.yaml": saved("c", "ascii")}
    empty = {"e.yaml": "", "f.yaml": "# nothing\n", "g.yaml": "---\n", "h.yaml": b"\xef\xbb\xbf", "i.yaml": "{}"}
    assert list(settings(with_drop_ins("", files | empty))["generators"]) == [*DEFAULTS, "a", "b", "c", "uuid4"]


def test_a_config_map_is_read_once_through_its_links(with_drop_ins):
    daemon = with_drop_ins("", {})
    (daemon.drop_ins / "..2026_01_01").mkdir()
    (daemon.drop_ins / "..2026_01_01/orders.yaml").write_text(ORDERS)
    (daemon.drop_ins / "..data").symlink_to("..2026_01_01")
    (daemon.drop_ins / "orders.yaml").symlink_to("..data/orders.yaml")
    assert "orders" in settings(daemon)["generators"]


@pytest.mark.parametrize(
    "make", [os.mkdir, os.mkfifo, lambda path: path.symlink_to("gone")], ids=["dir", "pipe", "link"]
)
def test_a_drop_in_that_is_no_file_is_refused(with_drop_ins, make):
    daemon = with_drop_ins("", {})
    make(daemon.drop_ins / "a.yaml")
    assert 'cannot read the config "idmint.yaml.d/a.yaml"' in refusal(daemon)


@pytest.mark.parametrize(
    "make", [lambda path: path.touch(), lambda path: path.symlink_to("gone")], ids=["file", "link"]
)
def test_a_folder_that_is_none_is_refused(host, make):
    daemon = host()
    make(daemon.folder / "idmint.yaml.d")
    assert 'cannot list the drop-ins in "idmint.yaml.d"' in refusal(daemon)


@pytest.mark.parametrize("name, mode", [(".", 0o300), (".", 0o600), ("a.yaml", 0o200)])
def test_what_may_not_be_read_is_refused_and_not_left_out(with_drop_ins, name, mode):
    daemon = with_drop_ins("", {"a.yaml": ORDERS})
    (daemon.drop_ins / name).chmod(mode)
    # In a user namespace that maps nobody, not even root may override permissions.
    result = run("unshare", "--user", *daemon.command("--print-config"))
    daemon.drop_ins.chmod(0o700)
    assert result.returncode == 78 and "idmint.yaml.d" in result.stderr and "Permission denied" in result.stderr


def test_only_the_default_main_file_may_be_missing(with_drop_ins, scratch):
    daemon = with_drop_ins("", {"a.yaml": ORDERS})
    daemon.config.unlink()
    assert 'cannot read the config "idmint.yaml"' in refusal(daemon)

    (etc := scratch()).joinpath("idmint").symlink_to(daemon.folder)
    own_etc = ["unshare", "--map-root-user", "--mount", "sh", "-ec", 'mount --bind "$0" /etc; exec "$@"', etc]
    assert "orders" in load(succeed(run(*own_etc, BIN / "idmintd", "--print-config")))["generators"]
    assert "orders" not in load(succeed(run(*own_etc, BIN / "idmintd", "--dev", "--print-config")))["generators"]
