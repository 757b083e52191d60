#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""linetimes diff and linetimes merge."""

import json
import os
import random
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import causes
import ktap
import profiles
from profiles import MS, US, save, straight

ROWS = [("lock();", 2 * US), ("if (err)", 50), ("copy();", 40 * US),
        ("if (err)", 900), ("flush();", 30 * US), ("unlock();", 1 * US)]


def folder_of(runs):
    folder = ktap.scratch()
    for number, run in enumerate(runs):
        save(run, folder / f"{number}.json")
    return folder


def runs(seed, jitter=0.01, factors={}, count=5):
    chance = random.Random(seed)
    return folder_of(
        straight([(text, round(ns * factors.get(text, 1) *
                               chance.gauss(1, jitter))) for text, ns in ROWS],
                 calls=1000) for _ in range(count))


def diff(a, b):
    text = ktap.tool("diff", "--format=json", a, b).stdout
    return json.loads(text)["changes"][0]


def real(a, b):
    return [(line.get("a_line"), line.get("b_line"), line["verdict"])
            for line in diff(a, b)["lines"] if line["verdict"] != "noise"]


def test_a_planted_regression_is_found_on_its_line():
    for seed in range(10):
        a, b = runs(seed), runs(seed + 100, factors={"flush();": 1.08})
        ktap.eq(real(a, b), [(15, 15, "slower")])
    ktap.eq(real(b, a), [(15, 15, "faster")])
    ktap.eq(real(runs(1, 0, count=1), runs(1, 0, {"flush();": 1.08}, 1)),
            [(15, 15, "slower")], "with one run a side")
    first = ktap.tool("diff", a, b).stdout.split("source\n")[1].split("\n")[0]
    ktap.contains(first, "slower  flush();")


def test_equal_runs_show_no_change():
    for seed in range(10):
        a, b = runs(seed, 0.1), runs(seed + 100, 0.1)
        ktap.eq(real(a, b), [])
    text = ktap.tool("diff", "--fail-above=0", a, b).stdout
    ktap.contains(text, "No change stands out")
    ktap.contains(text, "smallest change")


def test_what_is_visible_follows_the_noise():
    quiet, noisy, many = (diff(runs(1, *how), runs(2, *how))["visible_ns"]
                          for how in [(0.02,), (0.1,), (0.1, {}, 50)])
    ktap.near(noisy, 5 * quiet, percent=5)
    ktap.check(many < noisy / 2, "more runs do not help")


def test_one_outlier_is_noise():
    b = straight(ROWS)
    b["functions"][0]["lines"][0].update(profiles.times({2 * US: 99, MS: 1}))
    ktap.eq(real(save(straight(ROWS)), save(b)), [])


def test_times_are_compared_per_call():
    ktap.eq(real(save(straight(ROWS)), save(straight(ROWS, calls=700))), [])


def test_lines_are_matched_by_text():
    def against(rows):
        return real(save(straight(ROWS)),
                    save(straight(rows, first_line=101, build_id="bb")))

    ktap.eq(against([("  " + text.replace("(", " ( "), ns)
                     for text, ns in ROWS]), [])
    ktap.eq(against([("if (err)", 300), *ROWS]), [(None, 101, "slower")])
    ktap.eq(against([*ROWS[1:], ROWS[0]]), [])
    ktap.eq(against(ROWS[1:]), [(11, None, "faster")])
    ktap.eq(against([*ROWS[:2], ("copy(2);", 80 * US), *ROWS[3:]]),
            [(13, 103, "slower")])


def test_other_ranges_of_one_build_are_compared_by_whole_calls():
    a = save(straight(ROWS[:3], line_range="11-13"))
    b = save(straight(ROWS[3:], first_line=14, line_range="14-16"))
    ktap.eq(diff(a, b)["lines"], [])
    ktap.contains(ktap.tool("diff", a, b).stdout, "planned differently")
    moved = straight(ROWS[:3], first_line=21, line_range="21-23", build_id="bb")
    ktap.eq(len(diff(a, save(moved))["lines"]), 3)


def test_fail_above():
    a, b = runs(1), runs(2, factors={"flush();": 1.08})
    done = ktap.tool("diff", "--fail-above", "5", a, b, status=1)
    ktap.contains(done.stderr, "line 15 of work")
    ktap.tool("diff", "--fail-above", "12%", a, b)
    ktap.tool("diff", "--fail-above", "5", b, a)
    ktap.tool("diff", a, b)


def test_fail_above_with_a_line_that_took_no_time():
    hot = save(straight([*ROWS, ("log();", 2 * US)]))
    done = ktap.tool("diff", "--fail-above=5",
                     save(straight([*ROWS, ("log();", 0)])), hot, status=1)
    ktap.contains(done.stderr, "line 17 of work takes 2000 ns")
    ktap.tool("diff", "--fail-above=5", save(straight(ROWS)), hot)


