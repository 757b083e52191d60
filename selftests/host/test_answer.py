#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""What "linetimes why" concludes from made-up stacks, and how that is reported."""

import functools
import gzip
import json
import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
import profiles
from ktap import check, contains, eq, lacks
from profiles import MS, report

SLEEP = "schedule:1 __schedule:2"


@functools.cache
def driver():
    return ktap.build_program(ktap.TOP / "selftests/host/answer/driver.c")


def frames(text):
    """From "outer:LINE inner:LINE"; a name after + is inlined from a header."""
    def frame(word):
        name, _, line = word.lstrip("+").partition(":")
        inlined = word.startswith("+")
        place = {"file": f"fs/{name}.{'h' if inlined else 'c'}", "line": int(line or 0)}
        return {"function": name, "object": "kernel", "inlined": inlined,
                **(place if line else {})}
    return [frame(word) for word in reversed(text.split())]


def stack(ms, text, state="sleep", **keys):
    return {"state": state, "count": 10, "total_ns": ms * MS, "frames": frames(text),
            "estimated": state == "work",
            "task": {"pid": 7, "tid": 7, "comm": "database"}, **keys}


def waker(text):
    return {"comm": "backup", "pid": 9, "frames": frames(text)}


def answer(*stacks, **keys):
    profile = {"version": 1, "collector": "perf", "duration_ns": 1000 * MS,
               "host": "alpha", "functions": [],
               "answer": {"tasks": 1, "stacks": list(stacks), **keys}}
    return json.loads(ktap.run(driver(), profiles.save(profile)).stdout)


def blamed(profile):
    return [[(line["function"], line.get("line") or line["callee"])
             for line in finding["lines"]]
            for finding in profile["answer"]["findings"]]


def words(profile, *options):
    return " ".join(report(profile, *options).split())


def fsync(**keys):
    return answer(
        stack(600, f"sys_fsync:5 sync_file:20 wait_commit:30 {SLEEP}",
              waker=waker("commit:40 __wake_up:41 try_to_wake_up:42")),
        stack(300, f"sys_fsync:5 sync_file:10 file_write_and_wait_range:11 {SLEEP}"),
        stack(100, "sys_write:6 copy:50", "work"),
        idle=[stack(3000, f"sys_futex:1 futex_wait_queue:2 {SLEEP}"),
              stack(1000, f"sys_poll:1 do_sys_poll:2 +do_poll:3 {SLEEP}")],
        target="kernel:sync_file",
        record="linetimes record --comm database kernel:sync_file", **keys)


def test_blames_the_function_where_the_time_splits():
    profile = fsync()
    eq(blamed(profile), [[("sync_file", 20), ("sync_file", 10)]])
    text = words(profile)
    contains(text, "sync_file [kernel] takes 90.0% of the time, 900 ms, in database (pid 7) "
             "fs/sync_file.c:20 takes 60.0%, asleep in wait_commit until backup (pid 9) "
             "woke it from commit")
    contains(text, "Path to it sys_fsync (sys_fsync.c:5) sync_file (sync_file.c:20)")
    contains(text, "Left out: 4.00 s of waiting for work, 75% on a futex, 25% in poll")
    check(text.endswith("linetimes record --comm database kernel:sync_file"), text)


def test_goes_past_scattered_work():
    profile = answer(stack(600, f"sys:1 dispatch:2 commit:3 {SLEEP}"),
                     *(stack(100, f"sys:1 dispatch:{line}", "work") for line in range(5, 9)))
    eq(blamed(profile), [[("commit", 3)]])


def test_blames_the_caller_of_a_lock():
    for inner in "+inode_lock:4 down_write:5 rwsem_down_write_slowpath:6", "+wrapper:4":
        profile = answer(stack(900, f"sys:1 +call_iter:2 write_iter:3 {inner} {SLEEP}"))
        eq(blamed(profile), [[("write_iter", 3)]], inner)


def test_blames_the_caller_of_the_scheduler():
    eq(blamed(answer(stack(900, f"sys:1 waiter:2 {SLEEP} finish_task_switch:3", "work"))),
       [[("waiter", 2)]])


def test_gives_a_softirq_to_the_line_that_runs_it():
    profile = answer(stack(700, "sys:1 xmit:2 __local_bh_enable_ip:3 __do_softirq:4 rcv:5",
                           "work"), stack(300, "sys:1 xmit:2 queue:6", "work"))
    eq(blamed(profile), [[("xmit", 2)]])
    contains(words(profile), "70.0% of the line is in softirqs (estimate)")


def test_names_every_large_branch():
    profile = answer(stack(400, f"nfsd:1 ops:2 open:3 {SLEEP}"),
                     stack(350, f"nfsd:1 ops:2 close:4 {SLEEP}"),
                     stack(210, "sys_read:5", "work"), stack(40, "sys_stat:6", "work"))
    eq(blamed(profile), [[("open", 3)], [("close", 4)], [("sys_read", 5)]])


def test_the_tree_keeps_a_branch_that_sheds_time_on_the_way():
    profile = answer(*(stack(150, " ".join(f"f{n}:1" for n in range(depth)), "work")
                       for depth in range(1, 7)))
    tree = report(profile).split("The time:")[1]
    check(re.search(r"83.3% .* working \(estimate\) in f0 > f1$", tree, re.M), tree)


