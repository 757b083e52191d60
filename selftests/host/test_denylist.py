#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The planner keeps away from the code that kmod/probes/denylist.c names."""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../soak"))
import ktap
import plan_everything
import trapless
from ktap import eq

STARTS = "while a CPU starts or resumes, when it cannot take a trap"


def plan(target, status):
    return ktap.tool("plan", "-k", plan_everything.debug_files("6.1")["vmlinux"],
                     target, status=status)


def test_clones_and_parts_have_their_function_s_reason():
    reason = trapless.denylist()
    for suffix in "", ".isra.0", ".constprop.0", ".part.3", ".cold", ".llvm.77":
        for name in "cr4_init", "__pi_cr4_init", "cpu_init_fred_rsps":
            ktap.contains(reason(name + suffix).decode(), STARTS, name + suffix)
        ktap.contains(reason("hlt_play_dead" + suffix).decode(), "offline")


def test_similar_names_are_allowed():
    for name in ("cr4_ini", "cr4_init2", "cpu_initialize_context", "memset_io",
                 "__schedule_bug", "lay_dead", "strlen", ""):
        eq(trapless.denylist()(name), None, f"the reason for {name}")


def test_copies_inlined_into_refused_code():
    message = plan("tss_setup_ist@arch/x86/kernel/cpu/common.c", 1).stderr
    for words in "inlined only where", STARTS:
        ktap.contains(message, words, "the message")


def test_assembly_code_with_a_label_inside():
    """The module would refuse its plan as one for another build."""
    ktap.contains(plan("copy_mc_enhanced_fast_string", 1).stderr, "label inside")


ktap.main()
