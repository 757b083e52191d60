#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The main job: nfsd4_open on a real server, driven by a real client."""

import itertools
import os
import pathlib
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check, eq

OP_OPEN = 18
names = itertools.count()


def server_opens():
    statistics = pathlib.Path("/proc/net/rpc/nfsd").read_text()
    counts = re.search(r"^proc4ops \d+ (.*)", statistics, re.M)[1]
    return int(counts.split()[OP_OPEN])


def create_files(count):
    """Returns the number of opens that the server itself has counted."""
    before = server_opens()
    for _ in range(count):
        pathlib.Path(f"/mnt/nfs/open-{next(names)}").touch(exist_ok=False)
    opens = server_opens() - before
    check(opens >= count, f"the server saw {opens} opens of {count}")
    return opens


@guest.once
def run_the_four_commands():
    """Returns the opens, their profile and the report, as before the reset."""
    ktap.run("nfs-start")
    guest.unload("linetimes")
    ktap.run("insmod", "linetimes.ko", "func=nfsd4_open", cwd=ktap.TOP)
    opens = create_files(25)
    eq(guest.call_counts(), [opens], "call count")

    nfsd4_open, = guest.report().functions
    nfsd4_open.check_calls(opens)
    nfsd4_open.check_balance()
    results = opens, nfsd4_open, guest.REPORT.read_text()

    guest.RESET.write_text("1\n")
    eq(guest.call_counts(), [0], "call count after a reset")
    opens = create_files(7)
    eq(guest.call_counts(), [opens], "call count since the reset")

    ktap.run("rmmod", "linetimes")
    check(not guest.REPORT.parent.exists(), "the debugfs folder is left")
    return results


def test_the_four_commands():
    run_the_four_commands()


def test_the_four_commands_count_a_line():
    guest.need_probes_after_returns()
    opens, nfsd4_open, report = run_the_four_commands()
    row = nfsd4_open.row_calling("nfsd4_process_open2")
    eq(row["hits"], opens, "hits of the call of nfsd4_process_open2")
    check(re.search(rf"^\W*{row['line']} +{opens} .*nfsd4_process_open2",
                    report, re.M), f"no row for that call in:\n{report}")


def test_inlined_target_and_within():
    guest.need_probes_after_returns()
    ktap.run("nfs-start")
    with guest.session("--within", "nfsd:nfsd4_open", "nfsd:do_open_lookup",
                       "nfsd:fh_verify"):
        opens = create_files(10)
    profile = guest.report()
    profile.function("do_open_lookup").check_calls(opens)
    verify = profile.function("fh_verify")
    check(verify["calls"] >= opens and verify["calls"] % opens == 0,
          f"{verify['calls']} calls of fh_verify within {opens} opens")
    check(verify["filtered"] >= opens, "other operations were not filtered")
    for entry in profile.functions:
        entry.check_balance()


guest.main()