def test_callees_stand_for_lines_without_debug_files():
    profile = answer(stack(600, "sys sync_file wait_commit schedule"),
                     stack(300, "sys sync_file write_data schedule"))
    eq(blamed(profile), [[("sync_file", "wait_commit"), ("sync_file", "write_data")]])
    contains(words(profile), "its call of wait_commit takes 66.7%")


def test_says_when_no_line_is_to_blame():
    def unlisted(state):
        return {"state": state, "total_ns": 700 * MS, "other": True}

    work = stack(300, "sys:1", "work")
    for stacks, sentence in [
            ([stack(20, "sys:1", "work")], "Nothing slow was found: in 1.00 s"),
            ([], "Nothing slow was found"),
            ([work, unlisted("runq")], "Waiting for a CPU takes 70.0% of the time"),
            ([unlisted("sleep")], "asleep, but it is not known where"),
            ([stack(40, f"sys{n}:1", "work") for n in range(10)], "no function stands out")]:
        contains(words(answer(*stacks)), sentence)


def test_says_that_a_task_is_stuck():
    contains(words(answer(stack(1000, "sys:1 vfs_write:2", stuck=True))), "It is stuck")
    lacks(words(fsync()), "stuck")


def test_fits_in_forty_lines_whatever_the_names():
    long = "n" * 700
    deep = " ".join(f"{long}{n}:1" for n in range(60))
    profile = answer(*(stack(240, f"sys{n}:1 {deep} end{n}:2", waker=waker(deep))
                       for n in range(4)),
                     idle=[stack(5, "futex_wait:1")], warnings=[long] * 9,
                     target="kernel:f", record=f"linetimes record kernel:f -- {long}")
    profile.update(command=long, host="h" * 64, release="r" * 64, start_ns=1, cpus=2)
    for options in [], ["--redact"]:
        lines = report(profile, *options).splitlines()
        check(len(lines) <= 40, "\n".join(lines))
        contains("\n".join(lines), "--all shows the rest")
        check(lines[-1].startswith("  linetimes record"), lines[-1])
    contains(report(profile), f"-- {long}\n")
    everything = report(profile, "--all")
    lacks(everything, "shows the rest")
    contains(everything, "end3")


def test_is_saved_whole():
    profile = fsync()
    eq(profiles.reread(profile), profile)


def test_flame_graph_pprof_and_html():
    profile = fsync()
    folded = dict(line.rsplit(" ", 1)
                  for line in report(profile, "--format=folded").splitlines())
    eq(folded["database;sys_write;copy"], str(100 * MS))
    eq(sum(map(int, folded.values())), 1000 * MS, "the time without waits for work")
    packed = gzip.decompress(report(profile, "--format=pprof", text=False))
    for name in b"wait_commit", b"fs/sync_file.c", b"sleep":
        contains(packed, name)
    page = report(profile, "--format=html")
    for part in "takes 90.0% of the time", "woken by backup", "linetimes record --comm":
        contains(page, part)


def test_names_stay_text():
    profile = fsync()
    hostile = json.loads(re.sub("database|sync_file|backup",
                                lambda _: json.dumps(profiles.HOSTILE)[1:-1],
                                json.dumps(profile)))
    for name in "text", "html", "folded":
        lacks(report(hostile, f"--format={name}"), "\x1b", name)
    lacks(report(hostile, "--format=html"), "<b>&amp;")


def test_redacting():
    profile = fsync(cgroup="secret.slice", warnings=["It is in secret.slice."])
    for name in "text", "json", "html", "folded":
        text = report(profile, "--redact", f"--format={name}")
        for secret in "database", "backup", "secret.slice", "alpha":
            lacks(text.split("</style>")[-1], secret, name)
    contains(report(profile, "--redact"), "linetimes record --stacks kernel:sync_file")


def test_what_needs_calls_is_refused():
    path = profiles.save(fsync())
    for args in (["merge", "-o", "-", path, path], ["diff", path, path],
                 ["report", "--format=csv", path]):
        contains(ktap.tool(*args, status=1).stderr, "answer of 'why'")


def test_a_damaged_answer_is_refused():
    profile = fsync()
    profile["answer"]["findings"][0]["lines"] = []
    contains(ktap.tool("report", profiles.save(profile), status=1).stderr, "has no lines")
    profile = fsync()
    profile["answer"]["idle"][0]["state"] = "bored"
    contains(ktap.tool("report", profiles.save(profile), status=1).stderr, "a stack's state")


def test_words_survive_the_shell():
    given = ["plain", "", "a b", "it's", "$(id) `id` *", "two\nlines\\", "~", "é\x1b'"]
    quoted = ktap.run(driver(), "quote", *given).stdout
    check(quoted.startswith(" plain ") and quoted.isprintable(), quoted)
    eq(ktap.run("bash", "-c", f"printf '%s\\0' {quoted}").stdout.split("\0")[:-1], given)


def test_mistakes_on_the_command_line():
    for args, status, message in [
            ([], 2, "say what is slow"),
            (["-p", "4194305"], 2, "there is no process 4194305"),
            (["-p", "nginx"], 2, "for a name, use --comm"),
            (["-p", "1", "--", "true"], 125, "give only one of"),
            (["--format=csv", "-p", "1"], 2, "needs calls"),
            (["-k", "missing", "-p", "1"], 1, "-k missing: No such file")]:
        contains(ktap.tool("why", *args, status=status).stderr, message)


ktap.main()
