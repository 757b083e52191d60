#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Saved profiles: reading, writing, and all that can be wrong with one."""

import bisect
import json
import os
import resource
import signal
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import causes
import ktap
import profiles
from profiles import report, reread, save

MAX_DEPTH = 2048


def refused(profile, *words):
    done = ktap.tool("report", save(profile), status=1)
    ktap.eq(done.stdout, "")
    ktap.eq(done.stderr.count("\n"), 1, f"lines in {done.stderr!r}")
    for word in words:
        ktap.contains(done.stderr, word)


def check_kept(old, new, where="profile"):
    """Everything in the old profile must be in the new one."""
    if isinstance(old, dict):
        for key in old:
            ktap.contains(new, key, where)
            check_kept(old[key], new[key], f"{where}.{key}")
    elif isinstance(old, list):
        ktap.eq(len(new), len(old), f"length of {where}")
        for index, pair in enumerate(zip(old, new)):
            check_kept(*pair, f"{where}[{index}]")
    else:
        ktap.eq(new, old, where)


def test_round_trip():
    for profile in profiles.every_kind():
        once = reread(profile)
        ktap.eq(reread(once), once)
        check_kept(profile["functions"], once["functions"])
        check_kept(profile.get("trace"), once.get("trace"))


def test_stacks_values_and_groups_round_trip():
    for profile in causes.every_kind() + profiles.hostile(causes.every_kind()):
        once = reread(profile)
        ktap.eq(reread(once), once)
        for line in profile["functions"][0]["lines"]:
            line.get("stacks", []).sort(key=lambda stack: (
                "other" in stack, -stack["total_ns"],
                [frame["function"] for frame in stack["frames"]]))
        check_kept(profile["functions"], once["functions"])
    ktap.eq(reread(profiles.straight([], errors=[]))["functions"][0]["errors"],
            [])
    ktap.lacks(reread(profiles.straight([]))["functions"][0], "errors")


def test_what_is_beyond_the_limits_goes_to_other():
    profile = causes.explained("f();", [
        causes.stack(("sleep", "work")[n % 2], f"f{n}", n, 1)
        for n in range(1, 600)] + [causes.stack("runq", "deep " * 300, 1000)])
    profile["functions"][0].update(by="n", groups=[
        causes.group(str(n), 1, n) for n in range(1, 1031)])
    function, = reread(profile)["functions"]
    deep, *_, last, sleep, work = stacks = function["lines"][1]["stacks"]
    ktap.eq((len(stacks), last["total_ns"]), (514, 89 * profiles.MS))
    ktap.eq((len(deep["frames"]), deep["cut"]), (256, True))
    ktap.eq([sleep, work], [
        causes.stack("sleep", "", sum(range(2, 89, 2)), 44, other=True),
        causes.stack("work", "", sum(range(1, 89, 2)), 44, other=True)])
    other = function["groups"][-1]
    ktap.eq((len(function["groups"]), other["other"], other["calls"],
             other["total_ns"], other["max_ns"]),
            (1025, True, 6, 21 * profiles.MS, 6 * profiles.MS))


def test_bad_stacks_values_and_groups():
    def slow(**keys):
        return {"slowest": [{"total_ns": 1, **keys}]}

    for keys, words in [
            (slow(stacks=[{"state": "dozing"}]), "sleep, runq or work"),
            (slow(stacks=[{"state": "work", "id": 9}]), "the id 9"),
            (slow(stacks=[{"state": "work", "frames": [{}]}]), '"function"'),
            (slow(values={"count": 1}), "values must hold only strings"),
            (slow(values=["count"]), "values must be an object"),
            ({"errors": [{"calls": 1}]}, "errors[0] must have either"),
            ({"groups": [{"value": "a", "calls": 1}]}, 'no "by"')]:
        refused(profiles.straight([("f();", 1)], **keys), words)


def test_released_profiles_still_read():
    samples = sorted(ktap.TOP.glob("selftests/host/released/*.json"))
    ktap.check(samples, "no samples")
    for path in samples:
        check_kept(json.loads(path.read_bytes()), reread(path.read_bytes()))
        ktap.contains(report(path.read_bytes()), "call")
        ktap.tool("diff", "--fail-above=0", path, path)


def test_what_was_not_measured_is_left_out():
    lines = reread(profiles.with_lines())["functions"][0]["lines"]
    ktap.eq([("hits" in line, "total_ns" in line, "max_ns" in line)
             for line in (lines[0], lines[4], lines[6])],
            [(False, False, False), (True, True, False), (True, False, False)])
    ktap.lacks(lines[1], "raw_ns")
    for key in "sleep_ns", "missed", "p50_ns", "lines":
        ktap.lacks(reread(profiles.with_tree())["functions"][0], key)


