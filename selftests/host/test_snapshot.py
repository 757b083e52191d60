#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""From the module's snapshot to a profile: fields, hits, edges and charges."""

import collections
import errno
import json
import os
import random
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import driver
import ktap
from ktap import check, contains, eq

PLAN = (driver.FIXTURES / "version-1.plan").read_text()
RESULTS = (driver.FIXTURES / "results.snapshot").read_text()


def parse(text):
    return json.loads(driver.run("snapshot", input=text).stdout)


def solve(rows, sites, paths, steps, timed, refused=(), keys="", doubts={}):
    """Return the function that comes of these counts.

    rows and sites are the fields of their lines. paths and steps map a pair of
    sites to its rows and its count. timed has the rows that the clock saw.
    """
    text = ["function id=0 calls=1"]
    text += [f"site id={site} kind=refused" for site in refused]
    text += [f"row id={row} hits=1 total_ns=9 raw_ns=9" for row in timed]
    text += [f"pair from={a} to={b} count={n}" for (a, b), n in steps.items()]
    text += ["plan", "linetimes-plan version=1",
             f"function name=f object=kernel {keys}", "code id=0 symbol=f size=9"]
    text += [f"row id={i} line={i + 1} {row}" for i, row in enumerate(rows)]
    for i, site in enumerate(sites):
        text += [f"site id={i} {site}", "at code=0 offset=0 frame=rsp+8 bytes=90"]
    text += [f"path from={a} to={b} rows={','.join(map(str, entered))} "
             f"doubts={doubts.get((a, b), '')}"
             for (a, b), entered in paths.items()]
    return parse("\n".join(text + ["end"]))["functions"][0]


def hits(function):
    return [line.get("hits") for line in function["lines"]]


def edges(function):
    return {(e["from"], e["to"]): e["count"] for e in function["edges"]}


def charges(function):
    return {line["id"]: (line["reason"], line.get("charged_to"))
            for line in function["lines"] if "reason" in line}


def warnings(owner):
    return "\n".join(owner.get("warnings", ()))


def test_every_field_reaches_the_profile():
    profile = parse(RESULTS + PLAN)
    demo, program = profile["functions"]
    eq([demo[key] for key in ("calls", "in_flight", "missed", "filtered",
                              "total_ns", "self_ns", "overhead_ns")],
       [10, 1, 2, 3, 10000, 9000, 500], "the books")
    eq(hits(demo), [None, 10, 1, 10], "hits")
    eq(edges(demo), {(None, 1): 10, (1, 2): 1, (1, 3): 9, (2, 3): 1,
                     (3, None): 10}, "edges")
    eq(charges(demo), {0: ("shared", 1)}, "charges")
    line = demo["lines"][1]
    eq([line[key] for key in ("total_ns", "raw_ns", "p50_ns", "sleep_ns")],
       [8000, 8200, 800, 700], "a line's times")
    eq(line["callees"], ["msleep", "demo_lock"], "callees")
    eq(demo["lines"][2]["callees"], ["ext4_open"], "the watched callee")
    slow, = demo["slowest"]
    eq((slow["comm"], slow["stack"], slow["lines"][1]),
       ("my task", ["demo_ioctl+0x1c [demo_mod]", "do_syscall_64+0x55"],
        {"id": 2, "total_ns": 1000}), "the slow call")
    eq([(call["id"], call["line_ns"]) for call in demo["oldest"]], [(1, 4000)])
    eq((hits(program), charges(program)), ([5, 5], {1: ("sparse", 0)}))
    eq(program["slowest"][0]["stack"], ["demo+0x1200"], "the caller")
    root, = profile["tree"]
    eq((root["name"], [child["name"] for child in root["children"]]),
       ("parse", ["demo"]), "the tree")
    eq(profile["filters"]["comms"], "my task")


def test_warnings_say_what_happened_and_what_to_try():
    profile = parse(RESULTS + PLAN)
    for words in ("6.0 s", "61% of CPU 1", "25%", "--sparse", "--lines"):
        contains(warnings(profile), words)
    for words in ("inlined elsewhere", "gone", "--maxactive", "jump and trap",
                  "4 hits"):
        contains(warnings(profile["functions"][0]), words)
    eq(warnings(profile["functions"][1]), "")


