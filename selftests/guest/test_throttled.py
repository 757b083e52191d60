#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""A throttled task in the kernel holds up kprobes, but not the user or the guard."""

import contextlib
import os
import pathlib
import signal
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import contains, eq

CGROUPS = pathlib.Path("/sys/fs/cgroup")
WAITING = "waiting for the kernel"


@contextlib.contextmanager
def throttled_task():
    """It takes minutes over one read(), in which it never sleeps."""
    (CGROUPS / "cgroup.subtree_control").write_text("+cpu")
    group = CGROUPS / "throttled"
    group.mkdir()
    with subprocess.Popen(["dd", "if=/dev/zero", "of=/dev/null", "bs=1G"]) as task:
        try:
            statm = pathlib.Path(f"/proc/{task.pid}/statm")
            guest.wait_until(lambda: int(statm.read_text().split()[1]) > 4096,
                             "reading", pause=0.005)
            (group / "cpu.max").write_text("1000 1000000")
            (group / "cgroup.procs").write_text(str(task.pid))
            yield
        finally:
            task.kill()
            (group / "cpu.max").write_text("max")
            task.wait()
            group.rmdir()
            (CGROUPS / "cgroup.subtree_control").write_text("-cpu")
    guest.wait_until(lambda: not guest.probes(), "no probes")


class Tool(subprocess.Popen):
    def __init__(self, *args):
        self.log = ktap.scratch() / "log"
        with self.log.open("w") as log:
            super().__init__([ktap.TOOL, *map(str, args)], text=True, stderr=log,
                             stdout=subprocess.PIPE)

    def said(self, words):
        return words in self.log.read_text()

    def await_stall(self):
        guest.wait_until(lambda: self.said(WAITING) or self.poll() is not None,
                         "word of the wait", seconds=30)
        if not self.said(WAITING) and self.returncode == 0:
            ktap.skip("a throttled task does not hold up this kernel's kprobes")
        contains(self.log.read_text(), "cpu.max")

    def interrupt(self):
        self.send_signal(signal.SIGINT)
        return self.communicate(timeout=20)[0]


def test_interrupt_while_arming():
    guest.load("linetimes")
    targets = guest.fixtures("fix_spin")
    with throttled_task():
        tool = Tool("record", "-d", "0.1", *targets)
        tool.await_stall()
        tool.interrupt()
        eq(tool.returncode, -signal.SIGINT, "status")


def test_interrupt_while_stopping_keeps_the_results():
    tool = Tool("record", "--format=json", *guest.fixtures("fix_spin"))
    guest.wait_until(lambda: tool.said("measuring"), "measuring")
    guest.drive("fix_spin 3")
    with throttled_task():
        tool.send_signal(signal.SIGINT)
        tool.await_stall()
        guest.Profile(tool.interrupt()).functions[0].check_calls(3)


def test_guard_acts_while_probes_are_being_enabled():
    """Probes are enabled from the top down, so the later module's come first."""
    guest.unload("lt_fixture")
    guest.load("linetimes")
    targets = guest.fixtures("fix_dense")
    with open("/dev/kmsg", "rb", 0) as log:
        log.seek(0, os.SEEK_END)
        os.set_blocking(log.fileno(), False)
        # The load ends first: QEMU can keep a removed probe in code that is hot.
        with throttled_task(), guest.calling("fix_dense"):
            tool = Tool("start", "--max-overhead", 1, "--no-slide", *targets)
            try:
                tool.await_stall()
            except ktap.Skip:
                ktap.tool("stop")
                raise
            guest.wait_until(lambda: b"probes took" in (log.read(8192) or b""),
                             "the guard's stop", seconds=15)
    eq(tool.wait(), 1, "status")
    contains(tool.log.read_text(), "while they were being armed")


guest.main()
