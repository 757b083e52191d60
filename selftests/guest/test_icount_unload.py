#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Unloading outruns the kprobe optimiser here, with short grace periods.

The kernel warns about a new probe where a module went with a jump still in it.
"""

import concurrent.futures
import os
import pathlib
import re
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import control
import guest
import ktap

EXPEDITED = pathlib.Path("/sys/kernel/rcu_expedited")
HOLD = pathlib.Path("/sys/module/lt_delay/parameters/hold")
MODULES = pathlib.Path("/proc/modules")


def test_module_that_goes_at_once_can_be_probed_again():
    plan = ktap.tool("plan", *guest.fixtures("fix_spin")).stdout
    EXPEDITED.write_text("1")
    for _ in range(2):
        guest.load("linetimes")
        with control.Device() as device:
            device.start(plan)
            guest.drive("fix_spin 2")
            guest.unload("lt_fixture")
        guest.load("lt_fixture")
        ktap.eq(guest.call_counts(), [2], "calls")
        with control.Device() as device:
            device.start(plan)
            device.ioctl(control.DETACH)
        guest.unload("linetimes")
    EXPEDITED.write_text("0")


def target_address():
    return re.search(r"^lt_fixture .* (0x\w+)", MODULES.read_text(), re.M)[1]


def stop_behind_the_unload(device):
    """Let kprobes hear of the unload just after the probes are unregistered."""
    with concurrent.futures.ThreadPoolExecutor() as beside:
        HOLD.write_text("1")
        try:
            unload = beside.submit(guest.unload, "lt_fixture")
            guest.wait_until(lambda: "unloaded" in guest.REPORT.read_text(),
                             "the target on its way out")
            stop = beside.submit(device.ioctl, control.STOP)
            # The optimiser comes five jiffies later.
            guest.wait_until(lambda: "fix_spin" not in guest.probes(),
                             "the probes unregistered", pause=0.001)
        finally:
            HOLD.write_text("0")
    unload.result()
    stop.result()


def test_session_stops_while_its_target_is_going():
    # Such a kernel also makes no jumps in a function that has a return.
    guest.need_probes_after_returns()
    plan = ktap.tool("plan", *guest.fixtures("fix_spin")).stdout
    guest.load("linetimes")
    guest.load("lt_delay")
    address = target_address()
    EXPEDITED.write_text("1")
    with control.Device() as device:
        device.start(plan)
        ktap.check(re.search(r"fix_spin.*OPTIMIZED", guest.probes()), "no jumps")
        stop_behind_the_unload(device)
    EXPEDITED.write_text("0")
    guest.load("lt_fixture")
    if target_address() != address:
        ktap.skip("the target came back at another address")
    with control.Device() as device:
        device.start(plan)
        guest.drive("fix_spin 2")
    ktap.eq(guest.call_counts(), [2], "calls")


def without_a_copy(plan, host):
    """Move a site that ends the copy in the host to where kprobes refuses it."""
    code = re.search(rf"code id=(\d+) symbol={host} ", plan)[1]
    site = re.search(rf"(site id=\d+ does=leave copy=\d+\nat code={code} offset=)"
                     r"(\w+) .*\n(at .*\n)*", plan)
    return plan.replace(
        site[0], f"{site[1]}{int(site[2], 0) + 1} frame=any bytes=??\n")


def test_dropped_copy_does_not_hold_up_another_module():
    """The copy's probes stay disabled under the jumps of its host."""
    path = ktap.scratch() / "plan"
    plan = ktap.tool("plan", *guest.fixtures("fix_inlined", "fix_host_once"))
    path.write_text(without_a_copy(plan.stdout, "fix_host_once"))
    guest.load("lt_delay")
    with guest.session("--plan", path):
        guest.drive("fix_host_once 3", "fix_host_twice 5")
        start = time.monotonic()
        guest.unload("lt_delay")
        seconds = time.monotonic() - start
    ktap.eq(guest.call_counts(), [10, 3], "calls")
    ktap.contains(guest.report().text(), "Some inlined copies are not measured")
    ktap.check(seconds < 1, f"the unload took {seconds:.1f} s")


guest.main()
