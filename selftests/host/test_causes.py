#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The parts of a time, stacks, wakers, values and errors, in each format."""

import collections
import copy
import csv
import gzip
import html
import json
import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import causes
import ktap
import profiles
from causes import SCHEDULE, TTWU, explained, group, stack, waker
from profiles import MS, report, reread, save

FORMATS = ktap.tool("complete", "formats").stdout.split()


def flat(text):
    return " ".join(text.split())


def section(text, title):
    ktap.contains(text, title)
    return text[text.index(title):].split("\n\n")[0]


def headline(profile):
    return flat(section(report(profile), "Hottest:"))


def tree(profile, *options):
    return section(report(profile, *options), "Stacks below line 12")


def rows(text):
    """The depth and the share of each row of a tree."""
    return [(len(indent) // 2, float(share)) for share, indent in re.findall(
        r"^ +([\d.]+)% .{8}  [ \d]{5}  ( *)\S", text, re.M)]


def with_measures(**ms):
    """Line 12 takes 1,000 ms, of which these are parts."""
    profile = profiles.straight([("check();", 1000), ("wait();", 10 * MS)])
    function, = profile["functions"]
    for owner in function, function["lines"][1]:
        owner.update({f"{name}_ns": n * MS for name, n in ms.items()})
    return profile


def test_headline_names_the_measure():
    for ms, words in [
            ({"sleep": 900, "iowait": 100}, "mostly asleep wait"),
            ({"sleep": 900, "iowait": 800}, "mostly waiting for I/O wait"),
            ({"sleep": 600, "iowait": 400},
             "mostly asleep, and most of that waiting for I/O"),
            ({"runq": 900, "throttled": 880},
             "mostly throttled by a cgroup's CPU quota"),
            ({"softirq": 700}, "mostly in softirqs"),
            ({"irq": 700}, "mostly in hard interrupts"),
            ({"spin": 700}, "mostly spinning on locks (estimate)"),
            ({"sleep": 400, "iowait": 400}, "mostly working")]:
        ktap.contains(headline(with_measures(**ms)), words)


def test_columns_of_zeros_are_left_out():
    profile = with_measures(sleep=500, iowait=300, softirq=100, irq=0, spin=0)
    _, heading, row, *_ = section(report(profile), "Work or").splitlines()
    ktap.eq(flat(heading), "line share working asleep for I/O softirq p50 p99")
    ktap.eq(row.split()[2:6], ["40.0%", "50.0%", "30.0%", "10.0%"])
    page = report(profile, "--format=html").split("<main>")[1]
    ktap.contains(page, "of which waiting for I/O <b>30.0%")
    for words in "hard interrupts", "spinning", "waiting for a CPU":
        ktap.lacks(page, words)
    ktap.contains(page, "".join(
        f"<i class={kind} style=width:{width}.0%></i>" for kind, width in [
            ("work", 40), ("sleep", 20), ("iowait", 30), ("softirq", 10)]))


def test_all_the_measures_fit():
    text = report(with_measures(sleep=200, runq=200, irq=100, softirq=100,
                                spin=100, iowait=50, throttled=60))
    ktap.eq(section(text, "Work or").splitlines()[2].split()[2:10],
            ["30.0%", "20.0%", "5.0%", "20.0%", "6.0%"] + ["10.0%"] * 3)
    ktap.contains(text, "'spinning' is an estimate")


def test_released_csv_columns_keep_their_places():
    text = report(with_measures(sleep=5, irq=3), "--format=csv")
    heading, _, row = csv.reader(text.splitlines())
    ktap.eq(",".join(heading),
            "function,object,file,id,line,hits,total_ns,recursive_ns,raw_ns,"
            "min_ns,max_ns,p50_ns,p99_ns,sleep_ns,runq_ns,charged_to,reason,"
            "callees,source,hits_inexact,"
            "irq_ns,softirq_ns,spin_ns,iowait_ns,throttled_ns")
    ktap.eq((row[13], row[20:]), (str(5 * MS), [str(3 * MS), "", "", "", ""]))
    heading, row, *_ = csv.reader(
        report(profiles.with_tree(), "--format=csv").splitlines())
    ktap.eq((heading[13:15], len(row)), (["self_ns", "irq_ns"], len(heading)))


