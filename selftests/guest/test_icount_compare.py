#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""diff and merge on real measurements, with a reset between the runs."""

import json
import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap

RUNS = 5
CALLS = 20


@guest.once
def folders():
    """Two sets of equal runs, and one in which a line sleeps 8 % longer."""
    made = [ktap.scratch() for _ in range(3)]
    with guest.session(*guest.fixtures("fix_sleep")):
        for run in range(RUNS):
            for folder, us in zip(made, (5000, 5000, 5400)):
                ktap.tool("reset")
                guest.drive(f"fix_sleep {CALLS} {us}")
                ktap.tool("report", "-o", folder / f"{run}.json")
    return made


def changes(a, b):
    text = ktap.tool("diff", "--format=json", a, b).stdout
    function, = json.loads(text)["changes"]
    return [line for line in function["lines"] if line["verdict"] != "noise"]


def test_a_planted_regression_is_found_on_its_line():
    before, _, slower = folders()
    found = changes(before, slower)
    ktap.eq([line["b_line"] for line in found], [guest.tags()["sleep_nap"]])
    ktap.near(found[0]["b_ns"] - found[0]["a_ns"], 400000, percent=10)
    ktap.tool("diff", "--fail-above=5", before, slower, status=1)


def test_equal_runs_show_no_change():
    ktap.eq(changes(*folders()[:2]), [])


def test_merged_runs_balance():
    merged = guest.Profile(ktap.tool("merge", "-o", "-", *folders()).stdout)
    function = merged.function("fix_sleep")
    function.check_calls(3 * RUNS * CALLS)
    function.check_straight()
    ktap.eq(len(function["slowest"]), 10, "slowest calls")


guest.main()