def test_source_comes_from_the_compile_directory():
    tree = ktap.scratch()
    (tree / "drivers").mkdir()
    snapshot = RESULTS + PLAN.replace("/build/my%20tree", str(tree))
    for length, want in (20, "text 12"), (15, None):
        (tree / "drivers/demo.c").write_text(
            "".join(f"text {n + 1}\n" for n in range(length)))
        eq(parse(snapshot)["functions"][0]["lines"][1].get("source"), want,
           f"from a file of {length} lines")


def test_entry_without_a_row_and_a_part():
    function = solve(
        [""] * 3,
        ["does=entry", "row=0", "does=handoff row=1", "does=entry,part", "row=2"],
        {}, {(0, 1): 10, (1, "return"): 7, (1, 2): 3, (2, 3): 3, (3, 4): 5,
             (4, "return"): 5}, range(3))
    eq(edges(function), {(None, 0): 10, (0, None): 7, (0, 1): 3, (1, 2): 3,
                         (None, 2): 2, (2, None): 5})


def test_leave_ends_the_call_with_or_without_a_step():
    for last in {}, {(1, "return"): 4}:
        function = solve([""] * 2, ["does=enter row=0", "does=leave row=1"], {},
                         {(0, 1): 4, **last}, range(2))
        eq(edges(function), {(None, 0): 4, (0, 1): 4, (1, None): 4})


def test_sparse_rows_are_charged_past_marks():
    function = solve(
        ["", "reason=sparse", "reason=sparse", "reason=sparse", ""],
        ["does=entry row=0", "does=mark row=1", "row=4"],
        {(1, 2): [2, 4]}, {(0, 1): 3, (1, 2): 3, (0, 2): 7, (2, "return"): 10},
        [0, 4], keys="sparse=1")
    eq(hits(function), [10, 3, 3, 0, 10])
    eq(charges(function), {1: ("sparse", 0), 2: ("sparse", 0)})


CHAIN = ["does=entry row=0", "row=1", "row=2"]
CHAIN_PATHS = {(0, 1): [1], (1, 2): [2], (2, "return"): []}
SKIPPING = {(0, 2): 6, (2, "return"): 6}


def test_refused_site_on_the_only_way():
    function = solve([""] * 3, CHAIN, CHAIN_PATHS, SKIPPING, [0, 2], [1],
                     "steps=3")
    eq((hits(function), charges(function)), ([6, 6, 6], {1: ("unprobeable", 0)}))
    eq(warnings(function), "")


def inexact(function):
    return [line["id"] for line in function["lines"] if line.get("hits_inexact")]


def test_only_a_path_that_was_taken_casts_doubt():
    paths = {**CHAIN_PATHS, (0, 2): [2]}
    direct = {(0, 1): 1, (1, 2): 1, (2, "return"): 1}
    both = {**direct, (0, 2): 6, (2, "return"): 7}
    for steps, timed, want in ((direct, [0, 1, 2], ([1, 1, 1], [], {})),
                               (both, [0, 1, 2], ([7, 1, 7], [1], {})),
                               (SKIPPING, [0, 2],
                                ([6, None, 6], [1], {1: ("merged", 0)}))):
        function = solve([""] * 3, CHAIN, paths, steps, timed, doubts={(0, 2): 1})
        eq((hits(function), inexact(function), charges(function)), want)


def test_doubts_reach_across_a_refused_site():
    function = solve([""] * 3, CHAIN, CHAIN_PATHS, SKIPPING, [0, 2], [1],
                     "steps=3", doubts={(0, 1): 0, (1, 2): 2})
    eq(inexact(function), [0, 2])


def test_zero_next_to_a_hit_is_certain_only_for_a_call_or_without_optimisation():
    call = "\ncallee name=g"
    for rows, keys, want in ((["", "", ""], "", []),
                             (["", "", ""], "optimized=1", [1]),
                             (["", call, ""], "optimized=1", []),
                             (["", f"{call} conditional=1", ""], "optimized=1", [1])):
        function = solve(rows, CHAIN, {(0, 2): [2]}, SKIPPING, [0, 2], keys=keys)
        eq((hits(function), inexact(function)), ([6, 0, 6], want))