def test_headline_names_the_lock_and_its_holder():
    ktap.contains(headline(causes.lock()),
                  "line 12 takes 99.0%, 9.90 ms a call, asleep in "
                  "rwsem_down_write_slowpath until backup (pid 134) woke it "
                  "from ext4_dio_write_iter")


def test_headline_keeps_the_measure_beside_the_cause():
    profile = explained("read();", [stack(
        "sleep", "filemap_read io_schedule" + SCHEDULE, 990,
        waker=waker("interrupt", 0, "mpage_end_io folio_unlock" + TTWU))],
        iowait_ns=990 * MS)
    ktap.contains(headline(profile),
                  "mostly waiting for I/O; asleep in filemap_read until an "
                  "interrupt woke it from mpage_end_io")


def test_headline_claims_no_more_than_is_so():
    def waits(*shares):
        return headline(explained("f();", [
            stack("sleep", f"f{n}" + SCHEDULE, ms)
            for n, ms in enumerate(shares)]))

    ktap.contains(waits(600, 400), "call, mostly asleep in f0 f();")
    ktap.contains(waits(400, 300, 300), "asleep; 40.0% of it asleep in f0")
    ktap.contains(waits(*[100] * 10), "call, mostly asleep f();")
    ktap.lacks(headline(explained("f();", [
        stack("sleep", "f", 330, waker=waker(comm, 5, "g"))
        for comm in "abc"])), "until")


def test_a_line_that_calls_the_scheduler_itself():
    ktap.contains(headline(explained("schedule_timeout(1);", [
        stack("sleep", "schedule_timeout" + SCHEDULE, 990)])),
        "asleep in schedule_timeout schedule_timeout(1);")


def test_one_waker_from_several_stacks_is_one_row():
    text = tree(causes.lock())
    ktap.eq(rows(text), [(0, 98.0), (0, 2.0)])
    ktap.eq(text.count("woken by"), 1)
    ktap.contains(flat(text), "970 ms 97 asleep in inode_lock")
    ktap.contains(flat(text), "woken by backup (pid 134) from "
                  "ext4_dio_write_iter (file.c:590) <- ext4_file_write_iter")
    for plumbing in "schedule", "up_write", "wake_up":
        ktap.lacks(text, plumbing)


def test_several_wakers():
    text = flat(tree(explained("f();", [
        stack("sleep", "f", ms, waker=waker(comm, pid, origin + TTWU))
        for ms, comm, pid, origin in [
            (300, "kworker/0:1", 5, "xlog_ioend_work"),
            (300, "kworker/1:2", 6, "xlog_ioend_work"),
            (270, "dd", 7, "a"), (90, "dd", 8, "b"), (40, "rare", 9, "c")]])))
    ktap.contains(text, "60.0% of it woken by a kworker from xlog_ioend_work "
                  "36.0% of it woken by dd from 2 functions, 75.0% from a")
    ktap.lacks(text, "rare")


def test_fsync_shows_both_waits_and_who_ended_them():
    text = tree(causes.fsync())
    ktap.eq(rows(text), [(0, 97.0), (1, 56.6), (1, 40.4), (0, 3.0)])
    ktap.eq(text.count("ext4_sync_file"), 1)
    ktap.contains(flat(text), "jbd2_log_wait_commit (file.c:709) woken by "
                  "jbd2/vda-8 (pid 201) from jbd2_journal_commit_transaction")
    ktap.contains(flat(text), "folio_wait_writeback (file.c:3040) woken by "
                  "a softirq from ext4_finish_bio")


def test_which_of_22_inlined_callees():
    ktap.contains(headline(causes.inlined()),
                  "mostly working in step17 (estimate)")
    text = tree(causes.inlined())
    ktap.eq(rows(text), [(0, 100.0), (1, 78.8), (1, 21.2)])
    ktap.contains(text, "working (estimate) in parse")
    ktap.contains(text, "at 117: step17 (file.c:217)")
    ktap.eq(len(rows(tree(causes.inlined(), "--all"))), 23)


