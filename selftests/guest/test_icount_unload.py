#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Unloading outruns the kprobe optimiser here, with short grace periods.

The kernel warns about a new probe where a module went with a jump still in it.
"""

import os
import pathlib
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import control
import guest
import ktap

EXPEDITED = pathlib.Path("/sys/kernel/rcu_expedited")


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


guest.main()
