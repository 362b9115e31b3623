"""The gateway's baselines on loopback, idem beside them, and wrk to load any of them."""
import contextlib
import itertools
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
PAYMENT = ('{"id":"$request_id","object":"payment","status":"succeeded","amount":1250,'
           '"currency":"eur","customer":"cus_000000000007",'
           '"description":"a response of an ordinary size, some two hundred bytes"}')
NGINX = """
load_module {modules}/ndk_http_module.so;
load_module {modules}/ngx_http_lua_module.so;
daemon off; master_process off; user root; pid {name}.pid; error_log stderr error;
worker_rlimit_nofile 16384;
events {{ worker_connections 8192; }}
http {{
  access_log off; default_type application/json; keepalive_requests 1000000000;
  client_max_body_size 16m; client_body_buffer_size 2m; client_body_temp_path body;
  proxy_temp_path proxy; fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
  proxy_http_version 1.1; proxy_set_header Connection "";
  {servers}
}}
"""
prefixes = (f"run{number}" for number in itertools.count())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Target:
    """Something to load. Its processes are the ones whose CPU time counts."""

    def __init__(self, url, *processes):
        self.url, self.processes = url, processes

    def cpu_seconds(self):
        fields = [Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()
                  for process in self.processes]
        return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")

    def memory(self):
        status = Path(f"/proc/{self.processes[0].pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024

    def load(self, mode, seconds, connections=64, prefix=None, shape="json", size=100,
             keys=10000, pause=0, reuse=True, strict=True):
        """Gives requests, rate, p50 and p99 (ms) and cpu (microseconds a request)."""
        before = self.cpu_seconds()
        printed = subprocess.check_output(
            [str(word) for word in (
                "wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s",
                "-s", HERE / "load.lua", self.url, "--", mode, prefix or next(prefixes), shape,
                size, keys, pause, int(reuse))], text=True)
        result = json.loads(printed.splitlines()[-1])
        failures = result["refused"] + result["broken"]
        assert not (strict and failures), f"{self.url} failed {failures} requests"
        return {**result, "rate": result["requests"] / result["seconds"],
                "cpu": (self.cpu_seconds() - before) / result["requests"] * 1e6}

    def store_keys(self, prefix, keys=10000, **options):
        """Sends every one of the keys that a load of replays will use."""
        seconds = 1
        while self.load("replay", seconds, prefix=prefix, keys=keys, strict=False,
                        **options)["requests"] < keys + options.get("connections", 64):
            seconds += 1


class Peers(contextlib.ExitStack):
    """Starts servers in a temporary folder, and stops them at the end of the `with`."""

    def __init__(self, build, folder=None):
        super().__init__()
        self.build = build
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=folder)))
        self.names = (f"server{number}" for number in itertools.count())
        self.upstream = self.nginx(f"return 201 '{PAYMENT}';")

    def start(self, port, *words):
        with open(self.folder / f"{port}.log", "w") as log:
            process = subprocess.Popen([str(word) for word in words], cwd=self.folder, stdout=log,
                                       stderr=log, stdin=subprocess.DEVNULL)
        self.callback(process.wait)
        self.callback(process.kill)
        while process.poll() is None:
            with contextlib.suppress(ConnectionRefusedError):
                socket.create_connection(("127.0.0.1", port)).close()
                return process
            time.sleep(0.005)
        raise RuntimeError((self.folder / f"{port}.log").read_text())

    def certificate(self):
        paths = self.folder / "cert.pem", self.folder / "key.pem"
        if not paths[0].exists():
            subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                            "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=localhost",
                            "-out", paths[0], "-keyout", paths[1]], check=True, capture_output=True)
        return paths

    def nginx(self, server, upstream=None, tls=False, others=()):
        name, port = next(self.names), free_port()
        if tls:
            server += ("ssl_protocols TLSv1.3; ssl_certificate {}; ssl_certificate_key {};"
                       .format(*self.certificate()))
        servers = (f"server {{ listen 127.0.0.1:{port} backlog=4096 {'ssl' * tls}; {server} }}")
        if upstream:
            servers += (f"upstream api {{ server {upstream.url.split('//')[1]}; keepalive 1024;"
                        " keepalive_requests 1000000000; }")
        built = subprocess.run(["nginx", "-V"], capture_output=True, text=True).stderr
        modules = re.search(r"--modules-path=(\S+)", built)[1]
        (self.folder / name).write_text(NGINX.format(name=name, modules=modules, servers=servers))
        process = self.start(port, "nginx", "-p", self.folder, "-c", name)
        return Target(f"http{'s' * tls}://127.0.0.1:{port}", process, *others)

    def slow_upstream(self, seconds):
        return self.nginx(f"location / {{ content_by_lua_block {{ ngx.req.discard_body() "
                          f"ngx.sleep({seconds}) ngx.status = 201 "
                          f"ngx.header.content_length = {len(PAYMENT)} "
                          f"ngx.print('{PAYMENT}') }} }}")

    def wordy_upstream(self, size):
        """Answers every request with `size` bytes."""
        return self.nginx(f"location / {{ content_by_lua_block {{ ngx.req.discard_body() "
                          f"ngx.status = 201 ngx.header.content_length = {size} "
                          f"package.loaded.body = package.loaded.body or ('x'):rep({size}) "
                          "ngx.print(package.loaded.body) } }")

    def redis(self):
        """A Redis with appendfsync always."""
        port, folder = free_port(), self.folder / next(self.names)
        folder.mkdir()
        process = self.start(port, "redis-server", "--bind", "127.0.0.1", "--port", port, "--dir",
                             folder, "--appendonly", "yes", "--appendfsync", "always", "--save", "")
        return Target(f"redis://127.0.0.1:{port}", process)

    def plain_proxy(self, upstream=None, tls=False, extra=""):
        return self.nginx(extra + "location / { proxy_pass http://api; }",
                          upstream or self.upstream, tls)

    def lua_proxy(self, upstream=None, tls=False, redis=None, extra=""):
        """nginx + Lua + Redis."""
        redis = redis or self.redis()
        return self.nginx(f"{extra} set $redis_port {redis.url.rsplit(':', 1)[1]};"
                          "location /upstream { internal; proxy_pass http://api; }"
                          f"location / {{ content_by_lua_file {HERE / 'peer.lua'}; }}",
                          upstream or self.upstream, tls, redis.processes)

    def idem(self, *flags, upstream=None, tls=False, store=None, others=()):
        port = free_port()
        if tls:
            flags += ("--tls-cert", self.certificate()[0], "--tls-key", self.certificate()[1])
        process = self.start(port, self.build / "idem", "proxy", "--listen", f"127.0.0.1:{port}",
                             "--upstream", (upstream or self.upstream).url,
                             "--store", store or f"{next(self.names)}.db", *flags)
        return Target(f"http{'s' * tls}://127.0.0.1:{port}", process, *others)
