"""The HTTP listener. Each reply that call() gets is held to docs/openapi.json."""

import http.client
import json
import re
import uuid

import jsonschema
import pytest

from harness import ROOT, increasing, run, succeed
from manual import doc_blocks
from network import BEARER, PASSWORD, with_programs

API = json.loads((ROOT / "docs/openapi.json").read_text())
CONFIG = """
node: 39
generators:
  snowflake: {type: snowflake}
  sequence: {type: sequence}
  small: {type: sequence, max: 5}
  "a b/ü": {type: sequence}
  uuid7: {type: uuid7}"""


def resolve(item):
    if "$ref" not in item:
        return item
    _, components, kind, name = item["$ref"].split("/")
    return API[components][kind][name]


def call(daemon, method, target, headers=BEARER, body=None):
    reply = daemon.http.request(method, target, headers, body)
    path = re.sub("^/v1/ids/.*", "/v1/ids/{name}", target.split("?")[0])
    described = resolve(API["paths"][path][method.lower()]["responses"][str(reply.status)])
    for name, header in described.get("headers", {}).items():
        jsonschema.validate(reply.headers[name], header["schema"])
    schema = described["content"][reply.headers.get_content_type()]["schema"]
    jsonschema.validate(getattr(reply, "json", reply.text), schema | {"components": API["components"]})
    reply.described_as = (path, str(reply.status))
    return reply


def ids(daemon, target, headers=BEARER):
    return call(daemon, "POST", f"/v1/ids/{target}", headers).json["ids"]


def test_every_reply_in_the_openapi_file_can_be_had(listening):
    daemon = listening(CONFIG)
    ids(daemon, "small?count=5")
    requests = [("POST", f"/v1/ids/{name}") for name in ("sequence", "sequence?count=0", "typo", "small")]
    requests += [("GET", f"/readyz?{query}") for query in ("generator=sequence", "x=1", "generator=typo", "")]
    requests += [("GET", path) for path in ("/v1/status", "/healthz", "/metrics")]
    seen = {
        call(daemon, *request, headers).described_as
        for request in requests
        for headers in (BEARER, {}, BEARER | {"Origin": "null"})
    }
    assert seen == {
        (path, status)
        for path, methods in API["paths"].items()
        for each in methods.values()
        for status in each["responses"]
    }


def test_a_request_gets_exactly_as_many_ids_as_it_asks_for(listening):
    daemon = listening(CONFIG)
    assert ids(daemon, "sequence") == ["1"]
    assert ids(daemon, "sequence?count=10000") == [str(id) for id in range(2, 10002)]
    assert ids(daemon, "sequence:t%C3%BC+1?count=2") == ["1", "2"] and daemon.id("sequence:tü+1") == 3
    assert ids(daemon, "a%20b%2F%C3%BC") == ["1"]
    snowflakes = [int(id) for id in ids(daemon, "snowflake?count=10000")]
    assert len(snowflakes) == 10000 and increasing(snowflakes)
    for version in (4, 7):
        uuids = {uuid.UUID(id) for id in ids(daemon, f"uuid{version}?count=10000")}
        assert len(uuids) == 10000 and {each.version for each in uuids} == {version}
    assert call(daemon, "POST", "/v1/ids/small?count=6").json["code"] == "exhausted"


def test_a_mistaken_request_is_explained_and_uses_up_nothing(listening):
    daemon = listening(CONFIG)
    for query in ("count=10001", "count=-1", "count=", "count=1e3", "cuont=2", "count=1&count=2", "count=%"):
        assert call(daemon, "POST", f"/v1/ids/sequence?{query}").status == 400
    for name in ("", "%00", "%FF", "x" * 200, "sequence:%0D%0AX:%20y", "%zz"):
        assert call(daemon, "POST", f"/v1/ids/{name}").status == 400
    assert "?count=N" in call(daemon, "POST", "/v1/ids/sequence", body='{"count": 5}').json["message"]
    assert "did you mean" in call(daemon, "POST", "/v1/ids/sequense").json["message"]
    for method in ("GET", "HEAD", "PUT", "OPTIONS"):
        reply = daemon.http.request(method, "/v1/ids/sequence", BEARER)
        assert (reply.status, reply.headers["Allow"]) == (405, "POST")
    assert daemon.http.request("POST", "/v1/raise", BEARER).status == 404
    assert call(daemon, "POST", "/v1/ids/sequence", body="{}").json == {"ids": ["1"]}


def test_only_the_right_password_gets_ids_or_the_status(listening):
    daemon = listening()
    for value in ("Bearer wrong", "Bearer ", f"Basic {PASSWORD}", PASSWORD):
        for request in (("POST", "/v1/ids/sequence"), ("GET", "/v1/status"), ("GET", "/metrics")):
            assert call(daemon, *request, {"Authorization": value}).status == 401
    assert ids(daemon, "sequence", {"authorization": f"bearer  {PASSWORD}"}) == ["1"]
    assert call(daemon, "GET", "/v1/status").json.keys() == daemon.status().keys()
    assert PASSWORD not in daemon.log()


