"""Each key of a route, through the real gateway."""
import gzip
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.upstream import Gate, Upstream, answer, created, reset

ANN, BOB = {"Authorization": "Bearer ann"}, {"Authorization": "Bearer bob"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
PROBE = ("probe: {get: '/by-key/{key}?order={json:/order}', json: /status, "
         "done: [succeeded, failed], not_done: [no_such_payment]}")
ORDER = {"order": "a&b"}


@pytest.fixture
def route(gateway):
    """route("key: request") starts a gateway with one route, for POST /pay."""
    return lambda rules, *flags: gateway(*flags, config=f"routes: [{{match: POST /pay, {rules}}}]")


def listed(proxy, *flags):
    return json.loads(proxy.keys("list", "--json", *flags).stdout)


def test_no_spelling_of_a_path_dodges_its_route(gateway, upstream):
    proxy = gateway(config="routes: [{match: POST /pay/free}, {match: /pay/*, require_key: true}]")
    for target in ["/pay", "/pay/1/", "//pay", "/%70ay", "/PAY", "/a/../pay", "/pay;a", "/pay?a",
                   "/pay/free/..", "/pay%2F1", f"{proxy.url}/pay"]:
        assert proxy.post(target=target).problem == (400, "key_missing"), target
    assert upstream.count == 0
    assert proxy.post(target="/pay/free").status == proxy.get("/pay").status == 201
    assert proxy.post("k", target="//pay").status == 201
    assert upstream.executions[-1].target == "//pay"


def test_ignored_fields_do_not_count_and_recorded_ones_are_shown(route, upstream):
    proxy = route("ignore_fields: [/sent_at], record: [json:/order, header:X-Shop]")
    proxy.post("k", {"order": "a\nb", "sent_at": 1}, headers={"X-Shop": "7"})
    assert proxy.post("k", {"order": "a\nb", "sent_at": 2}).replayed
    assert proxy.post("k", {"order": "c", "sent_at": 1}).code == "key_reused"
    assert listed(proxy)[0]["notes"] == {"json:/order": "a b", "header:X-Shop": "7"}
    assert upstream.count == 1


def test_editing_the_routes_runs_nothing_again(gateway, upstream):
    before = gateway(config="routes: [{match: POST /links, key: 'json:/url'}, {match: /pay}]")
    body = {"url": "u", "sent_at": 1}
    before.post("k", body, headers=ANN)
    before.post(None, body, "/links")
    after = gateway(config="routes: [{match: /pay, ignore_fields: /sent_at},"
                           "         {match: /links/*, key: 'json:/url', ignore_fields: /sent_at}]")
    assert after.post("k", body, headers=ANN).code == "key_reused"
    assert after.post("k", body, headers=BOB).code == "caller_changed"
    assert after.post(None, body, "/links").replayed
    assert upstream.count == 2


def test_fifty_requests_for_one_url_make_one_link(route, upstream):
    proxy = route("key: 'json:/url', caller: none, ttl: forever")
    gate = upstream.script(Gate())
    pending = [proxy.send(None, {"url": "u", "n": n}, headers={"Authorization": str(n)})
               for n in range(50)]
    gate.wait()
    gate.open()
    with ThreadPoolExecutor(4) as pool:
        responses = list(pool.map(lambda request: request.response(), pending))
    assert [(response.status, response.json) for response in responses] == [(201, {"id": 1})] * 50
    assert upstream.count == 1


def multipart(value):
    return {"headers": {"Content-Type": "multipart/form-data; boundary=b"},
            "body": f'--b\r\nContent-Disposition: form-data; name="id"\r\n\r\n{value}\r\n--b--'}


@pytest.mark.parametrize("selector, first, same, other", [
    ("header:X-Id", *({"headers": {name: value}} for name, value in
                      [("X-Id", "1"), ("x-id", "1"), ("X-Id", "2")])),
    ("query:id", *({"target": target} for target in
                   ["/pay?id=a+b", "//pay?x&id=a%20b", "/pay?id=a"])),
    ("form:id", {"body": "x=1&id=a+b", "headers": FORM}, multipart("a b"), multipart("a")),
    ("json:/id", *({"body": {"id": value}} for value in
                   [{"a": 1, "b": "é" * 3000}, {"b": "é" * 3000, "a": 1}, {"b": "é" * 3000}])),
], ids=["header", "query", "form", "json"])
def test_selectors_find_a_natural_key(route, upstream, selector, first, same, other):
    proxy = route(f"key: '{selector}'")
    responses = [proxy.post(**request) for request in (first, same, other, {}, {})]
    assert [response.json["id"] for response in responses] == [1, 1, 2, 3, 4]


def test_a_natural_key_belongs_to_its_operation_and_its_caller(gateway, upstream):
    proxy = gateway(config="routes: [{match: POST /*, key: 'json:/amount'}]")
    requests = [{"headers": ANN}, {"headers": BOB}, {"headers": ANN, "target": "/refund"},
                {"target": "/pay?api_key=1"}, {"target": "/pay?api_key=2"},
                {"key": "50", "body": {}}]
    assert [proxy.post(**request).json["id"] for request in requests * 2] == [1, 2, 3, 4, 5, 6] * 2


def test_a_natural_key_is_freed_by_4xx_and_in_doubt_after_5xx(route, upstream):
    proxy = route("key: 'json:/amount'")
    upstream.script(answer(422), answer(500))
    assert [proxy.post().status for _ in range(2)] == [422, 500]
    assert proxy.post().code == "outcome_unknown"
    assert upstream.count == 2


def test_a_natural_key_that_cannot_be_read_is_refused(route, upstream):
    proxy = route("key: 'form:id', require_key: true")
    assert proxy.post(body="id=1&id=2").problem == (400, "key_invalid")
    assert proxy.post(body=gzip.compress(b"id=1"), headers={"Content-Encoding": "gzip"}).problem \
        == (400, "key_invalid")
    assert proxy.post(body="id=").problem == (400, "key_missing")
    assert upstream.count == 0


def test_double_clicks_are_absorbed_but_a_clients_own_keys_come_first(route, upstream):
    proxy = route("key: request, ttl: 1h")
    requests = [{}, {}, {"body": {"amount": 51}}, {"key": "a"}, {"key": "b"}, {"key": "a"}]
    assert [proxy.post(**request).json["id"] for request in requests] == [1, 1, 2, 3, 4, 3]


@pytest.mark.parametrize("step", [created, reset])
def test_the_double_click_window_ends_whatever_the_outcome(route, upstream, wait_until, step):
    proxy = route("key: request, ttl: 100ms")
    upstream.script(step)
    proxy.post()
    wait_until(lambda: proxy.post().json.get("id") == 2)


def test_client_key_follows_the_ordinary_rules(route, upstream):
    proxy = route("client_key: 'json:/idempotency_key'")
    body = {"idempotency_key": "k", "amount": 50}
    upstream.script(answer(400))
    assert proxy.post(None, body).status == 400
    assert proxy.post(None, body).replayed
    assert proxy.post(None, {**body, "amount": 51}).code == "key_reused"
    assert proxy.post(None, body, headers=ANN).code == "caller_changed"
    assert proxy.post(None, {"idempotency_key": "k" * 256}).code == "key_invalid"
    assert upstream.count == 1


def test_duplicates_can_be_rejected(route, upstream):
    proxy = route("duplicates: reject")
    assert [proxy.post("k").problem for _ in range(2)] == [(201, None), (409, "already_processed")]
    assert upstream.count == 1


def test_on_unknown_retry_leaves_a_list_to_compensate_from(route, upstream):
    proxy = route("on_unknown: retry")
    upstream.script(reset)
    assert [proxy.post("k").status for _ in range(3)] == [502, 201, 201]
    assert [seen.headers["Idempotency-Attempt"] for seen in upstream.executions] == [None, "2"]
    assert [record["key"] for record in listed(proxy, "--suspect")] == ["k"]
    proxy.keys("resolve", "k", "--compensated")
    assert listed(proxy, "--suspect") == []


def test_a_probes_yes_becomes_the_response(route, upstream):
    proxy = route(PROBE)
    upstream.script(reset, answer(200, {"status": "failed"}))
    responses = [proxy.post("a/b?", ORDER, headers=ANN) for _ in range(3)]
    assert [response.json for response in responses[1:]] == [{"status": "failed"}] * 2
    _, probe = upstream.executions
    assert (probe.method, probe.target) == ("GET", "/by-key/a%2Fb%3F?order=a%26b")
    assert (probe.headers["Authorization"], probe.body) == ("Bearer ann", b"")


def test_any_other_answer_to_a_probe_settles_nothing(route, upstream):
    no = {"status": "no_such_payment"}
    steps = [answer(404), answer(200, {"status": "pending"}), answer(200, b"succeeded"), reset,
             answer(500, {"status": "failed"}), answer(404, {"status": "failed"}), answer(401, no),
             answer(404, no)]  # the last comes before the deadline
    proxy = route(PROBE)
    upstream.script(reset)
    proxy.post("k", ORDER)
    for step in steps:
        upstream.default = step
        assert proxy.post("k", ORDER).code == "outcome_unknown"
    assert [seen.method for seen in upstream.executions].count("POST") == 1
    assert upstream.count > len(steps)


def test_a_probes_no_frees_the_key_after_the_deadline(route, upstream, wait_until):
    proxy = route(f"{PROBE}, deadline: 3s")
    no = answer(404, {"status": "no_such_payment"})
    upstream.script(reset)
    upstream.default = lambda request: (no if request.command == "GET" else created)(request)
    wait_until(lambda: proxy.post("k", ORDER).status == 201)
    assert [seen.method for seen in upstream.executions[-2:]] == ["GET", "POST"]
    assert listed(proxy, "--suspect") == []


def test_an_unexpected_success_is_never_passed_on(route, upstream):
    proxy = route("expect: {json: /status, one_of: [succeeded, failed]}")
    packed = gzip.compress(b'{"status": "succeeded"}')
    upstream.script(answer(200, {"status": "ok"}), answer(204), answer(402),
                    answer(200, packed, {"Content-Encoding": "gzip"}))
    assert proxy.post("a").problem == proxy.post(None).problem == (502, "unexpected_response")
    assert proxy.post("a").code == "outcome_unknown"
    assert proxy.post("b").status == 402
    assert proxy.post("c", headers={"Accept-Encoding": "gzip"}).body == packed
    shown = proxy.keys("show", "a").stdout
    assert "unexpected_response" in shown and '{"status": "ok"}' in shown


def test_a_route_says_which_statuses_free_the_key(route, upstream):
    proxy = route("free_on: [422], store_on: [403]")
    upstream.script(answer(422), answer(429), answer(403))
    assert [proxy.post("k").status for _ in range(4)] == [422, 429, 403, 403]
    assert upstream.count == 3


def test_a_route_has_its_own_upstream_limits_and_ttl(route, upstream, wait_until):
    with Upstream() as other:
        proxy = route(f"upstream: '{other.url}', upstream_host: upstream, max_body: 20, "
                      "max_response: 20")
        other.script(answer(200, b"x" * 21))
        assert proxy.post("a", "x" * 21).status == 413
        assert proxy.post("a", "x" * 20).body == b"x" * 21
        assert proxy.post("a", "x" * 20).code == "response_unavailable"
        assert proxy.post("b", "x" * 21, "/other").status == proxy.post().status == 201
        assert (other.count, upstream.count) == (2, 1)
        assert other.executions[0].headers["Host"] == f"127.0.0.1:{other.port}"
    brief = route("ttl: 50ms")
    wait_until(lambda: brief.post("c").json["id"] == 3)


def test_a_route_has_its_own_timeout(route, upstream):
    proxy = route("timeout: 50ms")
    gate = upstream.script(Gate())
    assert proxy.post("k").status == 504
    gate.open()
    assert proxy.post_until_settled("k").replayed
    assert upstream.count == 1


def test_a_route_makes_duplicates_wait(route, upstream):
    proxy = route("wait: 5m")
    gate = upstream.script(Gate())
    first = proxy.send("k")
    gate.wait()
    second = proxy.send("k")
    assert proxy.post("other").status == 201
    gate.open()
    assert first.response().json == second.response().json == {"id": 1}


def test_observing_refuses_nothing_and_counts_what_it_would_have(route, upstream, wait_until):
    proxy = route("name: pay, require_key: true", "--mode", "observe", "--admin", "127.0.0.1:0")

    def count(outcome):
        return proxy.metric("idem_requests_total", route="pay", outcome=outcome)

    assert [proxy.post(key).json["id"] for key in (None, "k")] == [1, 2]
    wait_until(lambda: listed(proxy, "--state", "done"))
    assert [proxy.post("k", body).json["id"] for body in (None, {"amount": 51})] == [3, 4]
    wait_until(lambda: count("replayed") == count("key_reused") == 1)


def test_a_natural_key_is_shown_and_settled_by_its_value(route, upstream):
    proxy = route("key: 'json:/url'")
    body = {"url": "https://example.com/é?a=1"}
    upstream.script(reset, reset)
    proxy.post(None, body, headers=ANN)
    assert "connection_lost" in proxy.keys("show", body["url"]).stdout
    proxy.post(None, body, headers=BOB)
    assert "--id" in proxy.keys("resolve", body["url"], "--not-executed", status=2).stderr
    for record in listed(proxy):
        proxy.keys("resolve", body["url"], "--id", record["id"], "--not-executed")
    assert proxy.post(None, body, headers=ANN).json == {"id": 3}


@pytest.mark.parametrize("old, new", [("credentials", "header:X-User"), ("header:X-User", "none"),
                                      ("none", "credentials")])
def test_changing_the_caller_of_natural_keys_runs_nothing_again(gateway, upstream, old, new):
    def config(caller, former="[]"):
        return (f"routes: [{{match: POST /pay, key: 'json:/amount', caller: '{caller}', "
                f"former_caller: {former}}}]")

    def reload(text, said):
        proxy.config.write_text(text)
        proxy.process.send_signal(signal.SIGHUP)
        proxy.process.wait_for(said)

    ann = {**ANN, "X-User": "ann"}
    proxy = gateway(config=config(old))
    proxy.post(headers=ann)
    reload(config(new), "kept the old configuration.*former_caller")
    assert proxy.post(headers=ann).replayed
    with pytest.raises(AssertionError, match="(?s)exit 2.*former_caller"):
        gateway(config=config(new))

    reload(config(new, f"'{old}'"), "reloaded")
    assert proxy.post(headers=ann).code == "caller_changed"
    assert [proxy.post(None, {"amount": 1}, headers=ann).json for _ in range(2)] == [{"id": 2}] * 2
    for record in listed(proxy):
        if record["key"] == "50":
            proxy.keys("forget", "50", "--id", record["id"])
    assert gateway(config=config(new)).post(None, {"amount": 1}, headers=ann).replayed


def test_expect_guards_a_read_that_the_route_names(gateway, upstream):
    expect = "expect: {json: /status, one_of: ok}"
    proxy = gateway(config=f"routes: [{{match: GET /named, {expect}}}, {{match: /*, {expect}}}]")
    assert (proxy.get("/named").code, proxy.get("/other").status) == ("unexpected_response", 201)


@pytest.mark.parametrize("key", ["k", None])
def test_a_success_too_large_to_check_is_not_passed_on(route, upstream, key):
    proxy = route("expect: {json: /status, one_of: ok}, max_response: 1KiB")
    body = json.dumps({"status": "ok", "rest": "x" * 2000}).encode()
    upstream.script(answer(200, body), answer(400, body), lambda request: request.send(
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n"
        % (len(body), body)))
    assert proxy.post(key).problem == (502, "unexpected_response")
    assert proxy.post(key and "refused").body == body
    assert proxy.post(key and "chunked").problem == (502, "unexpected_response")
    for used in ("k", "chunked") if key else ():
        assert proxy.post_until_settled(used).code == "outcome_unknown"
    assert upstream.count == 3
