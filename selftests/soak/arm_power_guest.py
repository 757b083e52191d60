#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The guest's half of arm_power.py: takes the named steps in one session."""

import ctypes
import errno
import os
import pathlib
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import control
import guest
import ktap
from ktap import check

OUT = pathlib.Path("/out")
POWER = pathlib.Path("/sys/power")
DROP_CACHES = pathlib.Path("/proc/sys/vm/drop_caches")
LIBC = ctypes.CDLL(None, use_errno=True)

MCL_CURRENT = 1
SYS_KEXEC_FILE_LOAD = 320
KEXEC_FILE_ON_CRASH = 2
LINUX_REBOOT_CMD_KEXEC = 0x45584543
SECOND_ARGUMENTS = (b"console=ttyS0 quiet 8250.nr_uarts=4 panic=-1 reboot=t "
                    b"nr_cpus=1 tsc=reliable no_timer_check cryptomgr.notests\0")


def call_libc(name, *args):
    check(getattr(LIBC, name)(*args) == 0,
          f"{name}: {os.strerror(ctypes.get_errno())}")


def load_kernel(flags):
    with open(OUT / "vmlinuz") as kernel, open(OUT / "initrd") as initrd:
        call_libc("syscall", SYS_KEXEC_FILE_LOAD, kernel.fileno(), initrd.fileno(),
                  ctypes.c_ulong(len(SECOND_ARGUMENTS)), SECOND_ARGUMENTS,
                  ctypes.c_ulong(flags))


def make_swap():
    ktap.run("modprobe", "brd", "rd_nr=2", "rd_size=700000")
    for command in "mkswap", "swapon":
        ktap.run("/run/busybox", command, "/dev/ram0")
    (POWER / "resume").write_text("1:0")


def drop_host_files():
    """virtiofs refuses to suspend. From here on, nothing can be read from it."""
    call_libc("mlockall", MCL_CURRENT)
    driver = pathlib.Path("/sys/bus/virtio/drivers/virtiofs")
    for device in driver.glob("virtio*"):
        (driver / "unbind").write_text(device.name)


def resume_from_copy():
    """6.1 cannot open the image that it has written, since swap holds the device."""
    with open("/dev/ram0", "rb") as image, open("/dev/ram1", "r+b") as copy:
        while block := image.read(1 << 20):
            if block == bytes(len(block)):
                copy.seek(len(block), os.SEEK_CUR)
            else:
                copy.write(block)
        copy.flush()
        os.fsync(copy.fileno())
    DROP_CACHES.write_text("3")
    (POWER / "resume").write_text("1:1")


def sleep(state, proof):
    with guest.kernel_log() as messages:
        try:
            # Unbuffered, or closing the file would try again.
            with open(POWER / "state", "wb", 0) as file:
                file.write(state.encode())
        except OSError as error:
            if error.errno != errno.EBUSY or state != "disk":
                raise
            resume_from_copy()
    ktap.contains("".join(messages), proof, "the kernel's log")
    return "".join(messages)


def suspend():
    (POWER / "mem_sleep").write_text("deep")
    pathlib.Path("/sys/class/rtc/rtc0/wakealarm").write_text("+15")
    sleep("mem", "Low-level resume complete")


def hibernate():
    """This mode writes the image, and restores it without a reboot."""
    (POWER / "disk").write_text("test_resume")
    (POWER / "image_size").write_text("0")
    # The image and the RAM disk that takes it must both fit in memory.
    DROP_CACHES.write_text("3")
    log = sleep("disk", "Creating image")
    # The restored log ends where the image was made, before it was written.
    ktap.lacks(log, "Wrote", "the kernel's log")


def kexec():
    call_libc("reboot", LINUX_REBOOT_CMD_KEXEC)


def crash():
    pathlib.Path("/proc/sysrq-trigger").write_text("c")


def main(steps):
    guest.load("linetimes")
    if "hibernate" in steps:
        make_swap()
    if "kexec" in steps:
        load_kernel(0)
    if "crash" in steps:
        load_kernel(KEXEC_FILE_ON_CRASH)
    with guest.optimisation(False), control.Device() as device:
        device.start((OUT / "plan").read_text())
        drop_host_files()
        for step in steps:
            print(f"{step}, with {len(guest.probes().splitlines())} probes",
                  flush=True)
            # The serial port must have sent that before the kernel goes.
            time.sleep(0.5)
            globals()[step]()


main(sys.argv[1:])
