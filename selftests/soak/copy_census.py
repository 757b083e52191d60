#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Count the functions of vmlinux that have an ftrace site and can be copied.

A guest gives the list of those, and its code as it runs. The planner, the rewriter and
the checker then work on the host; nothing is loaded. The list has no init code, which
has been freed by then. It goes by names, so a few namesakes with no site count as
refused. With SAMPLE=N, only N neighbouring functions are taken.
"""

import collections
import concurrent.futures
import functools
import os
import random
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
import oracle
import plan_everything
from plan_everything import BATCH, LEAST_PERCENT, SAMPLE, SEED, WORKERS

HERE = ktap.TOP / "selftests/soak"
WRAPPED = "ioctl", "stub_load", "device_snapshot_path", "policy_requires_signature"
NO_ENGINE = *plan_everything.FORBIDDEN.values(), "on the denylist"


@functools.cache
def batch_program():
    path = ktap.scratch() / "copy_batch"
    ktap.run("make", "-s", "-C", ktap.TOP / "userspace", f"O={ktap.BUILD}",
             f"MAIN={HERE}/copy_batch.c", f"PROGRAM={path}",
             "LDFLAGS=" + " ".join(f"-Wl,--wrap={name}" for name in WRAPPED),
             "program", timeout=600)
    return path


def dump(kernel):
    out = ktap.scratch()
    ktap.run(ktap.TOP / "selftests/vm/run", "--kernel", kernel, "--out", out, "--",
             "/usr/bin/python3", HERE / "copy_kernel_guest.py", "dump", timeout=None)
    (out / "kprobes").mkdir()
    (out / "kprobes/list").touch()
    return out


def traceable(out):
    """A site with no name is that of a weak function which has been overridden."""
    names = list(dict.fromkeys(
        oracle.stem(name) for name in (out / "sites").read_text().splitlines()
        if "[" not in name and not name.startswith("__ftrace_invalid_address")))
    start = random.Random(SEED).randrange(len(names) - SAMPLE) if SAMPLE else 0
    return names[start:start + (SAMPLE or len(names))]


def reason_of(answer):
    _, copy_refused, reason = answer.partition("cannot be copied: ")
    if copy_refused:
        return re.sub(r"[\w.]*_[\w.]*|\S+\+0x\w+", "F", reason.splitlines()[0])
    return plan_everything.reason_of(answer.removeprefix("#error "))


def take_census(kernel):
    out, vmlinux = dump(kernel), plan_everything.debug_files(kernel)["vmlinux"]
    names, command = traceable(out), [batch_program(), out]
    copied, refused = 0, collections.defaultdict(list)
    with concurrent.futures.ThreadPoolExecutor(WORKERS) as pool:
        for answers in pool.map(
                lambda first: plan_everything.plan(vmlinux, names[first:first + BATCH], command),
                range(0, len(names), BATCH)):
            for target, answer in answers.items():
                if answer == "#copied\n":
                    copied += 1
                else:
                    refused[reason_of(answer)].append(target)

    allowed = copied + sum(len(targets) for reason, targets in refused.items()
                           if reason not in NO_ENGINE)
    ktap.note(f"{kernel}: {copied} of {allowed} functions can be copied "
              f"({100 * copied / allowed:.2f} %)")
    for reason, targets in sorted(refused.items(), key=lambda item: -len(item[1])):
        ktap.note(f"  {len(targets)} {'left out' if reason in NO_ENGINE else 'refused'}: "
                  f"{reason}, such as {', '.join(targets[:3])}")
    ktap.check(100 * copied >= LEAST_PERCENT * allowed,
               f"less than {LEAST_PERCENT} % can be copied")


def test_6_1():
    take_census("6.1")


def test_6_12():
    take_census("6.12")


if __name__ == "__main__":
    ktap.main()
