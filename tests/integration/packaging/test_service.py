"""The package, installed under a real systemd. Each test has a freshly booted machine."""

import json

import pytest

from container import CONFIG, INSTALL, SETTINGS, Load, each_release, show
from harness import BUILD, assert_distinct, clean_environment, run, succeed, wait_for
from manual import doc_blocks

pytestmark = [pytest.mark.root, pytest.mark.unsanitized]


def status(machine):
    return json.loads(machine.run("idmint status --json").stdout or "null")


def next_id(machine, name="snowflake"):
    return int(machine.sh(f"idmint next {name}", "member"))


@each_release
def test_from_the_package_to_ids(bare):
    assert "set `node:`" in bare.sh("apt install /opt/build/idmint_*.deb")
    assert bare.sh("systemctl is-enabled idmint.socket idmint.service").split() == ["enabled", "enabled"]
    assert "set `node:`" in bare.run("idmint next").stderr
    assert show(bare, "StatusText").startswith("degraded: this host has no node number")

    bare.sh(f"echo 'node: 39' >>{CONFIG}; idmintd --check; systemctl restart idmint; usermod -aG idmint member")
    assert next_id(bare) >> 12 & 1023 == 39
    assert show(bare, "StatusText").startswith("ok: node 39")
    assert bare.sh(f"stat -c %U /proc/{status(bare)['pid']}") == "idmint"
    assert bare.sh("dpkg --verify idmint") == ""

    refused = bare.run("idmint next", "outsider")
    assert (refused.returncode, refused.stdout) == (2, "") and "usermod -aG idmint" in refused.stderr
    assert "Permission denied" in bare.run("ls /var/lib/idmint", "member").stderr

    denied = bare.run("idmint raise sequence --above 500", "member")
    assert denied.returncode == 1 and "sudo" in denied.stderr
    assert "`scope: host`" in bare.run("idmint next sequence", "member").stderr
    bare.sh(f"echo 'scope: host' >>{CONFIG}; idmint reload")
    assert next_id(bare, "sequence") == 1
    bare.sh("idmint raise sequence --above 700")
    assert next_id(bare, "sequence") == 701

    def logged(level):
        return bare.sh(f"journalctl --sync; journalctl --unit idmint --output cat --priority {level}..{level}")

    assert f"above 500 by uid {bare.sh('id -u member')}, pid " in logged("warning")
    assert "above 700 by uid 0, pid " in logged("info") and ", idmint: " in logged("info")


def test_an_install_from_source_runs_too(bare, scratch):
    staged = scratch()
    succeed(run("cmake", "--install", BUILD, "--prefix", "/usr/local", env=clean_environment(DESTDIR=staged)))
    succeed(run("cp", "--archive", staged / "usr/local", bare.file("/usr")))
    (steps,) = doc_blocks("operating.md", "Without the package", "sh")
    bare.sh(steps.removeprefix("cmake --install build && "))  # The machine has no CMake.
    assert len(bare.sh("idmint next uuid7")) == 36


def test_restart_kill_reinstall_and_hang_under_load(machine):
    def replace_daemon(load, command):
        before = show(machine, "MainPID")
        machine.sh(command.format(pid=before))
        wait_for(lambda: show(machine, "MainPID") not in ("0", before), f"a new daemon after {command}", 90)
        load.wait_for_progress()

    load = Load(machine)
    socket = machine.sh("stat -c %i /run/idmint/idmint.sock")
    for command in ("systemctl restart idmint", "kill -9 {pid}", INSTALL) * 2:
        replace_daemon(load, command)
    steady, errors = load.finish()
    assert errors == []
    assert machine.sh("stat -c %i /run/idmint/idmint.sock") == socket
    assert "Watchdog" not in machine.sh("journalctl --unit idmint")

    load = Load(machine)
    replace_daemon(load, "kill -STOP {pid}")
    hung, errors = load.finish()
    assert "Watchdog timeout" in machine.sh("journalctl --unit idmint")
    assert all("did not answer in time" in error for error in errors)

    total = sum(assert_distinct(steady[name], hung[name]) for name in Load.NAMES)
    print(f"{total} distinct IDs, and {len(errors)} timeouts during the hang")


def test_a_mounted_socket_folder_outlives_restarts_and_upgrades(machine):
    machine.sh("mkdir /mnt/guest; mount --bind /run/idmint /mnt/guest")
    for command in (
        "systemctl restart idmint",
        INSTALL,
        "systemctl restart idmint.socket",
        "systemctl stop idmint.socket idmint; systemctl start idmint",
        f"dpkg -r idmint; {INSTALL}",
    ):
        machine.sh(command)
        assert machine.sh("idmint next --socket /mnt/guest/idmint.sock", "member").isdigit(), command


def test_state_outlives_the_package_and_lost_state_is_not_replaced(machine):
    assert next_id(machine, "sequence") == 1
    for expected, removal in enumerate(("true", "dpkg --remove idmint", "apt purge -y idmint"), start=2):
        machine.sh(removal)
        assert bool(machine.run("systemctl is-active idmint.socket idmint").returncode) == (removal != "true")
        machine.sh(f"{INSTALL}; sed -i {SETTINGS} {CONFIG}; idmint reload")
        assert next_id(machine, "sequence") == expected

    for loss in ("rm /var/lib/idmint/*", "rm -r /var/lib/idmint", "userdel idmint"):
        machine.sh(f"dpkg --purge idmint; {loss}")
        assert "Do not restore a backup" in machine.sh(INSTALL), loss
        assert machine.sh("ls /var/lib/idmint") == ""

    # The way back, as root, even into a folder that root has to make.
    machine.sh("rm -r /var/lib/idmint; idmintd --init --not-before $(date -u -d +7sec +%FT%TZ)")
    machine.sh(f"sed -i {SETTINGS} {CONFIG}; systemctl start idmint; idmint raise sequence --above 4")
    assert next_id(machine, "sequence") == 5


