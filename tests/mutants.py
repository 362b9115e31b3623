"""Breaks the code on purpose, one fault at a time, and requires each named harness to notice.

It works on a copy of the tree. Usage: mutants.py [WORD], to run those whose name has the word.
"""
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SIMULATION = "tests/simulation -k records"
FENCES = "tests/simulation -k fences"
TORTURE = "tests/torture -k file"
GATEWAY = "tests/e2e/test_gateway_keys.py -k file"
POWER = "tests/e2e/test_power_loss.py"

# The fault, the file, the text, what it becomes, and the harnesses that must fail.
MUTANTS = [
    ("skip the store's fsync", "store/file_log.c", "log->pMethods->xSync(log, flags)", "code",
     [POWER]),
    ("free the key on a reset", "gateway/sending.c", "call->sent ? ENDING_ABANDON",
     "false ? ENDING_ABANDON", [GATEWAY, TORTURE]),
    ("drop the owner check", "core/claim.c", " || claim->record.owner != claim->owner", "",
     [SIMULATION]),
    ("let running records expire", "core/record.c", "if (!is_settled(record) && !terms->window)",
     "if (false)", [SIMULATION, GATEWAY]),
    ("trust a probe's no before the deadline", "core/claim.c", "!claim_is_past_deadline(claim)",
     "false", [SIMULATION]),
    ("let a release forget earlier attempts", "core/claim.c",
     "    if (claim->earlier.attempt)\n", "    if (false)\n", [SIMULATION]),
    ("retry without marking suspect", "core/claim.c", "earlier->state == RECORD_UNKNOWN", "false",
     [SIMULATION]),
    ("ignore changed credentials", "core/claim.c", "!independent && !differs",
     "!independent && !differs && false", [SIMULATION]),
    ("retry every unknown outcome", "gateway/attempt.c", "on_unknown != ON_UNKNOWN_RETRY",
     "on_unknown == ON_UNKNOWN_RETRY", [GATEWAY, TORTURE]),
    ("forward when the store fails", "gateway/attempt.c",
     "attempt->granted = verdict == CLAIM_GRANTED;",
     "attempt->granted = verdict == CLAIM_GRANTED || verdict == CLAIM_STORE_FAILED;",
     ["tests/e2e/test_gateway_store.py", TORTURE]),
    ("reply before the result is durable", "gateway/attempt.c",
     "attempt->owes_response = attempt->granted &&", "attempt->owes_response = false &&",
     [TORTURE]),
    ("grant a fence that no majority has stored", "lock/redlock.c",
     "answer = hold_ballot(&ballot, STEP_FENCE", "hold_ballot(&ballot, STEP_FENCE", [FENCES]),
    ("allow nothing for clock drift", "lock/lock.c", "lease->duration / 100 + 2", "0", [FENCES]),
]


def passes(tree, harness):
    words = [sys.executable, "-m", "pytest", "-qx", *harness.split()]
    status = subprocess.run(words, cwd=tree, capture_output=True,
                            env={**os.environ, "IDEM_BUILD": "build"}).returncode
    assert status in (0, 1), f"{harness} did not run"
    return status == 0


def build(tree):
    subprocess.run(["cmake", "--build", tree / "build"], check=True, stdout=subprocess.DEVNULL)


def count_survivors(tree, mutants):
    build(tree)
    for harness in {harness for *_, harnesses in mutants for harness in harnesses}:
        assert passes(tree, harness), f"{harness} fails without any fault"

    survivors = 0
    for name, file, text, mutated, harnesses in mutants:
        path = tree / "src" / file
        sound = path.read_text()
        assert sound.count(text) == 1, f"{file} has changed; update the mutant '{name}'"
        path.write_text(sound.replace(text, mutated))
        build(tree)
        for harness in harnesses:
            survived = passes(tree, harness)
            survivors += survived
            print(f"{'MISSED' if survived else 'noticed'}: {name}, by {harness}", flush=True)
        path.write_text(sound)
    return survivors


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / "idem"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns("build", "node_modules", ".git"))
        (copy / "node_modules").symlink_to(ROOT / "node_modules")
        subprocess.run(["cmake", "-S", copy, "-B", copy / "build", "-G", "Ninja",
                        "-DIDEM_TESTS=ON"], check=True, stdout=subprocess.DEVNULL)
        word = "".join(sys.argv[1:2])
        sys.exit(count_survivors(copy, [each for each in MUTANTS if word in each[0]]) > 0)
