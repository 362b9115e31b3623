"""Health, metrics, logs, draining, reloading and rolling restarts."""
import json
import os
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.gateway import fetch
from support.programs import PATIENCE, ROOT, run
from support.upstream import Gate, answer, created, reset

ADMIN = "--admin", "127.0.0.1:0"


def refuses_connections(proxy):
    try:
        proxy.connect().close()
    except ConnectionError:
        return True
    return False


def test_metrics_count_outcomes_by_route(gateway, upstream, wait_until):
    upstream.script(created, reset)
    proxy = gateway(*ADMIN, config='routes: [{match: POST /pay, name: "the \\"pay\\" route"}]')
    for key in ("a", "a", "a", "b", "b"):
        proxy.post(key)
    proxy.post("a", {"amount": 1})
    proxy.get("/")
    wait_until(lambda: proxy.metric("idem_request_duration_seconds_count") == 7)

    counted = {outcome: proxy.metric("idem_requests_total", outcome=outcome,
                                     route='the \\"pay\\" route')
               for outcome in ("executed", "replayed", "outcome_unknown", "key_reused", "passed")}
    assert list(counted.values()) == [1, 2, 2, 1, 0]
    assert proxy.metric("idem_requests_total", outcome="passed", route="default") == 1
    assert proxy.metric("idem_unknown_outcomes_total") == 1
    assert (proxy.metric("idem_unknown_keys"), proxy.metric("idem_live_keys")) == (1, 2)
    run("promtool", "check", "metrics", input=fetch(proxy.admin, "/metrics").body.decode())

    assert fetch(proxy.admin, "/healthz").status == 200
    assert fetch(proxy.admin, "/metrics", "POST").status == 405
    assert upstream.count == 3


def test_the_alert_rules_fire_on_an_unknown_outcome(tmp_path):
    shutil.copy(ROOT / "packaging/alerts.yaml", tmp_path)
    (tmp_path / "test.yaml").write_text(json.dumps({
        "rule_files": ["alerts.yaml"],
        "tests": [{
            "interval": "1m",
            "input_series": [{"series": 'idem_unknown_keys{job="idem"}', "values": "0x9 2x20"}],
            "promql_expr_test": [
                {"expr": "count(ALERTS{alertname='IdemUnknownOutcome',alertstate='firing'})",
                 "eval_time": time, "exp_samples": samples}
                for time, samples in [("8m", []), ("20m", [{"labels": "{}", "value": 1}])]]}]}))
    run("promtool", "check", "rules", "alerts.yaml")
    run("promtool", "test", "rules", "test.yaml")


def test_the_access_log_keeps_text_as_text_and_leaves_out_credentials(gateway):
    key = 'a "key" with=parts\\'
    as_json, as_text = gateway("--access-log", "json"), gateway("--access-log")
    for proxy in (as_json, as_text):
        proxy.post(key, target="/pay?token=hush", headers={"Authorization": "Bearer hush"})

    line = json.loads(as_json.process.wait_for(r"(?m)^(\{.*\})\n")[1])
    assert (line["key"], line["path"], line["status"], line["outcome"]) == (
        key, "/pay", 201, "executed")
    text = as_text.process.wait_for(r"(?m)^time=.*\n")[0]
    assert f"outcome=replayed key={json.dumps(key)}\n" in text
    assert "hush" not in as_json.process.log() + as_text.process.log()


def test_a_log_that_nobody_reads_does_not_stall_requests(spawn, upstream):
    unread, log = os.pipe()
    spawn("idem", "proxy", "--upstream", upstream.url, "--listen", "127.0.0.1:0", "--access-log",
          "text", stderr=log)
    os.close(log)
    with open(unread) as lines:
        url = lines.readline().split("listening on ")[1].split()[0]
        assert all(fetch(url, "/" + "x" * 8000).status == 201 for _ in range(40))


def test_sigterm_fails_readiness_and_serves_through_the_delay(gateway, wait_until):
    proxy = gateway(*ADMIN, "--drain-delay", "5m")
    assert fetch(proxy.admin, "/readyz").status == 200
    proxy.process.send_signal(signal.SIGTERM)
    wait_until(lambda: fetch(proxy.admin, "/readyz").status == 503)
    assert fetch(proxy.admin, "/healthz").status == 200 and proxy.post("k").status == 201
    assert proxy.process.stop() == 0


def test_draining_finishes_work_in_flight_even_without_its_client(gateway, upstream, wait_until):
    gate = upstream.default = Gate()
    proxy = gateway("--drain-timeout", "5m", "--workers", "2")
    patient, gone = proxy.send("patient"), proxy.send("gone")
    upstream.wait_for(2)
    gone.hang_up()
    proxy.process.send_signal(signal.SIGTERM)
    wait_until(lambda: refuses_connections(proxy))
    gate.open()
    assert patient.response().status == 201 and proxy.process.finish() == 0
    assert gateway().post("gone").replayed and upstream.count == 2


def test_what_outlasts_the_drain_becomes_unknown(gateway, upstream):
    gate = upstream.script(Gate())
    proxy = gateway("--drain-timeout", "50ms")
    pending = proxy.send("k")
    gate.wait()
    assert proxy.process.stop() == 0
    assert pending.response().status in (502, 503, 504)
    assert "outcome unknown (shutdown)" in proxy.process.log()
    assert "shutdown" in proxy.keys("show", "k").stdout
    assert gateway().post("k").code == "outcome_unknown" and upstream.count == 1


