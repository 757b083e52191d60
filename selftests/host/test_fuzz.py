#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""A few seconds of the fuzzing that "make soak" does at length."""

import os
import sys

FUZZ = os.path.join(os.path.dirname(__file__), "../soak/fuzz.py")

os.execve(sys.executable, [sys.executable, FUZZ, *sys.argv[1:]],
          {**os.environ, "SEED": "1", "FUZZ_RUNS": "1000"})
