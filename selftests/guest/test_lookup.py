#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Finding functions in the running kernel; host/test_lookup.py has the rest."""

import contextlib
import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import contains, eq


def plan(*args, **options):
    return ktap.tool("plan", *args, **options).stdout


def test_bare_names_are_found_in_a_module():
    guest.unload("lt_clang")
    for name in "fix_spin", "fix_inlined":
        eq(plan(name), plan(*guest.fixtures(name)), name)


def test_built_in_module():
    guest.refused("plan", "printk:vprintk", words=["kernel:FUNCTION"])


def test_debug_file_that_is_named_by_its_build_id():
    target, = guest.fixtures("fix_spin")
    module, work = guest.MODULES / "lt_fixture.ko", ktap.scratch()
    want = plan(target)
    debug = work / (re.search(r"build_id=..(\w+)", want)[1] + ".debug")
    ktap.run("objcopy", "--only-keep-debug", module, debug)
    ktap.run("objcopy", "--strip-debug", module, work / "stripped")
    ktap.run("mount", "--bind", work / "stripped", module)
    try:
        contains(plan(target), "nodebug=1")
        eq(plan("-k", debug, target), want, "the plan")
    finally:
        ktap.run("umount", module)


def test_system_call_counts_only_its_own_calls():
    """unlink() and unlinkat() share the function that does their work."""
    with guest.session("-p", os.getpid(), "syscall:unlink"):
        guest.unlink_missing_files(5)
        for _ in range(3):
            with contextlib.suppress(FileNotFoundError):
                os.unlink("/tmp/missing", dir_fd=0)
    entry, worker = guest.report().functions
    eq((entry["name"], entry["calls"]), ("__x64_sys_unlink", 5))
    eq((worker["name"], worker["calls"]), (guest.unlinkat(), 5))


def test_func_takes_a_pattern_and_a_line():
    guest.unload("lt_clang")
    eq(ktap.tool("list", "fix_spi[n]").stdout, "lt_fixture:fix_spin\n")
    file, line = re.search(r" file=(\S+).* line=(\d+)", plan("fix_inner")).groups()
    guest.need_kprobes("the func= parameter")
    with guest.module_session("fix_spi[n]", f"{file}:{int(line) + 1}"):
        guest.drive("fix_spin 1", "fix_inner 2")
        eq([(function["name"], function["calls"])
            for function in guest.report().functions],
           [("fix_spin", 1), ("fix_inner", 2)])


guest.load("lt_fixture")
guest.main()
