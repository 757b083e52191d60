#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The guest's half of copy_kernel.py and copy_census.py, which share /out."""

import contextlib
import ctypes
import errno
import fcntl
import json
import os
import pathlib
import re
import resource
import shutil
import signal
import socket
import sys
import termios
import threading
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import arm_guest
import guest
import ktap
import load
from arm_guest import OUT, TRACING
from ktap import check, eq

ROUNDS = 3
STACK_BYTES = 256 << 20  # the tool keeps plans on its stack
EVENTS = "kmem/kmalloc", "sched/sched_wakeup", "sunrpc/rpc_task_begin", "net/net_dev_xmit"
VULNERABILITIES = pathlib.Path("/sys/devices/system/cpu/vulnerabilities")
UNMAPPED = ctypes.c_void_p(4096)
LIBC = ctypes.CDLL(None, use_errno=True)


def pass_bad_pointers():
    """The kernel reaches some of these with instructions of the function's own."""
    def refused(name, *args):
        eq((getattr(LIBC, name)(*args), ctypes.get_errno()), (-1, errno.EFAULT), name)

    reader, writer = os.pipe()
    os.write(writer, b"data")
    refused("read", reader, UNMAPPED, 4)
    refused("write", writer, UNMAPPED, 4)
    refused("writev", writer, UNMAPPED, 1)
    refused("ioctl", reader, termios.FIONREAD, UNMAPPED)
    refused("poll", UNMAPPED, 1, 0)
    refused("open", UNMAPPED, 0)
    refused("stat", b"/", UNMAPPED)
    refused("pipe", UNMAPPED)
    refused("waitid", os.P_PID, os.fork() or os._exit(0), UNMAPPED, os.WEXITED)
    folder = os.open("/", os.O_RDONLY)
    refused("getdents64", folder, UNMAPPED, 4096)
    for fd in reader, writer, folder:
        os.close(fd)


def kill_tasks():
    """Each is killed in the middle of its calls."""
    def spin():
        while True:
            os.listdir("/mnt/nfs")

    reader, writer = os.pipe()
    children = []
    for work in (spin, signal.pause, lambda: time.sleep(999), lambda: os.read(reader, 1)):
        children.append(os.fork())
        if not children[-1]:
            try:
                work()
            finally:
                os._exit(1)
    time.sleep(0.1)
    for child in children:
        os.kill(child, signal.SIGKILL)
        eq(os.waitpid(child, 0)[1], signal.SIGKILL, "the status of a killed task")
    os.close(reader)
    os.close(writer)


def use_more_of_the_kernel():
    """The mixed load alone runs too few functions."""
    for path in ("self/status", "self/maps", "self/smaps_rollup", "self/stat",
                 "self/mountinfo", "meminfo", "stat", "interrupts",
                 "vmstat", "net/tcp", "net/dev", "net/unix", "sys/kernel/ostype"):
        check(pathlib.Path("/proc", path).read_bytes(), f"{path} is empty")
    eq(ktap.run("sh", "-c", "cat /sys/class/net/lo/mtu | cat").stdout, "65536\n")
    host, family = (("::1", socket.AF_INET6) if guest.kernel_has("IPV6") else
                    ("127.0.0.1", socket.AF_INET))
    with socket.create_server((host, 0), family=family) as server:
        pairs = [socket.socketpair(),
                 (socket.create_connection(server.getsockname()[:2]), server.accept()[0])]
    for near, far in pairs:
        with near, far:
            sender = threading.Thread(target=near.sendall, args=[load.DATA])
            sender.start()
            eq(far.recv(len(load.DATA), socket.MSG_WAITALL), load.DATA)
            sender.join()
    with open("/mnt/nfs/locked", "w") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        file.truncate(9999)
    os.unlink("/mnt/nfs/locked")


def run_round():
    check(load.run(), "the load's results are wrong")
    use_more_of_the_kernel()
    pass_bad_pointers()
    kill_tasks()


def test_trace():
    ktap.run("nfs-start")
    run_round()
    arm_guest.trace(run_round, buffer_kb=100000)


@contextlib.contextmanager
def timed(figures, name):
    start = time.monotonic()
    yield
    figures[f"seconds to {name}"] = round(time.monotonic() - start)
    ktap.note(f"{name}: {figures[f'seconds to {name}']} s")


