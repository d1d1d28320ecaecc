"""Serials from real daemons, on real stores and the system's tzdata."""

import collections
import concurrent.futures
import re
import shutil
import time

import pytest

from fleet import await_ok, raise_above, set_up
from harness import increasing, run, succeed, unix_seconds, wait_for
from manual import doc_blocks
from network import with_programs
from servers import Redis, stores_config

NEW_YEAR = "2030-12-31T16:00:00Z"  # in Shanghai


def fleet_config(store):
    shared = "type: serial, zone: Asia/Shanghai, store: shared"
    return (
        stores_config(shared=store.settings())
        + f"""
generators:
  order:   {{{shared}, format: "SO{{yyyy}}{{MM}}{{dd}}-{{n:6}}"}}
  invoice: {{{shared}, format: "{{key}}{{yyyy}}-{{n:8}}", segment: 1}}
"""
    )


def set_clock(daemon, moment, plus_seconds=0):
    daemon.set_clock(unix_seconds(moment) + plus_seconds - time.time())
    return daemon


@pytest.fixture
def host_at(host):
    def make(config, moment, plus_seconds=0):
        return set_clock(host(config, fake_clock=True), moment, plus_seconds).init().start()

    return make


def test_three_hosts_whose_clocks_differ_repeat_no_text_across_new_year_and_kills(host_at, store):
    skews = (0, -300, 300)
    daemons = [host_at(fleet_config(store), NEW_YEAR, skew - 900) for skew in skews]
    set_up(daemons[0])
    names = {"order": 300, "invoice:A": 8, "invoice:B": 8}
    taken = collections.defaultdict(list)

    with concurrent.futures.ThreadPoolExecutor(9) as pool:
        # Midnight comes to one host after another, while all of them are at work, and one is killed.
        for step, seconds in enumerate((-900, -150, 150, -150, 450, 450)):
            work = {
                (daemon, name): pool.submit(daemon.cli, "next", name, "-n", count, "--timeout", "60s")
                for daemon in daemons
                for name, count in names.items()
            }
            for daemon, skew in zip(daemons, skews):
                set_clock(daemon, NEW_YEAR, seconds + skew)
            daemons[step % 3].kill().start()
            for place, job in work.items():
                taken[place] += succeed(job.result()).split()

    texts = [text for own in taken.values() for text in own]
    assert len(set(texts)) == len(texts) == 6 * 3 * sum(names.values())
    assert all(increasing(own) for own in taken.values())
    for daemon in daemons:
        taken[daemon, "order"] += daemon.lines("order")
        assert {text[:10] for text in taken[daemon, "order"]} == {"SO20301231", "SO20310101"}
    assert {text[:5] for text in texts if text[0] != "S"} == {"A2030", "A2031", "B2030", "B2031"}


APRIL = "2031-03-31T18:30:00Z"  # in Kolkata
DAY = 86400


def test_the_manuals_fiscal_years_start_again_in_april_and_survive_a_change_of_reset(host_at):
    (config,) = doc_blocks("id-types.md", "Fiscal years", "yaml")
    config += "clock: {max_jump: 200d}\n"
    daemon = host_at(config, APRIL, -89 * DAY)
    assert daemon.lines("bill") + daemon.lines("claim") == ["INV/30-31/00001", "C3101-0001"]
    assert set_clock(daemon, APRIL, -60).lines("bill") + daemon.lines("claim") == ["INV/30-31/00002", "C3103-0002"]
    assert set_clock(daemon, APRIL, DAY).lines("claim") == ["C3104-0003"]
    assert set_clock(daemon, APRIL, 60).lines("bill") == ["INV/31-32/00001"]

    daemon.configure(config.replace(", reset: year", "").replace("04-01", "05-01"))
    succeed(set_clock(daemon, APRIL, -DAY).cli("reload"))
    assert daemon.lines("bill") + daemon.lines("claim") == ["INV/31-32/00002", "C3104-0004"]


def test_a_fleet_counts_through_its_fiscal_year_and_refuses_a_host_with_another(host_at, server):
    store = server(Redis).start()
    serial = "type: serial, store: shared, segment: 1, zone: Asia/Kolkata, format: '{fy:2}/{MM}/{n}', reset: year"
    config = stores_config(shared=store.settings()) + f"generators: {{bill: {{{serial}, year_starts: 04-01}}}}"
    february, march, april = (host_at(config, APRIL, days * DAY) for days in (-40, -1, 1))
    set_up(february)
    assert [daemon.lines("bill")[0] for daemon in (february, march, april)] == ["30/02/1", "30/03/2", "31/04/1"]
    assert "30/01/50" in succeed(march.cli("raise", "bill", "--above", "30/01/50"))
    assert march.lines("bill") == ["30/03/51"]

    other = config.replace("04-01", "03-01")
    assert "year_starts 03-01 here" in host_at(other, APRIL, -DAY).refusal("bill")
    march.configure(other)
    assert "another prefix" in march.cli("reload").stderr
    assert march.lines("bill") == ["30/03/52"]


