#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""What the copy engine costs in a program, and how right it is, on this machine.

Each figure is the median of several runs, taken in turn with what it is compared
with. The status is 1 if a target is missed.
"""

import json
import os
import pathlib
import re
import resource
import statistics
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
import show

SOURCE = pathlib.Path(__file__).with_name("copies.c")
WORK = ktap.scratch()
PROGRAM = WORK / "copies"
RUNS = 7


def cpu_ns():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


class Run:
    """A scene: the times that it prints, its CPU time with the tool's, and its profile."""

    def __init__(self, scene, count, target=None, *options):
        tool = [ktap.TOOL, "record", "--engine=copy", "-o", WORK / "profile", *options,
                f"{PROGRAM}:{target}", "--"] if target else []
        start_ns = cpu_ns()
        output = ktap.run(*tool, PROGRAM, scene, count).stdout
        self.cpu_ns = cpu_ns() - start_ns
        self.ns = [float(ns) for ns in re.findall(r"^[\d.]+$", output, re.M)]
        if target:
            self.function, = json.loads((WORK / "profile").read_text())["functions"]

    def line(self, tag):
        number = next(number for number, text in
                      enumerate(SOURCE.read_text().splitlines(), 1)
                      if f"/* @{tag} */" in text)
        return next(line for line in self.function["lines"] if line["line"] == number)


def medians(measure):
    return [statistics.median(column) for column in zip(*(measure() for _ in range(RUNS)))]


def cost():
    calls = 500_000

    def measure():
        clock, bare = Run("clock", 10_000_000), Run("short", calls)
        empty, run = (Run("short", count, "short_lines") for count in (1, calls))
        hits = sum(line.get("hits", 0) for line in run.function["lines"])
        return (clock.ns[0], (run.ns[0] - bare.ns[0]) * calls / hits,
                (run.cpu_ns - empty.cpu_ns - bare.cpu_ns) / hits)

    clock, in_program, with_tool = medians(measure)
    show.table(["", "ns"], ["lfence; rdtsc", clock],
               ["a line, elapsed in the program", in_program],
               ["a line, CPU time of the program and the tool", with_tool])
    show.target("a line with its folding, over a fenced read of the clock",
                with_tool / clock, at_most=2, goal=1.3)


def accuracy():
    tags = re.findall(r"@(\d+) ", SOURCE.read_text())

    def measure():
        run = Run("known", 10_000, "known_lines")
        ours = [run.line(tag)["total_ns"] / run.line(tag)["hits"] for tag in tags]
        return *run.ns, *(got - alone for got, alone in zip(ours, run.ns))

    figures = medians(measure)
    rows = list(zip(tags, figures, figures[len(tags):]))
    show.table(["multiplications", "alone, ns", "linetimes is out by, ns"], *rows)
    for _, alone, error in rows:
        show.target(f"the error of a line of {alone:,.0f} ns", abs(error),
                    at_most=round(max(15, alone / 20)), goal=5)


def misses():
    run = Run("miss", 200_000, "missing_line")
    own = run.line("miss")
    others = max(line.get("total_ns", 0) for line in run.function["lines"] if line != own)
    show.table(["a load that misses the cache", "ns"], ["alone", run.ns[0]],
               ["its line", own["total_ns"] / own["hits"]],
               ["the longest other line", others / own["hits"]])
    show.target("the miss's line over the longest other", own["total_ns"] / max(others, 1),
                at_least=10)


def sampling():
    calls = 100_000_000
    skipped, = medians(lambda: [Run("small", calls, "small", "--sample", 100_000).ns[0] -
                                Run("small", calls).ns[0]])
    show.target("a call that --sample skips, ns", skipped, at_most=3)


def main():
    ktap.run("gcc", "-O2", "-g", SOURCE, "-o", PROGRAM)
    for part in cost, accuracy, misses, sampling:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
    return bool(show.missed)


if __name__ == "__main__":
    sys.exit(main())
