"""The Spring Boot starter, as an app meets it: the installed jars, in projects outside the checkout."""

import concurrent.futures
import json
import os
import re
import shutil
import subprocess
import threading
import xml.etree.ElementTree as ElementTree
import zipfile

import pytest

import jars
from harness import ROOT, assert_distinct, clean_environment, wait_for

# These take turns with Maven, so one worker runs them all, and the other workers don't wait for a turn.
pytestmark = [pytest.mark.unsanitized, pytest.mark.xdist_group("maven")]

STARTER = jars.JAVA / "idmint-spring-boot-starter"
QUICK_JVM = "-XX:TieredStopAtLevel=1"
THREADS = 16
KILLS = 5


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def build(project, *arguments):
    """Gives the names of the classes whose tests ran. None finds a daemon through the environment."""
    jars.starter()
    environment = clean_environment(
        MAVEN_OPTS=f"{os.environ.get('MAVEN_OPTS', '')} {QUICK_JVM}", IDMINT_SOCKET=project / "no-daemon"
    )
    jars.maven("-f", project, f"-DargLine={QUICK_JVM}", *arguments, env=environment)
    reports = [ElementTree.parse(report) for report in project.glob("target/*/TEST-*.xml")]
    assert not any(report.find("testcase/skipped") is not None for report in reports)
    return {case.get("classname").split(".")[-1] for report in reports for case in report.findall("testcase")}


class OrderService:
    def __init__(self, project, port, database, settings):
        self.port = port
        self.log = project / "log"
        flags = [
            f"--server.port={port.number}",
            f"--spring.datasource.url=jdbc:postgresql://127.0.0.1:{database.port}/ids?user=postgres",
            *settings,
        ]
        with open(self.log, "w") as log:
            command = ["java", QUICK_JVM, "-jar", project / "target/spring-orders.jar", *flags]
            self.process = subprocess.Popen(command, env=clean_environment(), stdout=log, stderr=log)

    def started(self):
        assert self.process.poll() is None, self.log.read_text()
        return "Started OrdersApplication" in self.log.read_text()

    def close(self):
        self.process.kill()
        self.process.wait()

    def place_order(self):
        reply = self.port.request("POST", "/orders?item=tea&item=milk")
        assert reply.status == 200, self.log.read_text()[-5000:]
        return reply.json

    def health(self):
        return json.loads(self.port.request("GET", "/actuator/health").text)["components"]["idmint"]


def check_health(service, daemon):
    """The daemon begins without one of the app's two generators, and has another that has run out."""
    health = service.health()
    assert health["status"] == "DOWN" and '"order_no"' in health["details"]["error"]

    daemon.kill()
    assert "cannot reach" in service.health()["details"]["error"]

    order_no = '  order_no: {type: serial, format: "SO{yyyy}{MM}{dd}-{n:6}"}'
    edit(daemon.config, "generators:\n", f"generators:\n{order_no}\n")
    daemon.start().id("spent")
    assert daemon.cli("ready").returncode == 1
    assert service.health() == {"status": "UP", "details": {"generators": ["order_no", "snowflake"], "inMemory": False}}
    issued = {generator["name"]: int(generator["issued"]) for generator in daemon.status()["generators"]}
    assert issued == {"snowflake": 0, "order_no": 0, "spent": 1, "uuid4": 0}


def place_orders_through_kills(service, daemon):
    receipts = []
    done = threading.Event()

    def place_orders():
        while not done.is_set():
            receipts.append(service.place_order())

    def await_orders():
        enough = len(receipts) + 10 * THREADS
        wait_for(lambda: len(receipts) >= enough or any(thread.done() for thread in threads), "orders", 120)

    with concurrent.futures.ThreadPoolExecutor(THREADS) as pool:
        threads = [pool.submit(place_orders) for _ in range(THREADS)]
        try:
            for _ in range(KILLS):
                await_orders()
                daemon.kill().start()
            await_orders()
        finally:
            done.set()
    for thread in threads:
        thread.result()
    return receipts


def order_until_borrowing(service, daemon, receipts):
    """After a kill, the cursor is lent only once the clock has come near it."""

    def borrows():
        receipts.append(service.place_order())
        return len(daemon.status()["loans"]) == 2

    wait_for(borrows, "the service to borrow")


