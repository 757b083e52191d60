#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""No call is lost or mixed with another, whoever else is in the function."""

import os
import subprocess
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check, eq


def test_recursion_deeper_than_the_pool():
    with guest.module_session("fix_recurse", maxactive=3):
        guest.drive("fix_recurse 1 5")
        recurse, = guest.report().functions
    recurse.check_calls(3, missed=2)
    recurse.check_hits(recurse_work=3, recurse_call=3, recurse_after=3)
    recurse.check_balance()


def test_calls_that_straddle_arming_or_a_reset():
    targets = guest.fixtures("fix_parked")
    guest.drive("fix_park 2")
    with guest.session(*targets):
        guest.drive("fix_park 3")
        guest.RESET.write_text("1")
        guest.drive("fix_park 4", "fix_release")
    parked, = guest.report().functions
    parked.check_calls(4)
    parked.check_hits(parked_before=4, parked_wait=4, parked_after=4)
    parked.check_straight()


def read_and_clear():
    return guest.Profile(ktap.tool("report", "--clear", "--format=json").stdout)


def test_clearing_keeps_the_calls_in_flight():
    with guest.session(*guest.fixtures("fix_parked", "fix_spin")):
        guest.drive("fix_spin 5", "fix_park 3")
        first = read_and_clear()
        guest.drive("fix_spin 2", "fix_release")
        second = read_and_clear()
    first.function("fix_spin").check_calls(5)
    first.function("fix_parked").check_calls(0, in_flight=3)
    second.function("fix_spin").check_calls(2)
    second.function("fix_parked").check_calls(3)
    second.function("fix_parked").check_straight()
    check(second["start_ns"] > first["start_ns"], "the second period's start")
    eq(guest.call_counts(), [0, 0], "calls that are left")


def test_clearing_under_load_counts_each_call_once():
    calls, periods = 60000, []
    with guest.session(*guest.fixtures("fix_branches")):
        with subprocess.Popen(guest.command(f"fix_branches {calls}")[1:]) as task:
            while task.poll() is None:
                periods += read_and_clear().functions
        periods += read_and_clear().functions
    ktap.note([period["calls"] for period in periods])
    eq(sum(period["calls"] for period in periods), calls, "calls in all periods")
    for period in periods:
        period.check_balance()
        eq(period.get("unexplained_calls", 0), 0, "calls that were not seen to start")


def test_idle_cpus_at_once_then_interrupts_of_a_busy_task():
    with guest.session(*guest.fixtures("fix_tick")):
        guest.drive("fix_start_ticks 1 1000")
        time.sleep(0.5)
        ticks, _ = guest.drive("fix_stop_ticks")
        idle, = guest.report().functions

        guest.RESET.write_text("1")
        guest.drive("fix_start_ticks 1 100", "fix_tick 2000 100")
        entered = 2000 + guest.drive("fix_stop_ticks")[0]
        busy, = guest.report().functions

    check(ticks >= 2, f"only {ticks} ticks")
    idle.check_calls(ticks)
    idle.check_straight()
    # An interrupt that lands inside a probe's handler cannot be probed.
    eq(busy["calls"] + busy["missed"], entered, "calls and missed calls")
    check(busy["calls"] >= 2000, "a task's call was missed")
    busy.check_straight()


def test_report_and_reset_under_load():
    with guest.session(*guest.fixtures("fix_branches")), \
         guest.calling("fix_branches"):
        for _ in range(50):
            guest.RESET.write_text("1")
            eq(len(guest.call_counts()), 1, "functions in the report")
        guest.wait_until(lambda: guest.call_counts()[0], "a call")
        check(guest.report().functions[0]["calls"] > 0, "no calls under load")
    guest.report().functions[0].check_balance()


def test_arming_dense_statements_under_load():
    targets = guest.fixtures("fix_dense")
    with guest.calling("fix_dense"):
        for optimise in True, False:
            with guest.optimisation(optimise):
                dense, = guest.record("--no-slide", "-d", "0.2",
                                      *targets).functions
            eq(guest.probes(), "", "probes left")
            eq(dense["probes"]["refused"], 0, "probes that were refused")
            check(dense["calls"] > 0, "no calls")
            dense.check_straight()
    # QEMU drops its translation of code just before a store to it, and a CPU
    # that runs the code in between misses the probe. So count lines at rest.
    first, last = guest.tags()["dense_before"], guest.tags()["dense_after"]
    for optimise in True, False:
        with guest.optimisation(optimise):
            dense, = guest.record("--no-slide", *targets,
                                  *guest.command("fix_dense 10")).functions
        eq(dense.hits(), dict.fromkeys(range(first, last + 2), 10), "hits")
        dense.check_straight()


def test_task_exits_inside_the_function():
    """Such a call ends at the task's last switch, which its parent may outrun."""
    with guest.session("--comm", "true", "kernel:do_group_exit"):
        ktap.run("sh", "-c", "/bin/true; /bin/true; /bin/true; :")
        guest.wait_until(lambda: guest.call_counts() == [3], "three calls", seconds=10)
    exiting, = guest.report().functions
    exiting.check_calls(3, unwound=3, filtered=exiting["filtered"])
    exiting.check_balance()


def test_target_module_is_unloaded():
    with guest.session(*guest.fixtures("fix_spin")):
        guest.drive("fix_spin 10")
        guest.unload("lt_fixture")
        ktap.contains(guest.REPORT.read_text(), "unloaded", "the report")
        # Its successor is other code, even if at the same address.
        guest.load("lt_fixture")
        guest.drive("fix_spin 5")
        profile = guest.report()
    profile.function("fix_spin").check_calls(10)
    ktap.contains(profile.text(), "unloaded", "the tool's report")


guest.main()
