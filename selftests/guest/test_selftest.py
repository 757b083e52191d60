#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""A jump that this kernel's kprobes get wrong is never probed."""

import os
import pathlib
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import eq

TRACING = pathlib.Path("/sys/kernel/debug/tracing")
RIGHT = 1003


def place(mnemonic):
    """The offset and the bytes of an instruction of fix_turns."""
    listing = ktap.run("objdump", "--disassemble=fix_turns",
                       guest.MODULES / "lt_fixture.ko").stdout
    start = re.search(r"^(\w+) <fix_turns>:", listing, re.M)[1]
    address, code = re.search(rf"^ *(\w+):\t([^\t]*)\t{mnemonic}", listing,
                              re.M).groups()
    return int(address, 16) - int(start, 16), code.replace(" ", "")


@guest.once
def kernel_is_right(mnemonic):
    """Judged with the kernel's own kprobe events."""
    guest.load("lt_fixture")
    events = TRACING / "kprobe_events"
    events.write_text(f"p:lt/jump lt_fixture:fix_turns+{place(mnemonic)[0]}\n")
    (TRACING / "events/lt/enable").write_text("1")
    result, _ = guest.drive("fix_turns 1 3")
    (TRACING / "events/lt/enable").write_text("0")
    events.write_text("")
    ktap.note(f"with a kprobe on {mnemonic}, fix_turns gives {result}")
    return result == RIGHT


def check_saved_plan(mnemonic):
    right = not guest.BPF and kernel_is_right(mnemonic)
    whole = ktap.tool("plan", "--lines", "none", *guest.fixtures("fix_turns")).stdout
    offset, code = place("add +\\$0x3e8")
    plan = ktap.scratch() / "plan"
    plan.write_text(guest.with_site(
        whole if "\nrow " in whole else whole.replace("\nsite", "\nrow id=0\nsite", 1),
        *place(mnemonic)).replace(
            "\nend\n", f"\nat code=0 offset={offset} frame=any bytes={code}\nend\n"))
    with guest.session("--plan", plan):
        eq(guest.drive("fix_turns 1 3")[0], RIGHT, "the function's result")
        probed = re.findall(r" k +fix_turns\+(\w+)", guest.probes())
    # With BPF, the entry has a probe of that type too.
    eq([int(at, 0) for at in probed if not (guest.BPF and int(at, 0) <= 4)],
       [place(mnemonic)[0] if right else offset],
       "the offsets that have a probe")


def test_saved_plan_with_a_probe_on_loop():
    check_saved_plan("loop")


def test_saved_plan_with_a_probe_on_jle():
    check_saved_plan("jle")


def test_function_without_an_ftrace_site_is_counted_or_refused():
    args = "--lines", "none", "kernel:strlen", "--", "ls", "/sys/class"
    with guest.optimisation(False):
        if guest.traps_lose_calls():
            guest.refused("record", *args, words=["no ftrace site"], status=125)
        else:
            saved = ktap.scratch() / "profile.json"
            ktap.tool("record", *guest.OPTIONS, "-o", saved, *args)
            ktap.check(guest.Profile(saved.read_text()).functions[0]["calls"],
                       "no calls")


def test_doctor_shows_the_result():
    wrong = {name for name in ("loop", "jle") if not kernel_is_right(name)}
    guest.unload("linetimes")
    guest.load("linetimes")
    line = re.search(r"^ok +self-test +(.*)",
                     ktap.tool("doctor", status=None).stdout, re.M)[1]
    ktap.note(line)
    eq({"loop", "jle", "je"} & set(re.findall(r"\w+", line)), wrong, "wrong jumps")


guest.main()
