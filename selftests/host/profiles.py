# SPDX-License-Identifier: GPL-2.0-only
"""Made-up profiles of every kind, with known answers."""

import collections
import itertools
import json

import ktap

US = 1000
MS = 1000 * US
START_NS = 1700000000 * 10**9

HOSTILE = ("=1+1;<b>&amp;\"q\\N %s%n\x1b[31m\x9b\x7f\u202e\r\n"
           "fn=(1) x} 12")
KEYWORDS = "collector", "reason", "state"

_directory = ktap.scratch()
_numbers = itertools.count()


def save(profile, path=None):
    path = path or _directory / f"{next(_numbers)}.json"
    if not isinstance(profile, bytes):
        profile = json.dumps(profile).encode()
    path.write_bytes(profile)
    return path


def report(profile, *options, **more):
    return ktap.tool("report", *options, save(profile), **more).stdout


def reread(profile):
    return json.loads(report(profile, "--format=json"))


def bucket_start(ns):
    shift = max(ns.bit_length() - 3, 0)
    return ns >> shift << shift


def times(samples):
    """The keys that describe these times, given as {ns: count}."""
    buckets = collections.Counter()
    for ns, count in samples.items():
        buckets[bucket_start(ns)] += count
    return {"total_ns": sum(ns * count for ns, count in samples.items()),
            "min_ns": min(samples), "max_ns": max(samples),
            "sleep_ns": 0, "runq_ns": 0,
            "histogram": [{"from_ns": ns, "count": count}
                          for ns, count in sorted(buckets.items())]}


def straight(rows, calls=100, first_line=11, **keys):
    """A profile of a function that runs each (source, ns) once a call."""
    lines = [{"id": id, "line": first_line + id, "source": "\t" + source,
              "hits": calls, **times({ns: calls})}
             for id, (source, ns) in enumerate(rows)]
    path = [None, *range(len(rows)), None]
    whole = times({sum(ns for _, ns in rows): calls})
    return {"version": 1, "collector": "probes", "functions": [{
        "name": "work", "object": "kernel", "file": "fs/work.c", "line": 10,
        "build_id": "aa", "calls": calls, "self_ns": whole["total_ns"],
        **whole, "lines": lines,
        "edges": [{"from": a, "to": b, "count": calls}
                  for a, b in zip(path, path[1:])], **keys}]}


def with_lines():
    """100 calls, of which 10 sleep in line 14."""
    def row(id, source, **keys):
        return {"id": id, "line": 11 + id, "source": source, **keys}

    return {
        "version": 1, "collector": "probes", "host": "alpha",
        "release": "6.1.0", "start_ns": START_NS, "duration_ns": 2000 * MS,
        "functions": [{
            "name": "serve", "object": "demo", "file": "fs/demo/serve.c",
            "line": 9, "build_id": "aa", "calls": 100, "in_flight": 1,
            "missed": 0, "filtered": 0, "unwound": 0, "noise_ns": 20,
            **times({300010: 90, 9300010: 10}), "sleep_ns": 81 * MS,
            "self_ns": 120001000, "overhead_ns": 100 * 450,
            "probes": {"jump": 4, "trap": 1},
            "lines": [
                row(0, "\tint err = 0;", reason="shared", charged_to=1),
                row(1, "\tcount++;", hits=100, **times({10: 100})),
                row(2, "\tif (lookup(name))", hits=100,
                    callees=["lookup", "hash"], **times({100 * US: 100})),
                row(3, "\t\terr = commit(file);", hits=10, callees=["commit"],
                    **{**times({9 * MS: 10}), "sleep_ns": 81 * MS}),
                row(4, "\t\tnever();", hits=0, total_ns=0),
                row(5, "\treply(err);", hits=100, callees=["reply"],
                    **times({200 * US: 100})),
                row(6, "\treturn err;", hits=100, reason="sparse",
                    charged_to=5)],
            "edges": [{"from": a, "to": b, "count": count} for a, b, count in [
                (None, 1, 100), (1, 2, 100), (2, 3, 10), (2, 5, 90),
                (3, 5, 10), (5, 6, 100), (6, None, 100)]],
            "slowest": [{
                "total_ns": 9300010, "start_ns": START_NS + 1500 * US,
                "pid": 7, "tid": 7, "comm": "worker", "cpu": 1,
                "stack": ["dispatch+0x1c [demo]", "kthread+0xda"],
                "lines": [{"id": 2, "total_ns": 100 * US},
                          {"id": 3, "total_ns": 9 * MS}]}],
            "oldest": [{"age_ns": 1500 * MS, "pid": 8, "tid": 8,
                        "comm": "stuck", "id": 3, "line_ns": 1400 * MS}]}]}


def with_refused_probes():
    """Line 14 has the time of line 15."""
    profile = with_lines()
    function, = profile["functions"]
    function["probes"]["refused"] = 1
    function["lines"][4] = {"id": 4, "line": 15, "reason": "unprobeable",
                            "charged_to": 3}
    return profile


def without_debug():
    profile = straight([("", 2 * US), ("", 30 * US), ("", 5 * US)],
                       nodebug=True)
    function = profile["functions"][0]
    del function["file"], function["line"]
    for line, callee in zip(function["lines"], ["lock", "write", "lock"]):
        del line["line"], line["source"]
        line.update(label=f"call {callee}", callees=[callee])
    return profile


def whole_calls():
    profile = straight([("", 7 * US)], line_range="none")
    profile["functions"][0].update(lines=[], edges=[])
    return profile


def with_tree():
    """main calls parse and emit, and both call copy."""
    def node(name, calls, self_ns, *children):
        return {"name": name, "file": "app.c", "pid": 5, "calls": calls,
                "self_ns": self_ns, "children": list(children),
                "total_ns": self_ns + sum(c["total_ns"] for c in children)}

    return {
        "version": 1, "collector": "hooks",
        "functions": [
            {"name": name, "object": "/bin/app", "file": "app.c",
             "calls": calls, "total_ns": total * US, "self_ns": own * US}
            for name, calls, total, own in [
                ("main", 1, 1000, 100), ("parse", 1, 700, 200),
                ("emit", 1, 200, 150), ("copy", 2, 550, 550)]],
        "tree": [node("main", 1, 100 * US,
                      node("emit", 1, 150 * US, node("copy", 1, 50 * US)),
                      node("parse", 1, 200 * US, node("copy", 1, 500 * US)))]}


def with_trace():
    return {**with_tree(), "trace": [
        {"name": name, "file": "app.c", "pid": 5, "tid": 5, "depth": depth,
         "start_ns": START_NS + start * US, "end_ns": START_NS + end * US,
         "self_ns": own * US}
        for name, depth, start, end, own in [
            ("main", 1, 0, 1000, 100), ("parse", 2, 50, 750, 200),
            ("copy", 3, 100, 600, 500), ("emit", 2, 760, 960, 150),
            ("copy", 3, 800, 850, 50)]]}


def hostile(value):
    """The same profile, with HOSTILE in front of each of its texts."""
    if isinstance(value, list):
        return [hostile(item) for item in value]
    if isinstance(value, dict):
        return {key: item if key in KEYWORDS else hostile(item)
                for key, item in value.items()}
    return f"{HOSTILE} {value} 7" if isinstance(value, str) else value


def total_ns(profile):
    return sum(function["self_ns"] for function in profile["functions"])


def every_kind():
    plain = [with_lines(), without_debug(), whole_calls(), with_tree(),
             with_trace()]
    return plain + hostile(plain)
