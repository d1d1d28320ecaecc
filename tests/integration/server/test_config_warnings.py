"""What `--check`, the log and status say about configs that are allowed, but risky."""

import re

from harness import HOUR, assert_distinct, run, succeed


def assert_fails_strict(daemon, *words):
    assert all(word in daemon.check() for word in words), daemon.check()
    assert daemon.idmintd("--check", "--strict").returncode == 78


def test_giving_up_an_offset_names_the_start_after_that_its_next_holder_needs(host):
    first = host("generators: {s: {type: sequence, scope: host}}").init().start()
    ids = first.ids("s", 50)
    first.stop().configure("generators: {s: {type: sequence, increment: 2, offset: 1}}")
    assert_fails_strict(first, "offset_given_up", "start_after: 50")
    (setting,) = re.findall(r"start_after: \d+", first.start().log())

    second = host(f"generators: {{s: {{type: sequence, increment: 2, offset: 2, {setting}}}}}").init().start()
    assert_distinct(ids, first.ids("s", 50), second.ids("s", 50))
    first.stop().check("--strict")


def test_giving_up_a_node_number_names_what_its_next_holder_needs(host):
    def config(node, setting=""):
        return f"node: {node}\ngenerators: {{snowflake: {{type: snowflake, {setting}}}}}"

    leading = host(config(1), fake_clock=True).init().start()
    leading.set_clock(HOUR)
    last = leading.id()
    leading.stop().set_clock(0)
    leading.configure(config(2))
    assert_fails_strict(leading, "node_given_up", "gives up node 1", "dated up to 20")
    (setting,) = re.findall(r"start_after: \d+", leading.start().log())
    assert host(config(1, setting)).init().start().id() > last
    leading.stop().check("--strict")


def test_a_time_field_that_has_ended_fails_strict(host):
    config = "node: 1\ngenerators: {g: {type: snowflake, layout: 'time:30,node:10,sequence:12'}}"
    assert_fails_strict(host(config), "ended at 2010-11-16")


def test_an_epoch_that_spells_a_date_is_refused_unless_it_is_in_use(host):
    def config(epoch):
        return f"node: 1\ngenerators: {{g: {{type: snowflake, epoch: {epoch}}}}}"

    daemon = host().init()
    daemon.configure(config(202001010000))
    for flags in ([], ["--check"]):
        refused = daemon.idmintd(*flags)
        assert refused.returncode == 78 and "looks like a date" in refused.stderr
    daemon.configure(config(re.search(r"; or (\S+), if", refused.stderr)[1]))
    last = daemon.start().id("g")
    daemon.stop().configure(config(202001010000))
    assert_fails_strict(daemon, "epoch_like_date")
    assert daemon.start().id("g") > last


def test_a_missing_node_number_fails_strict(host):
    host().check("--strict")
    assert_fails_strict(host(""), "No node number")


def test_a_generator_that_was_in_use_does_not_go_without_a_word(daemon):
    daemon.lines("snowflake"), daemon.lines("uuid7")
    config = "node: 39\ngenerators: {payments: {type: snowflake}}"
    daemon.stop().configure(config)
    assert_fails_strict(daemon, "generator_removed", '"snowflake", "uuid7";')
    assert "generator_removed" in daemon.start().log()
    assert '"snowflake"' in daemon.stop().start().findings()["generator_removed"] and daemon.problems() == []

    daemon.stop().configure(config + "\nretired: [snowflake, uuid7]")
    daemon.check("--strict")
    assert daemon.start().findings() == {}
    daemon.configure(config + "\nretired: [payments]")
    assert "still a generator" in daemon.idmintd("--check").stderr
    daemon.configure(config + "\nretired: snowflake, uuid7")
    assert "as a list" in daemon.idmintd("--check").stderr


def test_state_on_a_pods_empty_dir(host):
    daemon = host()
    (volume := daemon.folder / "volumes/kubernetes.io~empty-dir/state").mkdir(parents=True)
    daemon.state.mkdir()
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-ec", 'mount --bind "$1" "$2"; shift 2; exec "$@"', "sh"]
    in_pod = [*mount, str(volume), str(daemon.state)]
    for flag in ("--init", "--check"):
        refused = run(*in_pod, *daemon.command(flag))
        assert refused.returncode == 78 and "is on an emptyDir" in refused.stderr

    # An init container may know less than the daemon does.
    daemon.configure("generators: {uuid7: {type: uuid7}}")
    succeed(run(*in_pod, *daemon.command("--init")))
    daemon.configure("node: 39")
    assert run(*in_pod, *daemon.command()).returncode == 78

    daemon.configure("generators: {uuid7: {type: uuid7}}")
    daemon.start(prefix=in_pod).stop().configure("node: 39")
    assert "state_ends_with_pod" in daemon.start(prefix=in_pod).stop().log()
    assert "state_ends_with_pod" not in daemon.init().check()