def test_percentiles_are_within_12_percent():
    starts = sorted({profiles.bucket_start(n << shift)
                     for n in range(1, 8) for shift in range(38)})
    values = [ns for start in starts for ns in (start, start - 1) if ns]
    profile = profiles.straight([("", ns) for ns in values])
    for line in profile["functions"][0]["lines"]:
        del line["min_ns"], line["max_ns"]
    for ns, line in zip(values, reread(profile)["functions"][0]["lines"]):
        ktap.near(line["p50_ns"], ns, percent=12)

    for slow, want in (1, 1000), (2, 1000000):
        profile = profiles.straight([("", 1)], **profiles.times(
            {1000: 100 - slow, 1000000: slow}))
        ktap.near(reread(profile)["functions"][0]["p99_ns"], want, percent=12)


def test_spelling_makes_no_difference():
    profile = profiles.with_lines()
    want = report(profile, "--format=json")
    pretty = json.dumps(profile, indent="\t", sort_keys=True)
    for text in (pretty.replace("\n", "\r\n"), "\ufeff" + pretty,
                 f"\n  {pretty}\n\n",
                 pretty.replace(str(profiles.START_NS), "1.7e+18")):
        ktap.eq(report(text.encode(), "--format=json"), want)
    ktap.eq(ktap.tool("report", "--format=json", "-", input=pretty).stdout,
            want)

    profile["later"] = [{"version": 9}, None, 1.5]
    profile["functions"][0]["lines"][0]["later"] = {"id": "x"}
    ktap.eq(report(profile, "--format=json"), want, "with unknown keys")


def test_ids_need_not_be_indices():
    profile = profiles.straight([("a", 1), ("b", 2)])
    want = reread(profile)
    function = profile["functions"][0]
    ids = {0: 31, 1: 7, None: None}
    for line in function["lines"]:
        line["id"] = ids[line["id"]]
    for edge in function["edges"]:
        edge.update({end: ids[edge[end]] for end in ("from", "to")})
    ktap.eq(reread(profile), want)


def test_bytes_that_are_not_utf8():
    text = json.dumps(profiles.straight([("a MARK", 1)])).encode()
    text = text.replace(b"MARK", "é".encode() + b"\xe9 \xed\xa0\x80 \xf0\x9f")
    line = json.loads(report(text, "--format=json", text=False).decode())
    ktap.eq(line["functions"][0]["lines"][0]["source"],
            "\ta é\ufffd \ufffd\ufffd\ufffd \ufffd\ufffd")


def chain(depth):
    node = '{"name": "f", "calls": 1, "self_ns": 1, "children": ['
    return (f'{{"version": 1, "collector": "hooks", "functions": [], "tree": '
            f'[{node * depth}{"]}" * depth}]}}').encode()


def test_deep_trees():
    once = report(chain(MAX_DEPTH), "--format=json", text=False)
    ktap.eq(once.count(b'"f"'), MAX_DEPTH)
    ktap.eq(report(once, "--format=json", text=False), once)
    for format in "text", "folded", "pprof", "chrome", "callgrind", "dot":
        report(once, f"--format={format}", text=False)
    for depth in MAX_DEPTH + 1, 100000:
        refused(chain(depth), f"limit of {MAX_DEPTH}")


def test_truncated():
    text = json.dumps(profiles.with_lines()).encode()
    for length in *range(1, 40), *range(40, len(text), 97), len(text) - 1:
        refused(text[:length], "truncated")


def test_something_else():
    refused(b"", "empty")
    refused(b"linetimes-plan version=1\n", "a plan")
    refused(b"\x7fELF\0\0", "not a linetimes profile")
    refused(b"[1]", "not a linetimes profile")
    refused({"traceEvents": []}, "not a linetimes profile")
    refused(json.dumps(profiles.with_tree()).encode("utf-16"), "UTF-16")
    refused(b'{"version": 1,\n"functions": [}', "line 2")
    refused(b'{"version": 1, "functions": []} {}', "more follows")
    refused({"functions": "changed", "version": 2}, "version 2", "newer")
    refused(b'{"version": 1, "x": [[' + b"{}," * 4000001, "limit of 4000000")
    ktap.contains(ktap.tool("report", "/dev/zero", status=1).stderr, "256 MiB")


def test_nothing_is_saved_that_cannot_be_read():
    text = json.dumps(profiles.with_tree() | {"command": "BRACES"})
    large = save(text.replace("BRACES", r"\u007b" * 4000000).encode())
    old = ktap.scratch() / "old.json"
    old.write_text("old")
    done = ktap.tool("merge", "-o", old, large, status=1)
    ktap.contains(done.stderr, "4000000 JSON objects")
    ktap.eq(old.read_text(), "old")


def test_bad_values():
    for path, value, words in [
            (["calls"], -1, "functions[0].calls must be a whole number"),
            (["calls"], 1e19, "above the limit"),
            (["name"], None, 'has no "name"'),
            (["lines"], {}, "lines must be a list"),
            (["lines", 1], 5, "lines[1] must be an object"),
            (["lines", 1, "id"], 0, "two lines have the id 0"),
            (["lines", 0, "charged_to"], 99, "99"),
            (["edges", 0, "to"], 99, "99"),
            (["slowest", 0, "lines", 0, "id"], 99, "99"),
            (["oldest", 0, "id"], 99, "99")]:
        profile = profiles.with_lines()
        owner = profile["functions"][0]
        for key in path[:-1]:
            owner = owner[key]
        owner[path[-1]] = value
        refused(profile, words)
    refused({**profiles.with_lines(), "drill": [{"function": 1}]}, "drill[0]")
    for change in {"depth": 0}, {"depth": MAX_DEPTH + 1}, {"end_ns": 1}:
        profile = profiles.with_trace()
        profile["trace"][1].update(change)
        refused(profile, "trace[1]")


