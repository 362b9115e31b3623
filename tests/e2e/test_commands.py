"""What all commands share: help, mistakes, manuals and completions."""
import re

import pytest

from support.programs import IDEM, run

COMMANDS = re.findall(r"(?m)^  (\w+(?: \w+)?)  ", run(IDEM, "--help").stdout)
WRAPPERS = "run", "lock"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_a_wrong_option_points_to_it(idem, command):
    printed = idem(*command.split(), "--help").stdout
    assert printed.startswith(f"Usage: idem {command} ") and "\nExamples:\n" in printed
    wrong = idem(*command.split(), "--no-such-thing", status=125 if command in WRAPPERS else 2)
    assert f"idem {command} --help" in wrong.stderr and not wrong.stdout


@pytest.mark.parametrize("words, advice", [
    ("prxy", 'did you mean "proxy"'),
    ("keys lsit", 'did you mean "keys list"'),
    ("check", "check pipeline"),
    ("api", 'did you mean "check api"'),
    ("proxy --upstraem x", "did you mean --upstream"),
    ("proxy -upstream x", "did you mean --upstream"),
    ("proxy --upstream", "--upstream URL"),
    ("proxy --upstream --ttl 1h", "--upstream URL"),
    ("proxy --ttl 24", "a number and a unit"),
    ("proxy --ttl 1h --ttl 2h", "given twice"),
    ("proxy --mode watch", "enforce|observe"),
    ("proxy http://127.0.0.1:3000", "takes only options"),
    ("lab --port 8090", "did you mean --listen"),
    ("keys show --key a", "Usage: idem keys show KEY"),
    ("--json keys list", "name the command first"),
    ("keys --store a.db list", "name the command first"),
    ("sample --listen nowhere", "--listen: "),
    ("proxy --check --upstream http://api --store missing/keys.db", "cannot use its folder"),
    ("proxy --check --upstream http://api --max-body 1GiB", "raise --max-buffered"),
    ("proxy --check --upstream http://api --lease 5ms", "at least 100ms"),
])
def test_a_mistake_gets_advice(idem, words, advice):
    assert advice in idem(*words.split(), status=2).stderr


@pytest.mark.parametrize("words, status, advice", [
    (["-k", "a", "--", "echo hi"], 127, "sh -c 'echo hi'"),
    (["-k", "a", "--", "A=1", "true"], 127, "put env before it"),
    (["-k", "a", "--", "job"], 127, "write ./job"),
    (["-k", "a", "--", "./job"], 126, "chmod +x ./job"),
    (["a", "--", "true"], 125, "a key goes after --key"),
    (["-k=a", "--", "true"], 125, "as a word of its own"),
    (["-key=a", "--", "true"], 125, "as a word of its own"),
    (["-qv", "-ka", "--", "true"], 125, "as a word of its own"),
])
def test_a_command_that_is_given_wrongly_gets_advice(idem, tmp_path, words, status, advice):
    (tmp_path / "job").write_text("true")
    assert advice in idem("run", *words, status=status).stderr


def test_a_stray_word_is_shown_without_its_password(idem):
    errors = idem("keys", "list", "postgres://me:hunter2@db/keys", status=2).stderr
    assert "db/keys" in errors and "hunter2" not in errors


def test_man_pages_are_valid_and_cover_every_command(idem, tmp_path):
    idem("manual", "man1")
    for command in COMMANDS:
        page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou",
                   f"man1/idem-{command.replace(' ', '-')}.1")
        assert f"idem {command}" in page.stdout and not page.stderr


@pytest.mark.parametrize("typed, offered", [
    ("pro", "proxy"), ("check p", "pipeline"), ("proxy --drain-d", "--drain-delay"),
    ("load a.csv --mode rep", "replace"), ("run -- ls --st", ""),
])
def test_completions(idem, tmp_path, typed, offered):
    for shell in ("bash", "zsh"):
        (tmp_path / shell).write_text(idem("completions", shell).stdout)
    bash = (f"source ./bash; COMP_WORDS=(idem {typed}); COMP_CWORD={len(typed.split())}; _idem; "
            "echo ${COMPREPLY[*]}")
    assert run("bash", "-c", bash).stdout.strip() == offered
    zsh = (f"words=(idem {typed}); CURRENT=$#words; "
           "compadd() { print -- ${(M)choices:#$words[CURRENT]*} }; source ./zsh")
    assert run("zsh", "-fc", zsh).stdout.strip() == offered


def test_lock_takes_no_wait_as_run_does(idem):
    lock = "lock", "a", "--store", "locks.db", "--wait", "forever"
    idem(*lock, "--", "idem", *lock, "--no-wait", "--", "true", status=75)


def test_libpq_is_loaded_only_when_needed():
    wanted = re.findall(r"\bPQ\w+", run("nm", "--dynamic", "--undefined-only", IDEM).stdout)
    assert not wanted, "add these to src/cli/libpq.c"
    assert "libpq" not in run("ldd", IDEM).stdout
