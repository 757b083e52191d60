#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""A slice of soak/arm_hundreds.py. It plans here and boots guests of its own."""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../soak"))
os.environ["FUNCTIONS"] = "23"
import arm_hundreds


def test_functions_that_a_load_runs():
    arm_hundreds.arm_hundreds("6.12")


arm_hundreds.ktap.main()
