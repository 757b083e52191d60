#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""What only the BPF engine does. With ENGINE=bpf, the other programs test the rest."""

import ctypes
import os
import pathlib
import re
import signal
import subprocess
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
import programs
from ktap import check, eq

EVENTS = pathlib.Path("/sys/kernel/debug/tracing/kprobe_events")
LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"
SERVER = programs.MAIN / "server"
WITHOUT_MODULES = "setpriv", "--bounding-set=-sys_module", ktap.TOOL


def started(*args):
    tool = subprocess.Popen([ktap.TOOL, "record", "--engine=bpf", "--format=json",
                             *guest.OPTIONS, *args], text=True, process_group=0,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    check(any("measuring" in line for line in tool.stderr), "it did not start")
    return tool


def ended(tool):
    tool.send_signal(signal.SIGINT)
    return guest.Profile(tool.communicate()[0])


def test_it_stands_in_for_a_refused_module_with_the_same_counts():
    guest.need_module()
    calls = {"fix_branches": "30", "fix_recurse": "3 4", "fix_sleep": "3 100"}
    args = (*guest.fixtures(*calls),
            *guest.command(*(f"{name} {how}" for name, how in calls.items())))
    ours = guest.record(*args)
    guest.unload("linetimes")
    done = ktap.run(*WITHOUT_MODULES, "record", "--format=json", *guest.OPTIONS, *args)
    check(re.search("using BPF, because .*CAP_SYS_MODULE", done.stderr), done.stderr)
    bpf = guest.Profile(done.stdout)
    eq((ours["engine"], bpf["engine"]), ("module", "bpf"))
    for want, got in zip(ours.functions, bpf.functions, strict=True):
        got.check_calls(want["calls"])
        eq((got.hits(), got.edges()), (want.hits(), want.edges()), got["name"])
    check(bpf.function("fix_sleep")["sleep_ns"] >= 3 * 100000, "the sleep is missing")


def test_doctor_names_the_engines():
    guest.need_module()
    guest.unload("linetimes")
    said = ktap.run(*WITHOUT_MODULES, "doctor", status=1).stdout
    check(re.search(r"^warn +engines +module: cannot.*\nok +engines +bpf: can run",
                    said, re.M), said)
    said = ktap.run("setpriv", "--bounding-set=-all", ktap.TOOL, "doctor", status=1).stdout
    check(re.search(r"^warn +engines +bpf: .*CAP_SYS_ADMIN", said, re.M), said)


def test_a_killed_tool_is_cleared_up_and_a_full_ring_is_reported():
    target, = guest.fixtures("fix_dense")
    ktap.run("sh", "-c", f"echo p:theirs/open do_sys_open >>{EVENTS}")
    try:
        with started(target) as tool:
            check(guest.enabled_probes(), "no probe was enabled")
            tool.kill()
        guest.wait_until(lambda: not guest.enabled_probes(), "no enabled probes")
        ktap.contains(EVENTS.read_text(), f"lt_{tool.pid}_")

        tool = started(target)
        tool.send_signal(signal.SIGSTOP)
        guest.drive("fix_dense 20000")
        tool.send_signal(signal.SIGCONT)
        profile = ended(tool)
        eq(EVENTS.read_text(), "p:theirs/open do_sys_open\n", "the events that are left")
    finally:
        ktap.run("sh", "-c", f"echo -:theirs/open >>{EVENTS}")
    ktap.contains(str(profile["warnings"]), "faster than linetimes could read")
    dense, = profile.functions
    dense.check_straight()
    check(0 < dense["calls"] < 20000, f"{dense['calls']} calls")
    eq(dense["calls"] + dense["missed"], 20000, "calls and missed calls")


def test_ctrl_z_takes_the_probes_out():
    tool = started(*guest.fixtures("fix_spin"))
    guest.drive("fix_spin 3")
    tool.send_signal(signal.SIGTSTP)
    os.waitid(os.P_PID, tool.pid, os.WSTOPPED)
    enabled = guest.enabled_probes()
    tool.send_signal(signal.SIGCONT)
    profile = guest.Profile(tool.communicate()[0])
    eq(enabled, [], "probes of a stopped tool")
    profile.function("fix_spin").check_calls(3)
    ktap.contains(str(profile["warnings"]), "linetimes was suspended")


def test_pause_under_a_burst():
    tool = started("--max-overhead", "5", "--on-overload", "pause",
                   *guest.fixtures("fix_dense", "fix_branches"))
    guest.drive("fix_branches 10")
    with guest.calling("fix_dense"):
        guest.wait_until(lambda: not guest.enabled_probes(), "a pause")
    guest.drive("fix_branches 100")
    guest.wait_until(guest.enabled_probes, "the end of the pause")
    # Measuring goes on once the probes have become jumps.
    time.sleep(3)
    guest.drive("fix_branches 20")
    profile = ended(tool)
    eq(len(profile["gaps"]), 1, "gaps")
    profile.function("fix_branches").check_calls(30)
    for function in profile.functions:
        function.check_balance()


def test_a_debugger_ends_the_session():
    ptrace_seize = 0x4206
    with subprocess.Popen(["sleep", "1000"]) as process:
        try:
            tool = started("-p", str(process.pid), f"{LIBC}:a64l")
            eq(ctypes.CDLL(None).ptrace(ptrace_seize, process.pid, None, None), 0, "ptrace")
            profile = guest.Profile(tool.communicate(timeout=60)[0])
        finally:
            process.kill()
    ktap.contains(str(profile["warnings"]), "a debugger or another tracer attached")


def test_a_program_needs_a_process():
    guest.refused("record", "--engine=bpf", "-d", "1", f"{LIBC}:a64l",
                  words=["-p PID or a command"])
    profile = guest.record("--engine=bpf", f"{LIBC}:a64l", "--",
                           "sh", "-c", "(/bin/true; /bin/true); /bin/true")
    for words in "only the command and its descendants", "started tasks of its own":
        ktap.contains(str(profile["warnings"]), words)


def test_threads_that_end_leave_the_command_its_probes():
    profile = programs.record("--engine=bpf", f"{SERVER}:branches",
                              command=[SERVER, *"threads 1 forks 3 execs 1".split()])
    profile.function("branches").check_calls(200 + 3 + 4)
    eq(profile.get("warnings", []), [], "warnings")


guest.main()
