#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""On the kernel's own functions, the time and the counts go to the right lines."""

import contextlib
import os
import pathlib
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check, eq

LOOPBACK = """
import socket
listener = socket.create_server(("127.0.0.1", 0))
sender = socket.create_connection(listener.getsockname())
receiver, _ = listener.accept()
for _ in range({}):
    sender.send(b"x")
    receiver.recv(1)
"""
WRITES = """
import os
fd = os.open("/dev/null", os.{})
open("/proc/self/comm", "w").write("writer")
for _ in range(100):
    try:
        os.write(fd, b"x")
    except OSError:
        pass
"""


def python(program):
    return "--", sys.executable, "-S", "-c", program


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(command) as task:
        try:
            yield task
        finally:
            task.kill()


def hottest(function):
    return max(function["lines"], key=lambda row: row.get("total_ns", 0))


def test_call_that_takes_no_probe_has_its_time():
    """cond_resched() is a static call, straight after a branch."""
    guest.need_probes_after_returns()
    if guest.kernel_has("PREEMPT") or guest.kernel_has("PREEMPT_RT"):
        ktap.skip("this kernel preempts a task wherever it is")
    with running("taskset", "1", "sh", "-c", "while :; do :; done"):
        read_zero, = guest.record(
            "--own", "--max-overhead=100", "read_zero", "--", "taskset", "1",
            "dd", "if=/dev/zero", "of=/dev/null", "bs=8M", "count=8",
            "status=none").functions
    waits = max(read_zero["lines"], key=lambda row: row.get("runq_ns", 0))
    check(any("resched" in name for name in waits["callees"]), str(waits))


def test_failing_call_shows_its_way_out():
    guest.need_probes_after_returns()
    write, = guest.record("--comm=writer", "vfs_write",
                          *python(WRITES.format("O_RDONLY"))).functions
    write.check_calls(100, filtered=write["filtered"])
    last, = (source for source, target in write.edges() if target is None)
    check(write["line"] + 2 < last < write["line"] + 8,
          f"the calls left from line {last}, not from the first test")


def test_counts_are_right_or_marked():
    guest.need_probes_after_returns()
    profile = guest.record("--comm=writer", "vfs_write",
                           *python(WRITES.format("O_WRONLY")))
    counts = {row["hits"] for row in profile.functions[0]["lines"]
              if "hits" in row and not row.get("hits_inexact")}
    eq(counts - {0}, {100}, "the counts that have no mark")


def test_softirq_is_counted_once():
    ktap.run("ip", "link", "set", "lo", "up")
    profile = guest.record("--lines=none", "--max-overhead=100", "tcp_sendmsg",
                           "__dev_queue_xmit", "net_rx_action",
                           *python(LOOPBACK.format(200)))
    tree = [root for root in profile["tree"] if root["name"] == "tcp_sendmsg"]
    while tree and tree[0]["name"] != "net_rx_action":
        tree = tree[0].get("children", [])
    check(tree, "net_rx_action is not below the function that it interrupted")
    ktap.near(sum(function["self_ns"] for function in profile.functions),
              sum(root["total_ns"] for root in profile["tree"]), percent=1,
              what="the sum of the self times")


def test_drill_enters_a_softirq_that_the_call_starts():
    guest.need_probes_after_returns()
    ktap.run("ip", "link", "set", "lo", "up")
    with running(*python(LOOPBACK.format(10**9))[1:]) as task:
        profile = guest.record("--drill=4", "--max-overhead=100", "-p", task.pid,
                               "--within=__dev_queue_xmit",
                               "__local_bh_enable_ip")
    ktap.contains([profile.functions[step["function"]]["name"]
                   for step in profile["drill"]], "net_rx_action",
                  profile["drill_end"])


def test_task_that_is_stuck_already():
    target, = guest.fixtures("fix_parked")
    guest.drive("fix_park 1")
    pid = ktap.run("pgrep", "parked/0").stdout.strip()
    guest.wait_until(lambda: "fix_parked" in pathlib.Path(
        f"/proc/{pid}/stack").read_text(), "the task to sleep")
    profile = guest.record("-d0.2", "-p", pid, target)
    eq(profile.functions[0]["earlier"], 1, "earlier calls")
    text = " ".join(profile.text().split())
    ktap.contains(text, f"asleep in line {guest.tags()['parked_wait']} of "
                  "fix_parked when measuring began, and has not run since")
    ktap.lacks(text, "Loosen")


if __name__ == "__main__":
    guest.main()
