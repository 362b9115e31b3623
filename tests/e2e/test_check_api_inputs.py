"""What `idem check api` makes of OpenAPI, HAR and curl files, and what it keeps secret."""
import base64
import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.toy_api import api_fixture, check, verdicts  # noqa: F401


def planned(option, text, *flags):
    Path("input").write_bytes(text.encode())
    return check(option, "input", "--dry-run", *flags, status=0)


def body_for(schema, **components):
    post = {"requestBody": {"content": {"application/json": {"schema": schema}}}}
    description = {"openapi": "3.1.0", "components": {"schemas": components},
                   "paths": {"/things": {"post": post}}}
    request = planned("--openapi", json.dumps(description))["POST /things"]["request"]
    return json.loads(shlex.split(request)[-1])


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


@pytest.mark.parametrize("name, count, parameters", [
    ("adyen-checkout-v71.yaml", 28, []),
    ("adyen-transfers-v4.json", 12, []),
    ("paypal-payments-v2.json", 7, ["--param", "authorization_id=A1"]),
])
def test_vendors_descriptions_are_planned_in_full(shared, name, count, parameters):
    report = check("--openapi", shared / "openapi" / name, "--dry-run", *parameters, status=0)
    assert list(verdicts(report).values()) == ["planned"] * count
    assert all(re.match(r"curl (-X \w+ )?'?/", entry["request"]) for entry in report.values())


def test_a_body_is_made_from_its_schema():
    body = body_for({"allOf": [ref("Base"), {"required": ["kind"], "properties": {
        "kind": {"enum": ["card", "bank"]},
        "count": {"type": "integer", "exclusiveMinimum": 10, "multipleOf": 5},
        "code": {"type": "string", "pattern": "^[A-Z]{3}-\\d{2}(x|y)$"},
        "short": {"type": ["null", "string"], "maxLength": 3},
        "tags": {"type": "array", "minItems": 2, "items": {"const": 1}},
        "made": {"type": "string", "readOnly": True},
    }}]}, Base={"properties": {"email": {"type": "string", "format": "email"}}})
    assert body.pop("email").endswith("@example.com")
    assert body == {"kind": "card", "count": 15, "code": "AAA-11x", "short": "ide", "tags": [1, 1]}


@pytest.mark.parametrize("pattern", [r"^\w+$", r"^[^a-z]{2}\W$", r"^[^/]+\n\S{9,}$", r"^[\w-]{3}$"])
def test_a_text_matches_its_pattern(pattern):
    assert re.fullmatch(pattern, body_for({"properties": {"a": {"pattern": pattern}}})["a"])


def test_operations_as_people_write_them_by_hand():
    text = "openapi: 3.0.0\npaths:\n  /things:\n    POST: {}\n    get:\n"
    assert set(planned("--openapi", text)) == {"GET /things", "POST /things"}


def test_a_mistyped_parameter_is_named_and_a_plan_is_no_pass(idem):
    Path("input").write_text("openapi: 3.0.0\npaths: {'/users/{user_id}': {get: {}}}")
    done = idem("check", "api", "--openapi", "input", "--dry-run", "--param", "userid=1",
                "--junit", "r.xml")
    assert "did you mean user_id?" in done.stderr
    assert ElementTree.parse("r.xml").find("*/testcase/skipped") is not None


def test_cycles_and_huge_schemas_end():
    node = {"required": ["name", "next"], "properties": {"name": {"const": 1}, "next": ref("Node")}}
    assert body_for(ref("Node"), Node=node) == {"name": 1}
    names = "abcdefghij"
    levels = {f"L{n}": {"required": list(names),
                        "properties": dict.fromkeys(names, ref(f"L{n + 1}"))} for n in range(40)}
    assert len(json.dumps(body_for(ref("L0"), L40={"type": "string"}, **levels))) < 100_000


def test_a_huge_schema_that_every_operation_shares_is_refused(idem, tmp_path):
    post = {"requestBody": {"content": {"application/json": {"schema": ref("Huge")}}}}
    (tmp_path / "input").write_text(json.dumps({
        "openapi": "3.1.0", "components": {"schemas": {"Huge": {"example": "x" * 120_000}}},
        "paths": {f"/things{number}": {"post": post} for number in range(2000)}}))
    assert "add up to" in idem("check", "api", "--openapi", "input", "--dry-run", status=2).stderr


