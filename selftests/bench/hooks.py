#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""What the compiler's hooks cost, beside uftrace and two bare clock reads.

Each figure is the least elapsed time of a whole command, from several runs
taken in turn. The status is 1 if the target is missed.
"""

import json
import os
import pathlib
import shutil
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
import show

SOURCE = pathlib.Path(__file__).with_name("fib.c")
ARGUMENT, CALLS = 32, 7049155
RUNS = 5


def profile_of_fib(program, work):
    ktap.tool("calls", "-o", work / "profile", "--", program, ARGUMENT)
    functions = json.loads((work / "profile").read_text())["functions"]
    return next(function for function in functions if function["name"] == "fib")


def main():
    work = ktap.scratch()
    program, bare, data = work / "fib", work / "bare.so", work / "uftrace.data"
    ktap.run("gcc", "-O2", "-g", "-finstrument-functions", SOURCE, "-o", program)
    ktap.run("gcc", "-O2", "-shared", "-fPIC", "-DBARE", SOURCE, "-o", bare)
    commands = {
        "empty hooks": [],
        "two clock reads": ["env", f"LD_PRELOAD={bare}"],
        "linetimes calls": [ktap.TOOL, "calls", "--"],
        "uftrace record": ["uftrace", "record", "-d", data],
    }
    least_ns = dict.fromkeys(commands, float("inf"))
    for _ in range(RUNS):
        for name, command in commands.items():
            start = time.monotonic_ns()
            ktap.run(*command, program, ARGUMENT)
            least_ns[name] = min(least_ns[name], time.monotonic_ns() - start)
        shutil.rmtree(data)

    fib = min((profile_of_fib(program, work) for _ in range(RUNS)),
              key=lambda function: function["self_ns"])
    show.table([f"{CALLS:,} calls", "whole run, ms", "ns a call"],
               *([name, ns / 1e6, ns / CALLS] for name, ns in least_ns.items()),
               ["as linetimes reports it", fib["self_ns"] / 1e6,
                fib["self_ns"] / CALLS])
    ours = least_ns["linetimes calls"]
    print(f"our time over two clock reads': {ours / least_ns['two clock reads']:.2f}")
    show.check("every call is counted", fib["calls"] == CALLS)
    show.target("uftrace's time over ours", least_ns["uftrace record"] / ours,
                at_least=4)
    return bool(show.missed)


if __name__ == "__main__":
    sys.exit(main())