def test_largest_number():
    profile = profiles.with_lines() | {"duration_ns": 2**63 - 1}
    ktap.eq(reread(profile)["duration_ns"], 2**63 - 1)
    if b"libjson-c.so.4" in ktap.TOOL.read_bytes():
        ktap.skip("json-c 0.13 reads any larger number as that one")
    for number in 2**63, 2**64:
        refused(profile | {"duration_ns": number}, "above the limit")


def test_output_is_replaced_only_when_complete():
    def small_files_only():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    folder = ktap.scratch()
    old, link = folder / "old.json", folder / "link.json"
    old.write_text("precious")
    old.chmod(0o640)
    link.symlink_to(old)
    source = save(profiles.with_lines())
    done = ktap.tool("merge", "-o", link, source, status=1,
                     preexec_fn=small_files_only)
    ktap.contains(done.stderr, "File too large")
    ktap.eq(old.read_text(), "precious")
    ktap.tool("merge", "-o", link, source)
    ktap.eq(json.loads(old.read_text())["version"], 1)
    ktap.eq((link.is_symlink(), old.stat().st_mode & 0o777), (True, 0o640))
    ktap.eq(sorted(folder.iterdir()), [link, old], "files left")
    for path, why in (folder, "directory"), (folder / "no/x", "No such"):
        ktap.contains(ktap.tool("merge", "-o", path, source, status=1).stderr,
                      why)


def check_right_or_out_of_memory(args, want, runs):
    """`runs` maps the name of each run to its options for ktap.run()."""
    wrong, statuses = [], set()
    for name, options in runs.items():
        done = ktap.tool(*args, status=None, text=False, **options)
        statuses.add(done.returncode)
        if ((done.returncode, done.stdout, done.stderr) != (0, want, b"") and
                (done.returncode, done.stderr) !=
                (1, b"linetimes: out of memory\n")):
            wrong.append(f"{name}: status {done.returncode}, "
                         f"{done.stderr[-100:] or 'no message'}")
    ktap.check(not wrong, f"{len(wrong)} wrong runs of {args}:\n" +
               "\n".join(wrong[::len(wrong) // 10 + 1]))
    ktap.eq(statuses, {0, 1}, "the statuses that were seen")


def address_space(kib):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS,
                                                     (kib << 10, kib << 10))}


def least_address_space(*args):
    """The lowest limit, in KiB, under which the tool exits with status 0."""
    def works(kib):
        return not ktap.tool(*args, status=None, text=False,
                             **address_space(kib)).returncode

    return bisect.bisect(range(1 << 18), False, lo=4096, key=works)


def sweep_address_space(profile):
    """Try limits from where the tool starts, and most near where it works."""
    args = "report", "--format=json", save(profile)
    low, high = least_address_space("--version"), least_address_space(*args)
    limits = (*range(low + 64, high, (high - low) // 16 + 1),
              *range(max(low + 64, high - 128), high + 128, 16))
    check_right_or_out_of_memory(
        args, ktap.tool(*args, text=False).stdout,
        {f"ulimit -v {kib}": address_space(kib) for kib in limits})


def test_no_memory_for_a_large_profile():
    sweep_address_space(profiles.straight([("a", n + 1) for n in range(1000)]))


def test_small_stack_and_a_limit_on_memory():
    def limit():
        resource.setrlimit(resource.RLIMIT_STACK, (400 << 10, 400 << 10))
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    ktap.contains(profiles.report(profiles.with_lines(), preexec_fn=limit), "Hottest")


def test_no_memory_for_the_locale():
    sweep_address_space(profiles.straight([("é", 1)]))


def test_no_memory_for_the_stack():
    sweep_address_space(chain(MAX_DEPTH))


def test_any_allocation_may_fail():
    library = ktap.scratch() / "scarce-memory.so"
    ktap.run("gcc", "-shared", "-fPIC", "-o", library,
             ktap.TOP / "selftests/host/scarce-memory.c")
    path = save(profiles.straight([("é", 1000)]))
    env = {"LD_PRELOAD": str(library)}
    for args in (["report", "--format=json", path],
                 ["diff", "--format=json", path, path],
                 ["plan", f"{ktap.TOOL}:profile_parse"]):
        done = ktap.tool(*args, env=env, text=False)
        count = int(done.stderr)
        numbers = *range(1, count, count // 150 + 1), count + 1
        check_right_or_out_of_memory(
            args, done.stdout,
            {f"allocation {n}": {"env": env | {"FAIL_ALLOCATION": str(n)}}
             for n in numbers})


ktap.main()
