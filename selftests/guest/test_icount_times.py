#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Known times, in a guest whose clock does not depend on the host's load."""

import os
import re
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check, eq, near

TARGETS = ("fix_spin", "fix_sleep", "fix_contend", "fix_cold", "fix_header",
           "fix_folded", "fix_recurse", "fix_interrupted", "fix_bimodal",
           "fix_ramp", "fix_outer", "fix_middle", "fix_inner", "fix_inlined")
WORK = ("fix_spin 10", "fix_sleep 10 3000", "fix_contend 10 10000",
        "fix_cold 100", "fix_header 10", "fix_folded 10", "fix_recurse 1 5",
        "fix_interrupted 10", "fix_bimodal 100", "fix_ramp 20", "fix_outer 10",
        "fix_inner 5", "fix_host_once 10", "fix_host_twice 10")


@guest.once
def measure(module="lt_fixture"):
    if module == "lt_clang":
        guest.need_untraced_functions()
    with guest.session(*guest.fixtures(*TARGETS, module=module)):
        # On the only CPU, the last session's RCU callbacks or any other task
        # would add to the times.
        time.sleep(2)
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
        for request in WORK:
            if "fix_contend" not in request:
                guest.drive(request, module=module)
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        guest.drive(*(r for r in WORK if "fix_contend" in r), module=module)
    return guest.report()


def function(name):
    return measure().function(name)


def near_us(ns, us, what, percent=guest.TIME_PERCENT):
    """A debug kernel's tick may add to a time, but never takes from it."""
    got = ns / 1000
    near(got, us, percent=percent, slack=guest.TICK_US if got > us else 0,
         what=f"{what} in microseconds")


def check_known_times(profile):
    profile.function("fix_spin").check_times(spin_100=100, spin_300=300,
                                             spin_50=50)
    profile.function("fix_cold").check_times(cold_delay=100)
    profile.function("fix_folded").check_times(folded_call=100)
    profile.function("fix_header").check_times(
        header_before=50, header_helper=200, header_after=30)
    profile.function("fix_interrupted").check_times(
        interrupted_outer=1000, interrupted_inner=100)
    profile.function("fix_inlined").check_times(copies_first=100,
                                                copies_last=200)


def test_known_times():
    check_known_times(measure())
    near_us(function("fix_spin")["total_ns"], 4500, "ten calls of fix_spin")
    near_us(function("fix_folded")["total_ns"], 1000, "ten of fix_folded")


def test_known_times_with_clang():
    check_known_times(measure("lt_clang"))


def test_recursive_line_includes_its_callee():
    recurse = function("fix_recurse")
    call = recurse.row("recurse_call")
    near_us(call["max_ns"], 200, "the outermost recursive call")
    near_us(call["min_ns"], 50, "the innermost")
    near_us(recurse["total_ns"], 250 + 200 + 150 + 100 + 50, "total")
    near_us(recurse["recursive_ns"], 200 + 150 + 100 + 50, "recursive time")
    near_us(recurse["self_ns"], 250, "self time")


def test_work_or_sleep():
    sleep = function("fix_sleep")
    sleep.check_times(sleep_work=200, sleep_nap=3000)
    work, nap = sleep.row("sleep_work"), sleep.row("sleep_nap")
    eq((work["sleep_ns"], work["runq_ns"]), (0, 0), "waits of a busy line")
    near_us(nap["sleep_ns"], 30000, "sleep")
    check(nap["runq_ns"] < nap["total_ns"] / 20, f"waited for an idle CPU: {nap}")


def test_waiting_for_a_cpu():
    wait = function("fix_contend").row("contend_wait")
    near_us(wait["runq_ns"], 100000, "waiting for the CPU")
    eq(wait["sleep_ns"], 0, "sleep of a task that stayed runnable")


