#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The copy engine in programs: record --engine=copy, on this machine's processor."""

import functools
import json
import os
import re
import shutil
import signal
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
from ktap import check, contains, eq

SOURCES = ktap.TOP / "selftests/host/copy"
WORK = ktap.scratch()
BUILDS = ["gcc -O2", "gcc -O0 -fno-pie -no-pie", "clang -O2 -fno-pie -no-pie", "clang -O0"]
OPTIMISED = BUILDS[::2]
LIBRARY = "gcc -O2 -shared -fPIC"
TAGS = {tag: number for path in SOURCES.iterdir()
        for number, text in enumerate(path.read_text().splitlines(), 1)
        for tag in re.findall(r"/\* @(\w+) \*/", text)}
MS = 1000000


@functools.cache
def build(source, how=BUILDS[0]):
    compiler, *flags = how.split()
    if source.endswith(".cc"):
        compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    if not shutil.which(compiler):
        ktap.skip(f"{compiler} is not installed")
    if compiler != "rustc":
        flags += ["-pthread"] + ["-rdynamic"] * ("-static" not in how)
    program = WORK / f"program{build.cache_info().currsize}"
    ktap.run(compiler, "-g", SOURCES / source, "-o", program, *flags)
    return program


class Function(dict):
    def row(self, tag):
        row, = (row for row in self["lines"] if row.get("line") == TAGS[tag])
        return row

    def check(self, calls, unwound=0, filtered=0, **hits):
        want = {"calls": calls, "unwound": unwound, "filtered": filtered, "in_flight": 0,
                "missed": 0, "unexplained_calls": 0}
        if not filtered:
            want["unmatched_hits"] = 0
        what = f"{self['name']} in {self['object']}"
        eq({key: self.get(key, 0) for key in want}, want, what)
        eq({tag: self.row(tag).get("hits") for tag in hits}, hits, f"hits of {what}")

    def groups(self):
        return {group.get("value"): group["calls"] for group in self["groups"]}


class Profile(dict):
    """Each function is also an attribute."""

    def __init__(self, text):
        super().__init__(json.loads(text))
        vars(self).update({entry["name"]: Function(entry) for entry in self["functions"]})
        self.notes = "\n".join(self.get("warnings", []) + [
            note for entry in self["functions"] for note in entry.get("warnings", [])])


def targets(program, names):
    return [f"{program}:{name}" for name in names.split()]


def record(*args, engine=("--engine=copy",), **how):
    saved = WORK / "profile.json"
    done = ktap.tool("record", *engine, "-o", saved, *args, timeout=30, **how)
    profile = Profile(saved.read_text())
    saved.unlink()
    profile.done = done
    return profile


def measure(program, names, *args, options=(), within=None, **how):
    """The command must print the same and end the same as without the tool."""
    alone = ktap.run(program, *args, status=None, cwd=WORK, **how)
    status = alone.returncode if alone.returncode >= 0 else 128 - alone.returncode
    profile = record(*options, *targets(within or program, names), "--", program, *args,
                     status=status, cwd=WORK, **how)
    eq(profile.done.stdout[:len(alone.stdout)], alone.stdout, f"the output of {program}")
    return profile


def refusal(*args):
    message = ktap.tool("record", "--engine=copy", *args,
                        status=125 if "--" in args else 1).stderr
    for engine in "module", "bpf":
        contains(message, f"--engine={engine}")
    return message


def test_branches_recursion_jump_tables_and_longjmp():
    for how in BUILDS:
        program = build("flow.c", how)
        before = program.read_bytes()
        profile = measure(program, "branches fib table interpret jumper lander naps", "mixture")
        profile.branches.check(700, first=700, rare=70, loop=1050)
        profile.fib.check(1973, fib_left=986, fib_after=986)
        profile.table.check(700, case0=100, case1=100, case5=100)
        profile.interpret.check(1, op_add=5, op_twice=4)
        profile.jumper.check(700, unwound=175, not_jumped=525)
        profile.lander.check(700, landed=175, lander_end=700)
        check(19 * MS < profile.naps.row("nap")["total_ns"] <= profile["duration_ns"], how)
        check(profile.naps.row("nap")["total_ns"] > profile.naps["total_ns"] / 2, how)
        eq(profile.notes, "", "warnings")
        check(program.read_bytes() == before, "the file has changed")


