#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Why a line is slow: the parts of its time, its stacks and its wakers."""

import os
import pathlib
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
import programs
from guest import stack_ns
from ktap import check, contains, eq, near

TARGETS = ("fix_two_ways", "fix_two_sleeps", "fix_locked", "fix_bothered",
           "fix_stall", "fix_contend", "fix_outer", "fix_inner", "fix_many_stacks")
WORK = ("fix_two_ways 1 20000", "fix_two_sleeps 10 2000", "fix_bothered 3 2000",
        "fix_stall 30 9000", "fix_outer 60")
PROGRAM = programs.MAIN / "server"


@guest.once
def measure():
    """The profile, and the pid of the mutex's holder."""
    with programs.Server(PROGRAM) as server, \
         guest.session("--stacks", *guest.fixtures(*TARGETS),
                       *([] if guest.BPF else programs.targets(PROGRAM, "burns", "naps"))):
        # On the only CPU, any other task would add to the times.
        time.sleep(2)
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
        guest.drive(*WORK)
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        holder, _ = guest.drive("fix_contend 3 10000", "fix_locked 1 20000")
        server.ask("burns 2")
        server.ask("naps 3")
        # These come last, because they fill the tables.
        guest.drive("fix_many_stacks 1 60", "fix_many_stacks 2600 12")
    return guest.report(), holder


def function(name):
    return measure()[0].function(name)


def near_ms(ns, ms, what):
    near(ns / 1e6, ms, percent=10, what=f"{what} in milliseconds")


def test_stacks_add_up():
    for entry in measure()[0].functions:
        check(entry["calls"], f"{entry['name']} was not called")
        entry.check_stacks()


def test_samples_tell_inlined_callees_apart():
    stacks = function("fix_two_ways").row("both_ways")["stacks"]
    near_ms(stack_ns(stacks, "work", "fix_delay", "fix_long_way"), 60, "the long way")
    near_ms(stack_ns(stacks, "work", "fix_delay", "fix_short_way"), 20, "the short way")
    check(stacks[0]["estimated"], "samples are not marked as an estimate")
    way, both = stacks[0]["frames"][-2:]
    eq((way["function"], way["object"], os.path.basename(way["file"]), way["line"],
        both["function"]),
       ("fix_long_way", "lt_fixture", "causes.c", guest.tags()["long_way"],
        "fix_both_ways"), "the outermost frames")


def test_two_sleeps_of_one_line():
    line = function("fix_two_sleeps").row("two_sleeps")
    near_ms(line["sleep_ns"], 80, "asleep")
    for owner in line, function("fix_two_sleeps"):
        if guest.BPF:
            ktap.lacks(owner, "iowait_ns", "what BPF cannot measure")
        else:
            near_ms(owner["iowait_ns"], 60, "waiting for I/O")
    near_ms(stack_ns(line["stacks"], "sleep", "fix_await_io",
                     waker=["interrupt", "fix_end_io"]), 60, "the I/O")
    near_ms(stack_ns(line["stacks"], "sleep", "fix_io_and_nap",
                     waker=["hrtimer_wakeup"]), 20, "the nap")
    eq(sum(stack["count"] for stack in line["stacks"] if stack["state"] == "sleep"),
       20, "sleeps")


def test_holder_of_a_mutex():
    profile, holder = measure()
    line = profile.function("fix_locked").row("locked")
    near_ms(stack_ns(line["stacks"], "sleep", waker=["holder", "fix_hold"]), 20,
            "waiting for the holder")
    waker = line["stacks"][0]["waker"]
    eq(waker["pid"], holder, "the holder's pid")
    eq([frame["line"] for frame in waker["frames"] if frame["function"] == "fix_hold"],
       [guest.tags()["holder_unlocks"]], "the line that unlocks")
    contains(" ".join(profile.text().split()),
             f"until holder (pid {holder}) woke it from fix_hold")


def test_wait_for_a_cpu():
    stacks = function("fix_contend").row("contend_wait")["stacks"]
    near_ms(stack_ns(stacks, "runq", "fix_give_way"), 30, "in the run queue")


