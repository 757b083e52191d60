#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The text report."""

import os
import pty
import re
import subprocess
import sys
import unicodedata

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
import profiles
from profiles import MS, US, report

os.environ.update(TZ="UTC", TERM="xterm")
os.environ.pop("NO_COLOR", None)


def squeezed(profile, *options):
    """The report, with single spaces and none at the start of a line."""
    return re.sub(r"^ +|(?<= ) +", "", report(profile, *options), flags=re.M)


def has(text, *parts):
    for part in parts:
        ktap.contains(text, part)


def test_lines():
    text = squeezed(profiles.with_lines())
    has(text, "100 calls in 120 ms: average 1.20 ms", "1 in flight",
        "4 jumps, 1 trap", "added at least 450 ns to a call",
        "Hottest: line 14 takes 75.0%, 900 us a call, mostly asleep",
        "\n> 14 10 90.0 ms 75.0% #### 9.00 ms 9.00 ms err = commit(file);\n",
        "if (lookup(name))\n-> hash\n", " ~10 ns ",
        "\n11 in line 12 (same address) int err = 0;\n",
        "\n17 100 in line 16 (sparse) return err;\n",
        "\n13 -> 14 (10), 16 (90)\n")
    ktap.eq(text.count("\n>"), 1, "marked lines")
    ktap.lacks(text, "never()")
    has(squeezed(profiles.with_lines(), "--all"), "\n15 0 never();\n")


def test_reasons():
    has(squeezed(profiles.with_lines()),
        "\nline share working asleep p50 p99"
        "\n14 75.0% 10.0% 90.0% 9.00 ms 9.00 ms err = commit",
        "9.30 ms at 22:13:20.001500 worker (pid 7), CPU 1\n"
        "9.00 ms in line 14, 100 us in line 13\n"
        "from dispatch+0x1c [demo] <- kthread+0xda\n",
        "1.50 s stuck (pid 8), for 1.40 s in line 14 err = commit")


def test_an_outlier_is_named():
    profile = profiles.straight([("f();", 1), ("g();", 2)])
    ktap.lacks(report(profile), "One hit")
    profile["functions"][0]["lines"][0].update(profiles.times({1: 99, MS: 1}))
    has(report(profile), "One hit of 1.00 ms is most of that time")


def test_long_lists_of_callees_are_cut():
    profile = profiles.straight([("f();", 1), ("g();", 2)])
    profile["functions"][0]["lines"][1]["callees"] = [
        f"callee{number}" for number in range(30)]
    has(squeezed(profile), "g();\n-> callee0, callee1,", " more\n")
    ktap.lacks(report(profile), "callee29")
    has(report(profile, "--all"), "callee29")


def test_a_histogram_shows_both_modes():
    has(squeezed(profiles.with_lines(), "--histograms"),
        f"262 us - 328 us 90 {'#' * 50}\n:\n8.39 ms - 10.5 ms 10 ######\n")


def test_shares_leave_recursion_out():
    profile = profiles.straight([("spin();", 10 * US), ("work();", 20 * US)],
                                recursive_ns=1 * MS)
    profile["functions"][0]["lines"][1]["recursive_ns"] = 1500 * US
    has(squeezed(profile), "Hottest: line 11 takes 50.0%", "2.00 ms 25.0%")


def test_no_calls():
    for keys, why in [({}, "Did the workload reach"),
                      ({"filtered": 3}, "No calls passed the filters"),
                      ({"in_flight": 3}, "No calls have returned")]:
        has(report(profiles.straight([("f();", 1)], calls=0, **keys)), why)


def test_without_debug_information():
    has(squeezed(profiles.without_debug()), "Hottest: #1 takes 81.1%",
        "30.0 us call write\n")


def drilled():
    profile = profiles.with_lines()
    profile["functions"] += profiles.straight([("wait();", MS)])["functions"]
    profile["drill"] = [{"function": 0, "id": 3}, {"function": 1, "id": 0}]
    return profile


