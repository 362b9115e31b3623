"""The config file, the variables and the flags of `idem proxy`, and the pages about them."""
import json
import re
from pathlib import Path

import pytest
import yaml

from support.programs import ROOT, run

TOP = "upstream: http://127.0.0.1:3000\n"
ROUTE = TOP + "routes:\n  - match: POST /pay\n    "
PROBE = ROUTE + "probe: {json: /status, done: yes, "


@pytest.fixture
def check(idem):
    def run_check(text, *flags, **options):
        Path("idem.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return idem("proxy", "--config", "idem.yaml", "--check", *flags, **options)
    return run_check


@pytest.mark.parametrize("text, message", [
    (TOP + "drain_dely: 1s", '2: unknown key "drain_dely"; did you mean drain_delay?'),
    (TOP + "ttl: soon", '2: ttl: "soon"'),
    (TOP + "ttl:", "2: ttl: the value is missing"),
    (TOP + "max_body: 1\nmax-body: 2", "3: max-body: already set on line 2"),
    (TOP + "listen: nowhere:at:all", "2: listen: "),
    (TOP + "tls_cert: a.pem", "2: tls_cert: needs its private key"),
    (TOP + "cors_origins: [https://a.example/page]", "is not an origin"),
    (TOP + "caller: jwt:sub", "2: caller: tokens must be verified"),
    (TOP + "jwt: {secret_env: SHORT}", "2: jwt: the secret is too short"),
    (TOP + "jwt: {key_file: idem.yaml}", "2: key_file: idem.yaml: found no PEM public key"),
    (TOP + "routes: {match: /a}", "2: routes: must be a list"),
    (TOP + "routes: [{key: request}]", "2: a route needs a match"),
    (TOP + "routes: [{match: PSOT /a}]", '"PSOT" is not a method'),
    (TOP + "routes: [{match: '/a?b=1'}]", "with no query"),
    ("upstream: http://127.0.0.1:3000/api", "1: upstream: requests keep their own path"),
    ("upstream: http://me:hunter2@127.0.0.1", "1: upstream: "),
    (ROUTE + "requires_key: true", '4: unknown key "requires_key"; did you mean require_key?'),
    (ROUTE + "key: json:url", "4: key: \"json:url\" needs a JSON Pointer"),
    (ROUTE + "key: {json: /url}", "is it json:/url, with no space?"),
    (ROUTE + "key: request\n    client_key: header:Id", "5: client_key: a route takes only one"),
    (ROUTE + "ignore_fields: [sent_at]", "4: ignore_fields: \"sent_at\" is not a JSON Pointer"),
    (ROUTE + "record: [header:Authorization]", "is a credential"),
    (ROUTE + "record: [json:/user/password]", "is a credential"),
    (ROUTE + "key: header:X-Auth-Token", "4: key: header:X-Auth-Token is a credential"),
    (ROUTE + "former_caller: none", "4: former_caller: is needed only beside key"),
    (ROUTE + "max_response: 1GiB", "4: max_response: may be 256MiB at most"),
    (TOP + "max_response: 2GiB", "2: max_response: may be 256MiB at most"),
    (ROUTE + "max_body: 1GiB", "4: max_body: such a body would never fit"),
    (TOP + "store: mysql://me:hunter2@db/keys", "2: store: "),
    ("upstream: http://localhost:8080", "1: upstream: that is where idem itself listens"),
    (ROUTE + "free_on: [2xx]", "4: free_on: a 2xx cannot free the key"),
    (ROUTE + "webhook: github", "4: webhook: needs secret_env"),
    (ROUTE + "webhook: github\n    secret_env: UNSET", "5: secret_env: the variable UNSET"),
    (ROUTE + "webhook: github\n    secret_env: hunter2", "not the secret"),
    (ROUTE + "expect: {json: /status}", "4: expect: needs one_of"),
    (PROBE + "get: /status}", "must name the work"),
    (PROBE + "get: '/{key}', not_done: [yes]}", "under both done and not_done"),
    (PROBE + "get: '/{json:/at/0}'}\n    ignore_fields: /at", "can differ between"),
], ids=lambda value: value[-24:])
def test_a_mistake_is_named_with_its_line(check, text, message):
    errors = check(text, status=2, env={"SHORT": "hunter2"}).stderr
    assert re.match(r"idem: idem.yaml:\d+: ", errors) and message in errors
    assert "hunter2" not in errors


def test_weak_and_private_keys_are_refused(check):
    run("openssl", "genrsa", "-out", "private.pem", "1024")
    run("openssl", "pkey", "-in", "private.pem", "-pubout", "-out", "weak.pem")
    assert "2048 bits" in check(TOP + "jwt: {key_file: weak.pem}", status=2).stderr
    assert "a private key" in check(TOP + "jwt: {key_file: private.pem}", status=2).stderr


def test_a_limit_that_nobody_chose_gives_way(check):
    assert not check(TOP + "timeout: 1h").stderr
    assert not check(TOP + "deadline: 5s\nmax_buffered: 1MiB").stderr
    assert not check(ROUTE + "deadline: 5s\ntimeout: 2m").stderr


@pytest.mark.parametrize("start", [TOP, ROUTE])
def test_a_timeout_that_only_requests_without_a_key_can_use_gets_a_warning(check, start):
    assert "ends at the deadline of 1m" in check(start + "timeout: 2m\ndeadline: 1m").stderr


def test_a_hidden_route_gets_a_warning(check):
    errors = check(TOP + "routes:\n- match: /v1/*\n- match: POST /v1/{id}/pay").stderr
    assert "idem.yaml:4: this route never applies" in errors


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read(check, encoding):
    text = (ROUTE + "require_key: true\n").replace("\n", "\r\n")
    assert "with 1 route." in check(text.encode(encoding)).stdout


def test_flags_beat_variables_and_both_beat_the_file(gateway):
    proxy = gateway("--max-body", "30", env={"IDEM_MAX_BODY": "20", "IDEM_CALLER": "none"},
                    config="max_body: 10\ncaller: credentials\naccess_log: true")
    assert proxy.post("k", "x" * 31).status == 413
    assert proxy.post("k", "x" * 30).status == 201
    assert proxy.post("k", "x" * 30, headers={"Authorization": "other"}).replayed
    proxy.process.wait_for("outcome=replayed")


def test_paths_start_from_the_files_folder(spawn, upstream):
    Path("etc").mkdir()
    Path("etc/idem.yaml").write_text(f"upstream: {upstream.url}\nlisten: 0\nstore: keys.db")
    assert spawn("idem", "proxy", "--config", "etc/idem.yaml").url
    assert Path("etc/keys.db").exists() and not Path("keys.db").exists()


def test_the_page_of_options_equals_the_table(idem):
    page = (ROOT / "docs/options.md").read_text()
    rows = re.findall(r"^\| `(--.+?)` \| `?(.*?)`? ?\| (.+) \|$", page.replace("\\|", "/"), re.M)
    written = " ".join(f"{flag} {meaning}" + (f" (default: {default})" if default else "")
                       for flag, default, meaning in rows)
    shown = idem("proxy", "--help").stdout.replace("|", "/")
    assert written == " ".join(shown.split("Options:")[1].split("Examples:")[0].split())


def test_the_examples_are_valid(check):
    Path("jwks.json").write_text('{"keys": [{"kty": "oct", "k": "%s"}]}' % ("A" * 43))
    pages = "".join((ROOT / "docs" / name).read_text()
                    for name in ("routes.md", "options.md", "deploying.md"))
    examples = re.findall(r"```yaml\n(.*?)```", pages, re.S)
    assert len(examples) > 5
    for example in examples:
        done = check(example, "--upstream", "http://127.0.0.1:3000",
                     env={"GITHUB_WEBHOOK_SECRET": "secret"})
        assert not done.stderr


def test_the_sidecar_example_gives_valid_options(idem):
    deployment, _ = yaml.safe_load_all((ROOT / "packaging/kubernetes.yaml").read_text())
    pod = deployment["spec"]["template"]["spec"]
    assert "is valid" in idem(*pod["containers"][0]["args"], "--check").stdout


def test_the_container_demands_a_store():
    line = re.search(r"^ENTRYPOINT (.*)", (ROOT / "packaging/Dockerfile").read_text(), re.M)[1]
    words = [*json.loads(line), "proxy", "--check", "--upstream", "http://127.0.0.1:3000"]
    refused = run(*words, status=None)
    assert refused.returncode and "outlives the container" in refused.stderr
    assert "is valid" in run(*words, "--store", "keys.db").stdout
    assert "is valid" in run(*words, env={"IDEM_STORE": "keys.db"}).stdout
