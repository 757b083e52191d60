#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Others that use or change a measured function, and hits that match no call."""

import contextlib
import errno
import os
import pathlib
import re
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check, contains, eq, lacks


def test_bpf_fexit_before_and_during_a_session():
    def session(wanted):
        return (guest.session("--comm", "sleep", "kernel:do_nanosleep") if wanted else
                contextlib.nullcontext())

    def sleeps():
        """BPF cannot reset a session, so there each has its own."""
        with session(guest.BPF):
            if not guest.BPF:
                ktap.tool("reset")
            for _ in range(3):
                ktap.run("sleep", "0.05")
        function, = guest.report().functions
        function.check_calls(3, filtered=function["filtered"])
        function.check_balance()
        return function

    with contextlib.ExitStack() as first:
        first.enter_context(guest.fexit("do_nanosleep"))
        with session(not guest.BPF):
            before = sleeps()
            first.close()
            alone = sleeps()
            with guest.fexit("do_nanosleep"):
                during = sleeps()
    for function in before, during:
        eq(function.hits(), alone.hits(), "hits")
        hottest = max(function["lines"], key=lambda row: row.get("total_ns", 0))
        contains(hottest["callees"], "schedule", "the hottest line's callees")
        # A copy has no return probe for the trampoline to get in the way of.
        if not guest.COPY:
            contains(" ".join(function["warnings"]), "3 calls ran through a trampoline")
        check(function["slowest"][0]["stack"][0].startswith(
            alone["slowest"][0]["stack"][0]), f"the caller is lost: {function['slowest'][0]}")


def test_live_patch_during_a_session():
    plan = ktap.scratch() / "plan"
    plan.write_text(ktap.tool("plan", *guest.fixtures("fix_patched")).stdout)
    with contextlib.ExitStack() as patch:
        with guest.session(*guest.fixtures("fix_patched", "fix_spin")):
            guest.drive("fix_patched 5", "fix_spin 2")
            patch.enter_context(guest.live_patch())
            time.sleep(guest.NOTICE_S)
            eq(guest.drive("fix_spin 2", "fix_patched 7")[0], 36, "the result")
        patched, spin = guest.report().functions
        if not guest.BPF:
            contains(guest.REPORT.read_text(), "live patch lt_patch")
        # A copy's hook has made way for the patch, so nothing counts the later calls.
        patched.check_calls(5, missed=0 if guest.COPY else 7)
        patched.check_straight()
        warning, = patched["warnings"]
        contains(warning, "live patch lt_patch")
        spin.check_calls(4)
        guest.refused("start", "--plan", plan, words=["live patch lt_patch"])
        # The plan is now for a namesake of the patched function.
        plan.write_text(plan.read_text().replace("position=1", "position=2"))
        guest.record("--plan", plan, "--", "true").functions[0].check_calls(0)


@contextlib.contextmanager
def switched_off(path):
    try:
        pathlib.Path(path).write_text("0")
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
        ktap.skip(f"this kernel does not let {path} be 0")
    try:
        yield
        time.sleep(guest.NOTICE_S)
    finally:
        pathlib.Path(path).write_text("1")


def test_ftrace_is_switched_off_for_a_while():
    guest.need_kprobes("switching ftrace off in a session")
    with guest.session(*guest.fixtures("fix_spin")):
        guest.drive("fix_spin 5")
        with switched_off("/proc/sys/kernel/ftrace_enabled"):
            guest.drive("fix_spin 20")
    profile = guest.report()
    spin, = profile.functions
    contains(profile["warnings"][0], "kernel.ftrace_enabled was 0")
    if not guest.BPF:
        contains(guest.REPORT.read_text(), "ftrace_enabled")
    # The safety net needs no knowledge of the switch.
    eq(spin["calls"], 5, "calls")
    check(spin["unmatched_hits"] >= 20, f"{spin['unmatched_hits']} unmatched hits")
    check(10 <= spin["unexplained_calls"] <= 20, f"{spin['unexplained_calls']} calls")
    contains(profile.text(), "cannot be trusted")
    lacks(profile.text(), "Hottest")
    lacks(profile.text("--format=html").partition("</style>")[2], ' hottest"')