def test_stall_that_happens_once():
    stall = function("fix_stall")
    slowest, *others = stall["slowest"]
    near_ms(stack_ns(slowest["stacks"], "sleep", "fix_await_io", waker=["fix_end_io"]),
            9, "the stall")
    eq(slowest["stacks"][0]["id"], stall.row("stall")["id"], "its line")
    eq([stack_ns(call["stacks"], "sleep") for call in others], [0] * 9,
       "the sleeps of the other calls")


def test_stacks_pass_through_a_measured_callee():
    line = function("fix_outer").row("outer_call")
    ns = sum(stack["total_ns"] for stack in line["stacks"]
             for frame in stack.get("frames", ())
             if (frame["function"], frame.get("line")) ==
             ("fix_middle", guest.tags()["middle_call"]))
    if not ns and not guest.kernel_has("RETHOOK"):
        ktap.skip("this kernel cannot unwind through a return probe")
    near(ns / line["total_ns"], 2 / 3, percent=10, what="the share of fix_inner")
    near_ms(stack_ns(function("fix_inner").row("inner_work")["stacks"], "work",
                     "fix_delay"), 24, "fix_inner's own line")


def test_too_many_stacks_and_too_deep():
    line = function("fix_many_stacks").row("many_stacks")
    sleeps = [stack for stack in line["stacks"] if stack["state"] == "sleep"]
    eq([stack.get("other") for stack in sleeps][-2:], [None, True], "the last sleeps")
    deep = [stack for call in function("fix_many_stacks")["slowest"]
            for stack in call["stacks"]] + sleeps
    check(any(stack.get("cut") for stack in deep), "no stack is marked as cut")


def check_interrupts(entry):
    hard, soft = entry.row("bothered_hard"), entry.row("bothered_soft")
    near_ms(hard["irq_ns"], 6, "the hard interrupts")
    near_ms(soft["irq_ns"], 6, "the hard interrupts of the softirqs")
    near_ms(soft["softirq_ns"], 18, "the softirqs")
    near_ms(entry["irq_ns"], 12, "all hard interrupts")
    near_ms(entry["softirq_ns"], 18, "all softirqs")
    near_ms(entry["total_ns"], 48, "the calls")


def test_interrupts():
    bothered = function("fix_bothered")
    check_interrupts(bothered)
    near_ms(stack_ns(bothered.row("bothered_soft")["stacks"], "work", "fix_soft_work"),
            18, "the samples in the softirq")


def test_program():
    def in_program(name, calls):
        if not guest.BPF:
            return function(name)
        return programs.record("--stacks", f"{PROGRAM}:{name}",
                               command=[PROGRAM, name, calls]).function(name)

    burns = in_program("burns", "2").row("burns")
    near_ms(stack_ns(burns["stacks"], "work", "burn"), 40, "in the callee")
    naps = in_program("naps", "3").row("naps_always")
    near_ms(stack_ns(naps["stacks"], "sleep", "do_nanosleep",
                     waker=["hrtimer_wakeup"]), 30, "the naps")


def test_interrupts_and_quota_need_no_option():
    """Three tasks take turns on a quota of a fifth of the CPU."""
    cgroups = pathlib.Path("/sys/fs/cgroup")
    group = cgroups / "fifth"
    (cgroups / "cgroup.subtree_control").write_text("+cpu")
    group.mkdir()
    try:
        (group / "cpu.max").write_text("10000 50000")
        with guest.session(*guest.fixtures("fix_bothered", "fix_contend"),
                           f"{PROGRAM}:burns"):
            guest.drive("fix_bothered 3 2000", "fix_contend 3 10000")
            ktap.run("sh", "-c", f"echo $$ >{group}/cgroup.procs; " +
                     f"{PROGRAM} burns 2 & " * 3 + "wait")
    finally:
        group.rmdir()
        (cgroups / "cgroup.subtree_control").write_text("-cpu")
    profile = guest.report()
    bothered = profile.function("fix_bothered")
    check_interrupts(bothered)
    check("spin_ns" not in bothered and "stacks" not in bothered.row("bothered_soft"),
          "there are results of --stacks")
    eq(profile.function("fix_contend")["throttled_ns"], 0, "throttled with no quota")
    line = profile.function("burns").row("burns")
    near(line["throttled_ns"] / line["total_ns"], 0.8, percent=10,
         what="the share that is throttled")
    contains(profile.text(), "quota", "the report")


guest.main()