def test_line_with_two_modes():
    bimodal = function("fix_bimodal")
    for times in bimodal.row("bimodal"), bimodal:
        near_us(times["p50_ns"], 100, "p50", percent=12)
        near_us(times["p99_ns"], 2000, "p99", percent=12)
        near_us(times["min_ns"], 100, "minimum")
        near_us(times["max_ns"], 2000, "maximum")
    drawn = measure().text("--histograms")
    for count in 90, 10:
        check(re.search(rf"\b{count}\b", drawn[drawn.index("fix_bimodal"):]),
              f"no mode of {count} hits in:\n{drawn}")


def test_slowest_calls():
    ramp = function("fix_ramp")
    eq(len(ramp["slowest"]), 10, "slowest calls")
    comm = open("/proc/self/comm").read().strip()
    for call, us in zip(ramp["slowest"], range(2000, 1000, -100)):
        near_us(call["total_ns"], us, "a slow call", percent=2)
        lines = {line["id"]: line["total_ns"] for line in call["lines"]}
        # A tick is over 5 % of so short a line, and the call tells if it had one.
        first_ns = lines[ramp.row("ramp_fixed")["id"]]
        near_us(first_ns - min(max(first_ns - 40000, 0), call["irq_ns"]), 40,
                "its first line")
        near_us(lines[ramp.row("ramp_varied")["id"]], us - 40, "its second")
        eq((call["pid"], call["comm"], call["cpu"]), (os.getpid(), comm, 0),
           "its task")
        check(measure()["start_ns"] <= call["start_ns"] <= time.time_ns(),
              f"its time of day is outside the session: {call}")
        check("fixture_write" in call["stack"][0] + call["stack"][1] and
              any("vfs_write" in frame for frame in call["stack"]),
              f"its callers are {call['stack']}")


def test_call_tree():
    roots = {node["name"]: node for node in measure()["tree"]}
    node = roots["fix_outer"]
    for name, total, own in (("fix_outer", 700, 100), ("fix_middle", 600, 200),
                             ("fix_inner", 400, 400)):
        eq((node["name"], node["calls"]), (name, 10), "node")
        near_us(node["total_ns"] / 10, total, f"total of {name}")
        near_us(node["self_ns"] / 10, own, f"self time of {name}")
        node = (node.get("children") or [None])[0]
    eq(roots["fix_inner"]["calls"], 5, "calls of fix_inner from elsewhere")


def test_inlined_target():
    for module in "lt_fixture", "lt_clang":
        inlined = measure(module).function("fix_inlined")
        inlined.check_calls(30)
        inlined.check_hits(copies_first=30, copies_odd=15, copies_last=30)
        inlined.check_balance()
        near_us(inlined["total_ns"] / 30, 300, f"a call in {module}")


def test_slower_than_with_long_loops():
    loop, = guest.record("--slower-than", "25 ms", *guest.fixtures("fix_loop"),
                         *guest.command("fix_loop 20 1500")).functions
    loop.check_calls(2, filtered=18)
    loop.check_hits(loop_first=3000, loop_second=3000, loop_end=2)
    loop.check_balance()
    loop.check_times(loop_end=50000)


def test_time_above_32_bits():
    sleep, = guest.record(*guest.fixtures("fix_sleep"),
                          *guest.command("fix_sleep 2 5000000")).functions
    nap, slowest = sleep.row("sleep_nap"), sleep["slowest"][0]
    for times in sleep, nap:
        for key, us in ("total", 10e6), ("sleep", 10e6), ("min", 5e6), ("p50", 5e6):
            near_us(times[f"{key}_ns"], us, key, percent=1)
    near_us(slowest["sleep_ns"], 5e6, "the slowest call's sleep", percent=1)
    near_us(max(line["total_ns"] for line in slowest["lines"]), 5e6, "its line",
            percent=1)


def test_same_flow_without_kaslr():
    if not os.path.exists("/out/flow"):
        ktap.skip("test_counts.py has not run in a guest with KASLR")
    ktap.contains(open("/proc/cmdline").read(), "nokaslr", "the command line")
    eq(guest.unlink_flow(), open("/out/flow").read(), "hits and edges")


guest.main()
