"""`idem check api` against servers that handle keys, well and badly, and against baselines."""
import json
import shutil

import pytest

from support.programs import ROOT
from support.toy_api import api_fixture, results  # noqa: F401

USERS = ["-H", "Authorization: Bearer alice", "--other-user", "Authorization: Bearer bob"]


def add_charges(api, flaw=None, header="Idempotency-Key", **description):
    """POST /charges, which honours keys but for the named flaw."""
    charges, stored, gap = [], {}, api.window(3)
    api.route("GET /charges")(lambda _: (200, charges))

    @api.route("POST /charges", {"amount": 50, "note": "Rent"}, **description)
    def charge(request):
        key = request.headers[header]
        user = "" if flaw == "shared" else request.headers["Authorization"]
        slot = (user, key)
        if flaw == "by body" and key and slot not in stored:
            slot = next((old for old in stored if stored[old][0] == request.body), slot)
        if flaw == "runs changed":
            slot += (request.body,)
        if key and slot in stored:
            body, answer = stored[slot]
            if body != request.body and flaw != "replays changed":
                return 422, {"code": "key_reused"}
            if flaw == "new answer":
                return 200, {"id": answer["id"], "status": "duplicate"}
            return (201, answer) if answer else (409, {"code": "in_progress"})
        if flaw == "forgets":
            stored.clear()
        if key and flaw != "racy":
            stored[slot] = request.body, None
        if key and flaw == "racy":
            gap()
        elif key:
            api.turn.wait(0.002)
        charges.append({"id": next(api.ids), "status": "succeeded", **request.fields})
        if key:
            stored[slot] = request.body, charges[-1]
        return 201, charges[-1]


def test_a_correct_server_is_keyed_though_repeats_in_flight_get_409(api):
    add_charges(api)
    entry = api.check(*USERS, status=0)["POST /charges"]
    assert entry["verdict"] == "keyed"
    assert set(results(entry, key=True).values()) == {"held"}


@pytest.mark.parametrize("flaw, trial", [
    ("forgets", "late duplicate"),
    ("replays changed", "a changed body is refused"),
    ("runs changed", "a changed body is refused"),
    ("shared", "another user gets no replay"),
    ("by body", "a fresh key runs"),
])
def test_each_flaw_breaks_its_own_trial(api, flaw, trial):
    add_charges(api, flaw)
    entry = api.check(*USERS, status=1)["POST /charges"]
    assert entry["verdict"] == "unsafe"
    assert [row["trial"] for row in entry["trials"]
            if (row["key"], row["result"]) == ("yes", "broken")] == [trial]


def test_a_key_that_is_stored_too_late_loses_the_race(api):
    add_charges(api, "racy")
    entry = api.check(status=1)["POST /charges"]
    assert results(entry, key=True)["copies at one instant"] == "broken"


def test_the_header_comes_from_the_description_or_the_option(api):
    add_charges(api, header="X-Once")
    assert "Idempotency-Key does not help" in api.check(status=1)["POST /charges"]["summary"]
    api.check("--key-header", "X-Once", status=0)
    add_charges(api, header="PayPal-Request-Id",
                parameters=[{"in": "header", "name": "PayPal-Request-Id"}])
    assert api.check(status=0)["POST /charges"]["verdict"] == "keyed"


def test_a_baseline_catches_a_retry_that_answers_something_new(api):
    add_charges(api)
    api.check("--save-baseline", "known.json", status=0)
    api.check("--baseline", "known.json", status=0)
    add_charges(api, "new answer")
    entry = api.check("--baseline", "known.json", status=1)["POST /charges"]
    assert entry["verdict"] == "keyed"
    assert "with a key, repeat: the status was 201, and is 200" in entry["drift"]
    assert "/status was string succeeded, and is string duplicate" in entry["drift"]


def test_a_baseline_holds_failures_too(api):
    api.route("POST /charges")(lambda _: (402, {"code": "card_declined"}))
    api.check("--save-baseline", "known.json", status=3)
    api.route("POST /charges")(lambda _: (402, {"code": "try_again"}))
    assert "try_again" in api.check("--baseline", "known.json", status=1)["POST /charges"]["drift"]


def test_a_baseline_of_format_1_accepts_only_the_unsafe_operations_in_it(api):
    shutil.copy(ROOT / "tests/formats/1/check-api-baseline.json", "known.json")
    api.collection("notes", {"text": "Buy milk"})
    entry = api.check("--baseline", "known.json", status=0)["POST /notes"]
    assert entry["verdict"] == "unsafe" and "the baseline accepts it" in entry["notes"]
    api.collection("tags", {"name": "home"})
    assert api.check("--baseline", "known.json", status=1)["POST /tags"]["status"] == "fail"


def test_saving_some_operations_keeps_the_others(api, tmp_path):
    api.collection("notes", {"text": "Buy milk"})
    api.check("--only", "PUT", "--save-baseline", "known.json", status=0)
    api.check("--only", "DELETE", "--save-baseline", "known.json", status=0)
    assert list(json.loads((tmp_path / "known.json").read_text())["operations"]) == [
        "PUT /notes/{id}", "DELETE /notes/{id}"]


@pytest.mark.parametrize("option", ["--baseline", "--save-baseline"])
@pytest.mark.parametrize("text, message", [('{"idem_check_api_baseline": 2}', "newer idem"),
                                           ('{"name": "precious"}', "is not a baseline")])
def test_a_foreign_baseline_is_refused_untouched(api, idem, tmp_path, option, text, message):
    (tmp_path / "known.json").write_text(text)
    (tmp_path / "one.curl").write_text("curl -X POST localhost/notes")
    done = idem("check", "api", "--url", api.url, "--curl", "one.curl", option, "known.json",
                status=2)
    assert message in done.stderr
    assert (tmp_path / "known.json").read_text() == text and not api.seen


def test_a_run_that_judges_nothing_does_not_replace_a_baseline(api, tmp_path):
    api.collection("notes", {"text": "first"})
    api.check("--save-baseline", "known.json", status=1)
    saved = (tmp_path / "known.json").read_text()
    api.routes = dict.fromkeys(api.routes, lambda *_: (401, {}))
    api.check("--save-baseline", "known.json", status=3)
    assert (tmp_path / "known.json").read_text() == saved


def test_an_inner_list_that_is_empty_is_no_drift(api, idem):
    notes, tags = api.collection("notes", {"text": "first"}, "create read"), ["urgent"]
    api.route("PUT /notes/{id}", {"text": "second"})(lambda request, key: (
        200, notes[key].update(request.fields) or {"items": [{"tags": tags}], "x" + "é" * 50: 1}))
    api.route("GET /old")(lambda _: (200, {"a": 1}))
    api.check("--save-baseline", "known.json", status=1)
    tags.clear()
    del api.paths["/old"]
    api.check("--baseline", "known.json", status=0)
    done = idem("check", "api", "--url", api.url, "--openapi", "api.json", "--only", "PUT",
                "--baseline", "known.json")
    assert "only in the baseline: GET /old\n" in done.stdout
