"""`idem check api` gives no pass on partial evidence, and leaves others' resources alone."""
import collections
import itertools
import json
import random
import time

import pytest

from support.raw import Certificate
from support.toy_api import api_fixture, check, results, verdicts  # noqa: F401

PAY = "POST /orders/{id}/pay"


def add_pay(api, also):
    """Marks an order as paid, which is idempotent, and answers with what `also` does."""
    orders = api.collection("orders", {"total": 30}, "create read")

    @api.route(PAY)
    def pay(request, key):
        answer = also(request, orders[key])
        orders[key]["state"] = "paid"
        return 200, answer


def judge_pay(api, *flags, status):
    return api.check("--only", PAY, *flags, status=status)[PAY]


@pytest.mark.parametrize("field", ["id", "payment_id"])
def test_a_new_id_that_no_view_shows_is_no_pass(api, field):
    add_pay(api, lambda *_: {field: f"pay_{next(api.ids)}"})
    assert f"a new {field}" in judge_pay(api, status=3)["summary"]
    assert judge_pay(api, "--ignore", field, status=0)["verdict"] == "idempotent"


def test_a_key_that_keeps_the_id_is_a_cure(api):
    known = {}
    add_pay(api, lambda request, _: known.setdefault(
        request.key or next(api.ids), {"payment_id": next(api.ids)}))
    assert judge_pay(api, status=0)["verdict"] == "keyed"


def test_two_ids_from_a_race_are_no_pass(api):
    gap = api.window(3)

    def charge_once(_, order):
        if "payment" in order:
            return {"payment_id": order["payment"]}
        gap()
        order["payment"] = f"pay_{next(api.ids)}"
        return {"payment_id": order["payment"]}

    add_pay(api, charge_once)
    assert "a new payment_id" in judge_pay(api, status=3)["summary"]


def test_a_list_that_others_add_to_does_not_hide_a_second_charge(api):
    ledger = []
    api.route("GET /ledger")(lambda _: (200, ledger.append({"order_id": 0}) or ledger))
    add_pay(api, lambda _, order: ledger.append({"order_id": order["id"]}))
    assert "GET /ledger" in judge_pay(api, status=1)["difference"]


def test_a_charge_that_comes_late_is_not_taken_for_noise(api):
    reads, due = [], []

    @api.route("GET /ledger")
    def ledger(_):
        reads.append(None)
        return 200, [entry for at, entry in due if at <= len(reads)]

    add_pay(api, lambda _, order: due.append((len(reads) + 3, {"order_id": order["id"]})))
    assert "--settle" in judge_pay(api, status=3)["summary"]


def test_a_far_effect_in_a_large_api_is_found(api):
    ledger = []
    for letter in "abcdefghijklmnop":
        api.route(f"GET /other-{letter}")(lambda _: (200, []))
    api.route("GET /ledger")(lambda _: (200, ledger))
    add_pay(api, lambda *_: ledger.append(30))
    assert "GET /ledger" in judge_pay(api, status=1)["difference"]


def test_a_view_that_the_request_breaks_is_no_pass(api):
    paid = []
    api.route("GET /receipts")(lambda _: (500 if len(paid) > len(set(paid)) else 200, []))
    add_pay(api, lambda _, order: paid.append(order["id"]))
    assert "GET /receipts could not be read" in judge_pay(api, status=3)["summary"]


def test_a_retry_that_only_lacks_the_funds_is_no_pass(api):
    accounts = api.collection("accounts", {"balance": 100}, "create read")

    @api.route("POST /accounts/{id}/withdraw", {"amount": 60})
    def withdraw(request, key):
        if accounts[key]["balance"] < request.fields["amount"]:
            return 422, {"code": "insufficient_funds"}
        accounts[key]["balance"] -= request.fields["amount"]
        return 204, None

    [entry] = api.check("--only", "*/withdraw", status=3).values()
    assert "smaller amount" in entry["summary"]


