"""The fixtures `upstream` and `gateway`, and a small client."""
import contextlib
import fcntl
import http.client
import itertools
import json
import os
import signal
import socket
from urllib.parse import urlsplit

import pytest

from support.programs import IDEM, PATIENCE, run, wait_until
from support.upstream import Upstream


class Response:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()
        self.replayed = self.headers["Idempotent-Replayed"] == "true"

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def code(self):
        """The code of one of idem's own errors, or None."""
        is_problem = self.headers.get_content_type() == "application/problem+json"
        return self.json["code"] if is_problem else None

    @property
    def problem(self):
        return self.status, self.code

    def __repr__(self):
        return f"<{self.status} {self.body[:300]}>"


class Pending:
    """A request that has been sent. A body that is not bytes or text is sent as JSON."""

    def __init__(self, url, method, target, body=b"", key=None, headers=None, tls=None):
        address = urlsplit(url)
        if address.scheme == "https":
            self.connection = http.client.HTTPSConnection(address.netloc, timeout=PATIENCE,
                                                          context=tls)
        else:
            self.connection = http.client.HTTPConnection(address.netloc, timeout=PATIENCE)
        headers = dict(headers or {})
        if key is not None:
            headers["Idempotency-Key"] = key
        if not isinstance(body, (bytes, str)):
            body = json.dumps(body)
            headers.setdefault("Content-Type", "application/json")
        self.connection.request(method, target, body.encode() if isinstance(body, str) else body,
                                headers)

    def response(self):
        try:
            return Response(self.connection.getresponse())
        finally:
            self.hang_up()

    def hang_up(self):
        self.connection.close()


def fetch(url, target, method="GET", **options):
    return Pending(url, method, target, **options).response()


class Gateway:
    """A running `idem proxy`. `process` is its programs.Background."""

    def __init__(self, process, store):
        self.process, self.store, self.url = process, store, process.url

    def send(self, key=None, body=None, target="/pay", method="POST", **options):
        """Sends a request, by default a payment, without waiting for the answer."""
        body = {"amount": 50} if body is None else body
        return Pending(self.url, method, target, body, key, **options)

    def post(self, *arguments, **options):
        return self.send(*arguments, **options).response()

    def get(self, target, **options):
        return fetch(self.url, target, **options)

    def post_until_settled(self, *arguments, **options):
        """Retries for as long as the answer is in_progress."""
        def attempt():
            response = self.post(*arguments, **options)
            return response.code != "in_progress" and response
        return wait_until(attempt, "the first attempt to end")

    def pause(self):
        """Stops the process at a moment when it holds no lock on a store file."""
        with contextlib.ExitStack() as stack:
            if "://" not in str(self.store):
                fcntl.lockf(stack.enter_context(open(f"{self.store}-lock", "r+")), fcntl.LOCK_EX)
            self.process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def connect(self):
        address = urlsplit(self.url)
        return socket.create_connection((address.hostname, address.port), PATIENCE)

    def keys(self, *words, **options):
        return run(IDEM, "keys", *words, "--store", self.store, **options)

    @property
    def admin(self):
        """The URL of --admin."""
        return self.process.wait_for(r"admin on (http://\S+)\n")[1]

    def metric(self, name, **labels):
        """The sum of the samples with these labels."""
        lines = fetch(self.admin, "/metrics").body.decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines
                   if line.startswith((name + "{", name + " "))
                   and all(f'{label}="{value}"' in line for label, value in labels.items()))


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
def gateway(spawn, upstream, tmp_path):
    """gateway(*flags, config="YAML", store=..., to=URL, env=...) starts a Gateway.

    It stands before `upstream` unless `to` is given. Gateways of one test share a store.
    """
    numbers = itertools.count(1)

    def start(*flags, config=None, store=None, to=None, listen="127.0.0.1:0", **options):
        store = store or str(tmp_path / "keys.db")
        path = tmp_path / f"idem-{next(numbers)}.yaml"
        if config is not None:
            path.write_text(config)
            flags += ("--config", path)
        started = Gateway(spawn(IDEM, "proxy", "--upstream", to or upstream.url, "--listen", listen,
                                "--store", store, *flags, **options), store)
        started.config = path
        return started

    return start
