#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The cost of uprobes is taken off. Here a nanosecond is an instruction."""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
import programs

LENGTHS = 1000, 3000, 10000
CALLS = 50
ROUNDS = 4


def measure(server):
    ktap.tool("reset")
    server.ask(f"counted {CALLS}")
    counted, = guest.report().functions
    counted.check_calls(CALLS)
    rows = [counted.row(f"user_{length}") for length in LENGTHS]
    ktap.note(", ".join(f"{row['total_ns'] / CALLS:.0f} ({row['min_ns']} to "
                        f"{row['max_ns']})" for row in rows))
    return [row["total_ns"] / CALLS for row in rows]


def test_calibration():
    """A program cannot shut out page faults and ticks: take the best round."""
    guest.need_exact_costs()
    program = programs.MAIN / "server"
    with programs.Server(program) as server, guest.session(f"{program}:counted"):
        rounds = [measure(server) for _ in range(ROUNDS)]
    for length, averages in zip(LENGTHS, zip(*rounds)):
        # A uprobe's depth in the kernel's tree differs from boot to boot.
        ktap.near(min(averages), length, percent=3, slack=60,
                  what=f"instructions in @user_{length}")


def test_probes_of_a_measured_callee_are_taken_off():
    guest.need_exact_costs()
    program = programs.MAIN / "server"
    with programs.Server(program) as server, \
         guest.session(*programs.targets(program, "counted_call", "run_1000")):
        server.ask(f"counted_call {CALLS}")
    line = guest.report().function("counted_call").row("user_call")
    ktap.note(f"{line['min_ns']} for 1000")
    ktap.near(line["min_ns"], 1000, slack=150, what="instructions in @user_call")


def test_probe_that_ends_a_call_and_starts_the_next_is_taken_off_once():
    guest.need_exact_costs()
    program = programs.MAIN / "server"
    with programs.Server(program) as server, \
         guest.session(*programs.targets(program, "counted_rally", "ping")):
        server.ask(f"counted_rally {CALLS}")
    least = guest.report().function("counted_rally")["min_ns"]
    ktap.note(f"{least} for 30200")
    ktap.near(least, 30200, slack=1500, what="instructions in counted_rally")


guest.main()