def test_a_time_is_not_always_bookkeeping(api):
    leases, began = api.collection("leases", {"size": 1}, "create read"), int(time.time())
    api.route("POST /leases/{id}/extend")(lambda _, key: (204, leases[key].update(
        ends=leases[key].get("ends", began + 3600) + 29)))
    api.route("POST /leases/{id}/remind")(lambda _, key: (204, leases[key].update(
        reminded=leases[key].get("reminded", began - 3600) + 1)))
    assert verdicts(api.check("--only", "POST /leases/*", status=1)) == {
        "POST /leases/{id}/extend": "unsafe", "POST /leases/{id}/remind": "inconclusive"}


@pytest.mark.parametrize("path, body", [
    ("/users/archive", {"ids": [900]}), ("/archive", {"userIds": [900]}),
    ("/archive", {"user": 900})])
def test_ids_under_other_names_get_new_resources(api, path, body):
    users = api.collection("users", {"name": "Alice"}, "create read")
    users["900"] = {"id": 900}
    api.route(f"POST {path}", body)(lambda request: (
        204, users[str(*request.fields.values()).strip("[]")].update(archived=True)))
    api.check("--only", path, status=0)
    assert users["900"] == {"id": 900}


def test_a_201_for_something_old_gives_no_leave_to_change_it(api):
    carts = api.collection("carts", {"size": 1}, "read replace delete")
    carts["7"] = {"id": 7, "size": 9}
    api.route("POST /carts", {"size": 1})(lambda _: (201, carts["7"]))
    assert "somebody else's" in api.check(status=0)["DELETE /carts/{id}"]["summary"]
    assert set(api.writes()) == {"POST /carts"}


@pytest.mark.parametrize("creation", ["missing", "refused", "skipped"])
def test_the_account_in_an_example_is_not_charged(api, creation):
    accounts = api.collection("accounts", {}, "list read")
    accounts.update({key: {"id": key, "balance": 100} for key in ("1", "2")})
    if creation != "missing":
        api.route("POST /accounts")(lambda _: (403, {}))

    @api.route("POST /charges", {"account_id": 1, "amount": 5})
    def charge(request):
        accounts[str(request.fields["account_id"])]["balance"] -= 5
        return 204, None

    flags = ["--skip", "POST /accounts"] * (creation == "skipped")
    api.check(*flags, status=3)
    api.check(*flags, "--param", "account_id=2", status=1)
    assert accounts["1"]["balance"] == 100 > accounts["2"]["balance"]


def test_the_id_in_an_example_is_not_ours_below_another_resource(api):
    api.collection("carts", {"size": 1}, "create read")
    for title in ("DELETE /carts/{id}/lines/{line}", "PATCH /teams/{team}/members/{member}"):
        api.route(title)(lambda *_: (204, None))
    api.check("--param", "team=red", status=1)
    assert set(api.writes()) == {"POST /carts"}


@pytest.mark.parametrize("path", [
    "/services/T01/B02/SECRETa8Xk29dLq0PzT4mWn7", "/bot123456:SECRETa8Xk29dLq0PzT4mWn7abcde/send",
    "/token/SECRET12/use", "/cart;jsessionid=SECRET", "/go?code=SECRET7d1f0c2b9a8e7d6c5b4a392817"])
def test_a_secret_in_an_address_is_left_out(api, idem, tmp_path, path):
    issued = itertools.count()
    state = {"credentials": {"value": ""}}
    api.route("GET /state", described=False)(lambda _: (200, state))
    api.route(f"POST {path.split('?')[0]}")(
        lambda _: (204, state["credentials"].update(value=f"SECRET-{next(issued)}")))
    body = json.dumps({"card": {"number": "SECRET-4242"}})
    (tmp_path / "requests").write_text(f"curl 'x{path}' --json '{body}'")
    done = idem("check", "api", "--url", api.url, "--curl", "requests", "--observe", "/state",
                "--json", "--save-baseline", "known", status=1)
    assert "SECRET" not in done.stdout + done.stderr + (tmp_path / "known").read_text()