def test_measures_that_are_not_taken_are_left_out():
    profile = measure(build("flow.c"), "naps", "mixture")
    eq(profile["engine"], "copy")
    for key in "sleep_ns", "runq_ns", "irq_ns", "cpu":
        ktap.lacks(json.dumps(profile), f'"{key}"')


def test_a_tail_call_has_the_time_of_its_callee():
    for how in OPTIMISED:
        tail = measure(build("flow.c", how), "tail", "tail_call").tail
        tail.check(1, tail=1)
        check(tail.row("tail")["total_ns"] > 19 * MS, how)


def test_endless_tail_calls_do_not_fill_the_stack():
    profile = measure(build("flow.c"), "even odd", "tail_chain", options=["--lines", "none"])
    profile.even.check(5000001)
    profile.odd.check(5000000)


def test_a_tail_call_with_arguments_on_the_stack_warns():
    """clang makes an ordinary call of it."""
    for how in "gcc -O2", "gcc -O2 -g1":
        profile = measure(build("flow.c", how), "passes_eight", "tail_stack")
        eq(profile.passes_eight["calls"], 1)
        contains(profile.notes, "ended in a jump to another function")


def test_a_jump_from_another_function_into_the_first_bytes():
    measure(build("flow.c"), "add_64", "side_entry").add_64.check(1)


def test_sampling_draws_once_for_a_function_that_starts_with_a_loop():
    drain = measure(build("flow.c", "gcc -Os"), "drain", "drains", options=["--sample", 10]).drain
    eq(drain["calls"] + drain["filtered"], 10000)
    ktap.near(drain["calls"], 1000, percent=15, what="timed calls")


def test_backtrace_gives_the_same_names_also_after_a_fault():
    for how in BUILDS:
        profile = measure(build("flow.c", how), "print_stack inner outer jumps_to_outer",
                          "stacks")
        eq(profile.done.stdout.count("(outer+"), 2, how)


def test_registers_and_flags_survive():
    if " avx " not in open("/proc/cpuinfo").read():
        ktap.skip("the processor has no AVX")
    profile = measure(build("flow.c"), "scale floats keeps_flags", "registers")
    profile.scale.check(5000)
    profile.floats.check(5000)
    profile.keeps_flags.check(5000, between_flags=5000)


def test_an_inlined_function_alone_and_with_its_host():
    for how in BUILDS[:3]:
        for names in "inlined", "inlined host":
            profile = measure(build("flow.c", how), names, "pieces")
            profile.inlined.check(200, inlined_first=200, inlined_rare=40)
        profile.host.check(100, host_first=100, host_last=100)


def test_cold_and_split_parts():
    program = build("flow.c")
    for symbol in "has_cold.cold", "has_part.part":
        contains(ktap.run("nm", program).stdout, symbol)
    profile = measure(program, "has_cold has_part", "pieces")
    profile.has_cold.check(100, cold=5, after_cold=100)
    # The inlined test is not measured, so calls_part() adds only the calls that pass it.
    profile.has_part.check(100 + 25, part=50)
    contains(profile.notes, "also inlined")


def test_exceptions():
    for how in BUILDS + ["gcc -O2 -static-libgcc -static-libstdc++"]:
        profile = measure(build("throws.cc", how), "thrower jumps passes catches", "throws")
        profile.thrower.check(100, unwound=75)
        profile.jumps.check(100, unwound=75)
        profile.passes.check(100, unwound=75, passed=25)
        profile.catches.check(100, unwound=25, caught_error=25, caught_long=25, rethrows=25,
                              after_catch=75)


def test_rust_panics():
    for how in "rustc", "rustc -O":
        profile = measure(build("panics.rs", how), "fails holds")
        profile.fails.check(20, unwound=5)
        profile.holds.check(20, unwound=5)


def test_threads():
    measure(build("tasks.c"), "work", "threads", 1, 4, 100000).work.check(
        400000, work=400000, tenth=40000)


def test_more_short_threads_than_rings():
    profile = measure(build("tasks.c"), "work", "threads", 400, 4, 10)
    profile.work.check(16000, tenth=1600)
    eq(profile.notes, "", "warnings")


def test_pthread_exit_and_pthread_cancel():
    for how in BUILDS[0], "gcc -O2 -fexceptions":
        profile = measure(build("tasks.c", how), "ends_early", "thread_ends")
        profile.ends_early.check(2, unwound=2, started=2)


