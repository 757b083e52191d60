#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Each format, given to the program that it is meant for."""

import csv
import io
import json
import os
import re
import sys
import xml.etree.ElementTree as xml

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import causes
import ktap
import profiles
from profiles import MS, US, report, save, total_ns

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
PROMTOOL = ktap.TOP / "selftests/host/promtool"
SVG = "{http://www.w3.org/2000/svg}"
TEXTUAL = ["text", "json", "stap", "csv", "dot", "callgrind", "folded",
           "chrome", "openmetrics"]


def every_kind():
    explained = [causes.lock(), causes.files()]
    return profiles.every_kind() + explained + profiles.hostile(explained)


def saved_as(format, profile, *options):
    return save(report(profile, f"--format={format}", *options, text=False))


def read_quietly(*argv, **options):
    done = ktap.run(*argv, **options)
    ktap.eq(done.stderr, "", f"complaints of {argv[0]}")
    return done.stdout


def number(text):
    return int(text.replace(",", ""))


def test_no_control_character_gets_through():
    for profile in every_kind():
        for format in TEXTUAL:
            text = report(profile, f"--format={format}", "--all",
                          "--histograms", text=False).decode()
            ktap.eq(re.findall("[\0-\x08\x0b-\x1f\x7f-\x9f]", text), [], format)
            ktap.lacks(text, "\nfn=(1) x", format)


def test_an_empty_profile_has_every_format():
    for format in [*TEXTUAL, "pprof"]:
        saved_as(format, {"version": 1, "functions": []})


def test_stap():
    def region(line):
        return f'module("demo").statement("serve@fs/demo/serve.c:{line}")'

    rows = [(12, 0, 0), (13, 100, 100), (14, 9000, 9000), (16, 200, 200),
            (17, 0, 0)]
    ktap.eq(report(profiles.with_lines(), "--format=stap").split("\n"), [
        "", 'module("demo") serve call count: 100', "",
        "%-58s %10s %10s" % ("region", "avg(us)", "max(us)"),
        *("%-58s %10d %10d" % (region(n), avg, top) for n, avg, top in rows),
        "", "", "control flow graph information", "from", "\tto", "=" * 23,
        region(12), f"\t{region(13)} 100",
        region(13), f"\t{region(14)} 10", f"\t{region(16)} 90",
        region(14), f"\t{region(16)} 10",
        region(16), f"\t{region(17)} 100",
        region(17),
        '\tmodule("demo").function("serve@fs/demo/serve.c:9").return 100', ""])
    for object, place in ("kernel", "kernel"), ("/a/b", 'process("/a/b")'):
        ktap.contains(report(profiles.straight([("f();", 1)], object=object),
                             "--format=stap"),
                      f'\n{place}.statement("work@fs/work.c:11")')


def test_csv():
    for profile in every_kind():
        table = list(csv.reader(io.StringIO(report(profile, "--format=csv"))))
        ktap.eq({len(row) for row in table}, {len(table[0])}, "widths")
        ktap.eq([cell for row in table for cell in row
                 if cell.lstrip().startswith(tuple("=+-@"))], [], "formulas")
        column = table[0].index("self_ns" if "tree" in profile else "total_ns")
        ktap.eq(sum(int(row[column] or 0) for row in table[1:]),
                total_ns(profile), "total")
    rows = list(csv.DictReader(io.StringIO(
        report(profiles.with_lines(), "--format=csv"))))
    ktap.eq((rows[0]["total_ns"], rows[4]["total_ns"]), ("", "0"),
            "not measured, and not run")


def test_inexact_hits_are_marked_wherever_there_are_counts():
    plain, marked = profiles.with_lines(), profiles.with_lines()
    line = marked["functions"][0]["lines"][3]
    line["hits_inexact"] = True
    shown = f"{line['hits']:,}?"
    for format, mark in {"text": shown, "html": shown, "dot": shown,
                         "json": "hits_inexact", "chrome": "hits_inexact",
                         "openmetrics": "hits_inexact", "csv": ",1,,,,,\n",
                         "stap": "inexact"}.items():
        ktap.lacks(report(plain, f"--format={format}"), mark, format)
        ktap.contains(report(marked, f"--format={format}"), mark, format)
    ktap.contains(read_quietly("go", "tool", "pprof", "-tags",
                               saved_as("pprof", marked)), "hits_inexact")


def test_dot():
    for profile in every_kind():
        graph = report(profile, "--format=dot")
        svg = xml.fromstring(read_quietly("dot", "-Tsvg", input=graph))
        texts = "\n".join(text.text for text in svg.iter(SVG + "text"))
        ktap.contains(texts, profile["functions"][0]["name"][:18])
        nodes = json.loads(read_quietly("dot", "-Tdot_json", input=graph))
        if profile["functions"][0].get("lines") != []:
            ktap.eq(sum(int(node.get("total_ns") or node.get("self_ns") or 0)
                        for node in nodes["objects"]), total_ns(profile))


def test_dot_shares_count_what_is_hidden():
    ktap.contains(report(profiles.with_tree(), "--format=dot", "--depth=1"),
                  "self 100 us, 10.0%")


def annotate(profile, *options):
    """Return callgrind_annotate's costs by name, and all its output."""
    text = read_quietly("callgrind_annotate", "--threshold=100",
                        "--show-percs=no", *options,
                        saved_as("callgrind", profile))
    return {name: number(cost) for cost, name
            in re.findall(r"^ *([\d,]+)  (.*?)(?: \[.*\])?$", text, re.M)}, text


