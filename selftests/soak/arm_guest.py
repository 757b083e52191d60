#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The guest's half of arm_hundreds.py and arm_untraced.py, which share /out."""

import os
import pathlib
import re
import shutil
import struct
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import control
import guest
import ktap
import load
from ktap import check, eq

OUT = pathlib.Path("/out")
TRACING = pathlib.Path("/sys/kernel/debug/tracing")


def trace(work, buffer_kb=16000):
    """Let ftrace see which functions run meanwhile."""
    (TRACING / "buffer_size_kb").write_text(str(buffer_kb))
    (TRACING / "tracing_on").write_text("0")
    (TRACING / "current_tracer").write_text("function")
    (TRACING / "tracing_on").write_text("1")
    work()
    (TRACING / "tracing_on").write_text("0")
    with open(OUT / "trace", "wb") as out:
        for raw in TRACING.glob("per_cpu/cpu*/trace_pipe_raw"):
            fd = os.open(raw, os.O_RDONLY | os.O_NONBLOCK)
            try:
                while page := os.read(fd, 4096):
                    out.write(page)
            except BlockingIOError:
                pass
    shutil.copy("/proc/kallsyms", OUT / "kallsyms")


def set_online(*states):
    online = pathlib.Path("/sys/devices/system/cpu/cpu1/online")
    for state in states:
        online.write_text(str(state))
        eq(int(online.read_text()), state, "the CPU's state")


def test_trace():
    ktap.run("nfs-start")
    check(load.run(), "the load fails by itself")
    trace(load.run)


def test_follow_hotplug():
    trace(lambda: set_online(0, 1))


class Text:
    """The running code of symbols."""

    def __init__(self):
        self.symbols = pathlib.Path("/proc/kallsyms").read_text()
        self.core = os.open("/proc/kcore", os.O_RDONLY)
        start, count = struct.unpack("32xQ16xH", os.pread(self.core, 58, 0))
        self.segments = [*struct.iter_unpack(
            "8xQQ8xQ16x", os.pread(self.core, 56 * count, start))]

    def read(self, symbol, size):
        at = self.symbols.find(f" {symbol}\n")
        at = at if at >= 0 else self.symbols.index(f" {symbol}\t")
        return self.read_at(int(self.symbols[at - 18:at - 2], 16), size)

    def read_at(self, address, size):
        return next(os.pread(self.core, size, offset + address - start)
                    for offset, start, length in self.segments
                    if start <= address < start + length)

    def of(self, plan):
        return {symbol: self.read(symbol, int(size, 0)) for symbol, size in
                re.findall(r"^code .*symbol=(\S+) size=(\S+)", plan, re.M)}


def test_arm():
    """The host checks the profiles."""
    ktap.run("nfs-start")
    load.run()
    text = Text()
    for path in sorted(OUT.glob("*.plan")):
        plan = path.read_text()
        before = text.of(plan)
        with control.measuring(plan, maxactive=1024):
            check(load.run(), f"{path.name} changed the load's results")
        path.with_suffix(".json").write_text(
            ktap.tool("report", "--format=json").stdout)
        # Jumps are taken out by the optimiser, a little later.
        guest.wait_until(lambda: text.of(plan) == before,
                         f"the text of {path.name} as it was", seconds=20)
        eq(guest.probes(), "", "probes left")


def test_batches():
    """If the guest is lost, the name of the batch's file tells the host where."""
    guest.load("linetimes")
    # Patching code is much faster while there is no other CPU to interrupt.
    set_online(0)
    # A jump would survive a missing IDT, and so hide what a trap does there.
    with guest.optimisation(False):
        for path in sorted(OUT.glob("*.plan")):
            path = path.rename(path.with_suffix(".started"))
            start = time.monotonic()
            with control.Device() as device:
                device.start(path.read_text(), maxactive=16)
                armed = time.monotonic()
                set_online(1, 0)
                plugged = time.monotonic()
            path.with_suffix(".snapshot").write_bytes(control.SNAPSHOT.read_bytes())
            eq(guest.probes(), "", "probes left")
            path.unlink()
            ktap.note(f"batch {path.stem} took {armed - start:.1f} s to arm, "
                      f"{plugged - armed:.1f} s to hotplug and "
                      f"{time.monotonic() - plugged:.1f} s to stop")


if __name__ == "__main__":
    guest.main()
