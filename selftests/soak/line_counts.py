#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Hold the hits of every function that runs in Lua and SQLite against gcov.

Documentation/planner.md has the method. With LIST=1, each count that differs or
is marked is listed.
"""

import collections
import concurrent.futures
import functools
import os
import re
import sys

sys.path[:0] = (os.path.join(os.path.dirname(__file__), name)
                for name in ("../lib", "../host"))
import driver
import ktap
import plan_everything
from counts import projects, truth
from placement import replay

BUILDS = [f"{compiler} {flags}" for compiler in ("gcc", "clang")
          for flags in ("-O0", "-O2", "-O2 -flto")]
LEAST_FUNCTIONS = 200
MOST_WRONG_PERCENT = 1
MOST_MARKED_PERCENT = 15
# The aim is none. Documentation/planner.md says what stands in the way.
MOST_FALSE_ZEROS_PERCENT = 0.15
FUNCTIONS_PER_SNAPSHOT = 16
COUNTS = "agree with gcov", "agree with callgrind", "differ", "are marked"
ZEROS = "agree on 0", "ran, but have 0 hits", "are marked and have no hits"
WARNS_OF_CALLS = re.compile("copies are not measured|number may be off|"
                            "not counted as calls|calls of both are counted")


class Replay(replay.Replay):
    """A longjmp can leave an inlined copy anywhere, unseen until the next call."""

    def _follow(self, call, to):
        if to != "return" or (call.site.id, to) in self.function.paths:
            super()._follow(call, to)


@functools.cache
def tracer():
    path = ktap.scratch() / "tracer.so"
    ktap.run("gcc", "-O2", "-shared", "-fPIC", "-o", path,
             projects.HERE / "tracer.c")
    return path


def trace(project, program, plans):
    """Run the program once, and return the hits of each plan's sites."""
    work = ktap.scratch()
    hits, listeners = [[] for _ in plans], collections.defaultdict(list)
    for plan, own in zip(plans, hits):
        for address in replay.addresses(plan):
            listeners[address].append(own)
    (work / "sites").write_text("\n".join(map(str, listeners)))
    ktap.eq(project.run(program, "env", f"LD_PRELOAD={tracer()}",
                        f"SITES={work}/sites", f"TRACE={work}/trace"),
            project.run(program), "the output under the tracer")
    for step in replay.read_trace((work / "trace").read_bytes()):
        for own in listeners[step.ip]:
            own.append(step)
    (work / "trace").unlink()
    return hits


def measure(project, build, names):
    """Map those of the (file, function) that can be planned to their results."""
    program = project.build(*build.split())
    targets = {f"{program}:{name}@{file}": (file, name) for file, name in names}
    plans = {targets[target]: replay.read_plan(f"\n{text}end")[0] for target, text
             in plan_everything.plan(program, targets).items()
             if not text.startswith("#error")}
    replays = list(map(Replay, plans.values(),
                       trace(project, program, plans.values())))
    functions = []
    for first in range(0, len(replays), FUNCTIONS_PER_SNAPSHOT):
        functions += replay.profile(
            replays[first:first + FUNCTIONS_PER_SNAPSHOT])
    return dict(zip(plans, functions))


def judge_line(row, by_gcov, by_callgrind):
    known = [count for count in (by_gcov, by_callgrind) if count is not None]
    if row is None:
        return by_gcov and "ran, and have no code"
    if row.get("hits_inexact"):
        return "are marked" if row.get("hits") else "are marked and have no hits"
    if "hits" not in row:
        return by_gcov and "ran, and have a row with no count"
    if not row["hits"]:
        return known and ("ran, but have 0 hits" if all(known) else "agree on 0")
    if row["hits"] == by_gcov:
        return "agree with gcov"
    return known and ("agree with callgrind" if row["hits"] in known else "differ")


