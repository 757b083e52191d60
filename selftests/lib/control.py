# SPDX-License-Identifier: GPL-2.0-only
"""The module's ioctls (kmod/control.h), for tests that cannot wait for the tool."""

import contextlib
import ctypes
import fcntl
import functools
import os
import pathlib

import guest
import ktap


class Filter(ctypes.Structure):
    _fields_ = [("slower_than_ns", ctypes.c_uint64),
                ("nr_pids", ctypes.c_uint32), ("nr_comms", ctypes.c_uint32),
                ("pids", ctypes.c_int32 * 64), ("comms", ctypes.c_char * 256),
                ("cpus", ctypes.c_char * 256), ("cgroup", ctypes.c_char * 256),
                ("cgroup_fd", ctypes.c_int32), ("own", ctypes.c_uint32)]


class Arm(ctypes.Structure):
    _fields_ = [("table", ctypes.c_char_p), ("table_bytes", ctypes.c_uint32),
                ("maxactive", ctypes.c_uint32),
                ("max_overhead", ctypes.c_uint32), ("stacks", ctypes.c_uint32),
                ("sample", ctypes.c_uint32), ("more_padding", ctypes.c_uint32),
                ("stub", ctypes.c_char * 64), ("fds", ctypes.c_int32 * 17),
                ("filter", Filter), ("message", ctypes.c_char * 512)]


class Status(ctypes.Structure):
    _fields_ = [("state", ctypes.c_uint32), ("busy", ctypes.c_uint16),
                ("paused", ctypes.c_uint8), ("blind", ctypes.c_uint8),
                ("progress", ctypes.c_uint32 * 4), ("error", ctypes.c_int32),
                ("blamed", ctypes.c_uint32),
                ("message", ctypes.c_char * 512), ("selftest", ctypes.c_char * 524)]


WAIT = 2 << 30 | ctypes.sizeof(Status) << 16 | 0xb7c7
ARM, BEGIN, DETACH, RESET, STOP = range(0xb7c1, 0xb7c6)
SNAPSHOT = pathlib.Path("/sys/kernel/debug/linetimes/snapshot")


@functools.cache
def table(plan):
    """The plan in the form that the module takes."""
    return ktap.run(ktap.TOOL, "table", "--plan", "-", input=plan.encode(),
                    text=False).stdout


def request(plan, maxactive=guest.MAXACTIVE, stacks=False, **filters):
    """plan is its text, or a table."""
    data = plan if isinstance(plan, bytes) else table(plan)
    return Arm(table=data, table_bytes=len(data), maxactive=maxactive,
               max_overhead=100, stacks=stacks, fds=(-1,) * 17, filter=Filter(**filters))


class Device:
    def __enter__(self):
        guest.need_module()
        self.fd = os.open("/dev/linetimes", os.O_RDWR)
        return self

    def __exit__(self, *error):
        os.close(self.fd)

    def ioctl(self, command, argument=0):
        """Returns once the probes are in, or out."""
        try:
            fcntl.ioctl(self.fd, command, argument)
        except OSError as error:
            if command == ARM:
                error.strerror = argument.message.decode()
            raise
        status = self.wait() if command in (ARM, STOP) else None
        if command == ARM and status.error:
            raise OSError(-status.error, status.message.decode())

    def wait(self):
        status = Status(busy=1)
        while status.busy:
            with contextlib.suppress(InterruptedError):
                fcntl.ioctl(self.fd, WAIT, status)
        return status

    def start(self, plan, **options):
        self.ioctl(ARM, request(plan, **options))
        self.ioctl(BEGIN)


def wait_for_pause(paused):
    with Device() as device:
        guest.wait_until(lambda: device.wait().paused == paused, f"paused == {paused}")
        device.wait()


@contextlib.contextmanager
def measuring(plan, maxactive=guest.MAXACTIVE):
    """A session of the engine under test, begun in the quickest way that it has."""
    if guest.BPF or guest.COPY:
        path = ktap.scratch() / "plan"
        path.write_text(plan)
        with guest.session("--plan", path, "--maxactive", maxactive):
            yield
        return
    guest.load("linetimes")
    with Device() as device:
        device.start(plan, maxactive=maxactive)
        yield
