#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""How record begins and ends, its exit statuses, and --drill."""

import contextlib
import os
import pty
import signal
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check, contains, eq, lacks


@guest.once
def plan():
    path = ktap.scratch() / "spin.plan"
    path.write_text(ktap.tool("plan", *guest.PLAN_OPTIONS,
                              *guest.fixtures("fix_spin")).stdout)
    return path


def record(*args, **options):
    return ktap.tool("record", "--format=json", *guest.OPTIONS, "--plan", plan(),
                     *args, **options)


@contextlib.contextmanager
def running(*argv, **options):
    with subprocess.Popen(list(map(str, argv)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def repeating(*requests):
    body = "; ".join(f"echo {request} >/proc/lt_fixture" for request in requests)
    return running("sh", "-c", f"set -e; while :; do {body}; done")


def drill_path(profile):
    return [profile.functions[step["function"]]["name"]
            for step in profile["drill"]]


def test_command_that_cannot_run():
    for command, status in ("/no/such/program", 127), ("/etc/passwd", 126):
        done = record("--", command, status=status)
        contains(done.stderr, f"cannot run {command}")
        eq(done.stdout, "", "standard output")


def test_command_that_a_signal_ends():
    guest.Profile(record("-c", "kill -USR1 $$", status=128 + 10).stdout)


def test_duration_ends_the_command():
    profile = guest.Profile(record("-d", "500ms", "--", "sleep", "600").stdout)
    check(profile["duration_ns"] >= 5e8, f"{profile['duration_ns']} ns")


def test_signal_reaches_the_command_and_the_report_follows():
    for sig in signal.SIGINT, signal.SIGTERM:
        with running(ktap.TOOL, "record", "--format=json", "--plan", plan(), "-c",
                     "echo fix_spin 3 >/proc/lt_fixture; echo; exec sleep 600",
                     stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tool:
            tool.stdout.readline()
            tool.send_signal(sig)
            guest.Profile(tool.stdout.read()).functions[0].check_calls(3)
            eq(tool.wait(), 128 + sig, "the status")


def test_record_ends_with_its_process():
    with running("sleep", "600") as process, \
         running(ktap.TOOL, "record", "--plan", plan(), "-p", process.pid,
                 stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as tool:
        check(any("measuring" in line for line in tool.stderr), "never began")
        process.kill()
        process.wait()
        eq(tool.wait(60), 0, "the status")


def test_interrupt_while_arming_leaves_nothing():
    for command in [["record", "--engine=bpf"]] if guest.BPF else [["record"], ["start"]]:
        with running(ktap.TOOL, *command, "--plan", plan(),
                     stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                     preexec_fn=lambda: signal.signal(signal.SIGINT,
                                                      signal.SIG_DFL)) as tool:
            contains(tool.stderr.readline(), "arming")
            tool.send_signal(signal.SIGINT)
            eq(tool.wait(60), -signal.SIGINT, "the status")
            contains(tool.stderr.read(), "nothing was measured")
            eq(tool.stdout.read(), "", "standard output")
        eq(guest.probes(), "", "the probes")


def test_progress_has_control_characters_only_on_a_terminal():
    plain = record("--", "true").stderr
    contains(plain, "arming")
    check(all(line.isprintable() for line in plain.split("\n")), repr(plain))
    master, terminal = pty.openpty()
    subprocess.run([ktap.TOOL, "record", *guest.fixtures("fix_spin"), "--", "true"],
                   stdout=subprocess.DEVNULL, stderr=terminal, check=True,
                   env={**os.environ, "TERM": "xterm"})
    contains(os.read(master, 65536).decode(), "\r\033[Klinetimes: planning")


def test_no_session():
    guest.unload("linetimes")
    for _ in range(2):
        for command in "report", "reset", "stop":
            guest.refused(command, words=["no session"])
        ktap.run("modprobe", "linetimes")


def test_arguments_of_the_systemtap_script():
    guest.load("lt_fixture")
    done = ktap.tool("record", "--format=stap", 'module("lt_fixture")', "fix_spin",
                     "-c", "echo fix_spin 4 >/proc/lt_fixture")
    contains(done.stdout, 'module("lt_fixture") fix_spin call count: 4')


def test_drill_counts_a_callee_only_inside_its_caller():
    targets = guest.fixtures("fix_tail")
    with repeating("fix_tail 5", "fix_spin 20"):
        profile = guest.record("--drill", "1", *targets)
    eq(drill_path(profile), ["fix_tail", "fix_spin"])
    caller, callee = profile.functions
    ktap.near(callee["calls"], caller["calls"], slack=1, what="calls")
    check(callee["filtered"], "no call of fix_spin was filtered")
    eq(profile["drill"][1]["id"], callee.row("spin_300")["id"], "the line")


def test_drill_into_an_inlined_callee():
    targets = guest.fixtures("fix_host_once")
    with repeating("fix_host_once 20"):
        profile = guest.record("--drill", "1", *targets)
    eq(drill_path(profile), ["fix_host_once", "fix_inlined"])
    eq(profile["drill"][1]["id"], profile.functions[1].row("copies_last")["id"])


def test_drill_reports_when_the_command_ends_first():
    profile = guest.record("--drill", "3", *guest.fixtures("fix_outer"),
                           *guest.command("fix_outer 7"))
    eq(drill_path(profile), ["fix_outer"])
    profile.functions[0].check_calls(7)
    contains(profile["drill_end"], "measuring ended")
    lacks(profile.text(), "still measuring")


guest.main()
