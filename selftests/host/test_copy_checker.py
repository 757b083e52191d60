#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The checker rejects each damaged copy, and the rewriter what it cannot copy.

With SOAK=1 in the environment, each byte of a copy gets every other value.
"""

import collections
import functools
import os
import pathlib
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap

HERE = pathlib.Path(__file__).resolve().parent / "checker"


@functools.cache
def results():
    """For each verdict of mutate.c, the functions and the rest of their lines."""
    driver = ktap.build_program(HERE / "mutate.c", HERE / "originals.S")
    every_value = ["all"] if os.environ.get("SOAK") else []
    found = collections.defaultdict(list)
    for line in ktap.run(driver, *every_value, timeout=600).stdout.splitlines():
        name, verdict, rest = line.split(" ", 2)
        found[verdict].append((name, rest))
    return found


def check_rejected(kind, at_least):
    tried = sum(int(rest.split()[1]) for _, rest in results()["tried"]
                if rest.startswith(kind))
    survivors = [f"{name} {rest}" for name, rest in results()["survived"]
                 if rest.startswith(kind)]
    ktap.note(f"{kind}: {tried - len(survivors)} of {tried} rejected")
    ktap.eq(survivors, [], "accepted")
    ktap.check(tried >= at_least, "too few were tried")


def test_a_wrong_byte_is_rejected():
    check_rejected("bytes", 50000)


def test_a_wrong_target_is_rejected():
    check_rejected("targets", 5000)


def test_a_wrong_relocation_is_rejected():
    check_rejected("relocations", 5000)


def test_a_wrong_entry_is_rejected():
    check_rejected("entries", 500)


def test_a_wrong_table_of_the_kernel_is_rejected():
    check_rejected("tables", 5000)


def test_a_loop_does_not_pass_the_gate_again():
    """Each turn of loop_at_entry's original would count as a call."""
    ktap.eq([name for name, gate in results()["copied"] if gate == "skips"],
            ["gate", "gate_with_jumps", "gate_before_target", "kernel_tables"])


def test_refusals_say_what_and_where():
    places = {"unknown_bytes": ("an unknown instruction", "0x1"),
              "cut_instruction": ("an unknown instruction", "0x1"),
              "jump_into_instruction": ("a jump into an instruction", "0"),
              "call_into_itself": ("a call into its own code", "0"),
              "far_jump": ("a far branch", "0x4"),
              "popping_return": ("a return that pops arguments", "0x4"),
              "loop_to_other_code": ("an unusual branch to other code", "0x4")}
    ktap.eq(dict(results()["refused"]),
            {name: f"it has {what} at {name}+{offset}"
             for name, (what, offset) in places.items()} |
            {"too_short": "it is shorter than a jump"} |
            dict.fromkeys(["kernel_breakpoint", "kernel_stale_jump"],
                          "its code has a breakpoint, or a jump that the file does not explain"))


ktap.main()
