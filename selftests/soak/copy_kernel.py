#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Copy thousands of the kernel's functions at once, under a mixed load on two CPUs.

Meanwhile a timer unwinds stacks, tracepoints are switched, system calls get bad
pointers, tasks are killed and a target's module is unloaded. FUNCTIONS says how many
must have been copied (default 3,000), and SEED which.
"""

import collections
import functools
import json
import os
import random
import resource
import shutil
import sys

# Whatever is built from here on has higher limits, and a directory of its own.
os.environ["O"] = os.path.join(os.environ.get("O", "build"), "many-copies")
os.environ["CPPFLAGS"] = os.environ["KCPPFLAGS"] = (
    "-DLT_MAX_FUNCTIONS=4096 -DLT_MAX_TABLE_BYTES=0x10000000")

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import arm_hundreds
import driver
import ktap
import plan_everything
from ktap import check, eq

FUNCTIONS = int(os.environ.get("FUNCTIONS", 3000))
SEED = int(os.environ.get("SEED", 1))
HERE = ktap.TOP / "selftests/soak"
STACK_BYTES = 256 << 20  # the tool keeps plans on its stack
UNLOADED = "fix_spin", "fix_sleep", "fix_branches"
LEAST_UNWINDS = 1000
# The kernel offers a mitigation only on a processor that needs it.
ZEN_2 = "qemu64,family=23,model=49"
SKYLAKE = "qemu64,vendor=GenuineIntel,family=6,model=85"


def in_guest(kernel, out, case, cpu="qemu64", arguments=""):
    done = ktap.run(ktap.TOP / "selftests/vm/run", "--kernel", kernel, "--out", out,
                    "--cpu", cpu, "--memory", 6, "--timeout", 1800,
                    "--append", f"rcupdate.rcu_expedited=1 {arguments}", "--",
                    "/usr/bin/python3", HERE / "copy_kernel_guest.py", case,
                    timeout=None, status=None)
    check(not done.returncode, f"status {done.returncode}\n{done.stdout}{done.stderr}")


def plan_object(path, where, names):
    """The plans of those functions that are copied whole, without a host's code."""
    answers = plan_everything.plan(path, [f"{where}:{name}" for name in names],
                                   [plan_everything.batch_program(), "--copy"])
    return [text for text in answers.values() if "\nbody " in text and " copy=" not in text]


def fixture_plans(kernel):
    ktap.run(ktap.TOP / "selftests/vm/build", kernel, timeout=None)
    return plan_object(ktap.BUILD / f"fixtures-{kernel}/lt_fixture.ko", "lt_fixture", UNLOADED)


def join_plans(plans):
    return "".join(["linetimes-plan version=1\n", *plans, "end\n"])


@functools.cache
def traced_functions(kernel):
    out = ktap.scratch()
    in_guest(kernel, out, "trace")
    return arm_hundreds.traced_functions(out)


@functools.cache
def plan_of(kernel):
    """Each object's functions stay together, so that they share a hook."""
    root = ktap.fetch("vm/kernel", kernel) / "root/usr/lib/debug"
    files = {path.name.split(".")[0].replace("-", "_"): path for path in root.rglob("*.ko*")}
    files["kernel"] = next(root.glob("boot/vmlinux*"))
    # The debug kernel is a build of 6.1, and too slow to trace.
    functions = list(traced_functions("6.1" if kernel == "debug" else kernel))
    random.Random(SEED).shuffle(functions)
    names = collections.defaultdict(list)
    for where, name in sorted(functions[:FUNCTIONS * 13 // 10]):
        names[where if where in files else "kernel"].append(name)
    plans = [plan for where in sorted(names, key="kernel".__ne__)
             for plan in plan_object(files[where], where, names[where])]
    return join_plans([*dict.fromkeys(plans), *fixture_plans(kernel)])


@functools.cache
def unwinder(kernel):
    directory = shutil.copytree(HERE / "unwinder", ktap.scratch() / "unwinder")
    shutil.copy(ktap.TOP / "selftests/guest/modules/timer.h", directory)
    ktap.run(ktap.TOP / "selftests/vm/kmake", kernel, f"M={directory}", "modules")
    return directory / "lt_unwinder.ko"


def check_profile(functions):
    copied = [function for function in functions if function["probes"].get("stamp")]
    called = [function for function in copied if function["calls"]]
    totals = {key: sum(function.get(key, 0) for function in copied)
              for key in ("calls", "missed", "unwound", "in_flight", "unmatched_hits")}
    stamps = sum(function["probes"]["stamp"] for function in copied)
    ktap.note(f"{len(copied)} of {len(functions)} functions copied, with {stamps} stamps; "
              f"{len(called)} called\n{totals}")
    for function in functions:
        if not function["probes"].get("stamp"):
            ktap.note(f"{function['name']}: {function.get('warnings')}")
    for function in functions:
        arm_hundreds.check_books(function)
    check(len(copied) >= FUNCTIONS, f"only {len(copied)} functions were copied")
    check(len(called) >= FUNCTIONS * 3 // 4, f"only {len(called)} copies were called")
    eq({function["name"] for function in called} & set(UNLOADED), set(UNLOADED),
       "functions of the unloaded module that were called")


def copy_thousands(kernel, cpu="qemu64", arguments="", **mitigations):
    """Each of the mitigations is a file of the kernel's, and words that it must have."""
    out = ktap.scratch()
    (out / "plan").write_text(plan_of(kernel))
    shutil.copy(unwinder(kernel), out)
    in_guest(kernel, out, "copy", cpu, arguments)
    figures = json.loads((out / "figures.json").read_text())
    states = figures.pop("mitigations")
    ktap.note(f"{kernel}: {figures}")
    check_profile(json.loads(driver.run("results", out / "snapshot").stdout)["functions"])
    for name, words in mitigations.items():
        ktap.note(f"{name}: {states[name]}")
        ktap.contains(states[name], words, name)
    check(figures["through_copy"] >= LEAST_UNWINDS, "too few unwinds passed through a copy")
    eq(figures["errors"], 0, "unwinds through a copy that failed; the guest's log has some")


def test_6_1():
    copy_thousands("6.1")


def test_6_12():
    copy_thousands("6.12")


def test_debug():
    copy_thousands("debug")


def test_retpolines_and_return_thunks():
    copy_thousands("6.1", ZEN_2, "spectre_v2=retpoline,generic retbleed=unret",
                   spectre_v2="Retpolines", retbleed="untrained return thunk",
                   spec_rstack_overflow="RET")


def test_indirect_target_selection():
    copy_thousands("6.12", SKYLAKE,
                   "spectre_v2=retpoline retbleed=off nopti indirect_target_selection=force",
                   indirect_target_selection="Aligned branch/return thunks")


def test_call_depth_tracking_is_refused():
    out = ktap.scratch()
    (out / "plan").write_text(join_plans(fixture_plans("6.12")))
    in_guest("6.12", out, "refusal", SKYLAKE, "spectre_v2=retpoline retbleed=stuff")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_STACK,
                       (STACK_BYTES, resource.getrlimit(resource.RLIMIT_STACK)[1]))
    ktap.main()
