#!/usr/bin/python3
"""How long `idem check api` takes over 100 and 200 operations on loopback.

The API is a correct one in Python, with five operations for each collection; its POSTs are
unsafe. Beside the check runs the least that any tester could do: the same number of requests,
sent one after another on one connection.
"""
import json
import resource
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import measure


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def act(self, fields):
        name, _, key = self.path[1:].partition("/")
        table = self.server.tables.setdefault(name, {})
        if self.command == "POST":
            self.server.count += 1
            key = str(self.server.count)
        elif not key:
            return 200, list(table.values())
        elif key not in table:
            return 404, {}
        if fields:
            table[key] = {**fields, "id": key}
        item = table.pop(key) if self.command == "DELETE" else table[key]
        return 201 if self.command == "POST" else 200, item

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            status, value = self.act(body and json.loads(body))
        text = json.dumps(value).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PUT = do_DELETE = serve


class Server(ThreadingHTTPServer):
    request_queue_size = 64
    lock = threading.Lock()
    tables, count = {}, 0


def describe(operations):
    body = {"requestBody": {"content": {"application/json": {"example": {"name": "Alice"}}}}}
    paths = {}
    for number in range(operations // 5):
        paths[f"/kind{number}"] = {"get": {}, "post": body}
        paths[f"/kind{number}/{{id}}"] = {"get": {}, "put": body, "delete": {}}
    return {"openapi": "3.1.0", "paths": paths}


def check(build, server, path, operations):
    server.tables.clear()
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run([build / "idem", "check", "api", "--json", "--openapi", path, "--url",
                           f"http://127.0.0.1:{server.server_port}"], stdout=subprocess.PIPE)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    report = json.loads(done.stdout)
    fifth = operations // 5
    assert report["counts"] == {"safe": 2 * fifth, "idempotent": 2 * fifth, "unsafe": fifth}
    requests = int(report["requests"].replace(",", ""))
    return {"seconds": seconds, "requests": requests, "bare": send_in_turn(server, requests),
            "cpu": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime}


def send_in_turn(server, count):
    """In a process of its own, so that it does not share the server's interpreter."""
    return measure.seconds(
        "/usr/bin/python3", "-c", "import socket\n"
        f"line = socket.create_connection(('127.0.0.1', {server.server_port}))\n"
        f"for _ in range({count}):\n"
        "    line.sendall(b'GET /kind0 HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n'); line.recv(65536)")


def main():
    parser = measure.parser(__doc__)
    parser.add_argument("--large", action="store_true", help="also 1,000 operations")
    arguments = parser.parse_args()
    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    measure.heading("operations", "requests", "idem check api", "idem's CPU", "bare requests")
    for operations in [10] if arguments.quick else [100, 200] + [1000] * arguments.large:
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(describe(operations), file)
            file.flush()
            result = measure.interleave(
                {"idem": lambda: check(arguments.build, server, file.name, operations)},
                1 if operations > 100 else arguments.rounds)["idem"]
        measure.row(f"{operations:,}", f"{result['requests']:,}",
                    *(f"{result[name]:.2f} s" for name in ("seconds", "cpu", "bare")))


if __name__ == "__main__":
    main()