def test_drill():
    profile = drilled()
    profile["functions"][1]["warnings"] = ["3 calls were missed."]
    text = squeezed(profile)
    has(text, "\nserve (fs/demo/serve.c): line 14 takes 75.0%, 900 us a call, "
        "mostly asleep\nerr = commit(file);\n"
        "work (fs/work.c): line 11 takes 100.0%, 1.00 ms a call, "
        "mostly working\nwait();\n", "100 calls in 120 ms",
        "Warning for work: 3 calls were missed.")
    for words in "Hottest", "count++", "Functions, by", "Not followed":
        ktap.lacks(text, words)
    text = report(profile, "--all")
    ktap.check(text.index("Path to") < text.index("Functions, by") <
               text.index("count++"), f"the path is not first:\n{text}")
    ktap.eq(text.count("3 calls were missed"), 1, "copies of the warning")


def test_drill_shows_the_tables_that_were_asked_for():
    has(report(drilled(), "--histograms"), "count++")
    profile = drilled()
    profile["functions"][0]["slowest"][0]["values"] = {"name": "a.log"}
    has(report(profile), "a.log")
    has(report({**drilled(), "drill": [{"function": 1, "id": 0}]}), "count++")
    profile = {**drilled(), "drill": [{"function": 1, "id": 0}]}
    profile["functions"][0]["scope"] = True
    ktap.lacks(report(profile), "count++")


def test_drill_names_the_lines_that_it_did_not_follow():
    profile = profiles.with_lines()
    profile["functions"] += profiles.straight(
        [("a();", 400 * US), ("b();", 210 * US), ("spin;", 210 * US),
         ("c();", 180 * US)], name="it's")["functions"]
    profile["drill"] = [{"function": 0, "id": 3}, {"function": 1, "id": 0}]
    inner = profile["functions"][1]
    inner.update(object="/my app", filtered=0)
    inner["lines"][1]["callees"] = ["b"]
    target = r"""'/my app:it'\''s@work.c'"""
    text = squeezed(profile)
    has(text, "Not followed: line 12 takes 21.0%", "Not followed: line 13",
        f"b();\nlinetimes record --drill 10 --lines 12 {target}\n")
    ktap.eq((text.count("Not followed"), text.count("linetimes record")), (2, 1))
    inner["filtered"] = 5
    has(report(profile), f"--within demo:serve@serve.c --lines 12 {target}\n")
    inner["lines"][1]["file"] = "grammar.y"
    has(report(profile), f"--within {target} '/my app:b'\n")


def test_flame_graph_has_a_callee_below_its_line():
    profile = profiles.with_lines()
    profile["functions"] += profiles.straight([("wait();", 800 * US)],
                                              name="commit")["functions"]
    serve, commit = ({key: entry[key] for key in ("name", "object", "file")}
                     for entry in profile["functions"])
    for keys in ({"drill": [{"function": 0, "id": 3}, {"function": 1, "id": 0}]},
                 {"tree": [{**serve, "children": [commit]}]}):
        text = report({**profile, **keys}, "--format=folded")
        has(text, f"serve;serve.c:14 commit;commit;work.c:11 {80 * MS}\n")
        ktap.eq(sum(int(line.split()[-1]) for line in text.splitlines()),
                profile["functions"][0]["total_ns"], "the whole graph")


def test_flame_graph_puts_no_callee_below_a_line_that_is_too_short():
    profile = profiles.with_lines()
    profile["functions"] += profiles.straight([("x();", MS)], name="lookup")["functions"]
    profile["drill"] = [{"function": 0, "id": 2}, {"function": 1, "id": 0}]
    has(report(profile, "--format=folded"), "\nlookup;work.c:11 ")


def test_call_through_a_pointer_is_listed_beside_others():
    profile = profiles.with_lines()
    profile["functions"][0]["lines"][2]["indirect"] = True
    has(report(profile), "-> (a pointer), hash")
    has(report(profile, "--format=html"), "a call through a pointer")


