"""What RFC 9112 asks of a server, so that it and a proxy never disagree on where a request ends."""

import email.utils
import json
import re

import pytest

from harness import DAY, wait_for

CONFIG = "generators: {sequence: {type: sequence, scope: host}}"
POST = b"POST /v1/ids/sequence HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n"
LAST_CHUNK = b"0\r\n\r\n"
CLOSE = b"Connection: close\r\n"


@pytest.fixture
def daemon(listening):
    return listening(CONFIG, password=None)


def statuses(replies):
    return [int(status) for status in re.findall(rb"^HTTP/1\.1 (\d+)", replies, re.M)]


def test_a_request_whose_framing_or_host_is_in_doubt_ends_the_connection(daemon):
    refused = {
        POST + b"Transfer-Encoding: gzip\r\n\r\n": 400,
        POST + b"Transfer-Encoding:\r\n\r\n": 400,
        POST + b"Transfer-Encoding: identity\r\nContent-Length: 0\r\n\r\n": 400,
        POST + b"Transfer-Encoding: chunked, gzip\r\n\r\n" + LAST_CHUNK: 400,
        POST + CHUNKED + b"Transfer-Encoding: gzip\r\n\r\n" + LAST_CHUNK: 400,
        POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n" + LAST_CHUNK: 501,
        POST + CHUNKED + b"Content-Length: 5\r\n\r\n" + LAST_CHUNK: 400,
        POST + b"Content-Length: 5\r\n" + CHUNKED + b"\r\n" + LAST_CHUNK: 400,
        POST.replace(b"1.1", b"1.0") + b"Connection: keep-alive\r\n" + CHUNKED + b"\r\n" + LAST_CHUNK: 400,
        POST + CHUNKED + b"\r\nzz\r\n" + LAST_CHUNK: 400,
        POST + CHUNKED + b"\r\n1\r\n{}\r\n" + LAST_CHUNK: 400,
        **{POST + b"Content-Length: %s\r\n\r\n{}" % length: 400 for length in (b"+2", b"-2", b"0x2", b"2, 3", b"")},
        POST + b"Content-Length : 2\r\n\r\n{}": 400,
        POST + b"A: b\rContent-Length: 2\r\n\r\n{}": 400,
        POST + b"A: b\nContent-Length: 2\r\n\r\n{}": 400,
        POST.replace(b"Host", b" Host") + b"\r\n": 400,
        POST.replace(b"Host", b"Most") + b"\r\n": 400,
        POST + b"Host: localhost\r\n\r\n": 400,
        POST.replace(b"localhost", b"local host") + b"\r\n": 400,
        POST.replace(b"/v1", b"v1") + b"\r\n": 400,
        POST.replace(b"/v1", b"http:///v1") + b"\r\n": 400,
        POST.replace(b"/v1", b"http://me@localhost/v1") + b"\r\n": 400,
    }
    assert {bad: statuses(daemon.http.exchange(bad + POST + CLOSE + b"\r\n")) for bad in refused} == {
        bad: [status] for bad, status in refused.items()
    }
    assert daemon.id("sequence") == 1


@pytest.mark.parametrize("framing, body", [(b"Content-Length: 2\r\n", b"{}"), (CHUNKED, b"2\r\n{}\r\n" + LAST_CHUNK)])
def test_a_client_that_waits_before_its_body_is_told_to_go_on(daemon, framing, body):
    with daemon.http.connect() as connection, connection.makefile("rb") as replies:
        connection.sendall(POST + CLOSE + b"Expect: 100-Continue\r\n" + framing + b"\r\n")
        assert replies.readline() + replies.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert statuses(replies.read()) == [200]


def test_http_1_0_needs_no_host_and_gets_no_interim_reply(daemon):
    request = b"POST /v1/ids/sequence HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n{}"
    assert statuses(daemon.http.exchange(request)) == [200]


def test_an_absolute_url_is_served_and_its_host_is_the_one_that_counts(daemon):
    def post(origin, host):
        request = b"POST %s/v1/ids/sequence?count=2 HTTP/1.1\r\nHost: %s\r\n%s\r\n" % (origin, host, CLOSE)
        return json.loads(daemon.http.exchange(request).split(b"\r\n\r\n")[1])

    assert post(b"HTTP://[::1]:80", b"pages.example") == {"ids": ["1", "2"]}
    assert "could be a web page's" in post(b"http://pages.example", b"localhost")["message"]


def test_every_reply_has_the_present_date(listening):
    daemon = listening(CONFIG, password=None, fake_clock=True)

    def date_of(request):
        (text,) = re.findall(rb"\r\nDate: (\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT)\r\n", daemon.http.exchange(request))
        return email.utils.parsedate_to_datetime(text.decode()).timestamp()

    first = date_of(POST + CLOSE + b"\r\n")
    daemon.set_clock(DAY)
    wait_for(lambda: first + DAY <= date_of(b"nonsense") < first + 2 * DAY, "the next day's date")