@each_release
def test_the_sandbox_reaches_stores_over_a_unix_socket_and_tcp(machine):
    machine.sh("""
        printf 'unixsocket /run/redis/redis.sock\nunixsocketperm 660\nrequirepass sesame\n' >>/etc/redis/redis.conf
        systemctl restart redis-server
        (umask 077; echo sesame >/etc/idmint/cache.password)
        mkdir /etc/systemd/system/idmint.service.d
        printf '[Service]\nSupplementaryGroups=redis\nLoadCredential=cache:/etc/idmint/cache.password\n' \
          >/etc/systemd/system/idmint.service.d/override.conf
        systemctl daemon-reload""")
    machine.file(CONFIG).write_text("""
generators:
  near: {type: daily, store: by_socket, epoch: 2022-01-01T00:00:00Z}
  far: {type: daily, store: by_tcp, epoch: 2022-01-01T00:00:00Z}
stores:
  by_socket: {type: redis, socket: /run/redis/redis.sock, password_credential: cache, heartbeat: 100ms}
  by_tcp: {type: redis, host: localhost, password_credential: cache, heartbeat: 100ms}
""")
    machine.sh("idmintd --check; systemctl restart idmint")
    assert next_id(machine, "near") > 0 and next_id(machine, "far") > 0
    keys = machine.sh("REDISCLI_AUTH=sesame redis-cli keys 'id:*'").split()
    assert {key.split(":")[1] for key in keys} == {"near", "far"}
    # Without it, a restart would pass for a clone and give up its claims.
    assert machine.sh(f"nsenter --mount --target {status(machine)['pid']} cat /proc/sys/kernel/random/boot_id")


def test_drop_ins_give_the_socket_another_group_and_the_state_another_folder(machine):
    machine.sh(f"""
        systemctl stop idmint.socket idmint
        mv /var/lib/idmint /srv/ids
        echo 'state_dir: /srv/ids' >>{CONFIG}
        cd /etc/systemd/system
        mkdir idmint.socket.d idmint.service.d
        printf '[Socket]\nSocketGroup=outsider\nSocketMode=0660\n' >idmint.socket.d/override.conf
        printf '[Service]\nReadWritePaths=/srv/ids\n' >idmint.service.d/override.conf
        systemctl daemon-reload; systemctl start idmint; systemctl restart idmint.socket idmint""")
    assert machine.sh("idmint next", "outsider").isdigit()
    assert machine.run("idmint next", "member").returncode == 2


def test_root_rewinds_the_services_state(machine):
    machine.sh("systemctl stop idmint.socket idmint; mv /var/lib/idmint /var/lib/idmint.old")
    machine.sh("idmintd --init; systemctl start idmint")
    six_days = 6 * 86_400_000 << 22
    machine.sh(f"idmint raise snowflake --above {next_id(machine) + six_days} --yes")
    future = next_id(machine)
    machine.sh(f"sed -i 's/^node: 39/node: 40/' {CONFIG}; idmintd --rewind")
    assert "stop that one first" in machine.run("idmintd --rewind --yes").stderr
    machine.sh(
        "systemctl stop idmint.socket idmint; idmintd --rewind --drop-floor snowflake --yes; systemctl start idmint"
    )
    assert next_id(machine) < future
    assert "clock_lead" not in str(status(machine)["problems"])


def test_the_recipe_for_a_golden_image(machine):
    """The builder's service has run, and without the recipe every copy of its disk would be `state_copied`."""

    def boot_a_copy():
        machine.sh("systemctl stop idmint.socket idmint; cp -a /var/lib/idmint /var/lib/copy; rm -r /var/lib/idmint")
        machine.sh("mv /var/lib/copy /var/lib/idmint; systemctl start idmint")
        return [problem["code"] for problem in status(machine)["problems"]]

    next_id(machine, "sequence")
    assert boot_a_copy() == ["state_copied"]
    assert "sudo" in machine.run("idmint adopt --moved", "member").stderr
    assert "sudo" in machine.run("idmint acknowledge", "member").stderr
    machine.sh(*doc_blocks("operating.md", "Golden images", "sh"))
    assert boot_a_copy() == [] and next_id(machine, "sequence") == 1


def test_the_service_knows_its_machine_by_id_and_dmi_uuid(machine):
    def problem_after(command):
        machine.sh(f"{command}; systemctl restart idmint")
        problems = status(machine)["problems"]
        machine.sh("idmint adopt --moved")
        return " ".join(problem["message"] for problem in problems)

    machine.sh("mount -t tmpfs none /sys/class; mkdir -p /sys/class/dmi/id; rm -f /run/idmint-dmi-uuid")
    machine.sh("systemctl stop idmint.socket idmint; rm /var/lib/idmint/*; idmintd --init")
    assert problem_after("umask 077; echo one >/sys/class/dmi/id/product_uuid") == ""
    assert problem_after(f"{INSTALL}; chown -R root: /var/lib/idmint") == ""
    assert "DMI UUID" in problem_after("echo two >/sys/class/dmi/id/product_uuid")
    assert "machine ID" in problem_after("systemd-id128 new >/run/id; mount --bind /run/id /etc/machine-id")
    machine.sh("umount /etc/machine-id")  # The journal is found by it.
