"""Past each limit there is a clear refusal, and the proxy goes on serving."""
import os
import re
import resource
import select
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.programs import SANITIZED
from support.raw import Raw, chunks, request, sends
from support.upstream import Gate, answer

KEY = "Idempotency-Key: k"
CHUNKED = "Transfer-Encoding: chunked"


def descriptors(proxy):
    return len(os.listdir(f"/proc/{proxy.process.pid}/fd"))


def memory(proxy, kind="VmRSS"):
    status = Path(f"/proc/{proxy.process.pid}/status").read_text()
    return int(re.search(kind + r":\s+(\d+)", status)[1]) * 1024


def test_sizes(gateway, upstream):
    proxy = gateway("--max-body", "1KiB")
    for data, problem in [
        (request("GET /", "X-A: " + "a" * 70_000), (431, "headers_too_large")),
        (b"GET /" + b"a" * 70_000, (414, "headers_too_large")),
        (request("GET /", *["A: 1"] * 500), (431, "headers_too_large")),
        (request("POST /", KEY, body=bytes(3_000_000)), (413, "body_too_large")),
        (request("POST /", KEY, CHUNKED) + chunks(bytes(600), bytes(425)), (413, "body_too_large")),
        (request("POST /", KEY, CHUNKED) + b"1;" + b"a" * 200_000, (400, "bad_request")),
        (request("POST /", KEY, CHUNKED) + b"0\r\n" + b"A: 1\r\n" * 40_000, (400, "bad_request")),
    ]:
        assert Raw(proxy.url, data).response().problem == problem, data[:80]
    waiting = Raw(proxy.url, request("POST /", KEY, "Expect: 100-continue", "Content-Length: 1025"))
    assert waiting.head().startswith(b"HTTP/1.1 413")
    assert upstream.count == 0
    assert proxy.post("k", bytes(1024), headers={"X-A": "a" * 60_000}).status == 201


def test_buffered_bytes(gateway, upstream, wait_until):
    proxy = gateway("--max-buffered", "1MiB")
    gate = upstream.script(Gate())
    first = proxy.send("a", bytes(700_000))
    gate.wait()
    refused = proxy.post("b", bytes(700_000))
    assert (*refused.problem, refused.headers["Retry-After"]) == (503, "overloaded", "1")
    assert proxy.post("c", bytes(2_000_000)).problem == (413, "body_too_large")
    assert proxy.post(None, bytes(2_000_000)).status == 201
    gate.open()
    assert first.response().status == 201
    wait_until(lambda: proxy.post("b", bytes(700_000)).status == 201)
    assert upstream.count == 3


@pytest.mark.parametrize("framing", ["length", "chunks"])
def test_large_responses_take_turns_in_memory(gateway, upstream, framing):
    count, body = 30, os.urandom(4_000_000)
    message = (b"HTTP/1.1 201 Created\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
               if framing == "length" else
               b"HTTP/1.1 201 Created\r\n%s\r\n\r\n%s" % (CHUNKED.encode(), chunks(body, b"")))
    gate = upstream.default = Gate(lambda request: request.send(message))
    proxy = gateway("--max-buffered", "2MiB", "--workers", 2, "--timeout", "2m")
    pending = [proxy.send(f"k{number}") for number in range(count)]
    upstream.wait_for(count)
    gate.open()
    with ThreadPoolExecutor(count) as pool:
        assert all(pool.map(lambda each: each.response().body == body, pending))
    assert SANITIZED or memory(proxy, "VmHWM") < count * len(body) * 0.75
    assert proxy.post("k7").body == body and upstream.count == count


def is_overloaded(proxy):
    """Asks for memory, and for no work."""
    asking = Raw(proxy.url, request("POST /", KEY, "Expect: 100-continue", "Content-Length: 9"))
    refused = asking.head().startswith(b"HTTP/1.1 503")
    asking.close()
    return refused


@pytest.mark.parametrize("stalled_size, media_type", [(1_200_000, "text/plain"),
                                                      (5_000_000, "text/event-stream")])
def test_a_stalled_response_holds_up_no_other(gateway, upstream, wait_until, stalled_size,
                                              media_type):
    body = os.urandom(300_000)
    proxy = gateway("--max-buffered", "1MiB")
    gate = upstream.script(Gate(answer(201, body, {"Content-Type": media_type})),
                           sends(b"HTTP/1.1 201 OK\r\nContent-Length: %d\r\n\r\n" % stalled_size))
    other = proxy.send("other")
    gate.wait()
    stalled = proxy.send("stalled")
    upstream.wait_for(2)
    wait_until(lambda: is_overloaded(proxy))
    gate.open()
    assert other.response().body == body and is_overloaded(proxy)
    stalled.hang_up()


