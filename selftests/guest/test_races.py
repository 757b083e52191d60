#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Everything at once, under load. SOAK=1 makes it long, and SEED picks the order."""

import contextlib
import errno
import os
import pathlib
import random
import re
import subprocess
import sys
import threading
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import control
import guest
import ktap
from ktap import check, eq

ROUNDS = 6 if os.environ.get("SOAK") else 1
SEED = int(os.environ.get("SEED", 1))
TRACING = guest.TRACING


@guest.once
def plan(*names):
    return ktap.tool("plan", *guest.PLAN_OPTIONS, *guest.fixtures(*names)).stdout


def measuring(*names):
    return control.measuring(plan(*names))


def race(*actions, until):
    """Repeat each action in a thread of its own, until all have worked."""
    refusals = {errno.EBUSY, errno.ESRCH, errno.ENOENT, errno.ENODEV, errno.EIO,
                errno.ENXIO, errno.ENOEXEC}
    worked = {action.__name__: 0 for action in actions}
    faults, done = [], threading.Event()

    def repeat(action, pauses):
        while not done.wait(pauses.random() / 5):
            # Without this, rmmod would never find the module unused.
            if worked[action.__name__] > min(worked.values()) + 2:
                continue
            try:
                action()
                worked[action.__name__] += 1
            except Exception as error:
                if getattr(error, "errno", None) not in refusals:
                    faults.append(f"{action.__name__}: {error!r}")

    threads = [threading.Thread(target=repeat,
                                args=(action, random.Random(SEED + number)))
               for number, action in enumerate(actions)]
    for thread in threads:
        thread.start()
    try:
        guest.wait_until(lambda: faults or min(worked.values()) >= until,
                         f"{until} of each action", seconds=300 * ROUNDS)
    finally:
        done.set()
        for thread in threads:
            thread.join()
        ktap.note(worked)
    eq(faults, [], "unexpected errors")


def shell(*argv):
    if subprocess.run(argv, capture_output=True).returncode:
        raise OSError(errno.EBUSY, "refused")


def check_whole_calls(report):
    """Whatever goes on, fix_branches has its first line once in each call."""
    calls = re.search(r"call count: (\d+)", report)
    hits = re.search(r"^ *\d+ +([1-9]\d*) +\d+\.\d", report, re.M)
    if calls:
        eq(hits[1] if hits else "0", calls[1], f"hits in\n{report}")


def check_counts_are_exact(text):
    with control.measuring(text):
        guest.drive("fix_branches 20")
    branches = guest.report().function("fix_branches")
    branches.check_calls(20)
    branches.check_balance()


def test_start_stop_reset_read_and_rmmod_against_each_other():
    guest.need_kprobes("rmmod during a session")
    text = plan("fix_branches", "fix_recurse")
    guest.load("linetimes")

    def start():
        with control.Device() as device:
            device.start(text)
            device.ioctl(control.DETACH)
        time.sleep(0.5)

    def stop():
        with control.Device() as device:
            device.ioctl(control.STOP)

    def reset():
        # With O_CREAT, a file that is not there yet would give EACCES.
        with open(os.open(guest.RESET, os.O_WRONLY), "w") as file:
            file.write("1")
        time.sleep(0.2)

    def read():
        check_whole_calls(guest.REPORT.read_text())
        control.SNAPSHOT.read_bytes()
        time.sleep(0.2)

    def reload():
        shell("rmmod", "linetimes")
        guest.load("linetimes")

    with guest.calling("fix_branches"), guest.calling("fix_recurse", 4):
        race(start, stop, reset, read, reload, until=2 * ROUNDS)
    ktap.tool("stop", status=None)
    check_counts_are_exact(text)
    guest.unload("linetimes")


def test_target_comes_and_goes_while_sessions_start():
    text = plan("fix_branches")

    def measure():
        with control.measuring(text):
            time.sleep(0.2)
            check_whole_calls(guest.REPORT.read_text())

    def record():
        done = ktap.tool("record", "--plan", "-", "-d", "0.2", "--format=json",
                         *guest.OPTIONS, *guest.PLAN_OPTIONS, input=text, status=None)
        if done.returncode == 1:
            raise OSError(errno.ENOENT, done.stderr)
        eq(done.returncode, 0, done.stderr)
        guest.Profile(done.stdout).function("fix_branches").check_balance()

    def reload():
        guest.drive("fix_branches 50")
        shell("rmmod", "lt_fixture")
        guest.load("lt_fixture")
        time.sleep(3 if guest.BPF or guest.COPY else 0.3)

    race(record if guest.BPF or guest.COPY else measure, reload, until=2 * ROUNDS)
    check_counts_are_exact(text)