@pytest.mark.parametrize("link, outcome", [
    ("parts/thing.yaml#/Thing", "from-a-file"),
    ("../outside.yaml#/Thing", "no such file in the description's folder"),
    ("{url}/thing.yaml", "only files beside the description"),
    ("#/loop", "leads back to itself"),
])
def test_links_stay_within_the_descriptions_folder(api, tmp_path, link, outcome):
    (tmp_path / "api/parts").mkdir(parents=True)
    (tmp_path / "outside.yaml").write_text("Thing: {example: {a: private}}")
    (tmp_path / "api/parts/thing.yaml").write_text(
        "Thing: {$ref: '#/B'}\nB: {example: [from-a-file]}")
    (tmp_path / "api/api.yaml").write_text(f"""
openapi: 3.0.3
loop: {{$ref: "#/loop"}}
paths:
  /things:
    post: {{requestBody: {{content: {{application/json: {{schema: {{$ref: "{link}"}}}}}}}}}}
""".replace("{url}", api.url))
    [entry] = check("--openapi", "api/api.yaml", "--dry-run", "--url", api.url, status=0).values()
    assert outcome in entry["request"] + entry["summary"] and not api.seen


@pytest.mark.parametrize("flags, address", [
    (["--url", "http://127.0.0.1:1"], "http://127.0.0.1:1/v2/things"),
    (["--url", "http://127.0.0.1:1/mock/"], "http://127.0.0.1:1/mock/things"),
    (["--url", "http://127.0.0.1:1", "--base-path", "/"], "http://127.0.0.1:1/things"),
])
def test_only_the_path_of_a_server_is_used(flags, address):
    text = """{"openapi": "3.0.0", "paths": {"/things": {"get": {}}}, "servers": [
        {"url": "https://real.invalid/{version}", "variables": {"version": {"default": "v2"}}}]}"""
    assert planned("--openapi", text, *flags)["GET /things"]["request"] == f"curl {address}"


@pytest.mark.parametrize("text", [
    "curl 'https://a.invalid/pay' \\\n  -H 'content-type: application/json' \\\n"
    "  --data-raw $'{\"to\":\"O\\'Neil \\u00e9\\u0021\"}' --compressed ;\n",
    "\ufeff# Pay\r\n$ curl -sSXPOST a.invalid/pay \\ \r\n"
    " --json \"{\\\"to\\\":\\\"O'Neil é!\\\"}\" | jq\r\n",
    'curl ^"https://a.invalid/pay^" ^\r\n  -H ^"content-type: application/json^" ^\r\n'
    '  --data-raw ^"^{^\\^"to^\\^":^\\^"O\'Neil é^!^\\^"^}^" &\r\n',
], ids=["bash", "typed", "cmd"])
def test_curl_commands_as_browsers_and_people_write_them(text):
    words = shlex.split(planned("--curl", text)["POST /pay"]["request"])
    assert words[-3:] == ["Content-Type: application/json", "--data-raw", '{"to":"O\'Neil é!"}']


@pytest.mark.parametrize("option, text, message", [
    ("--curl", 'curl x/a -H "A: $(touch ran)"', "input:1: variables and substitutions"),
    ("--curl", "curl x/a\n\ntouch ran", 'input:3: expected a command that starts with "curl"'),
    ("--curl", "curl x/a -d @body.json", "files named with @ are not read"),
    ("--curl", "curl 'x/a", "a quote is not closed"),
    ("--curl", "curl x/a --config other", "--config is not supported"),
    ("--curl", "", "no curl command"),
    ("--har", "{}", "not a HAR file"),
    ("--openapi", "name: other", "not Swagger 2.0 or OpenAPI 3"),
    ("--openapi", "openapi: 3.1.0\npaths: {}", "no operations"),
    ("--openapi", "openapi: 3.1.0\npaths: {/a: {get: {}, post: {$ref: '#/b'}}}", "cannot follow"),
    ("--openapi", "openapi: 3.1.0\npaths: [\n", "input:3"),
])
def test_bad_input_is_named(idem, tmp_path, option, text, message):
    (tmp_path / "input").write_text(text)
    assert message in idem("check", "api", option, "input", "--dry-run", status=2).stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("flags, message", [
    (["--skip", "DELTE *"], "matches no operation"),
    (["-H", "no colon"], "'Name: value'"),
    (["-H", "Idempotency-Key: 1"], "--key-header"),
    (["--observe", "POST /x"], "'GET /path'"),
    (["--html", "input"], "would overwrite"),
    (["--copies", "1"], "from 2 to"),
    (["--observe", "GET /notes/{id}"], "no path has a parameter {id}"),
    (["--only", "POST", "--skip", "POST"], "leave no operation"),
    (["--curl", "curl -X POST x/notes"], "takes a file"),
    (["--baseline", "missing"], "--save-baseline"),
])
def test_misuse_is_refused_before_anything_is_sent(api, idem, tmp_path, flags, message):
    (tmp_path / "input").write_text("curl -X POST x/notes")
    done = idem("check", "api", "--url", api.url, "--curl", "input", *flags, status=2)
    assert message in done.stderr and not api.seen


def test_a_remote_target_needs_leave(idem):
    # The file is missing, so nothing could be sent even if the guard were gone.
    done = idem("check", "api", "--url", "http://api.invalid", "--curl", "missing", status=2)
    assert "--allow-remote" in done.stderr


