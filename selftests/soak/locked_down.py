#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""On a locked-down NFS server, record counts the opens and leaves no taint."""

import json
import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
from ktap import check, eq

OP_OPEN = 18
# The module is installed, but unsigned.
SCRIPT = """
set -e
cd /out
nfs-start
cat /sys/kernel/security/lockdown >lockdown
cat /proc/net/rpc/nfsd >before
linetimes record --max-overhead 100 -o profile nfsd4_open -- \\
    sh -c 'for i in $(seq 25); do : >/mnt/nfs/$i; done' >report 2>said || cat said
cat /proc/net/rpc/nfsd >after
cat /proc/sys/kernel/tainted >tainted
cat /sys/kernel/debug/kprobes/list >probes
"""


def opens(path):
    return int(re.search(r"^proc4ops \d+ (.*)", path.read_text(), re.M)[1].split()[OP_OPEN])


def count_opens(kernel):
    out = ktap.scratch()
    done = ktap.run(ktap.TOP / "selftests/vm/run", "--kernel", kernel, "--out", out,
                    "--append", "lockdown=integrity rcupdate.rcu_expedited=1", "--",
                    "sh", "-c", SCRIPT, timeout=None)
    check((out / "profile").exists(), done.stdout)
    ktap.contains((out / "lockdown").read_text(), "[integrity]")
    ktap.contains((out / "said").read_text(), "using BPF, because")
    profile = json.loads((out / "profile").read_text())
    function, = profile["functions"]
    want = opens(out / "after") - opens(out / "before")
    check(want >= 25, f"the server saw {want} opens")
    eq((profile["engine"], function["calls"], function["missed"]), ("bpf", want, 0))
    eq([row["hits"] for row in function["lines"]
        if "nfsd4_process_open2" in row.get("callees", ())], [want], "hits of a line")
    eq((out / "tainted").read_text(), "0\n", "the kernel's taint")
    eq((out / "probes").read_text(), "", "probes left")
    ktap.note(f"{kernel}: {want} opens; probes: {function['probes']}")


def test_5_10():
    count_opens("5.10")


def test_6_1():
    count_opens("6.1")


def test_6_12():
    count_opens("6.12")


def test_newest():
    count_opens("newest")


ktap.main()