def test_refused_site_that_may_have_been_passed_is_never_shown_as_not_run():
    for paths in {**CHAIN_PATHS, (0, 2): [2]}, {}:
        function = solve([""] * 3, CHAIN, paths, SKIPPING, [0, 2], [1],
                         "steps=4")
        eq(hits(function), [6, None, 6])
        eq(charges(function)[1][0], "unprobeable")
        eq(edges(function), {(None, 0): 6, (0, 2): 6, (2, None): 6})
        contains(warnings(function), "refused")


def test_refused_site_off_the_way_taken():
    function = solve([""] * 3, CHAIN, {(0, 1): [1], (1, "return"): [],
                                       (0, 2): [2], (2, "return"): []},
                     SKIPPING, [0, 2], [1], "steps=4")
    eq((hits(function), charges(function), warnings(function)),
       ([6, 0, 6], {}, ""))


def random_case(rng):
    """Walk a random graph of sites, and count both steps and true edges."""
    nr_rows, nr_sites = rng.randint(2, 8), rng.randint(2, 10)
    site_rows = [rng.randrange(nr_rows) for _ in range(nr_sites)]
    paths = {}
    for site in range(nr_sites):
        onward = site + 1 if site + 1 < nr_sites else "return"
        for to in onward, rng.choice([*range(1, nr_sites), "return"]):
            rows = [site_rows[site]]
            rows += rng.choices(range(nr_rows), k=rng.choice([0, 0, 1, 3]))
            rows += [] if to == "return" else [site_rows[to]]
            paths[site, to] = [b for a, b in zip(rows, rows[1:]) if a != b]
    refused = rng.sample(range(1, nr_sites), rng.choice([0, 1, nr_sites // 2]))
    steps, truth = collections.Counter(), collections.Counter()
    for _ in range(20):
        site = armed = 0
        rows = [None, site_rows[0]]
        while site != "return":
            pair = rng.choice([pair for pair in paths if pair[0] == site])
            rows += paths[pair]
            site = pair[1]
            if site not in refused:
                steps[armed, site] += 1
                armed = site
        truth.update(zip(rows, rows[1:] + [None]))
    sites = [f"row={row}" for row in site_rows]
    sites[0] += " does=entry"
    return truth, solve([""] * nr_rows, sites, paths, steps, [], refused,
                        f"steps={len(paths)} sparse=1")


def test_random_graphs_are_exact_or_say_that_they_are_not():
    exact = 0
    for seed in range(200):
        truth, function = random_case(random.Random(seed))
        into, out_of = collections.Counter(), collections.Counter()
        for (a, b), count in edges(function).items():
            out_of[a] += count
            into[b] += count
        for row, count in enumerate(hits(function)):
            eq((into[row], out_of[row]), (count or 0,) * 2, f"seed {seed}")
            check(count != 0 or all(b != row for _, b in truth),
                  f"seed {seed}: row {row} ran, but is shown as not run")
        if not warnings(function):
            eq(edges(function), dict(truth), f"seed {seed}: edges")
            exact += 1
    check(exact > 100, f"only {exact} graphs were exact")


def test_damaged_snapshots_are_refused():
    whole, path = driver.encode(RESULTS + PLAN), ktap.scratch() / "snapshot"
    for damaged, words in [
            (b"\x63" + whole[1:], "one release"),
            (whole[:9], "one release"),
            (whole[:len(whole) // 2], "cut short"),
            (whole[:whole.index(b"linetimes-plan") + 9], "cut short"),
            (whole.replace(b"linetimes-plan", b"something-else"), "the plan in"),
            (whole.replace(b"steps=6", b"steps=5"), "do not fit"),
            (driver.encode(RESULTS.replace("to=2 count=9", "to=4 count=9") + PLAN),
             "damaged")]:
        path.write_bytes(damaged)
        contains(driver.run("results", path, status=1).stderr, words)


def test_drill_ends_at_the_line_that_sleeps():
    def drill(callee, where="kernel"):
        results = []
        plan = ["plan", "linetimes-plan version=1"]
        for id, name in enumerate(["caller", callee]):
            results += [f"function id={id} calls=1 total_ns=90" + " parent=0" * id,
                        "row id=0 hits=1 total_ns=90"]
            plan += [f"function name={name} object={where}",
                     "code id=0 symbol=f size=9 file_offset=16", "row id=0 line=1",
                     "" if id else f"callee name={callee}",
                     "site id=0 does=entry row=0",
                     "at code=0 offset=0 frame=rsp+8 bytes=90"]
        return driver.run("drill", input="\n".join([*results, *plan, "end"])).stdout

    for name in "schedule", "io_schedule", "schedule_timeout_killable":
        eq(drill(name), f"1: the line sleeps, in {name}()\n")
    for args in ["msleep"], ["schedule_work"], ["schedule", "/bin/app"]:
        eq(drill(*args), "2: the line calls nothing\n")


def test_drill_keeps_what_measuring_confirms_of_a_prediction():
    def drill(*functions):
        """Each is a name, the time of its one line, and what that calls."""
        results = []
        plan = ["plan", "linetimes-plan version=1"]
        for id, (name, ns, *callees) in enumerate(functions):
            results += [f"function id={id} calls=1 total_ns={ns}" +
                        f" parent={id - 1}" * bool(id),
                        f"row id=0 hits=1 total_ns={ns}"]
            plan += [f"function name={name} object=kernel",
                     "code id=0 symbol=f size=9", "row id=0 line=1",
                     *(f"callee name={callee}" for callee in callees),
                     "site id=0 does=entry row=0",
                     "at code=0 offset=0 frame=rsp+8 bytes=90"]
        return driver.run("predicted",
                          input="\n".join([*results, *plan, "end"])).stdout.strip()

    top = "a", 100, "b", "rival"
    eq(drill(top, ("b", 90, "c", "rival"), ("c", 50)), "a b c (the line calls nothing)")
    eq(drill(top, ("b", 90, "schedule", "rival"), ("schedule", 80)),
       "a b (the line sleeps, in schedule())")
    eq(drill(top, ("b", 40, "c"), ("c", 40)), "a (goes on)", "a rival may take more")
    eq(drill(top, ("b", 90, "c"), ("c", 30)), "a b c (the line calls nothing)",
       "with no rival, a quarter is enough")
    eq(drill(top, ("b", 90, "other"), ("c", 90)), "a b (goes on)",
       "the hottest line does not call it")


def with_refusals(*errors):
    """Line 1 has the time of line 2, which calls slow(). Line 3 has two sites."""
    return ["session stops_at_return=1",
            "function id=0 calls=1 total_ns=90",
            "row id=0 hits=1 total_ns=80 raw_ns=80",
            "row id=2 hits=1 total_ns=10 raw_ns=10",
            *(f"site id={id} kind=refused errno={error}" for id, error in errors),
            "pair from=0 to=2 count=1", "pair from=2 to=return count=1",
            "function id=1 parent=0 calls=1 total_ns=80",
            "row id=0 hits=1 total_ns=80",
            "plan", "linetimes-plan version=1",
            "function name=caller object=kernel", "code id=0 symbol=f size=9",
            "row id=0 line=1", "row id=1 line=2", "callee name=slow",
            "row id=2 line=3",
            *(f"site id={id} {keys}\nat code=0 offset={id} frame=rsp+8 bytes=90"
              for id, keys in enumerate(["does=entry row=0", "row=1", "row=2",
                                         "row=2"])),
            "function name=slow object=kernel", "code id=0 symbol=g size=9",
            "row id=0 line=1", "site id=0 does=entry row=0",
            "at code=0 offset=0 frame=rsp+8 bytes=90", "end"]


def test_drill_follows_the_callee_of_a_refused_line():
    text = "\n".join(with_refusals((1, errno.EILSEQ)))
    eq(driver.run("drill", input=text).stdout, "2: the line calls nothing\n")


def test_drill_gives_a_dropped_callees_time_to_its_caller():
    text = "\n".join(with_refusals()).replace("calls=1 total_ns=90", "calls=1 "
                                              "total_ns=90 children_ns=80")
    profile = json.loads(driver.run("kept", input=text).stdout)
    eq([(entry["name"], entry["self_ns"], entry.get("children", []))
        for entry in profile["functions"] + profile["tree"]], [("caller", 90, [])] * 2)


def test_each_kind_of_refusal_has_its_warning():
    text = "\n".join(with_refusals((1, errno.EILSEQ), (3, errno.EINVAL)))
    for words in "first return instruction: 1 of 4", "probes of line 3":
        contains(warnings(parse(text)["functions"][0]), words)


ktap.main()