def stubs():
    return [path.name for path in pathlib.Path("/sys/module").glob("linetimes_copy_*")]


@contextlib.contextmanager
def unwinding(figures):
    stub, = stubs()
    start = int(pathlib.Path("/sys/module", stub, "sections/.text.linetimes").read_text(), 0)
    symbols = ktap.run("grep", "-F", "-e", ".copy\t", "/proc/kallsyms").stdout
    # The last copy is the one for calibration.
    end = max(int(line[:16], 16) for line in symbols.splitlines())
    ktap.run("insmod", OUT / "lt_unwinder.ko", f"start={start}", f"end={end}")
    yield
    for path in pathlib.Path("/sys/module/lt_unwinder/parameters").iterdir():
        figures[path.name] = int(path.read_text())
    ktap.run("rmmod", "lt_unwinder")


def check_events(on):
    """Copies must follow the jump labels of their originals, both ways."""
    (TRACING / "trace").write_text("")
    for event in EVENTS:
        (TRACING / "events" / event / "enable").write_text(str(int(on)))
    run_round()
    if not on:
        return
    (TRACING / "tracing_on").write_text("0")
    trace = (TRACING / "trace").read_text()
    (TRACING / "tracing_on").write_text("1")
    for event in EVENTS:
        check(f" {event.split('/')[1]}: " in trace, f"no event of {event}")


def read_code(plan):
    """The code of each symbol that the plan names, and of its namesakes."""
    text = arm_guest.Text()
    sizes = dict(re.findall(r"^code .*symbol=(\S+) size=(\S+)", plan, re.M))
    places = [(name, int(address, 16), int(sizes[name], 0)) for address, name, module in
              re.findall(r"^(\w+) [tTwW] (\S+)(?:\t(\S+))?$", text.symbols, re.M)
              if name in sizes and module != "[lt_fixture]"]
    return lambda: {(name, address): text.read_at(address, size)
                    for name, address, size in places}


def test_copy():
    """The host checks the profile and the figures."""
    resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES, resource.RLIM_INFINITY))
    figures = {"mitigations": {path.name: path.read_text().strip()
                               for path in VULNERABILITIES.iterdir()}}
    ktap.run("nfs-start")
    guest.load("lt_fixture")
    guest.load("linetimes")
    (TRACING / "buffer_size_kb").write_text("256")
    run_round()
    code = read_code((OUT / "plan").read_text())
    before = code()
    with timed(figures, "arm"):
        ktap.tool("start", "--engine=copy", "--max-overhead", 100, "--maxactive", 4096,
                  "--plan", OUT / "plan", timeout=900)
    with timed(figures, "run"), unwinding(figures):
        for number in range(ROUNDS):
            check_events(on=number % 2)
            if guest.loaded("lt_fixture"):
                guest.drive("fix_spin 3", "fix_sleep 3 100", "fix_branches 100")
                guest.unload("lt_fixture")
    with timed(figures, "stop"):
        ktap.tool("stop", timeout=900)
    with timed(figures, "report"):
        shutil.copy("/sys/kernel/debug/linetimes/snapshot", OUT / "snapshot")
    check(load.run(), "the load's results are wrong after the session")
    (OUT / "figures.json").write_text(json.dumps(figures))
    eq([place for place, _ in code().items() - before.items()], [], "code that has changed")
    eq(guest.probes(), "", "probes left")
    eq((TRACING / "enabled_functions").read_text(), "", "hooks left")


def test_refusal():
    guest.load("lt_fixture")
    guest.refused("record", "--engine=copy", "-d", "0.1", "--plan", OUT / "plan",
                  words=["call depth tracking", "--engine=module"])
    eq(stubs(), [], "stub modules")


def test_dump():
    """The kernel's code, as it has been patched while booting."""
    text = arm_guest.Text()
    start, end = (int(re.search(rf"^(\w+) T {name}$", text.symbols, re.M)[1], 16)
                  for name in ("_stext", "_etext"))
    (OUT / "text").write_bytes(text.read_at(start, end - start))
    (OUT / "kallsyms").write_text(text.symbols)
    shutil.copy(TRACING / "available_filter_functions", OUT / "sites")


guest.main()