def test_signal_handlers_interrupt_a_busy_loop():
    for stack in "-", "s":
        profile = measure(build("tasks.c"), "spin work handler", "signals", stack)
        rounds = int(re.search(r"rounds (\d+)", profile.done.stderr)[1])
        profile.spin.check(1, round=rounds)
        profile.work.check(1 + rounds + 300, tenth=rounds)
        eq(profile.handler.row("handled")["hits"], 300)


def test_signal_handlers_leave_by_siglongjmp():
    for stack in "j", "sj":
        profile = measure(build("tasks.c"), "spin work handler", "signals", stack)
        rounds = int(re.search(r"rounds (\d+)", profile.done.stderr)[1])
        eq((profile.handler.row("handled")["hits"], profile.handler["unwound"]), (300, 300))
        # Each jump may leave a call of work() whose round is not counted.
        check(0 <= profile.work["calls"] - (1 + rounds + 300) <= 300,
              f"{profile.work['calls']} calls in {rounds} rounds")


def test_a_signal_stack_that_is_set_up_late():
    profile = measure(build("tasks.c"), "raises work handler", "late_stack")
    profile.raises.check(1, raised=1)
    profile.handler.check(1)


def test_fork_vfork_and_exec():
    for how in BUILDS[0], BUILDS[3]:
        profile = measure(build("tasks.c", how), "work forks vforks", "processes")
        profile.work.check(11120, tenth=1112)
        eq((profile.forks["calls"], profile.forks.row("forked")["hits"]), (1, 1), how)
        eq((profile.vforks["calls"], profile.vforks.row("vforked")["hits"]), (1, 1), how)


def test_calls_belong_to_their_process():
    """The first call is made by a child of vfork(), on its parent's memory."""
    profile = measure(build("tasks.c"), "named", "lends", options=["--by", "name"])
    eq(profile.named.groups(), {"child": 1, "parent": 1, "forked": 1})
    pid = int(re.search(r"pid (\d+)", profile.done.stderr)[1])
    ids = {call["values"]["name"]: (call["pid"], call["tid"]) for call in profile.named["slowest"]}
    eq(ids["parent"], (pid, pid))
    check(pid not in ids["forked"], "the child of fork() has its parent's ring")


def test_the_children_of_a_shell():
    program = build("tasks.c")
    once = f"{program} threads 1 1 100"
    measure("sh", "work", "-c", f"{once}; {once} & {once}; wait", within=program).work.check(300)


def test_a_crash_or_a_kill_loses_no_call():
    for number in signal.SIGSEGV, signal.SIGKILL:
        measure(build("tasks.c"), "work", "dies", int(number)).work.check(12345, tenth=1235)


def test_a_library_that_is_loaded_again_and_again():
    plugin = build("plugin.c", LIBRARY)
    measure(build("tasks.c"), "plugged", "loads", plugin, within=plugin).plugged.check(
        6, plugged=6)


def test_dlsym_finds_the_next_definition():
    plugin = build("plugin.c", LIBRARY)
    profile = measure(build("tasks.c", f"gcc -O2 {plugin}"), "getpgrp", "looks_up",
                      within=plugin)
    contains(profile.done.stdout, "found the next")
    eq(profile.getpgrp["calls"], 1)


def test_the_command_outlives_a_killed_tool():
    program = build("tasks.c")
    done = ktap.tool("record", "--engine=copy", f"{program}:work", "--", program, "loses_tool",
                     int(signal.SIGKILL), status=-signal.SIGKILL, timeout=30)
    eq(done.stdout, "went on\n")


def test_the_command_does_not_wait_for_a_stopped_tool():
    program = build("tasks.c")
    profile = record(f"{program}:work", "--", program, "loses_tool", int(signal.SIGSTOP))
    contains(profile.done.stdout, "went on\n")
    contains(profile.notes, "stopped")


def test_static_programs_are_refused():
    for how in "gcc -static", "gcc -static-pie":
        program = build("flow.c", how)
        contains(refusal(f"{program}:fib", "--", program, "mixture"), "statically")


def test_a_set_user_id_program_is_refused():
    program = shutil.copy(build("flow.c"), WORK / "setuid")
    try:
        os.chown(program, os.getuid() + 1, -1)
    except OSError:
        ktap.skip("a file cannot be given to another user")
    program.chmod(0o4755)
    contains(refusal(f"{program}:fib", "--", program, "mixture"), "set-user-ID")


