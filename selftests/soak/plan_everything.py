#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Plan every function of whole kernels, and judge each plan with binutils.

With SAMPLE=N, only about N functions of each object are taken. SEED (default 1)
picks those, and the functions that exist only inlined, of which a sample is
always taken.
"""

import collections
import concurrent.futures
import functools
import os
import random
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
import oracle

SEED = int(os.environ.get("SEED", 1))
SAMPLE = int(os.environ.get("SAMPLE", 0))
MODULES = ("nfsd", "sunrpc", "ext4", "xfs")
# libdw keeps what it has parsed, so each batch gets a new process.
BATCH = 4000
INLINED_PER_BATCH = 10
WORKERS = min(os.cpu_count(), 8)
LEAST_PERCENT = 99
# Cold parts, and the trampolines of static calls, which are one patched jump.
NO_FUNCTION = re.compile(r"\.cold|^__SCT__")

# What the kernel itself does not allow, and then the planner's own reasons.
FORBIDDEN = {"is init code": "freed init code",
             "kprobes blacklist": "on the kprobes blacklist"}
REASONS = {"unsafe to probe": "on the denylist",
           "has a label inside": "assembly code with a label inside",
           "no probe can go": "no room for a probe where a call starts or ends",
           "the limit is": "too many probes",
           "has no code of its own": "no size",
           "no code was left": "inlined, and no code was left",
           "no inlined copy": "inlined, and no copy has room for probes",
           "is ambiguous": "cannot be told from a namesake"}


@functools.cache
def batch_program():
    path = ktap.scratch() / "plan_batch"
    ktap.run("make", "-s", "-C", ktap.TOP / "userspace", f"O={ktap.BUILD}",
             f"MAIN={ktap.TOP}/selftests/soak/plan_batch.c", f"PROGRAM={path}",
             "program", timeout=600)
    return path


def plan(path, targets, command=None):
    """Map each target to its answer, with its namesakes if it is ambiguous."""
    done = ktap.run(*command or [batch_program()], path, input="\n".join(targets),
                    status=None, timeout=3600)
    answers = dict(answer.split("\n", 1)
                   for answer in done.stdout.split("#target ")[1:])
    ktap.check(done.returncode == 0, f"{list(answers)[-1:]}: status "
               f"{done.returncode}: {done.stderr}")
    namesakes = []
    for target, answer in list(answers.items()):
        if "name one of:" in answer and "@" not in target:
            namesakes += re.findall(r"^  (\S+:\S+)$", answer, re.M)
            del answers[target]
    return answers | (plan(path, namesakes, command) if namesakes else {})


def reason_of(error):
    for words, reason in (FORBIDDEN | REASONS).items():
        if words in error:
            return reason
    return re.sub(r"\w*[_\d]\w*", "_", error.splitlines()[0])


def judge(binary, texts, counts):
    """Return the faults of these plans."""
    plans = [oracle.Plan(text, binary) for text in texts]
    oracle.find_ends(plans)
    insns = binary.disassemble((code.address, code.address + code.size)
                               for each in plans for code in each.codes)
    for each in plans:
        each.decode(insns)
    frames = binary.frames(sorted({a for each in plans for a in each.calls()}))
    for each in plans:
        counts["addresses"] += each.check_places()
        counts.update(each.check_calls(frames))
    return [f"{each.name}: {fault}" for each in plans for fault in each.faults]


def inlined_sample(binary, texts, seed):
    """Pick inlined functions of .c files, for those of headers run to thousands."""
    found = {f"{name}@{file}" for text in texts for name, file in re.findall(
        r"^callee name=(\w+) inlined=1 file=(\S+\.c)$", text, re.M)
        if name not in binary.named}
    return random.Random(seed).sample(sorted(found),
                                      min(len(found), INLINED_PER_BATCH))


def run_batch(path, names):
    binary = load(path)
    answers = plan(path, names)
    answers |= plan(path, inlined_sample(binary, answers.values(),
                                         f"{SEED} {names[0]}"))
    counts, refusals, texts = collections.Counter(), [], []
    for target, answer in answers.items():
        if answer.startswith("#error "):
            refusals.append((reason_of(answer[len("#error "):]), target))
        else:
            texts.append(answer)
    counts["planned"] = len(texts)
    return counts, refusals, judge(binary, texts, counts)


@functools.lru_cache(maxsize=1)
def load(path):
    return oracle.Binary(path)


def batches(binary, sample):
    """Neighbours go together, since they share their debug information."""
    names = list(dict.fromkeys(oracle.stem(symbol.name)
                               for symbol in binary.functions
                               if not NO_FUNCTION.search(symbol.name)))
    if 0 < sample < len(names):
        start = random.Random(SEED).randrange(len(names) - sample)
        names = names[start:start + sample]
    return [names[i:i + BATCH] for i in range(0, len(names), BATCH)]


def plan_object(path, sample=SAMPLE):
    counts, faults = collections.Counter(), []
    refused = collections.defaultdict(list)
    batch_program()
    work = batches(load(path), sample)
    with concurrent.futures.ProcessPoolExecutor(WORKERS) as pool:
        for more, refusals, found in pool.map(run_batch, [path] * len(work),
                                              work):
            counts.update(more)
            faults += found
            for reason, target in refusals:
                refused[reason].append(target)

    planned = counts.pop("planned")
    allowed = planned + sum(len(targets) for reason, targets in refused.items()
                            if reason not in FORBIDDEN.values())
    ktap.note(f"{path.name}: planned {planned} of the {allowed} functions that "
              f"the kernel allows ({100 * planned / allowed:.2f} %)")
    for what, count in counts.items():
        ktap.note(f"  checked {count} {what}")
    for reason, targets in sorted(refused.items()):
        ktap.note(f"  {len(targets)} refused: {reason}, such as "
                  f"{', '.join(targets[:3])}")
    if 100 * planned < LEAST_PERCENT * allowed:
        faults.insert(0, f"{path.name}: less than {LEAST_PERCENT} % planned")
    if not sample and not counts["calls on their own line"]:
        faults.insert(0, f"{path.name}: no call was checked")
    return faults


def debug_files(kernel):
    """The vmlinux, and those of MODULES that are not built into it."""
    debug = ktap.fetch("vm/kernel", kernel) / "root/usr/lib/debug"
    return {"vmlinux": next(debug.glob("boot/vmlinux-*")),
            **{path.stem: path for path in debug.glob("lib/modules/**/*.ko")
               if path.stem in MODULES}}


def check(faults):
    ktap.check(not faults, f"{len(faults)} faults:\n" + "\n".join(faults))


def plan_kernel(kernel):
    check([fault for path in debug_files(kernel).values()
           for fault in plan_object(path)])


def test_6_1():
    plan_kernel("6.1")


def test_6_12():
    plan_kernel("6.12")


def test_clang():
    plan_kernel("clang")


if __name__ == "__main__":
    ktap.main()
