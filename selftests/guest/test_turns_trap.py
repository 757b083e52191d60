#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""A session that stays: --follow, --interval, --on-overload pause and the unit."""

import contextlib
import json
import os
import pathlib
import re
import signal
import subprocess
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import control
import guest
import ktap
import programs
from ktap import check, contains, eq


def objects(text, kind):
    """Standard output must have nothing but one object on each line."""
    return [entry for entry in map(json.loads, text.splitlines())
            if entry["type"] == kind]


@contextlib.contextmanager
def running(*argv):
    """The tool, from when it measures. SIGTERM ends it."""
    with subprocess.Popen(argv, text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as tool:
        try:
            for line in tool.stderr:
                if "measuring" in line:
                    break
            yield tool
        finally:
            tool.kill()


def finish(tool):
    tool.terminate()
    rest = tool.stdout.read()
    eq(tool.wait(), 0, "the status")
    return rest


def test_each_call_comes_as_it_ends():
    with running(ktap.TOOL, "record", *guest.OPTIONS, "--follow", "--format=json",
                 "--stacks", "--slower-than", "150ms", "--show", "i",
                 *guest.fixtures("fix_stall")) as tool:
        for _ in range(2):
            before_ns = time.time_ns()
            guest.drive("fix_stall 10 200000")
            call = json.loads(tool.stdout.readline())
            eq([call[key] for key in ("type", "function", "line", "values", "pid")],
               ["call", "fix_stall", guest.tags()["stall"], {"i": "7"}, os.getpid()],
               "the call")
            check(before_ns < call["start_ns"] < time.time_ns() and
                  guest.stack_ns(call["stacks"], "sleep", "fix_await_io",
                                 waker=["fix_end_io"]) > 150e6, call)
        period, = objects(finish(tool), "interval")
    guest.Profile(json.dumps(period)).functions[0].check_calls(2, filtered=18)


def test_reader_that_falls_behind():
    """Each call is printed or dropped, and the report has them all."""
    many = 40000 if guest.BPF else 20000
    with running(ktap.TOOL, "record", *guest.OPTIONS, "--follow", "--format=json",
                 "--lines", "none", *guest.fixtures("fix_branches")) as tool:
        # With BPF the tool must go on counting, so only the full pipe holds it up.
        if not guest.BPF:
            tool.send_signal(signal.SIGSTOP)
        guest.drive(f"fix_branches {many}")
        tool.send_signal(signal.SIGCONT)
        text = "".join(tool.stdout.readline() for _ in range(2000))
        guest.drive("fix_branches 1")
        text += finish(tool)
    calls, (period,) = objects(text, "call"), objects(text, "interval")
    dropped = sum(call.get("dropped", 0) for call in calls)
    # With BPF, the reader is still so far behind that the last call is dropped too.
    if guest.BPF:
        dropped = int(re.search(r"([\d,]+) calls were not printed",
                                str(period["warnings"]))[1].replace(",", ""))
    else:
        check(dropped and "dropped" in calls[-1], "the last call tells of no others")
    eq((len(calls) + dropped, period["functions"][0]["calls"]), (many + 1,) * 2, "calls")
    contains(str(period["warnings"]), f"{dropped:,} calls were not printed")


def test_periods_add_up():
    saved = ktap.scratch() / "all.json"
    text = ktap.tool("record", *guest.OPTIONS, "--interval", "0.3", "--format=json",
                     "-o", saved, *guest.fixtures("fix_sleep"),
                     *guest.command("fix_sleep 100 15000")).stdout
    periods = objects(text, "interval")
    calls = [period["functions"][0]["calls"] for period in periods]
    check(sum(map(bool, calls)) >= 3, f"too few periods have calls: {calls}")
    eq((sum(calls), guest.Profile(saved.read_text()).functions[0]["calls"]), (100, 100),
       "the calls of all periods, and those that were saved")
    for one, later in zip(periods, periods[1:]):
        ktap.near(one["start_ns"] + one["duration_ns"], later["start_ns"], slack=2e7,
                  what="the start of the next period")
    contains(guest.Profile(json.dumps(periods[0])).text(), "fix_sleep", "a period's report")


def test_call_in_flight_is_saved_once_and_an_unload_ends_the_trap():
    saved = ktap.scratch() / "all.json"
    with running(ktap.TOOL, "record", *guest.OPTIONS, "--interval", "0.1", "-o", saved,
                 "--format=json", *guest.fixtures("fix_parked")) as tool:
        guest.drive("fix_park 1")
        for _ in range(3):
            while not json.loads(tool.stdout.readline())["functions"][0]["in_flight"]:
                pass
        guest.drive("fix_release")
        guest.unload("lt_fixture")
        tool.stdout.read()
        eq(tool.wait(), 1, "the status")
        contains(tool.stderr.read(), "unloaded", "the message")
    guest.Profile(saved.read_text()).functions[0].check_calls(1)


def test_the_unit_file():
    """Runs its command as systemd would."""
    unit = (ktap.TOP / "linetimes@.service").read_text()
    target, = guest.fixtures("fix_stall")
    command = re.search(r"^ExecStart=(.*)", unit, re.M)[1]
    for name, value in re.findall(r'^Environment="(\w+)=(.*)"', unit, re.M):
        command = command.replace(f"${name}", value.replace("%I", target))
    with running(*command.split()) as tool:
        guest.drive("fix_stall 8 150000")
        line = tool.stdout.readline()
        contains(finish(tool), "1 call in", "the last period")
    check(re.fullmatch(rf"[\d:.]{{15}} +\d+ ms  .* \(pid {os.getpid()}\)  fix_stall: "
                       rf"\d+ ms in line {guest.tags()['stall']}, mostly "
                       f"{'asleep' if guest.BPF else 'waiting for I/O'}\n",
                       line), line)


def test_pause_under_a_burst():
    program = programs.MAIN / "server"
    targets = [*guest.fixtures("fix_dense", "fix_branches", "fix_parked"),
               f"{program}:naps"]
    with programs.Server(program) as server:
        ktap.tool("start", "--max-overhead", "5", "--on-overload", "pause", "--stacks",
                  "--maxactive", "8", *targets)
        try:
            guest.drive("fix_branches 10", "fix_park 6")
            server.ask("naps 1")
            with guest.calling("fix_dense"):
                began_ns = time.time_ns()
                control.wait_for_pause(True)
            enabled = [line for line in guest.probes().splitlines()
                       if "lt_fixture" in line and "[DISABLED]" not in line]
            guest.drive("fix_branches 100")
            server.ask("naps 1")
            check(guest.report()["gaps"], "the gap that is open is not listed")
            control.wait_for_pause(False)
            guest.drive("fix_release", "fix_branches 20", "fix_park 6", "fix_release")
            server.ask("naps 2")
        finally:
            ktap.tool("stop")
    eq(enabled, [], "probes that stay enabled")
    profile = guest.report()
    gap, = profile["gaps"]
    check(gap["start_ns"] - began_ns > 4e9 and gap["end_ns"] - gap["start_ns"] > 4.9e9, gap)
    check("overload" not in profile, "it has stopped")
    profile.function("fix_branches").check_calls(30)
    profile.function("fix_parked").check_calls(6, missed=6)
    profile.function("naps").check_calls(3)
    for function in profile.functions:
        function.check_balance()
        check(not function.get("unexplained_calls") and
              not function["probes"].get("changed"), function.get("warnings"))
    contains(profile.text(), "measuring was paused for", "the report")


def resident_kb(pid):
    """The rings of BPF are the kernel's memory, and become resident as they fill."""
    return int(re.search(rf"{'RssAnon' if guest.BPF else 'VmRSS'}:\s*(\d+)",
                         pathlib.Path(f"/proc/{pid}/status").read_text())[1])


def kernel_kb():
    text = pathlib.Path("/proc/meminfo").read_text()
    return sum(map(int, re.findall(r"(?:VmallocUsed|SUnreclaim):\s*(\d+)", text)))


def test_memory_stays_flat():
    """Over a million calls with SOAK=1. Few enough come at a time that none is dropped."""
    rounds, sizes = 500 if os.environ.get("SOAK") else 6, []
    with running(ktap.TOOL, "record", *guest.OPTIONS, "--follow", "--interval", "1",
                 "--show", "i", "-o", ktap.scratch() / "all.json",
                 *guest.fixtures("fix_branches")) as tool:
        for _ in range(rounds):
            guest.drive("fix_branches 2000")
            for line in tool.stdout:
                if line.endswith("; i = 1999\n"):
                    break
            sizes.append((resident_kb(tool.pid), kernel_kb()))
        check("not printed" not in finish(tool), "calls were dropped")
    early, late = (list(map(min, zip(*part))) for part in
                   (sizes[rounds // 3:rounds // 2 + 1], sizes[-(rounds // 6):]))
    ktap.note(f"{2000 * rounds} calls; KB of the tool and the kernel: {early}, then {late}")
    check(late[0] - early[0] < 2048 and late[1] - early[1] < 4096, f"it grows: {sizes}")


guest.main()