@pytest.mark.parametrize("max_response", ["32MiB", "20MiB"], ids=["stored", "too_large"])
def test_a_slow_client_is_counted_and_costs_no_one_a_result(gateway, upstream, wait_until,
                                                            max_response):
    large, late = bytes(24_000_000), os.urandom(300_000)
    proxy = gateway("--max-buffered", "1MiB", "--max-response", max_response, "--client-timeout",
                    "1h", config="routes: [{match: POST /late, timeout: 100ms}]")
    gate = upstream.script(
        Gate(answer(201, late)),
        sends(b"HTTP/1.1 201 OK\r\n%s\r\n\r\n%s" % (CHUNKED.encode(), chunks(large, b""))))
    assert proxy.post("late", target="/late").status == 504
    gate.wait()
    slow = Raw(proxy.url, request("POST /", KEY, body=b"")).begin()
    wait_until(lambda: is_overloaded(proxy))
    gate.open()
    wait_until(lambda: "late" in proxy.keys("list", "--state", "done").stdout)
    assert is_overloaded(proxy) and slow.read() == large
    wait_until(lambda: not is_overloaded(proxy))
    assert proxy.post("late", target="/late").body == late and upstream.count == 2


def test_large_replays_are_read_a_few_at_a_time(gateway, upstream, store):
    count, body = 50, os.urandom(4_000_000)
    upstream.default = answer(201, body)
    # Under the low limit, a response that is still being let go could get the next key refused.
    roomy = gateway(store=store)
    assert all(roomy.post(f"k{number}").status == 201 for number in range(count))
    proxy = gateway("--max-buffered", "2MiB", "--workers", 2, store=store)
    proxy.pause()
    pending = [proxy.send(f"k{number}") for number in range(count)]
    proxy.process.send_signal(signal.SIGCONT)
    responses = [each.response() for each in pending]
    assert all(each.body == body or each.code == "overloaded" for each in responses)
    assert any(each.replayed for each in responses) and upstream.count == count
    assert SANITIZED or memory(proxy, "VmHWM") < count * len(body) * 0.75


def test_slow_senders(gateway, upstream):
    proxy = gateway("--client-timeout", "500ms")
    silent = Raw(proxy.url)
    for start in b"GET / HTTP/1.1\r\nX-A: ", request("POST /", KEY, "Content-Length: 100000"):
        client = Raw(proxy.url, start)
        while not select.select([client.socket], [], [], 0.05)[0]:
            client.send(b"a")
        # If this test is itself too slow to start, it is dropped like the silent client.
        assert not client.file.peek() or client.response().problem == (408, "request_timeout")
    assert silent.rest() == b""
    assert upstream.count == 0


def test_a_client_that_stops_reading_is_dropped(gateway, upstream, wait_until):
    ended = []

    def flood(request):
        try:
            request.send(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                request.send(bytes(1 << 20))
        finally:
            ended.append(True)
    upstream.script(flood)
    client = Raw(gateway("--client-timeout", "1s").url, request("GET /"))
    wait_until(lambda: ended)
    with pytest.raises(ConnectionResetError):
        client.rest()


def test_connections(gateway, wait_until):
    proxy = gateway("--max-connections", 3)
    held = [Raw(proxy.url, request("GET /")) for _ in range(3)]
    assert [client.response().status for client in held] == [201] * 3
    assert proxy.get("/").problem == (503, "too_many_connections")
    for client in held:
        client.close()
    wait_until(lambda: proxy.get("/").status == 201)


def test_more_connections_than_descriptors_allow_are_not_promised(gateway):
    log = gateway("--max-connections", 2_000_000_000, "--workers", 2).process.log()
    assert log.count("the limit on open files leaves room for") == 1


def test_running_out_of_descriptors(gateway, upstream):
    proxy = gateway("--workers", 1)
    inside = Raw(proxy.url, request("POST /", "Idempotency-Key:", body=b""))
    inside.response()
    limits = resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    outside = Raw(proxy.url, request("GET /outside"))
    inside.send(request("GET /inside"))
    assert inside.response().problem == (502, "upstream_unreachable")
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, limits)
    assert outside.response().status == 201


def test_ten_thousand_idle_and_slow_connections(gateway, wait_until):
    count = 10_000
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limits[1] < 16_000:
        pytest.skip("needs a limit of 16,000 descriptors")
    proxy = gateway("--client-timeout", "10m")
    proxy.get("/")
    open_before, memory_before = descriptors(proxy), memory(proxy)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    clients = []
    try:
        for number in range(count):
            clients.append(proxy.connect())
            if number % 2:
                clients[-1].send(b"GET / HTTP/1.1\r\nHost: a\r\n")
        wait_until(lambda: descriptors(proxy) >= count)
        assert proxy.post("k").status == 201
        assert SANITIZED or memory(proxy) - memory_before < count * 2048
        clients[1].send(b"\r\n")
        assert clients[1].recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 201"
    finally:
        for client in clients:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.close()
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    wait_until(lambda: descriptors(proxy) < open_before + 10)


def test_a_port_in_use_is_not_shared_by_accident(spawn, idem):
    address = spawn("idem", "sample", "--listen", "0").url.removeprefix("http://")
    assert "already in use" in idem("sample", "--listen", address, status=2).stderr
