#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The cost of uprobes is taken off. Here a nanosecond is an instruction."""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
import programs

CALLS = 200


def test_calibration():
    server = programs.MAIN / "server"
    counted, = programs.record(f"{server}:counted",
                               command=[server, "counted", CALLS]).functions
    counted.check_calls(CALLS)
    rows = {length: counted.row(f"user_{length}") for length in (1000, 3000, 10000)}
    ktap.note(", ".join(f"{row['total_ns'] / CALLS:.0f} for {length} (raw "
                        f"{row['raw_ns'] / CALLS:.0f})" for length, row in rows.items()))
    for length, row in rows.items():
        ktap.near(row["total_ns"] / CALLS, length, percent=3, slack=20,
                  what=f"instructions in @user_{length}")


guest.main()
