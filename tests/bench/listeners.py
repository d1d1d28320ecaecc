"""The TCP and HTTP listeners on loopback, beside Redis and nginx."""

import functools
import re

from harness import run, succeed
from network import reserve_port
from report import in_turns

# It gets every advantage: no log, and no limit on the requests of a connection.
NGINX = """
daemon off;
worker_processes 1;
pid pid;
events {{}}
http {{
  access_log off;
  keepalive_requests 1000000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  default_type application/json;
  server {{ listen 127.0.0.1:{port}; return 200 '{{"ids":["1234567"]}}'; }}
}}
"""


def daemon_on(rig, listener):
    port = reserve_port(rig)
    daemon = rig.new_daemon(f"listen: {{{listener}: 127.0.0.1:{port}}}\ngenerators: {{counter: {{type: sequence}}}}")
    return daemon, port


def tcp(rig, report):
    ports = {"idmint": daemon_on(rig, "tcp")[1], "redis": reserve_port(rig)}
    rig.new_redis("--bind", "127.0.0.1", "--port", ports["redis"])
    report.comparing()
    for case, count, pipeline, clients in (
        ("INCR over TCP, 1 client", 10_000, 1, 1),
        ("INCR over TCP, 50 clients", 50_000, 1, 50),
        ("INCR over TCP, 50 pipelines of 16", 480_000, 16, 50),
    ):
        measure = functools.partial(rig.redis_benchmark, count=count, pipeline=pipeline, clients=clients)
        times = in_turns({name: functools.partial(measure, port) for name, port in ports.items()}, 11)
        report.compare(case, times["idmint"], "Redis over TCP, no persistence", times["redis"], 1)


def http(rig, report):
    daemon, port = daemon_on(rig, "http")
    folder, nginx_port = rig.folder(), reserve_port(rig)
    (folder / "nginx.conf").write_text(NGINX.format(port=nginx_port))
    (folder / "post.lua").write_text('wrk.method = "POST"')
    rig.serve(folder / "pid", "/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr")

    def wrk(port):
        url = f"http://127.0.0.1:{port}/v1/ids/counter"
        output = succeed(run("wrk", "-t", 1, "-c", 50, "-d", "1s", "-s", folder / "post.lua", url))
        assert "Non-2xx" not in output and "Socket errors" not in output, output
        rate = float(re.search(r"Requests/sec: +(\S+)", output)[1])
        return {"ns": 1e9 / rate, "requests": int(re.search(r"(\d+) requests in", output)[1])}

    def idmint():
        """wrk does not show its replies, so the counter must be seen to have moved once for each request."""
        before = daemon.id("counter")
        figures = wrk(port)
        assert daemon.id("counter") > before + figures["requests"]
        return figures

    times = in_turns({"idmint": idmint, "nginx": lambda: wrk(nginx_port)})
    report.comparing()
    report.compare("POST /v1/ids, 50 connections", times["idmint"], "nginx, a fixed body", times["nginx"], 0.5)
