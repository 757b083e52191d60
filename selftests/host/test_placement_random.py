#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Plans for random programs, replayed over every instruction that they run.

SEED and PROGRAMS in the environment choose others, and more of them.
"""

import collections
import functools
import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
from placement import generate, program

# Debug information cannot describe the code that two inlined copies share, so
# inlined functions are tried only where the compiler merges none.
GCC_APART = "-fno-crossjumping -fno-tree-tail-merge"
CLANG_APART = "-mllvm -enable-tail-merge=false"
COMPILERS = [f"gcc -O2 {GCC_APART}", f"clang -O2 {CLANG_APART}", "gcc -O0",
             "clang -O0", f"gcc -O3 -no-pie -fno-pic {GCC_APART}", "clang -Os",
             "gcc -Os", "gcc -O1"]
SEED = int(os.environ.get("SEED", 1))
PROGRAMS = int(os.environ.get("PROGRAMS", len(COMPILERS)))


@functools.cache
def subjects():
    """Each function that ran, as its program, its number and its calls."""
    found = []
    for seed in range(SEED, SEED + PROGRAMS):
        compiler = COMPILERS[seed % len(COMPILERS)]
        built = program.Program(compiler, f"seed{seed}.c",
                                generate.Program(seed).text)
        inlined = 0 if "-Os" in compiler else generate.INLINED
        calls = {number: built.works[generate.ANNOUNCE + number, 0]
                 for number in range(generate.PLAIN + inlined)}
        built.targets = [f"f{number}" for number in calls if calls[number]]
        found += [(built, number, calls[number]) for number in calls
                  if calls[number]]
    return found


def for_all(*options):
    for built, number, calls in subjects():
        yield (f"{built} f{number} {' '.join(options)}", built, number, calls,
               built.replay(f"f{number}", *options, number=number))


def test_each_call_counts_once():
    for options in [], ["--sparse"], ["--lines", "none"]:
        for what, _, _, calls, replay in for_all(*options):
            ktap.eq((replay.calls, replay.unwound), (calls, 0), what)


def test_callees_are_charged_to_their_lines():
    for options in [], ["--no-slide"], ["--sparse"]:
        for what, built, number, _, replay in for_all(*options):
            want = {(line, line): count for (function, line), count
                    in built.works.items() if function == number}
            ktap.eq(dict(replay.charged), want, what)


def test_rows_are_lines_of_the_function():
    for what, built, number, _, replay in for_all():
        lines = [row["name"] for row in replay.function.rows]
        first = built.line_of(f" f{number}(unsigned int x)")
        end = min(line for line, text in enumerate(built.lines, 1)
                  if line > first and text.endswith(("int x)", "(void)")))
        ktap.eq(lines, sorted(set(lines) & set(range(first, end))), what)


def test_all_modes_have_the_same_edges():
    for option in "--no-slide", "--sparse":
        for what, built, number, _, replay in for_all(option):
            default = built.replay(f"f{number}", number=number)
            ktap.eq(replay.edges, default.edges, what)


def test_sparse_takes_fewer_probes():
    default = sum(replay.probes for *_, replay in for_all())
    sparse = sum(replay.probes for *_, replay in for_all("--sparse"))
    ktap.check(sparse < default, f"{sparse} hits against {default}")


def test_some_sites_are_passed_once():
    """The replay itself fails if a call passes one of them twice."""
    for options in [], ["--no-slide"], ["--sparse"]:
        sites = [site for *_, replay in for_all(*options)
                 for site in replay.function.sites]
        ktap.check(any(site.once for site in sites), f"none with {options}")
        ktap.eq([site for site in sites if site.once and
                 (site.copy or site.does & {"entry", "enter", "open", "back"})], [])


def test_a_range_keeps_its_edges():
    for what, built, number, _, whole in for_all():
        if number != 0:
            continue
        lines = sorted(whole.hits())
        first, last = lines[len(lines) // 3], lines[2 * len(lines) // 3]
        want = collections.Counter()
        for edge, count in whole.edges.items():
            edge = tuple(line if line is None or first <= line <= last
                         else "(other lines)" for line in edge)
            if edge[0] != edge[1]:
                want[edge] += count
        part = built.replay("f0", "--lines", f"{first}-{last}", alone=True)
        ktap.eq(part.edges, want, what)


def test_copies_count_as_the_replay_does():
    """The replay is of a plan for uprobes, which gives up a line's entry where no probe
    fits. A copy counts those too, so a rare seed, such as 112, shows more hits in it.
    """
    for options in [], ["--sparse"]:
        for what, built, number, calls, replay in for_all(*options):
            function = built.record(*options)[f"f{number}"]
            names = {line["id"]: line.get("label") or line["line"]
                     for line in function["lines"]} | {None: None}
            hits = {names[line["id"]]: line["hits"]
                    for line in function["lines"] if line.get("hits")}
            edges = {(names[edge["from"]], names[edge["to"]]): edge["count"]
                     for edge in function["edges"]}
            ktap.eq((function["calls"], function["unwound"], function["missed"]),
                    (calls, 0, 0), f"{what}: calls, unwound and missed")
            ktap.eq(hits, dict(replay.hits()), f"{what}: hits")
            ktap.eq(edges, dict(replay.edges), f"{what}: edges")


ktap.main()