def test_paths_that_differ_only_in_a_secret_stay_apart_and_ids_stay(tmp_path):
    order = "/orders/3f2b8c1e-9d4a-4b6f-8a2c-7e5d1c0b9a8f"
    (tmp_path / "requests").write_text(
        f"curl x/token/11111111\rcurl x/token/22222222 # old Mac\rcurl \\\r x{order}\r")
    assert list(check("--curl", "requests", "--dry-run", status=0)) == [
        "GET /token/[redacted]", "GET /token/[redacted] #2", f"GET {order}"]


def test_https_needs_an_authority_that_it_trusts(api, idem):
    certificate = Certificate("api")
    api.collection("notes", {"text": "Buy milk"})
    api.tls = certificate.serving
    url = api.url.replace("http:", "https:")
    report = api.check("--upstream-ca", certificate.path, "--rounds", "1", url=url, status=1)
    assert verdicts(report)["POST /notes"] == "unsafe"
    assert verdicts(report)["PUT /notes/{id}"] == "idempotent"
    api.seen.clear()
    done = idem("check", "api", "--url", url, "--openapi", "api.json", status=2)
    assert "certificate" in done.stderr and not api.seen


def add_wallet(api, step):
    """A balance that moves by `step()` whenever it is read. Gives a function that charges it."""
    wallet = {"balance": 100_000}

    def add(amount):
        wallet["balance"] += amount

    api.route("GET /wallet")(lambda _: (200, add(step()) or wallet))
    return lambda: add(-30)


@pytest.mark.parametrize("step", [1, 14])
def test_a_balance_that_moves_on_its_own_does_not_hide_a_second_charge(api, step):
    charge = add_wallet(api, lambda: step)
    add_pay(api, lambda *_: charge())
    assert "~ /balance" in judge_pay(api, status=1)["difference"]


@pytest.mark.parametrize("racing, status", [(None, 0), (3, 1)])
def test_a_balance_that_moves_on_its_own_is_watched_in_races(api, racing, status):
    charge, gap = add_wallet(api, lambda: 0.25), api.window(racing)
    add_pay(api, lambda _, order: None if "state" in order else gap() or charge())
    assert ("at one instant" in judge_pay(api, status=status)["summary"]) == bool(racing)


def test_a_balance_too_restless_to_read_is_no_pass(api):
    chance = random.Random(7)
    charge = add_wallet(api, lambda: chance.randint(-5000, 5000))
    add_pay(api, lambda *_: charge())
    assert "could hide a second charge" in judge_pay(api, status=3)["summary"]


def add_lists(api, count):
    for number in range(count):
        api.route(f"GET /kind{number}")(lambda _: (200, []))


@pytest.mark.parametrize("calls, status", [(range(2, 99), 1), ([2], 0)])
def test_a_far_effect_of_the_retry_alone_is_found(api, calls, status):
    fees, counts = [], collections.Counter()
    add_lists(api, 14)
    api.route("GET /fees")(lambda _: (200, fees))
    api.collection("notes", {"text": "first"}, "create read replace")

    def charge_for_repeats(_, order):
        counts[order["id"]] += 1
        fees.extend([1] * (counts[order["id"]] in calls))

    add_pay(api, charge_for_repeats)
    # The PUT goes first, so that the lists are known to be quiet.
    entry = api.check("--only", "PUT", "--only", PAY, status=status)[PAY]
    assert entry["verdict"] == ("unsafe" if status else "inconclusive")
    assert "GET /fees" in entry.get("difference", entry["summary"])


def test_a_quiet_list_is_read_three_times_for_each_write(api):
    add_lists(api, 14)
    for name in ("notes", "tasks", "links"):
        api.collection(name, {"text": "first"}, "create read replace")
    api.check("--only", "PUT", status=0)
    # The first write also learns that it is quiet.
    assert sum(each.path == "/kind0" for each in api.seen) == 5 + 3 + 3


