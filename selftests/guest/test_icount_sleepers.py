#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Thousands of tasks asleep in one function.

They run in the guest with one CPU: waking a task on another emulated CPU takes
milliseconds when the host is busy.
"""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap

SLEEPERS = 3000


def test_sleepers_fit_the_default_pool():
    with guest.module_session("fix_parked"):
        guest.drive(f"fix_park {SLEEPERS}")
        guest.report().functions[0].check_calls(0, in_flight=SLEEPERS)
        guest.drive("fix_release")
        parked, = guest.report().functions
    parked.check_calls(SLEEPERS)
    parked.check_straight()


def test_sleepers_overflow_a_small_pool_and_outlive_the_module():
    with guest.module_session("fix_parked", maxactive=4):
        guest.drive(f"fix_park {SLEEPERS}")
        ktap.tool("stop")
        parked, = guest.report().functions
    guest.drive("fix_release")
    parked.check_calls(0, in_flight=4, missed=SLEEPERS - 4)


guest.main()