def test_deep_and_many_stacks_stay_short_and_add_up():
    outer = " ".join(f"outer{n}:{n + 1}" for n in range(30))
    profile = explained("f();", [
        stack(("work", "sleep", "runq")[n % 3],
              f"{outer} a{n % 2} b{n % 5} c{n}", 1000 / (n + 1), 1)
        for n in range(300)], irq_ns=1000 * MS)
    text = tree(profile)
    ktap.check(text.count("\n") < 40, text)
    ktap.contains(text, "outer0 > ... > outer27")
    ktap.contains(text, "in hard interrupts")
    found = [(-1, 100.0), *rows(text)]
    for at, (depth, share) in enumerate(found):
        below = []
        for other, part in found[at + 1:]:
            if other <= depth:
                break
            below += [part] * (other == depth + 1)
        if below:
            ktap.near(sum(below), share, slack=0.05 * (len(below) + 1))


def test_own_code_and_cut_stacks():
    text = flat(tree(explained("f();", [
        stack("work", "", 400), stack("work", "deep", 590, cut=True)])))
    ktap.contains(text, "590 ms 100 ... > deep")
    ktap.contains(text, "400 ms 100 its own code")


def test_slowest_calls_show_values_and_stacks():
    text = flat(section(report(causes.lock()), "Slowest calls"))
    ktap.contains(text, "iocb->ki_pos = 4096, $return = -28 (ENOSPC)")
    ktap.contains(text, "97.5% 39.0 ms asleep in inode_lock > ... > "
                  "rwsem_down_write_slowpath (file.c:1180) woken by backup")


def test_groups_errors_and_conditions():
    text = flat(report(causes.files()))
    ktap.contains(text, "fs/work.c:10 Only calls with count >= 4096")
    ktap.contains(text, "By file->name calls total share average max value "
                  "10 910 ms 91.0% 91.0 ms 91.0 ms slow.log")
    ktap.contains(text, "10 10.0 ms 1.0% 1.00 ms 1.00 ms (other)")
    ktap.contains(text, "Errors: 15 of 100 calls failed (15.0%)")
    ktap.contains(text, "10 20.0 ms 2.0% 2.00 ms 2.00 ms -28 (ENOSPC)")


def test_a_long_table_of_groups_adds_up():
    profile = profiles.straight([("f();", MS)], by="n", groups=[
        group(f"v{n}", 4, 1) for n in range(25)])
    table = section(report(profile), "By n")
    ktap.eq(table.count(" v"), 1 + 10)
    ktap.contains(flat(table), "60 60.0 ms 60.0% 1.00 ms 1.00 ms (other)")
    ktap.eq(section(report(profile, "--all"), "By n").count(" v"), 1 + 25)


def test_values_and_names_stay_text():
    for profile in profiles.hostile(causes.every_kind()):
        for format in set(FORMATS) - {"pprof"}:
            text = report(profile, f"--format={format}", "--all")
            ktap.eq(re.findall("[\0-\x08\x0b-\x1f\x7f-\x9f]", text), [], format)
        ktap.lacks(report(profile, "--format=html"), "<b>&amp;\"q")
    hostile = profiles.hostile(causes.files())
    ktap.check(re.search(r"91.0 ms  =1\+1.*\?\[31m.* slow.log", report(hostile)))
    ktap.check(re.search(r"<code>=1\+1;&lt;b&gt;[^<]* slow.log",
                         report(hostile, "--format=html")))


def test_html():
    def words(profile):
        page = report(profile, "--format=html").split("<main>")[1]
        return flat(html.unescape(re.sub("<[^>]*>", " ", page)))

    text = words(causes.lock())
    ktap.contains(text, "until backup (pid 134) woke it from ext4_dio_write")
    ktap.contains(text, "98.0% 970 ms 97 asleep in inode_lock > down_write")
    ktap.contains(text, "97.5% 39.0 ms 1 asleep in inode_lock")
    ktap.contains(text, "iocb->ki_pos = 4096")
    ktap.lacks(text, "its own code")
    text = words(causes.files())
    ktap.contains(text, "Only calls with count >= 4096")
    ktap.contains(text, "91.0% 910 ms 10 91.0 ms 91.0 ms slow.log")
    ktap.contains(text, "2.0% 20.0 ms 10 2.00 ms 2.00 ms -28 (ENOSPC)")