def test_a_lost_counter_is_told_from_a_new_one(host_at, store):
    first = host_at(fleet_config(store), NEW_YEAR, -900)
    assert "idmint store init shared" in first.refusal("order")
    assert "idmint store init shared" in first.check("--online")
    assert set_up(first).lines("order") == ["SO20301231-000001"]
    assert re.search(r"order counts in \S*order:2030:12:31, which is at \d+", first.check("--online"))

    highest = store.highest("order:2030:12:31")
    store.delete("order:2030:12:31")
    fresh = host_at(fleet_config(store), NEW_YEAR, -900)
    assert fresh.lines("order") == [f"SO20301231-{highest + 1:06}"]
    assert set_clock(fresh, NEW_YEAR, 60).lines("order") == ["SO20310101-000001"]
    await_ok(fresh)


def test_keys_that_mysql_takes_for_equal_or_too_long_are_no_loss(host_at, mariadb):
    mariadb.sql("ALTER TABLE leaf_alloc MODIFY biz_tag VARCHAR(128) COLLATE utf8mb4_unicode_ci NOT NULL")
    daemon = host_at(fleet_config(mariadb), NEW_YEAR, -900)
    set_up(daemon)
    texts = [succeed(daemon.cli("next", f"invoice:{key}")).rstrip() for key in ("a", "A", "a ", "\u200b")]
    assert texts == ["a2030-00000001", "A2030-00000002", "a 2030-00000001", "\u200b2030-00000001"]
    assert "too long" in daemon.refusal("invoice:" + "k" * 120)
    assert daemon.problems() == []


def test_a_serial_refuses_a_redis_that_can_lose_writes_and_works_under_the_manuals_acl(host, server):
    risky = server(Redis, "--appendonly", "no").start()
    assert "accept_data_loss" in host(fleet_config(risky)).init().start().cli("raise", "order", "--above", 0).stderr

    safe = server(Redis).start()
    safe.require_password("secret")
    daemon = host()
    (daemon.folder / "password").write_text("secret\n")
    settings = safe.settings(user="ids", password_file=str(daemon.folder / "password"))
    daemon.configure(stores_config(shared=settings) + "generators: {n: {type: serial, format: '{n}', store: shared}}")
    raise_above(daemon.init().start(), "n", 0)
    assert daemon.lines("n") == ["1"]


@pytest.mark.unsanitized  # `unshare` hangs with a sanitizer and libfaketime preloaded.
def test_a_tzdata_update_that_takes_the_date_back_repeats_nothing(host):
    daemon = host("generators: {no: {type: serial, format: '{key}-{yyyy}{MM}{dd}-{n}', zone: Asia/Shanghai}}", True)
    rules = shutil.copy("/usr/share/zoneinfo/Asia/Shanghai", daemon.folder / "rules")
    script = f'mount --bind {rules} /usr/share/zoneinfo/Asia/Shanghai && exec "$@"'
    with_rules = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]

    set_clock(daemon, NEW_YEAR, -600).init().start(prefix=with_rules)
    assert daemon.lines("no:a") == ["a-20301231-1"]
    assert set_clock(daemon, NEW_YEAR, 600).lines("no:b") == ["b-20310101-1"]
    shutil.copy("/usr/share/zoneinfo/Asia/Bangkok", rules)
    assert daemon.lines("no:b") == ["b-20310101-2"] and daemon.problems() == []
    daemon.kill().start(prefix=with_rules)
    assert daemon.lines("no:a") == ["a-20310101-1"] and daemon.problems() == ["date_ahead"]
    wait_for(lambda: set_clock(daemon, NEW_YEAR, 3700).problems() == [], "the date to catch up")


def test_the_manuals_serials_are_what_it_says(scratch):
    folder = scratch()
    (config,) = doc_blocks("id-types.md", "Serials", "yaml")
    (session,) = doc_blocks("id-types.md", "Serials", "console")
    (folder / "idmint.yaml").write_text(config)
    commands = "\n".join(line[2:] for line in session.splitlines() if line.startswith("$ "))
    printed = succeed(
        run("idmint", "run", "--config", "idmint.yaml", "--", "sh", "-ec", commands, env=with_programs(), cwd=folder)
    )

    def without_dates(lines):
        return [re.sub(r"20\d\d(\d{4})?(?=-)", "", line) for line in lines if not line.startswith("$ ")]

    assert without_dates(printed.splitlines()) == without_dates(session.splitlines())
