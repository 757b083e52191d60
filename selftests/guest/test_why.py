#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Hangs, drilling down, and servers that have no debug information."""

import contextlib
import os
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check, eq


@contextlib.contextmanager
def covered(path, *source):
    ktap.run("mount", *source, path)
    try:
        yield
    finally:
        ktap.run("umount", path)


def test_oldest_calls_in_flight():
    with guest.session(*guest.fixtures("fix_parked")):
        began_ns = time.monotonic_ns()
        guest.drive("fix_park 12")
        time.sleep(0.3)
        profile = guest.report()
        most_ns = time.monotonic_ns() - began_ns
    parked, = profile.functions
    parked.check_calls(0, in_flight=12)
    eq([call["comm"] for call in parked["oldest"]],
       [f"parked/{number}" for number in range(10)], "the oldest calls")
    for call in parked["oldest"]:
        eq(call["id"], parked.row("parked_wait")["id"], "the line that hangs")
        check(0.28e9 <= call["line_ns"] <= call["age_ns"] <= most_ns * 1.05,
              f"{call} is not between 0.3 s and {most_ns} ns old")
    ktap.contains(profile.text(), "parked/0", "the text report")


def test_drill_through_a_pointer_into_the_kernel():
    target, = guest.fixtures("fix_drill")
    with guest.calling("fix_drill", 20):
        profile = guest.record("--drill", "2", target)
    path = [profile.functions[step["function"]] for step in profile["drill"]]
    eq([(entry["object"], entry["name"]) for entry in path],
       [("lt_fixture", "fix_drill"), ("lt_fixture", "fix_drill_leaf"),
        ("kernel", "msleep")], "the path")
    eq([step["id"] for step in profile["drill"][:2]],
       [path[0].row("drill_indirect")["id"], path[1].row("leaf_sleep")["id"]],
       "the lines on the path")
    blamed = path[2]["lines"][profile["drill"][2]["id"]]
    check(any("schedule_timeout" in name for name in blamed["callees"]),
          f"{blamed} is not the line that sleeps")


def test_module_without_debug_information():
    target, = guest.fixtures("fix_cold")
    module = guest.MODULES / "lt_fixture.ko"
    stripped = ktap.scratch() / module.name
    ktap.run("strip", "--strip-debug", "-o", stripped, module)
    with covered(module, "--bind", stripped):
        profile = guest.record(target, *guest.command("fix_cold 100"))
    cold, = profile.functions
    cold.check_calls(100)
    cold.check_balance()
    check(not any("line" in row for row in cold["lines"]), "a row has a line")
    eq(sorted((row["callees"], row["hits"]) for row in cold["lines"]
              if row.get("callees")),
       [(["fix_delay"], 10), (["fix_rare"], 10), (["fix_step"], 100),
        (["fix_step"], 100)], "the call sites and their hits")
    check(cold.row_calling("fix_delay")["min_ns"] >= 50000, "fix_delay's time")
    ktap.contains(profile.text(), "debug information", "the text report")


def test_kernel_without_debug_information():
    guest.need_probes_after_returns()
    package = f"linux-image-{os.uname().release}-dbg"
    with covered("/usr/lib/debug", "-t", "tmpfs", "empty"):
        with guest.session("-p", os.getpid(), f"kernel:{guest.unlinkat()}"):
            guest.unlink_missing_files(20)
        profile = guest.report()
        guest.refused("plan", "kernel:may_lookup", words=[package])
    unlinkat, = profile.functions
    unlinkat.check_calls(20, filtered=unlinkat["filtered"])
    unlinkat.check_balance()
    eq(unlinkat.row_calling("mnt_want_write")["hits"], 20, "mnt_want_write")
    ktap.contains(profile.text(), package, "the text report")


guest.main()