def test_openmetrics():
    text = report(causes.files(), "--format=openmetrics")
    for pattern in [
            r'group_seconds_sum\{.*by="file->name",value="slow.log"} 0.910',
            r'group_seconds_count\{.*other="true"} 10\n',
            r'error_seconds_count\{.*error="-5 \(EIO\)"} 5\n']:
        ktap.check(re.search(pattern, text), f"no {pattern} in {text}")
    ktap.contains(report(causes.lock(), "--format=openmetrics"),
                  "spinning on locks, estimated from samples")


def folded(profile):
    weights = collections.Counter()
    for line in report(profile, "--format=folded").splitlines():
        path, ns = line.rsplit(" ", 1)
        weights[path] += int(ns)
    return weights


def test_flame_graphs_have_the_frames():
    weights = folded(causes.inlined())
    ktap.eq(weights["work;work.c:12;parse;step17"], 780 * MS)
    for profile in causes.every_kind():
        ktap.eq(sum(folded(profile).values()), 1000 * MS)


def test_a_drill_is_not_counted_twice():
    profile = explained("inner(); beside();", [
        stack("work", "inner.isra.0 leaf", 900), stack("work", "beside", 90)])
    inner, = explained("leaf();", [stack("work", "leaf", 890)])["functions"]
    profile["functions"].append({**inner, "name": "inner"})
    profile["drill"] = [{"function": 0, "id": 1}, {"function": 1, "id": 1}]
    ktap.eq(dict(folded(profile)), {
        "work;work.c:11": 10 * MS, "work;work.c:12;beside": 90 * MS,
        "work;work.c:12;inner;work.c:11": 10 * MS,
        "work;work.c:12;inner;work.c:12;leaf": 890 * MS})


def test_recursion_is_not_counted_twice():
    profile = explained("work();", [stack("work", "a", 600),
                                    stack("work", "b", 400)])
    function, = profile["functions"]
    function["recursive_ns"] = function["lines"][1]["recursive_ns"] = 500 * MS
    ktap.eq(dict(folded(profile)), {"work;work.c:11": 10 * MS,
                                    "work;work.c:12;a": 300 * MS,
                                    "work;work.c:12;b": 200 * MS})


def merged(*runs):
    done = ktap.tool("merge", "-o", "-", *map(save, runs))
    return json.loads(done.stdout)["functions"][0]


def refused(runs, words):
    done = ktap.tool("merge", "-o", "-", *map(save, runs), status=1)
    ktap.contains(done.stderr, words)


def changed(profile, **keys):
    profile["functions"][0].update(keys)
    return profile


def check_stacks_add_up(function):
    for line in function["lines"]:
        sums = collections.Counter()
        for one in line["stacks"]:
            sums[one["state"]] += one["total_ns"]
        ktap.eq((sums["sleep"], sums["runq"], sum(sums.values())),
                (line["sleep_ns"], line["runq_ns"], line["total_ns"]))


