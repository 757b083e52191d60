#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""A slice of soak/plan_everything.py, and proof that its oracle can object."""

import collections
import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../soak"))
import ktap
import plan_everything as soak


def test_slice_of_a_vmlinux():
    soak.check(soak.plan_object(soak.debug_files("6.12")["vmlinux"], 200))


def test_slice_of_a_module():
    soak.check(soak.plan_object(soak.debug_files("6.1")["sunrpc"], 400))


def test_thunks_that_a_trap_runs_through_are_refused():
    names = ["__x86_return_thunk", "srso_untrain_ret", "retbleed_untrain_ret"]
    for name, answer in soak.plan(soak.debug_files("6.12")["vmlinux"],
                                  names).items():
        ktap.check(answer.startswith("#error "), f"{name} has a plan")


def faults_after(name, pattern, replacement):
    """Spoil a plan that is right, and return what the oracle says."""
    path = soak.debug_files("6.1")["sunrpc"]
    text = soak.plan(path, [name])[name]
    spoiled = re.sub(pattern, replacement, text, flags=re.M)
    ktap.check(spoiled != text, f"the plan of {name} has no {pattern}")
    right, wrong = (soak.judge(soak.load(path), [each], collections.Counter())
                    for each in (text, spoiled))
    ktap.eq(right, [], "faults of the plan itself")
    return "\n".join(wrong)


def test_oracle_sees_a_probe_inside_an_instruction():
    ktap.contains(faults_after("rpc_run_task", r"offset=0 ", "offset=1 "),
                  "not an instruction")


def test_oracle_sees_a_call_on_the_wrong_line():
    ktap.contains(faults_after("rpc_run_task", r"^(site id=\d+ row)=\d+",
                               r"\1=0"), "is charged to")


ktap.main()
