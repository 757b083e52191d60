#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Code that runs when a CPU cannot take a trap is refused, and no other."""

import errno
import os
import pathlib
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import control
import guest
import ktap
from ktap import check, eq

STARTS = "while a CPU starts or resumes, when it cannot take a trap"
# Not every kernel is built with all of these.
UNSAFE = {"native_write_msr": STARTS, "cr4_init": STARTS,
          "load_fixmap_gdt": STARTS, "restore_processor_state": STARTS,
          "native_play_dead": "offline or stopped",
          "acpi_os_write_port": "never returns",
          "swsusp_save": "hibernation", "machine_kexec": "kexec"}


@guest.once
def present():
    symbols = pathlib.Path("/proc/kallsyms").read_text()
    return [name for name in UNSAFE if f" {name}\n" in symbols]


def check_module_refuses(symbol, anchor, words):
    plan = ("linetimes-plan version=1\n"
            f"function name={symbol} object=kernel steps=1\n"
            f"code id=0 symbol={symbol} size=1 anchor={anchor} delta=0\n"
            "row id=0 line=1\nsite id=0 does=entry row=0\n"
            "at code=0 offset=0 frame=rsp+8 bytes=??\nend\n")
    guest.load("linetimes")
    with control.Device() as device:
        try:
            device.start(plan)
        except OSError as error:
            ktap.contains(error.strerror, words, "the message")
            eq(error.errno, errno.EPERM, "errno")
        else:
            check(False, f"the module has armed {anchor}")


def test_planner_refuses():
    """The first is left out of kernels that have no paravirt operations."""
    name = present()[0]
    guest.refused("plan", f"kernel:{name}", words=[name, STARTS])


def test_module_refuses():
    check(len(present()) >= 4, f"this kernel has only {present()}")
    for name in present():
        check_module_refuses(name, name, UNSAFE[name])


def test_module_goes_by_the_address():
    check_module_refuses("strlen", "cr4_init", STARTS)


def test_functions_without_an_ftrace_site_across_hotplug():
    guest.need_untraced_functions()
    names = "strlen", "memchr", "rb_erase", "idr_alloc_cyclic"
    plan = ktap.tool("plan", *(f"kernel:{name}" for name in names)).stdout
    online = pathlib.Path("/sys/devices/system/cpu/cpu1/online")
    guest.load("linetimes")
    with guest.optimisation(False), control.Device() as device:
        device.start(plan)
        check(not re.search(r"(strlen|rb_erase)\+.*FTRACE", guest.probes()),
              f"these have an ftrace site:\n{guest.probes()}")
        online.write_text("0")
        online.write_text("1")
    eq(online.read_text(), "1\n", "the CPU's state")
    profile = guest.report()
    for name in "strlen", "rb_erase":
        check(profile.function(name)["calls"], f"{name} was not called")
        profile.function(name).check_balance()


guest.main()
