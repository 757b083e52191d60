#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Run Lua and SQLite's shell with a copy of every function at once."""

import collections
import functools
import json
import os
import pathlib
import re
import resource
import shutil
import sys
import types

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
from counts import projects

HERE = pathlib.Path(__file__).resolve().parent
WORKLOADS = {projects.Lua: "large.lua", projects.SQLiteShell: "large.sql"}
MAX_FUNCTIONS = 4096
STACK_BYTES = 256 << 20  # the tool keeps plans on its stack
ROW = "{:18} {:>9} {:>6} {:>6} {:>10} {:>9} {:>7} {:>4}"


@functools.cache
def driver():
    """It must lie beside the library."""
    build = ktap.BUILD / "many-functions"
    ktap.run("make", "-s", "-C", ktap.TOP / "userspace", f"O={build}",
             f"CPPFLAGS=-DLT_MAX_FUNCTIONS={MAX_FUNCTIONS}",
             f"MAIN={HERE}/copy_all.c", f"PROGRAM={build}/copy_all",
             "program", build / "liblinetimes.so", timeout=1800)
    resource.setrlimit(resource.RLIMIT_STACK,
                       (STACK_BYTES, resource.getrlimit(resource.RLIMIT_STACK)[1]))
    return build / "copy_all"


def symbols(program):
    """The name of each function's symbol, by its offset in the file."""
    address, offset = re.search(r" \.text +\w+ +(\w+) (\w+)",
                                ktap.run("readelf", "-SW", program).stdout).groups()
    return {int(start, 16) - int(address, 16) + int(offset, 16): name
            for start, name in re.findall(r"^(\w+) [tT] (.*)",
                                          ktap.run("nm", program).stdout, re.M)}


@functools.cache
def measure(kind, compiler, level):
    if not shutil.which(compiler):
        ktap.skip(f"{compiler} is not installed")
    project, directory = kind(), ktap.scratch()
    program = project.build(compiler, level)
    wrapper = driver(), directory
    run = types.SimpleNamespace(
        name=f"{project.name} {compiler} {level}", symbols=symbols(program),
        want=project.run(program, workload=WORKLOADS[kind]),
        got=project.run(program, *wrapper, workload=WORKLOADS[kind]),
        profile=json.loads((directory / "profile.json").read_text()),
        refused=collections.defaultdict(list), copied=set(), cut_short=0, left=0)
    for line in (directory / "functions").read_text().splitlines():
        verdict, target, *fields = line.split("\t")
        if verdict == "refused":
            name = target.split(":", 1)[-1]
            run.refused[re.sub(r"\+0x\w+", "", fields[0].replace(name, "F"))].append(name)
        else:
            run.cut_short += int(fields[0])
            run.left += int(fields[1])
            run.copied |= set(map(int, fields[2:])) & set(run.symbols)
    return run


def is_balanced(function):
    """For each line, the incoming edges, the hits and the outgoing edges are equal."""
    into, out_of = collections.Counter(), collections.Counter()
    for edge in function["edges"]:
        into[edge["to"]] += edge["count"]
        out_of[edge["from"]] += edge["count"]
    hits = collections.Counter({line["id"]: line.get("hits", 0)
                                for line in function["lines"]})
    hits[None] = function["calls"]
    return into == hits == out_of


def check(run):
    functions = run.profile["functions"]
    called = [function for function in functions if function["calls"]]
    ktap.note(ROW.format("", "functions", "copied", "called", "calls", "cut short",
                         "unwound", "left"))
    ktap.note(ROW.format(run.name, len(run.symbols), len(run.copied), len(called),
                         sum(function["calls"] for function in called), run.cut_short,
                         sum(function["unwound"] for function in called), run.left))
    for reason, names in run.refused.items():
        ktap.note(f"  {len(names)} refused, such as {names[0]}: {reason}")

    ktap.check(run.got == run.want, f"{run.name}: the output has changed")
    ktap.check(len(run.copied) >= 0.99 * len(run.symbols),
               f"{run.name}: too few functions are copied")
    refused = {name.split("@")[0] for names in run.refused.values() for name in names}
    ktap.eq([name for offset, name in run.symbols.items()
             if offset not in run.copied and name.split(".")[0] not in refused],
            [], "neither copied nor refused")
    ktap.eq([text for text in run.profile.get("warnings", []) if "cycle counter" not in text],
            [], "warnings")
    ktap.check(len(called) > len(functions) / 2, f"{run.name}: too few functions have run")
    for key in "missed", "unexplained_calls", "in_flight":
        ktap.eq({f["name"]: f[key] for f in functions if f.get(key)}, {}, key)
    # Nothing has called _start, so its unwind table does not follow its stack pointer.
    ktap.eq({f["name"]: f["unmatched_hits"] for f in functions
             if f["unmatched_hits"] and f["name"] != "_start"}, {}, "unmatched hits")
    ktap.eq([f["name"] for f in functions if not is_balanced(f)], [], "unbalanced")


def check_same_calls(kind):
    gcc, clang = ({(f["name"], f["file"].split("/")[-1]): f["calls"]
                   for f in measure(kind, compiler, "-O0").profile["functions"]
                   if f["calls"] and "file" in f} for compiler in ("gcc", "clang"))
    ktap.eq({key: (gcc.get(key), clang.get(key)) for key in gcc | clang
             if gcc.get(key) != clang.get(key)}, {}, "calls by gcc and by clang")


def add_cases(kind):
    for level in "O0", "O2":
        for compiler in "gcc", "clang":
            globals()[f"test_{kind.name}_{compiler}_{level}"] = (
                lambda build=(compiler, f"-{level}"): check(measure(kind, *build)))
    globals()[f"test_{kind.name}_has_the_same_calls_at_O0"] = lambda: check_same_calls(kind)


for each in WORKLOADS:
    add_cases(each)
ktap.main()
