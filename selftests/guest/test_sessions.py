#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""How sessions begin and end, and what they say about their own probes."""

import os
import signal
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check, eq


def recording_until_killed():
    """Start `record`, and return once it has counted a call."""
    guest.need_module("debugfs")

    def counting():
        guest.drive("fix_spin")
        return guest.probes() and guest.call_counts() not in ([], [0])

    tool = subprocess.Popen(
        [ktap.TOOL, "record", "--format=json", *guest.fixtures("fix_spin")],
        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    guest.wait_until(counting, "measuring")
    return tool


def test_record_loads_the_module_saves_and_keeps_the_status():
    guest.unload("linetimes")
    saved = ktap.scratch() / "profile.json"
    text = ktap.tool("record", "-o", saved, *guest.fixtures("fix_spin"),
                     "--", "sh", "-c",
                     "echo fix_spin 10 >/proc/lt_fixture; exit 7",
                     status=7).stdout
    profile = guest.Profile(saved.read_text())
    profile.function("fix_spin").check_calls(10)
    eq(profile["release"], os.uname().release, "release")
    eq(ktap.tool("report", saved).stdout, text, "the saved profile's report")
    ktap.contains(text, "fix_delay(300);", "the report")
    ktap.lacks(text, "\033", "a report that goes to a pipe")
    check(max(map(len, text.splitlines())) <= 100, f"too wide:\n{text}")


def test_no_calls_are_explained():
    text = ktap.tool("record", "-d", "0.1", *guest.fixtures("fix_spin")).stdout
    ktap.contains(text.lower(), "no calls", "the report")


def test_interrupt_ends_record_with_a_report():
    tool = recording_until_killed()
    tool.send_signal(signal.SIGINT)
    spin, = guest.Profile(tool.communicate(timeout=60)[0]).functions
    eq(tool.returncode, 0, "status")
    check(spin["calls"] > 0, "no calls")


def test_second_session_is_refused_and_kill_leaves_nothing():
    tool = recording_until_killed()
    try:
        guest.refused("start", "lt_fixture:fix_cold", words=["fix_spin"])
    finally:
        tool.kill()
        tool.communicate()
    eq(guest.probes(), "", "probes after kill -9")


def test_saved_plan_as_an_editor_would_leave_it():
    plan = ktap.scratch() / "plan"
    text = ktap.tool("plan", *guest.fixtures("fix_cold")).stdout
    plan.write_text("\ufeff" + text.replace("\n", "\r\n\r\n  "), "utf-8")
    cold, = guest.record("--plan", plan,
                         *guest.command("fix_cold 100")).functions
    cold.check_hits(cold_before=100, cold_rare=10)


def test_namesakes():
    guest.load("lt_fixture")
    guest.refused("start", "lt_fixture:fix_twin",
                  words=["fix_twin@", "targets.c", "special.c"])
    first, second = guest.record(
        "lt_fixture:fix_twin@targets.c", "lt-fixture:fix_twin@special.c",
        *guest.command("fix_first_twin 3", "fix_second_twin 5")).functions
    first.check_hits(twin_first=3)
    second.check_hits(twin_second=5)


def test_jumps_and_traps_are_counted_and_a_change_is_reported():
    guest.need_kprobes("optimisation")
    # Such a kernel also makes no jumps in a function that has a return.
    guest.need_probes_after_returns()
    with guest.session(*guest.fixtures("fix_counted")):
        guest.drive("fix_counted 10")
        jumps = sum("fix_counted" in probe and "[OPTIMIZED]" in probe
                    for probe in guest.probes().splitlines())
        settled = guest.report()
        with guest.optimisation(False):
            guest.drive("fix_counted 10")
            changed = guest.report()
    counts = settled.functions[0]["probes"]
    check(jumps > 0, "the kernel made no probe a jump")
    eq((counts["jump"], counts["changed"]), (jumps, 0), "jumps and changes")
    ktap.contains(settled.text(), f"{jumps} jump", "the report")
    ktap.lacks(settled.text(), "changed", "the report")
    eq(changed.functions[0]["probes"]["changed"], jumps, "changed probes")
    ktap.contains(changed.text(), "changed", "the report")


guest.main()