def test_merge_adds_equal_stacks():
    other = causes.lock()
    other["functions"][0]["lines"][1]["stacks"][0]["waker"]["pid"] = 99
    function = merged(causes.lock(), other)
    ktap.eq([(s["count"], s["total_ns"] // MS, s.get("waker", {}).get("pid"))
             for s in function["lines"][1]["stacks"]],
            [(120, 1200, 0), (74, 740, 134), (30, 30, None), (194, 10, None)])
    check_stacks_add_up(function)
    ktap.lacks(function, "warnings")


def test_merge_is_bounded():
    function = merged(*[
        changed(explained("f();", [stack("sleep", f"f{run}_{n}", 1)
                                   for n in range(400)]),
                by="n", groups=[group(f"{run}_{n}", 1, 1) for n in range(400)])
        for run in range(3)])
    ktap.eq(len(function["lines"][1]["stacks"]), 513)
    check_stacks_add_up(function)
    ktap.eq((len(function["groups"]),
             sum(one["calls"] for one in function["groups"])), (1025, 1200))


def test_merge_with_a_run_that_has_no_stacks():
    plain = causes.lock()
    for line in plain["functions"][0]["lines"]:
        del line["stacks"]
    for runs in (plain, causes.lock()), (causes.lock(), plain):
        function = merged(*runs)
        check_stacks_add_up(function)
        ktap.contains(function["warnings"][0], "without --stacks")


def test_merge_adds_groups_and_errors():
    function = merged(causes.files(), changed(
        causes.files(), groups=[group("a.log", 100, 10)], errors=[]))
    ktap.eq([(one.get("value"), one["calls"], one["total_ns"] // MS,
              one["max_ns"] // MS) for one in function["groups"]],
            [("a.log", 150, 1050, 10), ("slow.log", 10, 910, 91),
             ("b.log", 30, 30, 1), (None, 10, 10, 1)])
    ktap.lacks(function, "warnings")
    errors = merged(causes.files(), causes.files())["errors"]
    ktap.eq([one["calls"] for one in errors], [20, 10])


def test_merge_of_runs_with_other_options():
    files = causes.files
    function = merged(files(), changed(files(), by="count"), files())
    ktap.lacks(function, "groups")
    ktap.contains(function["warnings"][0], "the same --by")
    ktap.contains(merged(files(), changed(files(), errors=None))["warnings"][0],
                  "did not count errors")
    refused([files(), changed(files(), conditions=["count > 1"])], "--if")
    refused([files(), changed(files(), conditions=[])], "--if")
    merged(changed(files(), conditions=["a > 1", "b > 1"]),
           changed(files(), conditions=["b > 1", "a > 1"]))


def test_spaces_in_options_do_not_count():
    files = causes.files
    a = changed(files(), conditions=['name == "a b"'])
    b = changed(files(), conditions=['name=="a b"'], by="file -> name")
    ktap.contains(merged(a, b), "groups")
    ktap.lacks(compared(a, b), "another")
    refused([a, changed(files(), conditions=['name == "ab"'])], "--if")


def test_hashes_of_two_sessions_are_never_matched():
    a, b = (changed(causes.files(), groups=[group(f"(hash {n})", 100, 10)])
            for n in "12")
    ktap.contains(merged(a, b)["warnings"][0], "hashed")
    ktap.contains(compared(a, b), "hashed")
    ktap.lacks(compared(a, b), "went from")


def compared(a, b, *options):
    return ktap.tool("diff", *options, save(a), save(b)).stdout


def test_diff_names_the_measure_and_the_stack():
    def run(ms):
        return explained("f();", [
            stack("sleep", "f:1 steady" + SCHEDULE, 100),
            stack("sleep", f"f:{ms} disk" + SCHEDULE, ms)], iowait_ns=ms * MS)

    text = compared(run(100), run(900))
    ktap.contains(text, "waiting for I/O went from 1.00 ms to 9.00 ms")
    ktap.contains(text, "asleep in disk went from 1.00 ms to 9.00 ms")
    ktap.lacks(text, "steady")
    change, = json.loads(compared(run(100), run(900), "--format=json"))["changes"]
    ktap.eq(change["lines"][0]["causes"][-1],
            {"stack": "asleep in disk", "a_ns": MS, "b_ns": 9 * MS})
    for profile in causes.every_kind():
        ktap.lacks(compared(profile, profile), "went from")


def test_diff_of_groups_and_errors():
    after = changed(causes.files(), errors=[
        group("-28 (ENOSPC)", 60, 2), group("-5 (EIO)", 6, 1),
        group("-4 (EINTR)", 1, 1)])
    after["functions"][0]["groups"][1] = group("a.log", 50, 3)
    text = compared(causes.files(), after)
    ktap.eq([flat(line) for line in text.splitlines() if "went from" in line], [
        "a call with file->name = a.log went from 1.00 ms to 3.00 ms",
        "the error -28 (ENOSPC) went from 10.0% to 60.0% of the calls "
        "(10 in A, 60 in B)",
        "the error -4 (EINTR) went from 0.0% to 1.0% of the calls "
        "(0 in A, 1 in B)"])
    ktap.lacks(text, "No change stands out")


def test_diff_warns_of_other_options():
    for keys, words in [({"conditions": []}, "another --if"),
                        ({"by": "count"}, "another --by"),
                        ({"errors": None}, "errors counted on only one side")]:
        text = compared(causes.files(), changed(causes.files(), **keys))
        ktap.contains(text, words)
        ktap.lacks(text, "went from")


def with_secrets():
    """Each text that --redact must remove has "SECRET" in it."""
    profile = causes.lock()
    function, = profile["functions"]
    call, = function["slowest"]
    profile.update(
        host="SECRET-host", command="./app --key SECRET-key",
        filters={"comms": "SECRET-a, SECRET-b", "cgroup": "/SECRET.slice"},
        drill=[{"function": 0, "id": 1}],
        drill_end="SECRET-b ended on SECRET-host",
        warnings=["SECRET one (pid 5) is left out from the time that "
                  "SECRET (pid 1) (pid 6) began to trace it.",
                  "No task was in /SECRET.slice; SECRET-name was not seen."])
    function.update(
        by="file->name", errors=[group("-28 (ENOSPC)", 1, 1)],
        groups=[group("SECRET.log", 60, 10), group("-1 (ESECRET)", 40, 10)],
        conditions=['file->name=="SECRET-name"', "a->b[1] >= 77SECRET",
                    "name != =SECRET>x", "SECRET", "$return == -ENOSPC"],
        warnings=["SECRETééééééééé (task 9) was already asleep in work."],
        oldest=[{"age_ns": 1, "pid": 8, "comm": "SECRET-old", "id": 1,
                 "host": "SECRET-h1"}])
    call.update(comm="SECRET-slow", host="SECRET-h2")
    call["values"]["iocb->ki_pos"] = "SECRET-value"
    call["stacks"][0]["waker"]["comm"] = "SECRET-w1"
    first, second, *_ = function["lines"][1]["stacks"]
    first["waker"]["comm"] = "SECRET-w2"
    second["waker"].update(comm="softirq", pid=0)
    return profile


def test_redact_leaves_no_secret_in_any_format():
    path, copied = save(with_secrets()), ktap.scratch() / "copy.json"
    for format in FORMATS:
        output = ktap.tool("report", "--redact", "--all", f"--format={format}",
                           "-o", copied, path, text=False)
        data = output.stdout + output.stderr + copied.read_bytes()
        if format == "pprof":
            data += gzip.decompress(output.stdout)
        ktap.lacks(data.decode(errors="replace"), "SECRET", format)
    ktap.eq(report(with_secrets(), "--format=json").count("SECRET"),
            json.dumps(with_secrets()).count("SECRET"))


def test_redact_keeps_the_rest():
    once = json.loads(report(with_secrets(), "--redact", "--format=json"))
    function, = once["functions"]
    ktap.eq(function["conditions"], [
        "file->name == (redacted)", "a->b[1] >= (redacted)",
        "name != (redacted)", "(redacted)", "$return == -ENOSPC"])
    ktap.eq(function["slowest"][0]["values"],
            {"iocb->ki_pos": "(redacted)", "$return": "-28 (ENOSPC)"})
    ktap.eq([(one["value"], one["calls"])
             for one in function["groups"] + function["errors"]],
            [("(redacted 1)", 60), ("(redacted 2)", 40), ("-28 (ENOSPC)", 1)])
    ktap.eq(function["warnings"],
            ["(redacted) (task 9) was already asleep in work."])
    ktap.eq(reread(once), once)
    text = flat(report(once))
    for words in ("Redacted:", "until a task (pid 134) woke it from ext4_dio",
                  "woken by a softirq"):
        ktap.contains(text, words)


def test_redacted_values_are_never_matched():
    redacted = json.loads(report(causes.files(), "--redact", "--format=json"))
    refused([redacted, causes.files()], "redact the sum")
    ktap.lacks(merged(redacted, redacted), "groups")
    after = copy.deepcopy(redacted)
    after["functions"][0]["groups"][1] = group("(redacted 2)", 50, 3)
    ktap.lacks(compared(redacted, after), "went from")


ktap.main()