def test_every_kind_compares_and_merges():
    for profile in profiles.every_kind() + profiles.hostile(causes.every_kind()):
        path = save(profile)
        text = ktap.tool("diff", "--fail-above=0", path, path).stdout
        ktap.contains(text, "No change")
        ktap.lacks(text, "\x1b")
        ktap.eq(profiles.total_ns(merge(path, path)),
                2 * profiles.total_ns(profile))


def test_nothing_to_compare():
    a = save(straight(ROWS))
    for b, why in [(save(straight(ROWS, name="other")), "nothing to compare"),
                   (save(straight(ROWS, calls=0)), "nothing to compare"),
                   (ktap.scratch(), "no profiles"),
                   (folder_of([straight(ROWS), straight(ROWS, build_id="bb")]),
                    "another build")]:
        ktap.contains(ktap.tool("diff", a, b, status=1).stderr, why)


def merge(*paths):
    return json.loads(ktap.tool("merge", "-o", "-", *paths).stdout)


def test_merge_adds_up():
    idle = straight([("f();", 1)], calls=0)
    fast, slow = straight([("f();", US)], 98), straight([("f();", MS)], 2)
    function = merge(*map(save, [idle, fast, idle, slow]))["functions"][0]
    for times in function, function["lines"][0]:
        ktap.eq([times[key] for key in ("total_ns", "min_ns", "max_ns")],
                [98 * US + 2 * MS, US, MS])
        ktap.eq([bucket["count"] for bucket in times["histogram"]], [98, 2])
        ktap.near(times["p50_ns"], US, percent=12)
        ktap.near(times["p99_ns"], MS, percent=12)
    ktap.eq([edge["count"] for edge in function["edges"]], [100, 100])

    del slow["functions"][0]["sleep_ns"], slow["functions"][0]["runq_ns"]
    ktap.lacks(merge(save(fast), save(slow))["functions"][0], "sleep_ns")


def test_merge_keeps_the_slowest_calls_of_all():
    servers = [profiles.with_lines() for _ in range(15)]
    for number, server in enumerate(servers):
        server["host"] = f"s{number}"
        server["functions"][0]["slowest"][0]["total_ns"] += number
    whole = merge(folder_of(servers))
    ktap.eq([call["host"] for call in whole["functions"][0]["slowest"]],
            [f"s{number}" for number in range(14, 4, -1)])
    ktap.eq(merge(save(merge(folder_of(servers[:4]))), folder_of(servers[4:])),
            whole, "merged in two steps")


def test_merge_joins_trees():
    other = profiles.with_tree()
    other["tree"][0]["pid"] = 6
    other["tree"][0]["children"].pop()
    root, = merge(save(profiles.with_tree()), save(other))["tree"]
    ktap.eq([(node["name"], node["calls"]) for node in [root, *root["children"]]],
            [("main", 2), ("parse", 1), ("emit", 2)])


def test_merge_never_mixes():
    slow_only = {**straight(ROWS), "filters": {"slower_than_ns": MS}}
    within = {**straight(ROWS), "filters": {"within": "caller"}}
    for other, why in [(straight(ROWS, build_id="bb"), "ID bb"),
                       (straight(ROWS, build_id="bb", line=99), "ID aa"),
                       (straight(ROWS[1:]), "other lines"),
                       (straight(ROWS, sparse=True), "--sparse"),
                       (slow_only, "--slower-than"),
                       (within, "--within"),
                       (profiles.with_tree(), "do not add up")]:
        done = ktap.tool("merge", "-o", "-", save(straight(ROWS)), save(other),
                         status=1)
        ktap.contains(done.stderr, why)
        ktap.eq(done.stdout, "")
    ktap.contains(ktap.tool("diff", save(straight(ROWS)), save(within)).stdout,
                  "--within differs")


def test_merge_leaves_its_own_output_out():
    folder = folder_of([straight(ROWS)])
    for _ in range(2):
        ktap.tool("merge", "-o", folder / "all.json", folder)
    ktap.eq(merge(folder / "all.json")["functions"][0]["calls"], 100)
    done = ktap.tool("merge", "-o", folder / "all.json", *folder.iterdir())
    ktap.contains(done.stderr, "counts twice")


def test_merging_1000_takes_the_memory_of_a_few():
    def peak_kib(count):
        done = ktap.run("/usr/bin/time", "-f%M", ktap.TOOL, "merge", "-o", "-",
                        *[path] * count)
        ktap.eq(json.loads(done.stdout)["functions"][0]["calls"], 100 * count)
        return int(done.stderr)

    path = save(profiles.with_lines())
    ktap.near(peak_kib(1000), peak_kib(10), slack=1024)


ktap.main()
