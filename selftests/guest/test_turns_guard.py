#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The overload guard takes the probes out of code that a CPU keeps running."""

import os
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check, eq


def test_overload_guard_disarms_and_keeps_the_results():
    ktap.tool("start", "--max-overhead", "5", *guest.fixtures("fix_dense"))
    with guest.calling("fix_dense") as pid:
        os.sched_setaffinity(pid, {1})
        guest.wait_until(lambda: not guest.probes(), "disarming")
    profile = guest.report()
    overload = profile["overload"]
    eq((overload["cpu"], overload["limit_percent"]), (1, 5), "the overload")
    check(overload["percent"] >= 5 and overload["after_ns"] >= 4.9e9,
          f"the guard had no cause: {overload}")
    check(profile.functions[0]["calls"] > 0, "the results were lost")
    profile.functions[0].check_balance()
    for remedy in "--sparse", "--lines":
        ktap.contains(profile.text(), remedy, "the report")


def test_guard_stops_a_loop_of_tiny_reads():
    """With the default limit. The reads take several times as long as without."""
    with subprocess.Popen(["taskset", "-c", "1", "dd", "if=/dev/zero", "of=/dev/null",
                           "bs=1"]) as reader:
        try:
            profile = guest.Profile(ktap.tool(
                "record", "--format=json", "-d", 30, "kernel:vfs_read").stdout)
        finally:
            reader.kill()
    eq(profile.get("overload", {}).get("cpu"), 1, "the overloaded CPU")
    function, = profile.functions
    if not guest.BPF:
        check(function["overhead_ns"] >= function["taken_off_ns"], "the cost")


guest.main()