def test_a_proxys_other_client_gains_nothing_from_a_login_on_its_connection(listening, cleanup):
    daemon = listening("generators: {sequence: {type: sequence}, snowflake: {type: snowflake}}")
    proxy = http.client.HTTPConnection("127.0.0.1", daemon.http.number)
    cleanup.callback(proxy.close)

    def forward(method, path, headers):
        proxy.request(method, path, headers=headers)
        reply = proxy.getresponse()
        return reply.will_close, json.load(reply)

    assert forward("POST", "/v1/ids/sequence", BEARER) == (False, {"ids": ["1"]})
    assert forward("GET", "/readyz", {})[1]["message"] == "not ready; `idmint status` says why"
    for guesser in [cleanup.enter_context(daemon.tcp.connect()) for _ in range(40)]:
        guesser.sendall(b"AUTH guess\r\n")
    daemon.status()
    closes, error = forward("POST", "/v1/ids/sequence", {"Authorization": "Bearer guess"})
    assert closes and error["code"] in ("busy", "unauthorized")


def test_a_web_page_gets_nothing_by_any_name(listening):
    daemon = listening(password=None)
    for headers in (
        {"Origin": "https://pages.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": f"rebound.example:{daemon.http.number}"},
        {"Host": "localhost.pages.example"},
        {"Host": "127.0.0.1.pages.example"},
    ):
        for request in (("POST", "/v1/ids/sequence"), ("GET", "/v1/status"), ("GET", "/metrics")):
            assert call(daemon, *request, headers).status == 403
    names = ["LOCALHOST:7391", "[::1]:7391", "[::1]", "idmint", "host.docker.internal:7391"]
    assert [ids(daemon, "sequence", {"Host": name}) for name in names] == [[str(id)] for id in range(1, 6)]


def test_metrics_are_the_clis(listening):
    daemon = listening()
    scraped = call(daemon, "GET", "/metrics").text
    succeed(run("promtool", "check", "metrics", stdin=scraped))
    assert re.findall("^#.*", scraped, re.M) == re.findall("^#.*", daemon.cli("status", "--prometheus").stdout, re.M)


def test_connections_are_kept_pipelined_and_closed_as_http_says(listening):
    daemon = listening(password=None)
    post = b"POST /v1/ids/sequence HTTP/1.%d\r\nHost: h\r\n%s\r\n"
    replies = daemon.http.exchange(
        post % (1, b"")
        + b"HEAD /v1/status HTTP/1.1\r\nHost: h\r\n\r\n"
        + post % (1, b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n")
        + b"\r\n"
        + post % (0, b"Connection: keep-alive\r\n")
        + post % (0, b"")
        + post % (1, b"")
    )
    assert replies.count(b"HTTP/1.1 200 OK\r\n") == 5 and b'"state"' not in replies
    assert re.findall(rb'"ids":\["(\d)', replies) == [b"1", b"2", b"3", b"4"] and daemon.id("sequence") == 5


@pytest.mark.parametrize(
    "request_, status",
    [
        (b"GET /healthz HTTP/1.1\r\nA: " + b"a" * 2**20, 431),
        (b"GET /healthz HTTP/1.1\r\n" + b"A: b\r\n" * 2**17, 431),
        (b"GET /" + b"a" * 2**20, 414),
        (b"POST /v1/ids/sequence HTTP/1.1\r\nContent-Length: 1048576\r\n\r\n" + b"a" * 2**20, 413),
        (b"POST /v1/ids/sequence HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n1;" + b"a" * 2**20, 413),
        (b"POST /v1/ids/sequence HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", 400),
        (b"*2\r\n$4\r\nINCR\r\n$8\r\nsequence\r\n", 400),
        (b"\x16\x03\x01\x02\x00", 400),
        (b"POST /v1/ids/sequence HTTP/1.1\r\nA: b\r\n", 408),
    ],
    ids=lambda value: value if isinstance(value, int) else len(value),
)
def test_a_request_that_is_too_large_too_slow_or_not_http_is_told_so(listening, request_, status):
    daemon = listening(password=None)
    head, body = daemon.http.exchange(request_).split(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 %d" % status) and json.loads(body)["message"]
    assert daemon.id("sequence") == 1


def test_probes_are_answered_at_the_limit_on_connections(listening, cleanup):
    daemon = listening("node: 1\nmax_connections: 1", password=None)
    holder = http.client.HTTPConnection("127.0.0.1", daemon.http.number)
    cleanup.callback(holder.close)
    holder.request("POST", "/v1/ids/sequence")
    assert holder.getresponse().status == 200
    assert call(daemon, "POST", "/v1/ids/sequence").json["code"] == "busy"
    assert [call(daemon, "GET", path).status for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3


def test_the_manuals_requests(listening):
    daemon = listening()
    ((command, output),) = (block.split("\n", 1) for block in doc_blocks("languages.md", "HTTP", "console"))
    *_, shell = doc_blocks("operating.md", "TCP and HTTP", "sh")

    def follow(script):
        script = script.replace("7390", str(daemon.tcp.number)).replace("7391", str(daemon.http.number))
        return succeed(run("sh", "-ec", script.replace("/etc/idmint", str(daemon.folder)), env=with_programs()))

    assert follow(command.removeprefix("$ ")) == output
    assert int(follow(shell)) < daemon.id()