@pytest.mark.parametrize("boot", [3, 4])
def test_the_order_service_inserts_through_kills(boot, listening, postgres, scratch, free_port, cleanup):
    project = scratch() / "orders"
    shutil.copytree(ROOT / "client-lib/examples/spring-orders", project, ignore=shutil.ignore_patterns("target"))
    daemon = listening("node: 39\ngenerators:\n  snowflake: {type: snowflake}\n  spent: {type: sequence, max: 1}")
    settings = ["--idmint.timeout=60s", "--orders.numbers=order_no"]
    # Spring then builds a mapper of its own, and leaves Boot's aside.
    edit(
        project / "src/main/java/com/example/orders/OrdersApplication.java",
        "@SpringBootApplication",
        "@SpringBootApplication @org.springframework.web.servlet.config.annotation.EnableWebMvc",
    )
    if boot == 3:
        edit(project / "pom.xml", "<version>4.2.0<", "<version>3.5.16<")
        edit(project / "pom.xml", "boot4-starter", "boot3-starter")
        edit(project / "pom.xml", "<version>3.5.17<", "<version>3.5.18<")
        settings += [
            f"--idmint.socket=tcp://127.0.0.1:{daemon.tcp.number}",
            f"--idmint.password-file={daemon.password_file}",
        ]
    else:
        settings += [f"--idmint.socket={daemon.socket}"]
    assert build(project, "package") == {"OrdersTest"}

    service = OrderService(project, free_port(), postgres, settings)
    cleanup.callback(service.close)
    wait_for(service.started, "the service to start", 300)
    assert re.search(rf":: Spring Boot :: +\(v{boot}\.", service.log.read_text())
    check_health(service, daemon)
    receipts = place_orders_through_kills(service, daemon)
    if boot == 4:
        order_until_borrowing(service, daemon, receipts)
    assert [loan["name"] for loan in daemon.status()["loans"]] == ([] if boot == 3 else ["order_no", "snowflake"])

    # The JSON has each row's ID digit for digit, as a string.
    orders = [(receipt["id"], receipt["number"]) for receipt in receipts]
    lines = [(line["id"], line["orderId"]) for receipt in receipts for line in receipt["lines"]]
    assert sorted(orders) == sorted(postgres.sql("SELECT id::text, number FROM orders"))
    assert sorted(lines) == sorted(postgres.sql("SELECT id::text, order_id::text FROM order_lines"))
    ids = [int(id) for id, _ in orders + lines]
    assert assert_distinct(ids) == 3 * len(receipts) > 30 * THREADS * KILLS
    assert {id >> 12 & 1023 for id in ids} == {39}
    assert all(re.fullmatch(r"SO\d{8}-\d{6,}", number) for _, number in orders)
    assert " ERROR " not in service.log.read_text()


GENERATORS = """
node: 39
scope: host
generators:
  snowflake: {type: snowflake}
  orders:    {type: snowflake}
  customers: {type: snowflake}
  uuid7:     {type: uuid7}
  order_no:  {type: serial, format: "SO{yyyy}-{n:6}"}
  buffered:  {type: sequence, prefetch: 1h, lend: off}
"""

# Maven's own build has run the others on Boot 3, and they use no daemon.
WITH_THE_DAEMON = "**/jpa/*Test.java", "**/jdbc/*Test.java", "**/MybatisPlusSliceTest.java", "**/CheckpointTest.java"


@pytest.mark.parametrize("boot", [3, 4])
def test_the_starters_tests_pass_in_java_and_kotlin_with_the_daemon_and_postgres(boot, host, postgres, scratch):
    daemon = host(GENERATORS).init().start()
    project = scratch()
    tests = project / "src/test"
    shutil.copytree(STARTER / "src/test", tests, ignore=shutil.ignore_patterns("app"))
    shutil.copytree(STARTER / "src/test/app", tests, dirs_exist_ok=True)
    (tests / "pom.xml").rename(project / "pom.xml")
    if boot == 4:
        slices = tests / "java/io/idmint/spring"
        edit(slices / "jpa/JpaSlice.java", "test.autoconfigure.orm.jpa", "data.jpa.test.autoconfigure")
        edit(slices / "jdbc/JdbcSlice.java", "test.autoconfigure.data.jdbc", "data.jdbc.test.autoconfigure")
    patterns = WITH_THE_DAEMON if boot == 3 else ["**/*Test.java"]
    settings = {
        "test": ",".join(patterns),
        "idmint.in-memory": "false",
        "idmint.socket": daemon.socket,
        "idmint.timeout": "60s",
        "spring.test.database.replace": "none",
        "spring.datasource.url": f"jdbc:postgresql://127.0.0.1:{postgres.port}/ids?user=postgres",
    }
    ran = build(project, f"-Pboot{boot}", *(f"-D{name}={value}" for name, value in settings.items()), "test")

    files = [*tests.glob("**/*Test.kt"), *(file for pattern in patterns for file in tests.glob(pattern))]
    assert ran == {file.stem for file in files}
    assert all(int(each["issued"]) > 0 for each in daemon.status()["generators"] if each["name"] != "uuid4")
    assert postgres.sql("SELECT count(*) FROM minted_zero")


def test_the_manual_and_the_metadata_have_the_same_properties():
    with zipfile.ZipFile(jars.starter()) as jar:
        properties = json.loads(jar.read("META-INF/spring-configuration-metadata.json"))["properties"]
    assert all(property["description"] for property in properties)
    documented = re.findall(r"^\| `((?:idmint|management)\.[\w.-]+)` \|", (ROOT / "docs/spring.md").read_text(), re.M)
    assert sorted(documented) == sorted(property["name"] for property in properties)
