#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Arm functions in batches, and take a CPU online and offline under each.

The "untraced" cases arm every function of vmlinux that has no ftrace site and
can be planned. The "traced" cases arm those that ftrace sees during a hotplug.

SLICE=2/5 runs only the second fifth of the batches. To find out what has lost a
guest, name the batch's functions in ONLY, and make SITES, the number of probes
in a batch, small. TIMEOUT limits each guest, in seconds.
"""

import collections
import itertools
import json
import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import arm_hundreds
import driver
import ktap
import oracle
import plan_everything
from ktap import check

SLICE, SLICES = map(int, os.environ.get("SLICE", "1/1").split("/"))
# Registering probes takes nearly all the time, so larger batches gain nothing.
SITES = int(os.environ.get("SITES", 500))
ONLY = os.environ.get("ONLY", "").split()
FUNCTIONS_IN_PLAN = 16
ENDBR_BYTES = 4
LEAST_ARMED_PERCENT = 95


class Body:
    """The probes of one function, without those of its inlined copies."""

    def __init__(self, text):
        self.name = re.match(r"function name=(\S+)", text)[1]
        self.codes = dict(re.findall(r"^code id=(\d+) (.*)", text, re.M))
        self.sites = [
            (re.search(r" does=\S+|$", fields)[0],
             re.findall(r"at code=(\d+) (.*)", places))
            for fields, places in re.findall(r"^site (.*)\n((?:at .*\n)+)",
                                             text, re.M)
            if " copy=" not in fields]


def merge(bodies):
    """One function of a plan that has all the probes of several.

    Each counts as a copy, so that an entry which the kernel refuses takes only
    its own function out of the session.
    """
    codes, sites = {}, []
    for copy, body in enumerate(bodies, 1):
        for does, places in body.sites:
            sites.append(f"site id={len(sites)}{does} row=0 copy={copy}\n" + "".join(
                f"at code={codes.setdefault(body.codes[code], len(codes))} {rest}\n"
                for code, rest in places))
    return "".join([
        f"function name={bodies[0].name} object=kernel steps={2 * len(sites)}\n",
        *(f"code id={number} {code}\n" for code, number in codes.items()),
        "row id=0 line=1\n", *sites])


def split(bodies, sites):
    """Runs of neighbours that have about this many probes each."""
    ends = itertools.accumulate(len(body.sites) for body in bodies)
    return [[body for body, _ in run] for _, run in itertools.groupby(
        zip(bodies, ends), lambda pair: (pair[1] - 1) // sites)]


def plan_of(batch):
    sites = sum(len(body.sites) for body in batch)
    return "".join(["linetimes-plan version=1\n",
                    *map(merge, split(batch, sites // FUNCTIONS_IN_PLAN + 1)),
                    "end\n"])


def plan_bodies(vmlinux, names):
    answers = {}
    for first in range(0, len(names), plan_everything.BATCH):
        answers |= plan_everything.plan(
            vmlinux, names[first:first + plan_everything.BATCH])
    texts = dict.fromkeys(text for text in answers.values()
                          if not text.startswith("#error "))
    return [body for body in map(Body, texts) if body.sites]


def in_guest(kernel, out, case):
    """With two threads, QEMU itself crashes guests that patch hot code."""
    return ktap.run(
        ktap.TOP / "selftests/vm/run", "--kernel", kernel, "--out", out,
        "--one-thread", "--append", "rcupdate.rcu_expedited=1", "--timeout",
        os.environ.get("TIMEOUT", 1800), "--", "/usr/bin/python3",
        ktap.TOP / "selftests/soak/arm_guest.py", case, status=None, timeout=None)


def arm_batches(kernel, out, batches):
    """Returns the faults. After each, a new guest goes on with the next batch."""
    faults = []
    while (done := in_guest(kernel, out, "batches")).returncode:
        started = [*out.glob("*.started")]
        check(started, f"the guest failed between batches:\n{done.stdout}{done.stderr}")
        names = " ".join(body.name for body in batches[started[0].stem])
        faults.append(f"batch {started[0].stem} has failed: ONLY='{names}'\n"
                      f"{done.stdout}{done.stderr}")
        started[0].unlink()
        if not any(out.glob("*.plan")):
            break
    return faults


def arm(kernel, names):
    vmlinux = plan_everything.debug_files(kernel)["vmlinux"]
    bodies = plan_bodies(vmlinux, ONLY or names)
    everything = split(bodies, SITES)
    batches = {f"{number:04}": batch for number, batch in enumerate(everything)
               if number * SLICES // len(everything) == SLICE - 1}
    out = ktap.scratch()
    for name, batch in batches.items():
        (out / f"{name}.plan").write_text(plan_of(batch))
    plan_everything.check(arm_batches(kernel, out, batches))

    probes = collections.Counter()
    for name in batches:
        profile = json.loads(driver.run("results", out / f"{name}.snapshot").stdout)
        for function in profile["functions"]:
            probes.update(function["probes"])
    armed = probes["jump"] + probes["trap"] + probes["ftrace"]
    sites = armed + probes["refused"]
    ktap.note(f"{kernel}: {sum(map(len, batches.values()))} of {len(bodies)} "
              f"functions in {len(batches)} batches; "
              f"{armed} of their {sites} probes were armed")
    check(sites and 100 * armed >= LEAST_ARMED_PERCENT * sites,
          "the kernel has refused too many probes")


def arm_untraced(kernel):
    binary = oracle.Binary(plan_everything.debug_files(kernel)["vmlinux"])
    traced = {address for _, (address,) in
              binary._table("__mcount_loc", "<Q", "mcount_loc")}
    check(traced, "found no ftrace sites")
    arm(kernel, list(dict.fromkeys(
        oracle.stem(symbol.name) for symbol in binary.functions
        if not {symbol.address, symbol.address + ENDBR_BYTES} & traced and
        symbol.section == ".text" and
        not plan_everything.NO_FUNCTION.search(symbol.name))))


def arm_traced(kernel):
    out = ktap.scratch()
    done = in_guest(kernel, out, "follow_hotplug")
    check(done.returncode == 0, done.stdout + done.stderr)
    arm(kernel, [name for where, name in arm_hundreds.traced_functions(out)
                 if where == "kernel"])


def test_6_1_untraced():
    arm_untraced("6.1")


def test_6_12_untraced():
    arm_untraced("6.12")


def test_6_1_traced():
    arm_traced("6.1")


def test_6_12_traced():
    arm_traced("6.12")


if __name__ == "__main__":
    ktap.main()
