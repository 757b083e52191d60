#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The cases of Documentation/cases, each answered by one command."""

import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from guest import stack_ns
from ktap import check, contains, eq


def need_modules(*names):
    for name in names:
        if ktap.run("modprobe", "--dry-run", name, status=None).returncode:
            ktap.skip(f"this kernel lacks {name}")


def answer(case, *args):
    """The one function of the profile, and the report."""
    guest.need_probes_after_returns()
    saved = ktap.scratch() / "profile.json"
    done = ktap.run("slow-case", case, ktap.TOOL, "record", *guest.OPTIONS, "-d", "2",
                    "-o", saved, *args, timeout=600)
    entry, = guest.Profile(saved.read_text()).functions
    check(entry["calls"] >= 8, f"too few calls:\n{done.stdout}")
    if "--stacks" in args:
        entry.check_stacks()
    return entry, done.stdout


def check_wait(entry, report, function, waker):
    """It takes at least one request's time in each call, and the report shows it."""
    stacks = [stack for line in entry["lines"] for stack in line.get("stacks", ())]
    ns = stack_ns(stacks, "sleep", function, waker=waker)
    check(ns >= 5e6 * entry["calls"],
          f"{ns} ns in {function}, woken by {waker}:\n{report}")
    contains(report, waker[0], "the report")


def test_fsync_on_ext4():
    need_modules("null_blk", "ext4")
    entry, report = answer("fsync-ext4", "--stacks", "ext4_sync_file")
    check_wait(entry, report, "jbd2_log_wait_commit",
               ["jbd2/nullb0-8", "jbd2_journal_commit_transaction"])
    check_wait(entry, report, "file_write_and_wait_range", ["ext4_finish_bio"])
    check(guest.BPF or entry["iowait_ns"] >= 5e6 * entry["calls"],
          f"no wait for I/O:\n{report}")


def test_fsync_on_xfs():
    need_modules("null_blk", "xfs")
    entry, report = answer("fsync-xfs", "--stacks", "xfs_file_fsync")
    check_wait(entry, report, "xfs_log_force_seq" if "xfs_log_force_seq" in report else
               "xfs_log_force_lsn", ["xlog_ioend_work"])
    check_wait(entry, report, "file_write_and_wait_range", ["xfs_end_io"])


def test_writer_behind_an_inode_lock():
    need_modules("null_blk", "ext4")
    entry, report = answer("inode-lock", "--stacks", "ext4_buffered_write_iter")
    wait = r"rt_mutex_\w+" if guest.kernel_has("PREEMPT_RT") else "rwsem_down_write_slowpath"
    check(re.search(rf"asleep in {wait}\s+until\s+backup\s+"
                    r"\(pid\s+\d+\)\s+woke\s+it\s+from\s+ext4_dio_write_iter", report),
          f"the headline does not name the holder:\n{report}")


def test_softirq_of_the_loopback():
    entry, report = answer("loopback", "--comm", "sender", "tcp_sendmsg")
    share = entry["softirq_ns"] / entry["total_ns"]
    check(0.2 < share < 0.8, f"softirqs take {share:.0%}:\n{report}")
    check(re.search(r"Hottest: .* in\s+softirqs", report), report)


def test_slow_file_among_eight():
    need_modules("null_blk", "ext4")
    entry, report = answer("eight-files", "--comm", "app", "--by",
                           "file->f_path.dentry->d_name.name", "vfs_write")
    eq(sorted(entry.groups()), ["audit.log", *(f"table{n}.db" for n in range(7))],
       "the files")
    slowest = entry["groups"][0]
    check(slowest["value"] == "audit.log" and
          slowest["total_ns"] > 0.75 * entry["total_ns"], report)
    eq(list(entry.groups("errors")), ["-28 (ENOSPC)"], "the errors")
    for word in "audit.log", "ENOSPC":
        contains(report, word, "the report")


def test_spinning_on_a_lock():
    with guest.session("--stacks", *guest.fixtures("fix_spinning")):
        ktap.run("taskset", "1", *guest.command("fix_spinning 3 300000")[1:])
    entry, = guest.report().functions
    entry.check_stacks()
    line = entry.row("spinning")
    ktap.near(line["spin_ns"] / stack_ns(line["stacks"], "work"), 0.5, percent=10,
              what="the share of spinning")
    check(entry["spin_ns"] >= line["spin_ns"], "the calls have less than their line")


guest.main()
