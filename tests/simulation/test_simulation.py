"""A few thousand seeds of the simulation. `make simulate` runs a million."""
import json

from support.programs import run


def test_records_keep_the_promise_in_every_schedule(build):
    seen = json.loads(run(build / "simulate_records", 0, 5000).stdout)
    assert all(seen.values()), f"the schedules never reached part of the rules: {seen}"


def test_fences_rise_and_holders_exclude_each_other_in_every_schedule(build):
    seen = json.loads(run(build / "simulate_locks", 0, 600).stdout)
    assert all(seen.values()), f"the schedules never reached part of the rules: {seen}"