def test_callgrind():
    for profile in every_kind():
        costs, _ = annotate(profile, "--auto=no")
        ktap.eq(costs.pop("PROGRAM TOTALS"), total_ns(profile), "total")
        ktap.eq(sum(costs.values()), total_ns(profile), "sum")
    costs, _ = annotate(profiles.with_tree(), "--inclusive=yes")
    for function in profiles.with_tree()["functions"]:
        ktap.eq(costs["app.c:" + function["name"]], function["total_ns"])

    source = ktap.scratch() / "work.c"
    source.write_text("".join(f"text of {n}\n" for n in range(1, 20)))
    costs, _ = annotate(profiles.straight([("a", 3), ("b", 40)],
                                          file=str(source)))
    ktap.eq(costs["text of 12"], 4000, "the cost beside line 12")


def test_a_call_tree_has_its_functions_lines():
    work, profile = ktap.scratch(), profiles.with_tree()
    (work / "app.c").write_text("".join(f"text of {n}\n" for n in range(1, 9)))
    for line, function in enumerate(profile["functions"], 2):
        function["line"] = line
    costs, _ = annotate(profile, f"--include={work}")
    ktap.eq([costs[f"text of {n}"] for n in range(2, 6)],
            [function["self_ns"] for function in profile["functions"]])
    ktap.eq(pprof(profile, "-lines")["copy app.c:5"], (550 * US, 550 * US))


def flames(profile, *options):
    svg = ktap.run("perl", FLAMEGRAPH, "--minwidth=0", "--countname=ns",
                   saved_as("folded", profile, *options)).stdout
    return [(name, number(ns)) for title in xml.fromstring(svg).iter(SVG + "title")
            for name, ns in re.findall(r"(.*) \(([\d,]+) ns", title.text)]


def test_folded():
    for profile in every_kind():
        ktap.contains(flames(profile), ("all", total_ns(profile)))
        # Newer flame graph tools read two numbers as a before and an after.
        ktap.eq(re.findall(r" \d+ \d+\n", report(profile, "--format=folded")),
                [], "second counts")
    ktap.contains(flames(profiles.with_lines()), ("serve.c:14 commit", 90 * MS))
    ktap.contains(flames(profiles.with_lines()), ("serve.c:13 lookup, ...", 10 * MS))
    ktap.eq(sorted(flames(profiles.with_tree(), "--depth=2")),
            [("all", MS), ("emit", 200 * US), ("main", MS),
             ("parse", 700 * US)])


def pprof(profile, *options):
    """Return (flat, cumulative) by name."""
    text = read_quietly("go", "tool", "pprof", "-top", "-unit=ns",
                        "-nodefraction=0", *options, saved_as("pprof", profile))
    return {name: (int(flat), int(cum)) for flat, cum, name in re.findall(
        r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*)", text, re.M)}


def test_pprof():
    for profile in every_kind():
        ktap.eq(sum(flat for flat, _ in pprof(profile).values()),
                total_ns(profile), "total")
    ktap.eq(pprof(profiles.with_tree()),
            {f["name"]: (f["self_ns"], f["total_ns"])
             for f in profiles.with_tree()["functions"]})
    ktap.eq(pprof(profiles.with_lines(), "-lines", "-sample_index=sleep"),
            {"serve fs/demo/serve.c:14": (81 * MS, 81 * MS)})


def test_pprof_has_the_frames_below_lines():
    ktap.eq(pprof(causes.inlined(), "-lines")["step17 fs/ext4/file.c:217"],
            (780 * MS, 780 * MS))
    asleep = pprof(causes.fsync(), "-sample_index=sleep")
    ktap.eq((asleep["work"], asleep["jbd2_log_wait_commit"]),
            ((10 * MS, 970 * MS), (0, 560 * MS)))
    ktap.eq(pprof(causes.lock(), "-sample_index=spin_estimate"),
            {"work": (15 * MS, 15 * MS)})


def spans(profile):
    events = json.loads(report(profile, "--format=chrome"))["traceEvents"]
    return [event for event in events if event["ph"] == "X"]


def test_chrome():
    for profile in every_kind():
        ends, total = [], 0
        for event in spans(profile):
            start, ns = round(event["ts"] * US), round(event["dur"] * US)
            ends = [end for end in ends if end > start]
            ktap.check(not ends or start + ns <= ends[-1], "events overlap")
            total += 0 if ends else ns
            ends.append(start + ns)
        ktap.eq(total, total_ns(profile), "total")
    ktap.eq([(e["name"], e["ts"], e["dur"], e["tid"])
             for e in spans(profiles.with_trace())[:2]],
            [("main", 0, 1000, 5), ("parse", 50, 700, 5)])


def test_openmetrics():
    twins = profiles.with_lines()
    twins["functions"] *= 2
    for profile in [*every_kind(), twins]:
        text = report(profile, "--format=openmetrics")
        ktap.run(PROMTOOL, "check", "metrics", input=text, timeout=None)
        samples = re.findall(r"^(linetimes_.*) (\S+)$", text, re.M)
        ktap.eq(len(dict(samples)), len(samples), "distinct series")
        ktap.eq(sum(int(value.replace(".", "")) for name, value in samples
                    if name.startswith("linetimes_call_seconds_sum")),
                sum(f["total_ns"] for f in profile["functions"]), "total")
    text = report(profiles.with_lines(), "--format=openmetrics")
    ktap.contains(text, 'le="0.001048576"} 90\n')
    ktap.contains(text, 'line="14"} 0.090000000\n')
    # This reads it as OpenMetrics, where "check" takes the older format.
    timed = re.sub(r"^(linetimes_.*)", r"\1 1700000000", text, flags=re.M)
    ktap.run(PROMTOOL, "tsdb", "create-blocks-from", "openmetrics",
             save(timed.encode()), ktap.scratch())


ktap.main()