def test_cpu_hotplug():
    online = pathlib.Path("/sys/devices/system/cpu/cpu1/online")
    with measuring("fix_sleep", "fix_parked"):
        guest.drive("fix_park 20")
        with guest.calling("fix_sleep", 100):
            for _ in range(2 * ROUNDS):
                online.write_text("0")
                if not guest.BPF:
                    guest.REPORT.read_text()
                online.write_text("1")
                time.sleep(0.1)
        guest.drive("fix_release")
    sleep, parked = guest.report().functions
    parked.check_calls(20)
    sleep.check_calls(sleep["calls"])
    check(sleep["calls"], "no calls while CPUs came and went")
    for function in sleep, parked:
        function.check_straight()


def test_stacks_of_the_code_that_takes_them():
    """The scheduler, timers and wake-ups are measured, while a CPU and a module go."""
    online = pathlib.Path("/sys/devices/system/cpu/cpu1/online")
    targets = "schedule", "hrtimer_interrupt", "try_to_wake_up", "vfs_write"
    with guest.session("--stacks", "--lines", "none", *guest.fixtures("fix_sleep"),
                       *(f"kernel:{name}" for name in targets)):
        for _ in range(ROUNDS):
            with guest.calling("fix_sleep", 100):
                for state in "01":
                    time.sleep(0.2)
                    online.write_text(state)
                if not guest.BPF:
                    guest.report()
        guest.wait_until(lambda: not ktap.run("rmmod", "lt_fixture",
                                              status=None).returncode, "rmmod")
    for function in guest.report().functions:
        check(function["calls"], f"{function['name']} was not called")
        function.check_stacks()


def test_tasks_are_killed_inside_the_target():
    tasks = 4 * ROUNDS
    with guest.session("--comm", "sleep", "kernel:do_nanosleep"):
        sleepers = [subprocess.Popen(["sleep", "1000"]) for _ in range(tasks)]
        for sleeper in sleepers:
            wchan = pathlib.Path(f"/proc/{sleeper.pid}/wchan")
            guest.wait_until(lambda: "nanosleep" in wchan.read_text(), "its sleep")
        for sleeper in sleepers:
            sleeper.kill()
            sleeper.wait()
    nanosleep, = guest.report().functions
    nanosleep.check_calls(tasks, filtered=nanosleep["filtered"])
    nanosleep.check_balance()


def test_tool_is_killed_at_each_stage():
    """With BPF, probes stay defined but disabled until the next session."""
    target, = guest.fixtures("fix_branches")
    said = ktap.scratch() / "said"
    pauses = random.Random(SEED)
    left = guest.enabled_probes if guest.BPF else guest.probes
    stages = {"planning": lambda: True,
              "arming": left,
              "measuring": lambda: "measuring" in said.read_text()}
    with guest.calling("fix_branches"):
        for name, reached in [*stages.items()] * ROUNDS:
            with said.open("w") as errors, \
                 subprocess.Popen([ktap.TOOL, "record", *guest.OPTIONS, target],
                                  stderr=errors) as tool:
                guest.wait_until(reached, name)
                time.sleep(pauses.random() / 20)
                tool.kill()
            guest.wait_until(lambda: not left(), f"no probes after a kill while {name}")
    check_counts_are_exact(plan("fix_branches"))


def append(path, text):
    with open(os.open(path, os.O_WRONLY | os.O_APPEND), "w") as file:
        file.write(text)


@contextlib.contextmanager
def other_tracers(function):
    """ftrace, and the kprobe events that perf uses, on our own addresses."""
    code, = re.findall(rf"code id=(\d+) symbol={function} ", plan(function))
    offsets = re.findall(rf"at code={code} offset=(\w+)", plan(function))
    settings = {"set_ftrace_filter": (function, "\n"),
                "current_tracer": ("function_graph", "nop"),
                "events/lt/enable": ("1", "0")}
    if "function_graph" not in (TRACING / "available_tracers").read_text():
        settings["current_tracer"] = "function", "nop"
    with contextlib.ExitStack() as undo:
        append(TRACING / "kprobe_events", f"r:lt/back {function}\n" + "".join(
            f"p:lt/at{i} {function}+{int(offset, 0)}\n"
            for i, offset in enumerate(offsets[1:6:2])))
        undo.callback(append, TRACING / "kprobe_events", "-:lt/\n")
        for name, (on, off) in settings.items():
            undo.callback((TRACING / name).write_text, off)
            (TRACING / name).write_text(on)
        time.sleep(0.5)
        yield


def test_other_tracers_on_the_same_function():
    guest.unload("lt_clang")  # tracefs refuses a name that two modules have
    for first, second in (other_tracers, measuring), (measuring, other_tracers):
        with first("fix_spin"), second("fix_spin"):
            guest.drive("fix_spin 20")
        spin, = guest.report().functions
        spin.check_calls(20)
        spin.check_straight()
    guest.wait_until(lambda: not guest.probes(), "the others' probes gone")


def test_optimisation_is_switched_under_load():
    guest.need_kprobes("optimisation")
    with measuring("fix_dense"), guest.calling("fix_dense"):
        for _ in range(2 * ROUNDS):
            with guest.optimisation(False):
                time.sleep(0.1)
            time.sleep(0.2)
    dense, = guest.report().functions
    check(dense["calls"], "no calls")
    dense.check_straight()


guest.main()