def har_entry(method, url, body=None, kind="application/json", **headers):
    request = {"method": method, "url": url,
               "headers": [{"name": name, "value": value} for name, value in headers.items()]}
    if body:
        request["postData"] = {"mimeType": "application/json", "text": json.dumps(body)}
    return {"request": request, "response": {"content": {"mimeType": kind}}}


def test_a_recorded_session_is_replayed_on_new_resources(api, tmp_path):
    api.collection("notes", {})
    entries = [
        har_entry("GET", "https://app.invalid/app.js", kind="text/javascript"),
        har_entry("POST", "https://ads.invalid/track", {"page": 1}, cookie="ads=third-party"),
        har_entry("DELETE", "https://app.invalid/notes/977", **{":authority": "app.invalid"}),
        har_entry("PUT", "https://app.invalid/notes/977", {"text": "Bread"}, host="app.invalid"),
        *[har_entry("POST", "https://app.invalid/notes", {"text": "Milk"})] * 2,
    ]
    (tmp_path / "session.har").write_text("\ufeff" + json.dumps({"log": {"entries": entries}}))
    assert verdicts(api.check("--har", "session.har", status=1)) == {
        "DELETE /notes/977": "idempotent", "PUT /notes/977": "idempotent", "POST /notes": "unsafe"}
    assert {(each.headers["Host"], each.headers["Cookie"]) for each in api.seen} == {
        (api.url.removeprefix("http://"), None)}


def test_recorded_requests_may_change_what_they_name(api, tmp_path):
    accounts = api.collection("accounts", {}, "read replace delete")
    accounts["acc_42"] = {"id": "acc_42", "balance": 100}
    api.route("PATCH /accounts/{id}")(lambda request, key: (200, accounts[key].update(
        balance=accounts[key]["balance"] + int(request.fields["credit"]))))
    (tmp_path / "requests").write_text("""
        curl -X DELETE localhost/accounts/acc_42
        curl -X PUT localhost/accounts/acc_42 --json '{"balance": 7}'
        curl -X PATCH localhost/accounts/acc_42 -d credit=50""")
    report = api.check("--curl", "requests", status=1)
    assert list(verdicts(report).values()) == ["idempotent", "idempotent", "unsafe"]
    assert "not raced" in report["DELETE /accounts/acc_42"]["notes"][0]


def test_no_output_repeats_a_secret(api, idem, tmp_path):
    echoes = []
    api.route("GET /echoes")(lambda _: (200, echoes))

    def reflect(request):
        return {"padding": "x" * 90, "all": str(request.headers) + request.body.decode(),
                "user": request.headers["X-User"], str(request.query): 1,
                "status": request.headers["X-Custom"], "api_token": "SECRET-issued"}

    api.route("POST /echoes")(lambda request: (200, echoes.append(reflect(request)) or echoes[-1]))
    api.route("POST /refused")(lambda request: (400, dict(reversed(reflect(request).items()))))
    (tmp_path / "requests").write_text("""
        curl 'x/echoes?api_key=SECRET%2Fquery' -u 'me:SECRET-basic' \
            -b 'theme=dark; sid=SECRET-cookie' \
            --json '{"password": "SECRET\\"body", "card": {"cvc": 737}}'
        curl x/refused -F password=SECRET-part -H 'X-Other: SECRET-other'""")
    (tmp_path / "session.har").write_text(json.dumps({"log": {"entries": [
        har_entry("POST", "http://x/echoes", {"a": 1}, authorization="Bearer SECRET-har")]}}))
    arguments = ["check", "api", "--url", api.url, "--curl", "requests", "--har", "session.har",
                 "-H", "X-Custom: SECRET-flag", "--observe-cmd", "true SECRET-command"]
    runs = [idem(*arguments, "--html", "page", "--junit", "junit", "--save-baseline", "known",
                 "--verbose", status=1),
            idem(*arguments, "--json", status=1), idem(*arguments, "--dry-run")]
    assert any("SECRET-har" in str(each.headers) for each in api.seen)
    basic = base64.b64encode(b"me:SECRET-basic").decode()
    for text in [run.stdout + run.stderr for run in runs] + [
            (tmp_path / name).read_text() for name in ("page", "junit", "known")]:
        assert "POST /echoes" in text
        assert not re.findall(f'.*(?:SECRET|{basic[:12]}|cvc.{{1,8}}737).*', text)
    assert len(list(ElementTree.parse("junit").iter("failure"))) == 2


def test_secrets_that_overlap_are_left_out_whole(api):
    api.route("POST /notes")(lambda _: (400, {"error": "acme-prod-TAIL1234 acme-prod-5678END"}))
    entry = api.check("-H", "X-Tenant: acme-prod", "-H", "X-Api-Key: acme-prod-TAIL1234",
                      "-H", "X-Token: prod-5678END", status=3)["POST /notes"]
    assert '"[redacted] [redacted]"' in entry["summary"]