def test_kprobes_are_switched_off_for_a_while():
    with guest.session(*guest.fixtures("fix_spin")):
        with switched_off("/sys/kernel/debug/kprobes/enabled"):
            guest.drive("fix_spin 5")
        if guest.COPY:
            guest.report().functions[0].check_calls(5)
            return
        warning, = guest.report()["warnings"]
        contains(warning, "kprobes/enabled")
        contains(guest.REPORT.read_text(), "kprobes/enabled")
        ktap.tool("reset")
    eq(guest.report().get("warnings", []), [], "warnings after a reset")


@contextlib.contextmanager
def long_loop():
    """Keep another task inside one call of fix_endless."""
    with guest.calling("fix_endless") as pid:
        # It sleeps in write(). Reading its stack could make the kernel warn.
        guest.wait_until(lambda: pathlib.Path(f"/proc/{pid}/syscall").read_text()
                         .startswith("1 "), "the loop", pause=0.01)
        yield


def test_earlier_and_filtered_calls_explain_their_hits():
    targets = guest.fixtures("fix_parked", "fix_endless", "fix_loop", "fix_recurse")
    guest.drive("fix_park 20")
    with long_loop(), \
         guest.session("-p", os.getpid(), *targets):
        guest.drive("fix_release", "fix_loop 2 3")
        ktap.run(*guest.command("fix_recurse 10 5", "fix_loop 10 50")[1:])
    profile = guest.report()
    for function in profile.functions:
        if guest.COPY:
            eq(function["unmatched_hits"], 0, "hits of calls that run the original")
        else:
            check(function["unmatched_hits"] >= 20, f"no stray hits in {function}")
        eq(function.get("unexplained_calls", 0), 0, function["name"])
    contains(profile.text(), "Hottest")


def test_filtered_tasks_sleep_between_a_handoff_and_its_part():
    """fix_step plays the part; its first call in each task is a new one."""
    tasks = 200
    parked, step = (ktap.tool("plan", "--no-slide", *options).stdout for options in (
        guest.fixtures("fix_parked"), ["--lines", "none", *guest.fixtures("fix_step")]))
    row = re.search(rf"row id=(\d+) line={guest.tags()['parked_wait']}\b", parked)[1]
    parked = re.sub(rf"^(site id=\d+ .*row={row}\b)", r"\1 does=handoff", parked,
                    flags=re.M)
    code = re.search(r"^code id=0(.*)", step, re.M)[1]
    entry = re.search(r"^at code=0(.*)", step, re.M)[1]
    plan = ktap.scratch() / "plan"
    plan.write_text(f"{parked[:parked.rindex('end')]}code id=1{code}\n"
                    f"site id={parked.count('site id=')} does=entry,part\n"
                    f"at code=1{entry}\nend\n")
    with guest.session("--comm", "nobody", "--plan", plan):
        guest.drive(f"fix_park {tasks}", "fix_release")
    guest.report().functions[0].check_calls(0, filtered=2 * tasks)


def test_stop_during_a_long_loop():
    with guest.session(*guest.fixtures("fix_endless")):
        with long_loop():
            guest.wait_until(lambda: "long calls" in guest.REPORT.read_text(),
                             "a warning of the long call", seconds=20)
            ktap.tool("stop")
            first, second = guest.report(), guest.report()
    loop, = first.functions
    loop.check_calls(0, in_flight=1)
    check(loop.row("endless_nap")["hits"], "the long call is not in the rows")
    contains(" ".join(loop["warnings"]), "1 long call had not returned")
    check(loop["oldest"][0].get("line_ns"), "its line is from after the stop")
    eq(second.functions, first.functions, "the results of a stopped session")


def test_targets_of_a_pointer_are_filtered_and_none_is_lost():
    with guest.calling("fix_scatter", 10000):
        scatter = guest.record("--drill", 1, "--slower-than", "8ms", "-d", 4,
                               *guest.fixtures("fix_scatter")).functions[0]
    row = scatter.row("scatter_call")
    check(row["hits"] >= 40 and scatter["filtered"], f"too few calls: {scatter}")
    eq(sum(target["count"] for target in row["targets"]), row["hits"], "calls")
    eq(sum(target.get("other", False) for target in row["targets"]), 1, "others")


guest.main()
