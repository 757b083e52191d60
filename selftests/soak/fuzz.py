#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Fuzz the parsers of the tool and the module with libFuzzer, ASan and UBSan.

SEED picks the mutations (default 1) and FUZZ_RUNS their number for each parser.
An input that fails is kept in build/fuzz; give it to the fuzzer there to repeat.
"""

import json
import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../host"))
import causes
import driver
import ktap

OUT = ktap.BUILD / "fuzz"
SEED = int(os.environ.get("SEED", 1))
RUNS = int(os.environ.get("FUZZ_RUNS", 100000))
CFLAGS = "-g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"

PLAN = (driver.FIXTURES / "version-1.plan").read_text()
VALUES = (ktap.TOP / "selftests/host/values/values.plan").read_text()
SNAPSHOT = (driver.FIXTURES / "results.snapshot").read_text() + PLAN
EXTREMES = ["0", "4095", "65535", "4294967295", "18446744073709551615"]


def build(name):
    ktap.run("make", "-s", f"-j{os.cpu_count()}", "-C", ktap.TOP / "userspace",
             f"O={OUT}", "CC=clang", f"CFLAGS={CFLAGS}",
             "LDFLAGS=-fsanitize=fuzzer", f"PROGRAM={OUT / name}",
             f"MAIN={ktap.TOP}/selftests/fuzz/{name}.c", "program", timeout=1200)
    return OUT / name


def fuzz(name, seeds, words=()):
    corpus, dictionary = ktap.scratch(), ktap.scratch() / "words"
    seeds = [seed.encode() if isinstance(seed, str) else seed for seed in seeds]
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    words = {*words, *EXTREMES,
             *re.findall(r"[a-z_]{3,40}=?", b" ".join(seeds).decode("latin-1"))}
    dictionary.write_text("".join(f'"{word}"\n' for word in sorted(words)))
    done = ktap.run(build(name), f"-seed={SEED}", f"-runs={RUNS}", "-timeout=60",
                    f"-dict={dictionary}", f"-artifact_prefix={OUT}/{name}-",
                    corpus, status=None, timeout=3600, errors="replace")
    report = re.sub(r"(?m)^(#\d+\t(?!DONE)|\tNEW_FUNC).*\n", "", done.stderr)
    ktap.check(done.returncode == 0, report[:6000])
    ktap.note(re.search(r"#\d+\s+DONE +cov: \d+", report)[0])


def test_plan():
    fuzz("plan", [PLAN, VALUES], ["arch=x86_64", "scope=1", "mark", "part", "handoff"])


def test_table():
    fuzz("table", [ktap.run(ktap.TOOL, "table", "--plan", "-", input=PLAN.encode(),
                            text=False).stdout])


def test_snapshot():
    refused = SNAPSHOT.replace("kind=trap", "kind=refused").replace("steps=6", "steps=2")
    fuzz("snapshot", [driver.encode(SNAPSHOT), driver.encode(refused)])


def test_profile():
    samples = sorted((ktap.TOP / "selftests/host").glob("*/*.json"))
    fuzz("profile", [driver.run("snapshot", input=SNAPSHOT).stdout,
                     *(path.read_text() for path in samples),
                     *map(json.dumps, causes.every_kind())])


def test_targets():
    fuzz("targets", ['module("nfsd")\nnfsd4_open', 'process("sh")\nmain@a.c',
                     "kernel:a,b\n./p:n::f(int, char)", "1.5 ms\n3-9\n25%",
                     '*a->b.c[2]\n$return < -1\n$1 == "x"'])


ktap.main()
