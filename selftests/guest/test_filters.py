#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Each filter takes whole calls, and counts those that it leaves out."""

import os
import pathlib
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap


def in_child(request, prepare=""):
    ktap.run("sh", "-ec", f"{prepare}\necho {request} >/proc/lt_fixture")


def check_spin(profile, calls, filtered):
    spin = profile.function("fix_spin")
    spin.check_calls(calls, filtered=filtered)
    spin.check_hits(spin_100=calls, spin_50=calls)
    spin.check_straight()


def spin_session(*options):
    return guest.session(*options, *guest.fixtures("fix_spin"))


def test_process():
    with spin_session("-p", os.getpid()):
        guest.drive("fix_spin 3")
        in_child("fix_spin 5")
    check_spin(guest.report(), 3, 5)


def test_task_name():
    long_name = "longer-than-the-kernel-keeps"
    with spin_session("--comm", f"picked,{long_name}"):
        in_child("fix_spin 1", "printf picked >/proc/self/comm")
        in_child("fix_spin 2", f"printf {long_name} >/proc/self/comm")
        in_child("fix_spin 5", "printf picked-not >/proc/self/comm")
    check_spin(guest.report(), 3, 5)


def test_cpu():
    with spin_session("-C", "1"):
        in_child("fix_spin 3", "taskset -p 2 $$")
        in_child("fix_spin 5", "taskset -p 1 $$")
    check_spin(guest.report(), 3, 5)


def test_cgroup_and_those_below_it():
    group = pathlib.Path("/sys/fs/cgroup/picked")
    (group / "below").mkdir(parents=True)
    with spin_session("-G", group):
        in_child("fix_spin 1", f"echo $$ >{group}/cgroup.procs")
        in_child("fix_spin 2", f"echo $$ >{group}/below/cgroup.procs")
        in_child("fix_spin 5")
    check_spin(guest.report(), 3, 5)


def test_own_command_and_its_children():
    targets = guest.fixtures("fix_spin")
    # Somebody else makes five calls while the command waits for them.
    script = f"""
        mkfifo begun done
        (cat begun; echo fix_spin 5 >/proc/lt_fixture; : >done) &
        linetimes record --own --format=json {targets[0]} -- sh -c '
            echo fix_spin 1 >/proc/lt_fixture
            (echo fix_spin 2 >/proc/lt_fixture)
            : >begun; cat done'
    """
    output = ktap.run("sh", "-ec", script, cwd=ktap.scratch()).stdout
    check_spin(guest.Profile(output), 3, 5)


def test_within():
    inner, outer = guest.fixtures("fix_inner", "fix_outer")
    profile = guest.record("--within", outer, inner,
                           *guest.command("fix_outer 3", "fix_inner 5"))
    profile.function("fix_inner").check_calls(3, filtered=5)


def test_bad_values_are_refused_before_arming():
    target, = guest.fixtures("fix_spin")
    for option, value in (("-p", "4000000"), ("-C", "63"), ("-G", "/no/such"),
                          ("--slower-than", "soon"),
                          ("--comm", ",".join("abcdefghijklmnopq"))):
        guest.refused("start", option, value, target, status=None,
                      words=["limit" if option == "--comm" else value])


guest.main()
