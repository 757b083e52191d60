#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The header has what hits cost in the session. Here a nanosecond is an instruction."""

import os
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check

CALLS = 3000


def costs():
    """What a call gained, by the report and by its caller's own clock."""
    ktap.tool("reset")
    _, probed_ns = guest.drive(f"fix_counted_calls {CALLS}")
    time.sleep(0.5)
    profile = guest.report()
    function, = profile.functions
    ktap.contains(profile.text(), " taken off)")
    return function["overhead_ns"] / CALLS, function["taken_off_ns"] / CALLS, probed_ns


def test_hits_become_dearer_after_calibration():
    guest.need_exact_costs()
    targets = guest.fixtures("fix_counted_calls")
    _, bare_ns = guest.drive("fix_counted_calls 10")
    with guest.session(*targets):
        steady, taken_off, steady_ns = costs()
        with guest.optimisation(False):
            dear, _, _ = costs()
    ktap.note(f"added {steady_ns - bare_ns}; reported {steady:.0f}, then {dear:.0f}")
    ktap.near(steady, taken_off, percent=3, what="the cost on a steady machine")
    ktap.near(steady, steady_ns - bare_ns, percent=10, what="the reported cost")
    check(dear > 1.2 * steady, f"with traps for jumps, {steady} became {dear}")


guest.main()
