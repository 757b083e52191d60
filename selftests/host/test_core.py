#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""kmod/core in user space, with a simulated clock and simulated probes.

Each C function named test_* in core/ is a case, and runs in its own process.
"""

import functools
import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap

FIXTURES = ktap.TOP / "selftests/host/core"
SOURCES = sorted(FIXTURES.glob("*.c"))
KMOD = ktap.TOP / "kmod"


@functools.cache
def build():
    program = ktap.scratch() / "cases"
    # -iquote keeps <host.h> from finding the kernel's host in kmod/.
    ktap.run("gcc", "-std=gnu11", "-g", "-O1", "-Wall", "-Wextra", "-Werror",
             "-Wno-unused-parameter", "-Wno-missing-field-initializers",
             "-fsanitize=address,undefined",
             "-fno-sanitize-recover=all", "-I", FIXTURES, "-iquote", KMOD,
             *SOURCES, *KMOD.glob("core/*.c"), "-rdynamic", "-ldl",
             "-o", program)
    return program


def run_case(name):
    # The core allocates nothing, and the cases do not free their functions.
    ktap.run(build(), name, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})


for source in SOURCES:
    for case in re.findall(r"^void (test_\w+)", source.read_text(), re.M):
        globals()[case] = functools.partial(run_case, case)

ktap.main()