def test_average_is_never_above_the_maximum():
    profile = profiles.straight([("f();", 1004), ("g();", 2)])
    profile["functions"][0]["lines"][0]["total_ns"] += 500
    has(squeezed(profile), "# 1.00 us 1.00 us f();")


def test_line_in_another_file():
    profile = profiles.with_lines()
    profile["functions"][0]["lines"][3]["file"] = "src/grammar.y"
    has(report(profile), "Hottest: line grammar.y:14 takes")
    for name in "json", "html", "csv", "stap", "dot", "folded", "callgrind", "chrome", "openmetrics":
        has(report(profile, f"--format={name}"), "grammar.y")


def test_lines_that_the_hottest_may_hide():
    profile = profiles.with_refused_probes()
    profile["drill"] = [{"function": 0, "id": 3}]
    for words in "lines 14 to 15 take 75.0%", "lines 14 to 15: the kernel refused":
        ktap.eq(report(profile, "--all").count(words), 2,
                "copies, in the headline and in the drill's path")


def test_callee_that_may_not_have_run():
    profile = profiles.with_lines()
    profile["functions"][0]["lines"][2]["conditional"] = ["hash"]
    has(report(profile), "-> hash?\n", "may not have run")
    has(report(profile, "--format=html"), "hash<abbr")


def test_unmatched_hits_are_always_shown():
    profile = profiles.with_lines()
    profile["functions"][0].update(missed=1, unmatched_hits=900)
    has(report(profile), "1 missed, 900 hits outside the counted calls")


def test_100_columns():
    profile = profiles.with_lines()
    function = profile["functions"][0]
    function.update(name="n" * 300, warnings=["word " * 90])
    for line in function["lines"]:
        line.update(source="\t" * 30 + "漢字 " * 90, hits=2**62, total_ns=2**62,
                    callees=["c" * 120, "d"], line=line["line"] + 10**6)
    for line in report(profile, "--all", "--histograms").split("\n"):
        wide = sum(unicodedata.east_asian_width(c) == "W" for c in line)
        ktap.check(len(line) + wide <= 100, f"too wide: {line}")


def on_terminal(*options, **environment):
    master, slave = pty.openpty()
    path = profiles.save(profiles.straight([("f();", 1), ("g();", 2)]))
    subprocess.run([ktap.TOOL, "report", *options, path], stdout=slave,
                   stderr=slave, env={**os.environ, **environment}, timeout=60)
    os.close(slave)
    data = b""
    with open(master, "rb", buffering=0) as terminal:
        try:
            while True:
                data += terminal.read(4096)
        except OSError:
            return data.decode()


def test_colour_only_on_a_terminal():
    has(on_terminal(), "\x1b[1;31m>")
    ktap.lacks(on_terminal(NO_COLOR="1"), "\x1b")
    ktap.lacks(report(profiles.with_lines()), "\x1b")
    has(on_terminal("--format=pprof"), "binary")


def test_functions_and_tree():
    has(squeezed(profiles.with_tree()),
        "\n> 2 550 us 550 us 55.0% 275 us - copy (app.c)\n",
        "1 1.00 ms 900 us 100 us main\n1 700 us 500 us 200 us parse\n"
        "1 500 us 0 ns 500 us copy\n1 200 us 50.0 us 150 us emit\n")
    ktap.lacks(squeezed(profiles.with_tree(), "--depth=2"), "us copy\n")
    ktap.eq(squeezed(profiles.with_tree(), "--min-time=100us")
            .count("us copy\n"), 1)


def test_trace():
    has(squeezed(profiles.with_trace(), "--trace"),
        "\n2 22:13:20.000050 22:13:20.000750 700 us 500 us 200 us "
        "parse (app.c)\n")
    log = report(profiles.with_trace(), "--trace=log", "--depth=2")
    ktap.eq(re.findall(r":20\.0*(\d+)  ( *[<>-]+ \w+)", log),
            [("0", "-> main"), ("50", "  -> parse"), ("750", "  <- parse"),
             ("760", "  -> emit"), ("960", "  <- emit"), ("1000", "<- main")])


ktap.main()
