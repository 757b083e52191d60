#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Who may arm and read, what they get to see, and how much memory it may take."""

import errno
import os
import re
import stat
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import control
import guest
import ktap
from ktap import check, eq

NOBODY = 65534
FILES = {"/dev/linetimes": 0o600, guest.REPORT: 0o444, control.SNAPSHOT: 0o444,
         guest.RESET: 0o200}


def test_only_root_can_open_the_files():
    guest.load("linetimes")
    for path, mode in FILES.items():
        info = os.stat(path)
        eq((info.st_uid, stat.S_IMODE(info.st_mode)), (0, mode), str(path))
        done = ktap.run("setpriv", "--bounding-set=-sys_admin", "sh", "-c",
                        f"true {'<' if mode & 0o400 else '>'}{path}", status=2)
        ktap.contains(done.stderr, "not permitted", f"opening {path}")


def test_other_users_cannot_read_where_debugfs_is_open_to_them():
    guest.load("linetimes")
    debugfs = guest.REPORT.parents[1]
    mode = debugfs.stat().st_mode
    debugfs.chmod(0o755)
    try:
        for path in guest.REPORT, control.SNAPSHOT:
            done = ktap.run("cat", path, user=NOBODY, cwd="/", status=1)
            ktap.contains(done.stderr, "not permitted", f"reading {path}")
    finally:
        debugfs.chmod(mode)


def words(data):
    """Its text, and its words that are not just small negative numbers."""
    numbers = memoryview(data[:len(data) // 8 * 8]).cast("q")
    return data.decode("latin-1") + "".join(
        f" {number % 2**64:x}" for number in numbers if number < -2**24)


def test_no_output_shows_a_kernel_address():
    target, = guest.fixtures("fix_drill")
    profile = guest.record(target, *guest.command("fix_drill 3 1"))
    check(profile.functions[0]["slowest"][0]["stack"], "no stack to look at")
    outputs = {"plan": ktap.tool("plan", target).stdout,
               "report": guest.REPORT.read_text(),
               "snapshot": words(control.SNAPSHOT.read_bytes()),
               "profile": repr(profile), "text": profile.text("--all")}
    for name, text in outputs.items():
        eq(re.findall(r"\b(?:0x)?ffff[0-9a-f]{12}\b|\b184467\d{14}\b", text), [],
           f"addresses in the {name}")


def test_too_much_memory_is_refused_before_any_is_taken():
    guest.refused("start", "--maxactive", "1048576", *guest.fixtures("fix_spin"),
                  words=["MiB", "maxactive"])


def test_a_bad_request_keeps_the_last_results():
    with guest.session(*guest.fixtures("fix_spin")):
        guest.drive("fix_spin 7")
    table = control.table(ktap.tool("plan", *guest.fixtures("fix_spin")).stdout)
    for request in (control.request(table[:-9]), control.request(b"\0" * 64),
                    control.request(table, maxactive=1 << 30)):
        with control.Device() as device:
            try:
                device.ioctl(control.ARM, request)
            except OSError as error:
                eq(error.errno, errno.EINVAL, "the error")
            else:
                check(False, "it was armed")
    eq(guest.call_counts(), [7], "calls")


def test_a_session_that_cannot_be_calibrated_is_refused():
    enabled = guest.REPORT.parents[1] / "kprobes/enabled"
    enabled.write_text("0")
    try:
        guest.refused("start", *guest.fixtures("fix_spin"),
                      words=["kprobes/enabled"])
    finally:
        enabled.write_text("1")


def test_helper_gets_a_fixed_environment():
    helper = ktap.scratch() / "helper"
    helper.write_text("#!/bin/sh\ntr '\\0' ' ' </proc/$$/environ >&2\nexit 1\n")
    helper.chmod(0o755)
    guest.unload("linetimes")
    with guest.kernel_log() as log:
        ktap.run("modprobe", "linetimes", "func=f", f"helper={helper}", status=1,
                 env={**os.environ, "SECRET": "1"})
    eq(re.findall(r"(\w+)=", "".join(log)), ["PATH", "HOME"], "its variables")


def committed_kb():
    with open("/proc/meminfo") as info:
        return int(re.search(r"Committed_AS: *(\d+)", info.read())[1])


def test_helpers_output_leaves_committed_memory_as_it_was():
    helper = ktap.scratch() / "helper"
    helper.write_text("#!/bin/sh\nhead -c 64M /dev/zero\nexit 1\n")
    helper.chmod(0o755)
    guest.unload("linetimes")
    before = committed_kb()
    ktap.run("modprobe", "linetimes", "func=f", f"helper={helper}", status=1)
    # Older kernels let each CPU hold back 4 MiB of changes to this count.
    ktap.near(committed_kb(), before, slack=16384, what="Committed_AS")


guest.main()