def test_an_optional_field_that_stops_duplicates_is_also_left_out(api):
    payments = {}
    api.route("GET /payments")(lambda _: (200, list(payments.values())))
    schema = {"required": ["amount"],
              "properties": {"amount": {"type": "integer"}, "external_ref": {"type": "string"}}}

    @api.route("POST /payments", requestBody={"content": {"application/json": {"schema": schema}}})
    def pay(request):
        payments.setdefault(request.fields.get("external_ref", next(api.ids)), request.fields)
        return 204, None

    trials = api.check(status=1)["POST /payments"]["trials"]
    assert {row["body"] for row in trials if row["result"] == "broken"} == {
        "schema 1, required fields"}


def test_a_required_request_id_is_new_in_each_trial(api):
    seen = {}
    api.route("GET /payments")(lambda _: (200, list(seen)))
    header = {"in": "header", "name": "X-Request-Id", "required": True,
              "schema": {"type": "string", "format": "uuid"}}
    api.route("POST /payments", parameters=[header])(
        lambda request: (204, seen.setdefault(request.headers["X-Request-Id"])))
    assert results(api.check(status=0)["POST /payments"], False)["copies at one instant"] == "held"


def test_bodies_that_are_not_tried_are_mentioned(api):
    notes = api.collection("notes", {"text": "first"}, "create read")
    examples = {str(number): {"value": {"size": number}} for number in range(9)}
    api.route("PUT /notes/{id}", requestBody={"content": {"application/json": {
        "examples": examples}}})(lambda request, key: (200, notes[key].update(request.fields)))
    entry = api.check("--only", "PUT", "--rounds", "1", status=0)["PUT /notes/{id}"]
    assert any("first 8 bodies" in note for note in entry["notes"])


def test_operations_that_were_not_judged_lead_the_last_line(api, idem):
    api.collection("notes", {"text": "first"}, "create read delete")
    api.route("DELETE /notes")(None)
    api.check("--only", "DELETE", status=0)
    done = idem("check", "api", "--url", api.url, "--openapi", "api.json", "--only", "DELETE")
    assert done.stdout.splitlines()[-1].startswith("held in part: 1 of 2 operations could not")


@pytest.mark.parametrize("refusal", [None, (402, {})])
def test_a_second_charge_is_no_pass_because_later_ones_find_no_funds(api, refusal):
    wallet, steps = {"balance": 100}, itertools.cycle([0.01, 0.01, 0])
    api.route("GET /wallet")(lambda _: (
        200, wallet.update(balance=wallet["balance"] + next(steps)) or wallet))
    orders = api.collection("orders", {"total": 30}, "create read")

    @api.route(PAY)
    def pay(_, key):
        orders[key]["state"] = "paid"
        if wallet["balance"] < 30:
            return refusal or (200, None)
        wallet["balance"] -= 30
        return 200, None

    assert "run out" in judge_pay(api, status=3)["summary"]


def test_a_rate_limit_that_weighs_writes_more_is_no_second_effect(api):
    api.route("GET /me")(lambda _: (
        200, {"rate_limit": {"left": 9999 - len(api.seen) - 9 * len(api.writes())}}))
    add_pay(api, lambda *_: None)
    assert judge_pay(api, status=0)["verdict"] == "idempotent"


@pytest.mark.parametrize("name, message", [
    ("{ID}", "did you mean id?"), ("{id", "never be read"), ("{user}", "never be read")])
def test_a_view_that_would_never_be_read_is_refused(api, idem, name, message):
    api.route("GET /users/{user}")(None)
    add_pay(api, lambda *_: None)
    api.check("--dry-run", status=0)
    done = idem("check", "api", "--url", api.url, "--openapi", "api.json", "--only", PAY,
                "--observe", f"GET /mails?order={name}", status=2)
    assert message in done.stderr and not api.seen


def test_a_moving_balance_that_can_no_longer_be_read_is_no_pass(api):
    def read(_):
        pays = sum(each.endswith("/pay") for each in api.writes())
        return (429, {}) if pays == 3 else (200, {"balance": 14 * len(api.seen) - 30 * pays})

    api.route("GET /wallet")(read)
    add_pay(api, lambda *_: None)
    assert "GET /wallet failed" in judge_pay(api, status=3)["summary"]
