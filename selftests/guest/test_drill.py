#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The rounds that stacks save a drill, and the lines that it does not follow."""

import os
import re
import shlex
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check, contains, eq, lacks


def drill(*args, case=None):
    """The profile, the report, and how many rounds it took."""
    saved = ktap.scratch() / "drill.json"
    done = ktap.run(*(["slow-case", case] if case else []), ktap.TOOL, "record",
                    *guest.OPTIONS, "-o", saved, *args, timeout=600)
    return guest.Profile(saved.read_text()), done.stdout, done.stderr.count("arming")


def need_disk(kind):
    for name in "null_blk", kind:
        if ktap.run("modprobe", "--dry-run", name, status=None).returncode:
            ktap.skip(f"this kernel lacks {name}")
    guest.need_probes_after_returns()


def path(profile):
    return [profile.functions[step["function"]]["name"] for step in profile["drill"]]


def has_stacks(function):
    return any(owner.get("stacks") for owner in function["lines"] + function["slowest"])


def test_samples_predict_working_callees():
    targets = guest.fixtures("fix_outer")
    with guest.calling("fix_outer"):
        profile, _, rounds = drill("--drill=2", "--stacks", *targets)
    eq((path(profile), rounds), (["fix_outer", "fix_middle", "fix_inner"], 2),
       "the path and the rounds")
    check(all(map(has_stacks, profile.functions)), "--stacks has left no stacks")


def test_stacks_of_the_first_round_are_not_kept():
    profile, _, rounds = drill("--drill=2", *guest.fixtures("fix_outer"),
                               *guest.command("fix_outer 50"))
    eq((rounds, has_stacks(profile.functions[0])), (1, False), "rounds and stacks")


def test_fsync_on_ext4_takes_two_rounds():
    """The path has inlined functions, a call through a pointer and tail calls."""
    need_disk("ext4")
    profile, report, rounds = drill("--drill=12", "__x64_sys_fsync", case="fsync-ext4")
    eq(path(profile)[-2:], ["jbd2_complete_transaction", "jbd2_log_wait_commit"], report)
    for step, callee in zip(profile["drill"], path(profile)[1:]):
        line = profile.functions[step["function"]]["lines"][step["id"]]
        contains(line["callees"], callee, "the callees of the line above")
    eq(profile["drill_end"], "the line sleeps, in schedule()")
    eq(rounds, 2, "rounds")
    lacks(report, "source, -> callees")


def test_other_half_of_fsync_on_xfs():
    need_disk("xfs")
    first, report, _ = drill("--drill=1", "xfs:xfs_file_fsync", case="fsync-xfs")
    command = re.search(r"Not followed: line.*?^ +linetimes record (.*?)$", report,
                        re.M | re.S)
    check(command, f"no other line is named:\n{report}")
    second, _, _ = drill(*shlex.split(command[1]), "--drill=1", case="fsync-xfs")
    data, log = sorted(path(profile)[1] for profile in (first, second))
    eq(data, "file_write_and_wait_range", "the callee that writes the data")
    contains(log, "log", "the callee that writes the log")


guest.main()
