"""Time zones give what Python's zoneinfo does, after 2037 and from slim files too."""

import datetime
import json
import uuid
import zoneinfo

import pytest

from harness import BIN, run, succeed

# Northern, southern, with summer as standard time, with half an hour of saving, with changes at 24:00, at 50:00 and
# at -1:00, with a rule that began after its last change, and with no rule any more.
ZONES = ["Europe/Berlin", "Australia/Sydney", "Europe/Dublin", "Australia/Lord_Howe", "America/Santiago"]
ZONES += ["Asia/Gaza", "America/Nuuk", "America/Ojinaga", "America/Sao_Paulo"]


@pytest.fixture(scope="module", params=["fat", "slim"])
def idmint(request, tmp_path_factory):
    """Runs the CLI on a host whose zone files are of that kind."""
    folder = tmp_path_factory.mktemp("zones")
    succeed(run("/usr/sbin/zic", "-b", request.param, "-d", folder, "/usr/share/zoneinfo/tzdata.zi"))
    script = f'mount --bind {folder} /usr/share/zoneinfo && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", BIN / "idmint"]
    return lambda *arguments, **options: run(*prefix, *arguments, **options)


def changes_in(zone, years):
    """The instants at which the zone's offset changes. Those of ZONES are all on a half hour."""
    for year in years:
        for day in range(365):
            start = datetime.datetime(year, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(days=day)
            before = start.astimezone(zone).utcoffset()
            if (start + datetime.timedelta(days=1)).astimezone(zone).utcoffset() != before:
                times = (start + datetime.timedelta(minutes=30 * step) for step in range(49))
                yield next(time for time in times if time.astimezone(zone).utcoffset() != before)


def uuid7_at(time):
    return uuid.UUID(int=int(time.timestamp()) * 1000 << 80 | 7 << 76 | 2 << 62)


@pytest.mark.parametrize("name", ZONES)
def test_an_id_is_shown_with_the_offset_of_its_time(idmint, name):
    zone, years = zoneinfo.ZoneInfo(name), [1995, 2018, 2022, 2023, 2024, 2030, 2037, 2038, 2100]
    times = [change - datetime.timedelta(seconds=early) for change in changes_in(zone, years) for early in (1, 0)]
    times += [datetime.datetime(year, month, 15, tzinfo=datetime.UTC) for year in years for month in range(1, 13)]
    decoded = succeed(idmint("decode", "--json", "--zone", name, stdin="".join(f"{uuid7_at(t)}\n" for t in times)))
    shown = [json.loads(line)["time"].replace("Z", "+00:00") for line in decoded.splitlines()]
    assert shown == [time.astimezone(zone).isoformat(timespec="milliseconds") for time in times]


@pytest.mark.parametrize("name", ["Europe/Berlin", "Europe/Dublin", "America/Nuuk"])
@pytest.mark.parametrize("year", [2030, 2050])
def test_a_local_time_is_found_once_twice_or_never(idmint, name, year):
    zone = zoneinfo.ZoneInfo(name)

    def first_id_at(time, shift_minutes=0):
        local = time.astimezone(zone).replace(tzinfo=None) + datetime.timedelta(minutes=shift_minutes)
        return idmint("range", "--from", local, "--to", "2099-01-01", "--zone", name, "--layout", "uuid7")

    forward, back = changes_in(zone, [year])
    assert "jumped over" in first_id_at(forward, -30).stderr
    assert "came twice" in first_id_at(back, 30).stderr
    for time in (forward + datetime.timedelta(minutes=1), back + datetime.timedelta(minutes=61)):
        assert succeed(first_id_at(time)).split()[0] == str(uuid7_at(time))