def judge(function, calls, by_gcov, by_callgrind):
    """Yield a verdict on the function and on each line, with the evidence."""
    name = function["name"]
    # gcov counts each computed goto as a call.
    if function["calls"] not in (calls, by_callgrind.get(name)):
        warned = any(map(WARNS_OF_CALLS.search, function.get("warnings", ())))
        yield ("functions warn of their calls" if warned else
               "have wrong calls and no warning",
               f"{name}: {function['calls']} calls for {calls}")
        return
    yield "functions have exact calls", name
    rows = {(os.path.basename(row.get("file", function["file"])), row["line"]): row
            for row in function["lines"]}
    for place in sorted(rows.keys() | by_gcov.keys()):
        counts = by_gcov.get(place), by_callgrind.get(place)
        if verdict := judge_line(rows.get(place), *counts):
            yield verdict, (f"{name} {place[0]}:{place[1]}: "
                            f"{rows.get(place, {}).get('hits')} for {counts}")


def compare(project, build, calls, by_gcov):
    by_callgrind = truth.callgrind(project, build.split()[0])
    verdicts = collections.defaultdict(list)
    for key, function in measure(project, build, calls).items():
        for verdict, evidence in judge(function, calls[key],
                                       by_gcov.get(key[1], {}), by_callgrind):
            verdicts[verdict].append(f"{project.name}, {build}: {evidence}")
    return verdicts


def summarize(title, verdicts):
    """Print the figures. Return the percentages that are wrong and marked."""
    agree, settled, differ, marked = (len(verdicts[kind]) for kind in COUNTS)
    unmarked = agree + settled + differ
    shares = 100 * differ / unmarked, 100 * marked / (unmarked + marked)
    ktap.note(f"{title}: {unmarked + marked} counts, {shares[1]:.1f} % marked, "
              f"{shares[0]:.2f} % of the others differ")
    ktap.note("  " + "; ".join(f"{len(found)} {kind}" for kind, found
                               in sorted(verdicts.items()) if found))
    return shares


@functools.cache
def results():
    """Map each build to its verdicts, on both projects."""
    jobs = []
    for prepare in tracer, plan_everything.batch_program, driver.program:
        prepare()
    with concurrent.futures.ProcessPoolExecutor(plan_everything.WORKERS) as pool:
        for project in projects.SQLite(), projects.Lua():
            oracle = truth.gcov(project)
            for compiler in "gcc", "clang":
                project.build(compiler, "-O0")
            jobs += [(build, pool.submit(compare, project, build, *oracle))
                     for build in BUILDS]
    found = {build: collections.defaultdict(list) for build in BUILDS}
    for build, job in jobs:
        for kind, evidence in job.result().items():
            found[build][kind] += evidence
    return found


def everything():
    total = collections.defaultdict(list)
    for verdicts in results().values():
        for kind, evidence in verdicts.items():
            total[kind] += evidence
    return total


def test_enough_functions_are_compared():
    for build, verdicts in results().items():
        summarize(build, verdicts)
        ktap.check(len(verdicts["functions have exact calls"]) >=
                   LEAST_FUNCTIONS, build)


def test_calls_are_exact_or_warned_about():
    plan_everything.check(everything()["have wrong calls and no warning"])


def test_hardly_any_line_that_ran_has_an_unmarked_0():
    verdicts = everything()
    right, wrong, marked = (len(verdicts[kind]) for kind in ZEROS)
    ktap.note(f"{wrong} of {right + wrong} unmarked zeros are wrong")
    ktap.check(100 * wrong <= MOST_FALSE_ZEROS_PERCENT * (right + wrong),
               "\n".join(verdicts["ran, but have 0 hits"]))
    counts = sum(len(verdicts[kind]) for kind in COUNTS + ZEROS)
    share = 100 * (marked + len(verdicts["are marked"])) / counts
    ktap.note(f"with the zeros, {share:.1f} % of {counts} counts are marked")
    ktap.check(share <= MOST_MARKED_PERCENT, "too many counts are marked")


def test_few_counts_are_marked_and_the_others_are_right():
    verdicts = everything()
    for kind in ("differ", "are marked") if os.environ.get("LIST") else ():
        ktap.note("\n".join(f"{kind}: {each}" for each in verdicts[kind]))
    wrong, marked = summarize("all builds", verdicts)
    ktap.check(wrong <= MOST_WRONG_PERCENT, "too many unmarked counts differ")
    ktap.check(marked <= MOST_MARKED_PERCENT, "too many counts are marked")


if __name__ == "__main__":
    ktap.main()
