#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The tool works under the lockdown that Secure Boot brings."""

import os
import pathlib
import stat
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import eq

LOCKDOWN = pathlib.Path("/sys/kernel/security/lockdown")
# Under lockdown, RHEL 9 lets nobody open it.
PROBES = open("/sys/kernel/debug/kprobes/list")


def set_level(level):
    levels = LOCKDOWN.read_text() if LOCKDOWN.exists() else ""
    if level not in levels:
        ktap.skip(f"this kernel has no lockdown for {level}")
    if f"[{level}]" in levels:
        return
    if not LOCKDOWN.stat().st_mode & stat.S_IWUSR:
        ktap.skip("this kernel can be locked down only at boot: "
                  "use selftests/vm/run --append lockdown")
    LOCKDOWN.write_text(level)


@guest.once
def lock_down():
    """Our modules are unsigned, so they have to be loaded first."""
    guest.load("lt_fixture")
    guest.load("linetimes")
    set_level("integrity")
    done = ktap.run("sh", "-c", f"echo 1 >{guest.RESET}", status=None)
    ktap.contains(done.stderr, "not permitted", "writing to debugfs")


def test_record():
    lock_down()
    for engine in "module", "bpf":
        spin, = guest.record("--engine", engine, "lt_fixture:fix_spin",
                             *guest.command("fix_spin 10")).functions
        spin.check_calls(10)


def test_start_reset_report_stop():
    lock_down()
    with guest.session("--engine=module", "lt_fixture:fix_spin"):
        guest.drive("fix_spin 10")
        eq(guest.call_counts(), [10], "call count in debugfs")
        ktap.tool("reset")
        guest.drive("fix_spin 3")
        guest.report().function("fix_spin").check_calls(3)


def test_copies_are_not_signed():
    lock_down()
    guest.refused("start", "--engine=copy", "lt_fixture:fix_spin",
                  words=["only signed modules", "--engine=module", "--engine=bpf"])


def test_confidentiality_forbids_probes():
    lock_down()
    set_level("confidentiality")
    start = ["start", "--engine=module"] if guest.COPY else ["start"]
    for command in start, ["record", "--engine=bpf"]:
        guest.refused(*command, "lt_fixture:fix_spin",
                      words=["lockdown (confidentiality) forbids probes"])


def no_probes_are_left():
    PROBES.seek(0)
    eq(PROBES.read(), "", "the probes that were left")


ktap.main(no_probes_are_left)
