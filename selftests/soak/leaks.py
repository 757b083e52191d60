#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""In a guest: sessions by the thousand, and allocations that fail.

SESSIONS says how many, and STRIDE=N fails only every Nth allocation.
"""

import itertools
import os
import pathlib
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import control
import guest
import ktap
from ktap import check, eq

SESSIONS = int(os.environ.get("SESSIONS", 1000))
STRIDE = int(os.environ.get("STRIDE", 1))
DEBUGFS = pathlib.Path("/sys/kernel/debug")


@guest.once
def plan():
    guest.load("linetimes")
    return ktap.tool("plan", *guest.fixtures("fix_spin")).stdout


def sessions(count):
    text = plan()
    for _ in range(count):
        with control.Device() as device:
            device.start(text, maxactive=4)
            guest.drive("fix_spin 2")
        eq(guest.call_counts(), [2], "calls")


def kernel_bytes():
    """What is allocated, to the object: by slab cache, and by vmalloc."""
    pathlib.Path("/proc/sys/vm/drop_caches").write_text("2")
    time.sleep(2)
    for shrink in pathlib.Path("/sys/kernel/slab").glob("kmalloc-*/shrink"):
        shrink.write_text("1")
    rows = [line.split() for line in open("/proc/slabinfo")
            if line.startswith("kmalloc-")]
    used = {row[0]: (int(row[1]), int(row[3])) for row in rows}
    areas = [line for line in open("/proc/vmallocinfo") if "linetimes" in line]
    return {**used, "vmalloc": (len(areas), 4096)}


def test_a_thousand_sessions_leak_nothing():
    sessions(10)
    before = kernel_bytes()
    sessions(SESSIONS)
    growth = {name: count - before[name][0]
              for name, (count, _) in kernel_bytes().items()}
    ktap.note(f"objects gained in {SESSIONS} sessions: "
              f"{ {name: n for name, n in growth.items() if n} }")
    # One object lost in each session would show as SESSIONS.
    check(max(growth.values()) < SESSIONS / 4, "memory has leaked")
    eq(growth["vmalloc"], 0, "vmalloc areas gained")


def fault_is_left(nth):
    """Withdraw the fault if it has not happened. It may strike this instead."""
    try:
        left = int(os.pread(nth, 16, 0))
        os.pwrite(nth, b"0", 0)
        return left
    except OSError:
        return True


def fail_in_turn(task):
    """Returns how many of the faults in @task refused a session."""
    request = control.request(plan(), maxactive=2, slower_than_ns=1, cpus=b"0")
    nth = os.open(f"/proc/{task}/fail-nth", os.O_RDWR)
    refused = 0
    for turn in itertools.count(1, STRIDE):
        with control.Device() as device:
            try:
                os.pwrite(nth, b"%d" % turn, 0)
                device.ioctl(control.ARM, request)
            except OSError:
                refused += 1
            left = fault_is_left(nth)
        eq(guest.probes(), "", f"probes after fault {turn}")
        if left:
            break
    ktap.note(f"{task}: {(turn - 1) // STRIDE} faults, of which {refused} refused "
              "the session")
    return refused * STRIDE


def test_each_allocation_fails_in_turn():
    if not (DEBUGFS / "failslab").exists():
        ktap.skip("this kernel has no fault injection")
    for name in "failslab", "fail_page_alloc":
        (DEBUGFS / name / "ignore-gfp-wait").write_text("0")
    for name in "failslab", "fail_page_alloc", "fail_usercopy":
        (DEBUGFS / name / "verbose").write_text("0")
    plan()
    # The task that asks allocates the session, and the module's thread the probes.
    worker = ktap.run("pgrep", "-x", "-P", 2, "linetimes").stdout.strip()
    check(fail_in_turn("thread-self") >= 20, "too few faults reached the module")
    check(fail_in_turn(worker) >= 10, "too few faults reached the module's thread")
    sessions(1)


def test_kmemleak_finds_nothing():
    sessions(3)
    guest.check_kmemleak()


guest.main()