def test_options_that_need_probes_are_refused():
    target = f"{build('flow.c')}:fib"
    contains(refusal("-p", os.getpid(), target), "-p")
    contains(refusal("--stacks", target, "--", "true"), "--stacks")
    contains(refusal("-d", 1, target), "COMMAND")


def test_an_emptied_environment_warns():
    program = build("flow.c")
    profile = measure("env", "tail", "-i", program, "tail_call", within=program)
    profile.tail.check(0)
    contains(profile.notes, "LD_PRELOAD")


def test_it_is_the_engine_of_those_without_privileges():
    program = build("flow.c")
    profile = record(f"{program}:tail", "--", program, "tail_call", engine=())
    contains(profile.done.stderr, "using the copy engine")
    profile.tail.check(1)


def test_drilling_through_a_pointer_and_an_inlined_callee():
    for how, threads in (BUILDS[1], 1), (BUILDS[0], 3), (BUILDS[3], 3):
        program = build("flow.c", how)
        profile = record("--drill", 3, "-d", "1.2", f"{program}:deep", "--",
                         program, "drilled", threads)
        path = [profile["functions"][level["function"]]["name"] for level in profile["drill"]]
        eq(path, ["deep", "deep_pointed", "deep_inlined", "deepest"],
           f"{how}, {threads} threads: {profile.get('drill_end')}")
        eq([profile["functions"][level["function"]]["lines"][level["id"]]["line"]
            for level in profile["drill"][:3]], [TAGS[name] for name in path[:3]])


def values(*options, names="find"):
    return measure(build("flow.c"), names, "values", options=options)


def test_slower_than_keeps_the_values_of_the_slow_call():
    find = values("--slower-than", "25ms", "--show", "key", "--show", "item->name",
                  "--show", "n", "--show", "$return->size").find
    find.check(1, filtered=30, slow=1)
    eq(find["slowest"][0]["values"],
       {"key": "pear", "item->name": "small", "n": "7", "$return->size": "1"})


def test_conditions():
    values("--if", 'key == "apple"').find.check(10, filtered=21)
    values("--if", "$return->size > 50").find.check(6, filtered=25)
    values("--if", "$return > 25", names="branches").branches.check(5, filtered=30)


def test_groups_and_bad_pointers():
    eq(values("--by", "item->name").find.groups(), {"small": 24, "big": 6, "(unreadable)": 1})
    eq(values("--by", "$return->size").find.groups(), {"1": 24, "99": 6, "(unreadable)": 1})


def test_within():
    eq(values("--within", f"{build('flow.c')}:scope", names="branches").branches["calls"], 5)


def test_sparse():
    naps = measure(build("flow.c"), "naps", "mixture", options=["--sparse"]).naps
    naps.check(1, nap=1)
    eq(naps.row("after_nap")["charged_to"], naps.row("nap")["id"])


def stream(*options):
    program = build("flow.c")
    done = ktap.tool("record", "--engine=copy", "--format=json", *options, f"{program}:naps",
                     "--", program, "slowly")
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_follow():
    calls = [item for item in stream("--follow") if item["type"] == "call"]
    eq([(call["line"], call["total_ns"] > 19 * MS) for call in calls],
       [(TAGS["nap"], True)] * 10)


def test_intervals_add_up():
    calls = [item["functions"][0]["calls"] for item in stream("--interval", "100ms")]
    check(len(calls) > 1, f"intervals: {calls}")
    eq(sum(calls), 10)


def test_sampling_counts_every_call_and_follows_no_period():
    for how in BUILDS[0], BUILDS[3]:
        work = measure(build("tasks.c", how), "work", "threads", 5, 4, 10000,
                       options=["--sample", 10]).work
        eq(work["calls"] + work["filtered"], 200000, how)
        ktap.near(work["calls"], 20000, percent=5, what="timed calls")
        ktap.near(work.row("tenth")["hits"], 2000, percent=15, what="hits of every tenth call")


def test_a_saved_plan():
    program, plan = build("flow.c"), WORK / "plan"
    plan.write_text(ktap.tool("plan", "--engine=copy",
                              *targets(program, "table interpret")).stdout)
    profile = measure(program, "", "mixture", options=["--plan", plan])
    profile.table.check(700, case0=100)
    profile.interpret.check(1, op_add=5)


ktap.main()