def test_a_parked_request_is_answered_when_the_drain_ends(gateway, upstream, wait_until):
    gate = upstream.script(Gate())
    owner = gateway("--lease", "5m")
    proxy = gateway(*ADMIN, "--wait", "5m", "--drain-timeout", "0s")
    first = owner.send("k")
    gate.wait()
    parked = proxy.send("k")
    wait_until(lambda: proxy.metric("idem_store_duration_seconds_count"))
    assert proxy.process.stop() == 0
    assert parked.response().code == "in_progress"
    gate.open()
    assert first.response().status == 201 and upstream.count == 1


def test_a_probe_that_is_cut_off_settles_nothing(gateway, upstream):
    gate = Gate(answer(200, {"status": "paid"}))
    upstream.script(reset, gate)
    proxy = gateway("--drain-timeout", "0s", config="""routes:
        - {match: /pay, on_unknown: retry, probe: {get: '/{key}', json: /status, done: paid}}""")
    proxy.post("k")
    retry = proxy.send("k")
    gate.wait()
    assert proxy.process.stop() == 0
    assert retry.response().code == "outcome_unknown" and upstream.count == 2


def test_a_second_process_shares_the_port_only_if_it_shares_the_keys(gateway, idem, upstream):
    old = gateway()
    address = old.url.removeprefix("http://")
    old.post("k")
    stranger = idem("proxy", "--upstream", upstream.url, "--listen", address, "--store", "other.db",
                    status=2)
    assert address in stranger.stderr

    new = gateway(listen=address)
    assert "another gateway" in new.process.log() and "another gateway" not in old.process.log()
    assert all(new.post("k").replayed for _ in range(8))
    assert old.process.stop() == 0
    assert new.post("k").replayed and upstream.count == 1


def test_a_taken_admin_port_stops_the_start(idem, upstream):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        failed = idem("proxy", "--upstream", upstream.url, "--listen", "127.0.0.1:0", "--admin",
                      f"127.0.0.1:{taken.getsockname()[1]}", status=2)
    assert "--admin" in failed.stderr


@pytest.mark.parametrize("bad", ["routes: [{match: POST /pay, requir_key: true}]",
                                 "max_store_size: 1GiB"])
def test_sighup_reloads_routes_and_keeps_the_old_ones_if_the_new_are_bad(gateway, upstream, bad):
    gate = upstream.script(Gate())
    proxy = gateway(config="routes: []")
    begun = proxy.send("k")
    gate.wait()

    proxy.config.write_text("routes: [{match: POST /pay, require_key: true}]")
    proxy.process.send_signal(signal.SIGHUP)
    proxy.process.wait_for("reloaded the configuration")
    gate.open()
    assert begun.response().status == 201 and proxy.post("k").replayed
    assert proxy.post().code == "key_missing"

    proxy.config.write_text(bad)
    proxy.process.send_signal(signal.SIGHUP)
    proxy.process.wait_for("kept the old configuration")
    assert proxy.post().code == "key_missing" and upstream.count == 1
    assert proxy.process.stop() == 0


def test_an_observer_forwards_everything_and_counts(gateway, upstream, wait_until):
    proxy = gateway(*ADMIN, "--mode", "observe", "--max-body", "1KiB")
    sent = [("k", None), ("k", None), ("k", {"amount": 1}), ("", None), ("large", b"x" * 2000)]
    for count, (key, body) in enumerate(sent, 1):
        assert proxy.post(key, body).json == {"id": count}
        wait_until(lambda: proxy.metric("idem_requests_total") == count
                   and proxy.metric("idem_running_keys") == 0)
    assert [proxy.metric("idem_requests_total", outcome=outcome)
            for outcome in ("executed", "replayed", "key_reused", "rejected")] == [1, 1, 1, 2]
    assert not gateway().post("k").replayed


def test_an_observer_hangs_up_on_a_stream_when_its_client_does(gateway, upstream):
    ended = threading.Event()

    def endless(request):
        try:
            request.send(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            while True:
                request.send(b"data: more\n\n" * 1000)
        finally:
            ended.set()

    upstream.script(endless)
    pending = gateway("--mode", "observe").send("k")
    with pending.connection.getresponse() as response:
        assert response.readline() == b"data: more\n"
    pending.hang_up()
    assert ended.wait(PATIENCE)


def test_reloads_and_scrapes_disturb_no_request(gateway, upstream):
    proxy = gateway(*ADMIN, "--workers", "3", "--access-log", "--lease", "5m",
                    config="routes: [{match: /pay, key: 'json:/n'}]")

    def pay(n):
        if n % 10 == 0:
            proxy.process.send_signal(signal.SIGHUP)
            assert proxy.metric("idem_store_up") == 1
        return proxy.post(None, {"n": n // 4}).json["id"]

    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(pay, range(200)))
    assert ids == [first for first in ids[::4] for _ in range(4)] and upstream.count == 50
    assert proxy.process.stop() == 0 and "kept the old" not in proxy.process.log()
