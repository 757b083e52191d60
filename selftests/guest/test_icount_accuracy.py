#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The probes' own cost is taken off. Here a nanosecond is an instruction."""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check, near

LENGTHS = 100, 300, 600, 1000
CALLS = 200
# The engines' targets: a percentage, and for a line a number of instructions.
PERCENT, SLACK = (5, 60) if guest.BPF else (3, 20)
SECOND_HANDLER = 0 if guest.BPF else 30 if guest.COPY else 80


@guest.once
def bare_ns(name):
    """What a call takes with no probes, less what the driver adds."""
    guest.need_exact_costs()
    guest.load("lt_fixture")
    return guest.drive(f"{name} 20")[1] - guest.drive("fix_empty 20")[1]


def measure(*options):
    names = "fix_counted", "fix_counted_calls"
    for name in names:
        bare_ns(name)
    profile = guest.record(*options, *guest.fixtures(*names),
                           *guest.command(*(f"{n} {CALLS}" for n in names)))
    for entry in profile.functions:
        entry.check_calls(CALLS)
    return profile


def check_lines(function, prefix):
    rows = {length: function.row(f"{prefix}_{length}") for length in LENGTHS}
    ktap.note(f"{function['name']}: " + ", ".join(
        f"{row['total_ns'] / CALLS:.0f} for {length}"
        for length, row in rows.items()))
    for length, row in rows.items():
        near(row["total_ns"] / CALLS, length, percent=PERCENT, slack=SLACK,
             what=f"instructions in @{prefix}_{length}")
        check(row["raw_ns"] > row["total_ns"], f"nothing was taken off {row}")


def check_sums(profile):
    for entry in profile.functions:
        name = entry["name"]
        near(entry["total_ns"] / CALLS, bare_ns(name), percent=PERCENT,
             what=f"a call of {name}")
        near(sum(row.get("total_ns", 0) for row in entry["lines"]) / CALLS,
             bare_ns(name), percent=PERCENT, what=f"the sum of {name}'s lines")


def check_every_line(*options):
    profile = measure(*options)
    check_lines(profile.function("fix_counted"), "counted")
    check_lines(profile.function("fix_counted_calls"), "calls")
    check_sums(profile)


def test_the_fixture_is_as_long_as_it_says():
    for name in "fix_counted", "fix_counted_calls":
        near(bare_ns(name), sum(LENGTHS), slack=12, what=name)


def test_with_jumps():
    check_every_line()


def test_with_traps():
    guest.need_kprobes("a trap")
    with guest.optimisation(False):
        check_every_line()


def test_sparse():
    profile = measure("--sparse")
    check_lines(profile.function("fix_counted_calls"), "calls")
    check_sums(profile)


def test_whole_calls_only():
    for entry in measure("--lines", "none").functions:
        near(entry["total_ns"] / CALLS, bare_ns(entry["name"]), percent=PERCENT,
             what=f"a call of {entry['name']}")


def test_probes_of_measured_callees_are_taken_off():
    bare_ns("fix_counted_calls")
    profile = guest.record(
        *guest.fixtures("fix_counted_calls", "fix_run_300", "fix_run_1000"),
        *guest.command(f"fix_counted_calls {CALLS}"))
    caller = profile.function("fix_counted_calls")
    check_lines(caller, "calls")
    near(caller["self_ns"] / CALLS, bare_ns("fix_counted_calls") - 1300,
         slack=40, what="the caller's own instructions")


def test_probes_at_one_address_are_taken_off_once():
    guest.need_exact_costs()
    names = "fix_counted_host", "fix_counted_inline"
    for optimise, order in (True, names), (False, names[::-1]):
        with guest.optimisation(optimise):
            profile = guest.record(*guest.fixtures(*order),
                                   *guest.command(f"{names[0]} {CALLS}"))
        host, inline = map(profile.function, names)
        got = {length: function.row(f"{prefix}_{length}")["total_ns"] // CALLS
               for function, prefix, lengths in ((host, "counted_host", LENGTHS),
                                                 (inline, "inline", [500]))
               for length in lengths}
        ktap.note(f"{got}")
        for length, instructions in got.items():
            # The inlined copy's line has the second handler at both its ends.
            second_handlers = 2 * SECOND_HANDLER if length == 600 else 0
            near(instructions, length + second_handlers,
                 slack=40 if second_handlers else SLACK, what=f"the line of {length}")


guest.main()
