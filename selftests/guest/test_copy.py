#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""What only copies of kernel functions do. With ENGINE=copy, other programs test the rest."""

import contextlib
import ctypes
import errno
import os
import pathlib
import re
import signal
import subprocess
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import control
import guest
import ktap
from ktap import check, contains, eq, lacks, near

COPY = "--engine=copy"
REFUSAL = "the copy engine cannot run on this kernel"
SYS_GETDENTS64 = 217

SHAPES = ("fix_cold", "fix_part", "fix_clone", "fix_recurse", "fix_branches", "fix_tail",
          "fix_spin", "fix_loop", "fix_sleep", "fix_inlined", "fix_host_twice",
          "fix_interrupted", "fix_migrate")
WORK = ("fix_cold 100", "fix_part 100", "fix_clones 100", "fix_recurse 2 5",
        "fix_branches 60", "fix_tail 10", "fix_loop 3 1000", "fix_sleep 5 100",
        "fix_host_once 10", "fix_host_twice 10", "fix_interrupted 5", "fix_migrate 5")


def need_soak():
    if not os.environ.get("SOAK"):
        ktap.skip("this takes long, and needs SOAK=1")


@contextlib.contextmanager
def session(*args):
    done = ktap.tool("start", COPY, *guest.OPTIONS, *args, status=None)
    if REFUSAL in done.stderr:
        ktap.skip(done.stderr[done.stderr.index(REFUSAL):].partition(";")[0])
    eq(done.returncode, 0, f"the status of start, which said {done.stderr!r}")
    try:
        yield
    finally:
        ktap.tool("stop")


def copied(profile, name):
    entry = profile.function(name)
    eq((profile["engine"], [kind for kind, nr in entry["probes"].items() if nr]),
       ("copy", ["stamp"]), f"how {name} was measured, with {entry.get('warnings')}")
    entry.check_balance()
    return entry


def probed(profile, name, reason):
    entry = profile.function(name)
    check(not entry["probes"].get("stamp"), f"{name} has stamps")
    contains(str(entry["warnings"]), f"{name} is measured with kprobes, since it cannot be")
    contains(str(entry["warnings"]), reason)
    return entry


def test_preempt_rt_is_refused():
    if not guest.kernel_has("PREEMPT_RT"):
        ktap.skip("this kernel lacks PREEMPT_RT")
    guest.refused("start", COPY, *guest.fixtures("fix_spin"),
                  words=[REFUSAL, "PREEMPT_RT", "--engine=module"])


def check_same_flow(module, *options):
    targets = [*options, *guest.fixtures(*SHAPES, module=module)]
    with session(*targets):
        eq(guest.kprobes(), "", "kprobes")
        results = [guest.drive(request, module=module)[0] for request in WORK]
    copies = guest.report()
    with guest.session("--engine=module", *targets):
        eq(results, [guest.drive(request, module=module)[0] for request in WORK], "results")
    for want in guest.report().functions:
        got = copied(copies, want["name"])
        check(want["calls"], f"{want['name']} was not called")
        got.check_calls(want["calls"])
        eq(got.hits(), want.hits(), f"hits of {want['name']}")
        eq(got.edges(), want.edges(), f"edges of {want['name']}")


def test_same_flow_as_with_kprobes():
    check_same_flow("lt_fixture")


def test_same_flow_with_clang():
    need_soak()
    check_same_flow("lt_traced")
    guest.unload("lt_traced")


@contextlib.contextmanager
def written(name, on, off):
    (guest.TRACING / name).write_text(on)
    try:
        yield
    finally:
        (guest.TRACING / name).write_text(off)


def list_directory_to(address):
    libc = ctypes.CDLL(None, use_errno=True)
    directory = os.open("/proc/sys", os.O_RDONLY)
    result = libc.syscall(SYS_GETDENTS64, directory, ctypes.c_long(address), 4096)
    os.close(directory)
    return result, ctypes.get_errno()


def rename_self():
    comm = pathlib.Path("/proc/self/comm")
    comm.write_text(comm.read_text().strip())


@guest.once
def tables():
    """The profile, and what the functions did while they were copied."""
    saw = {}
    targets = guest.fixtures("fix_peek", "fix_switched")
    guest.drive("fix_switch 1 0")
    with session("-p", os.getpid(), *targets, "kernel:filldir64", "kernel:__set_task_comm"):
        saw["peek"] = guest.drive("fix_peek 3 8")[0]
        saw["list"] = list_directory_to(8)
        saw["switched"] = [guest.drive(f"fix_switch 1 {bits}", "fix_switched 1 5")[0]
                           for bits in (0, 1, 3, 2, 0)]
        (guest.TRACING / "trace").write_text("")
        rename_self()
        with written("events/task/task_rename/enable", "1", "0"):
            rename_self()
            rename_self()
        rename_self()
        saw["trace"] = (guest.TRACING / "trace").read_text()
    return guest.report(), saw


def test_bad_user_pointer():
    profile, saw = tables()
    eq((saw["peek"], saw["list"]), (-errno.EFAULT, (-1, errno.EFAULT)), "the results")
    if " T ex_handler_default\n" in pathlib.Path("/proc/kallsyms").read_text():
        probed(profile, "fix_peek", "fault").check_calls(3)
        ktap.skip("this kernel's exception table is too old for copies")
    copied(profile, "fix_peek").check_hits(peek_read=0, peek_fault=3)
    eq(copied(profile, "filldir64")["calls"], 1, "calls of filldir64")


def test_static_branch_and_static_call_are_switched():
    profile, saw = tables()
    eq(saw["switched"], [105, 106, 160, 150, 105], "the results")
    copied(profile, "fix_switched").check_calls(5)
    profile.function("fix_switched").check_hits(switched_on=2)


def test_tracepoint_is_switched():
    profile, saw = tables()
    eq(saw["trace"].count("task_rename:"), 2, f"events in {saw['trace']}")
    eq(copied(profile, "__set_task_comm")["calls"], 4, "calls")


def stack_of(pid):
    return pathlib.Path(f"/proc/{pid}/stack").read_text()


@contextlib.contextmanager
def sleeper():
    with subprocess.Popen(["sleep", "1000"]) as task:
        try:
            guest.wait_until(lambda: "nanosleep" in stack_of(task.pid), "its sleep")
            yield task
        finally:
            task.kill()


def test_stub_stays_until_the_last_call_has_left():
    """Two calls wake, one is killed, and one exits from inside get_signal()."""
    with contextlib.ExitStack() as asleep:
        with sleeper() as task:
            bare = stack_of(task.pid)
        with session(*guest.fixtures("fix_parked"), "kernel:do_nanosleep",
                     "kernel:get_signal"):
            stub, = guest.stubs()
            guest.drive("fix_park 2")
            task = asleep.enter_context(sleeper())
            stopped = asleep.enter_context(sleeper())
            stopped.send_signal(signal.SIGSTOP)
            guest.wait_until(lambda: "get_signal" in stack_of(stopped.pid), "its stop")
            with sleeper():
                pass
        first = guest.report()
        copied(first, "fix_parked").check_calls(0, in_flight=2)
        check(copied(first, "get_signal")["unwound"], "no task has exited in a copy")
        stack = stack_of(task.pid).splitlines()
        contains(stack[0], f"[{stub}]", "the sleeper's frame")
        contains(stack[0], "do_nanosleep", "the sleeper's frame")
        # The kernel leaves the scheduler's functions out of a stack, but not their copies.
        eq(stack[1:], [frame for frame in bare.splitlines() if "do_nanosleep" not in frame],
           "the sleeper's callers")
        contains(ktap.run("rmmod", "linetimes", status=1).stderr, "in use")

        with session(*guest.fixtures("fix_parked")):
            guest.drive("fix_park 3", "fix_release")
        copied(guest.report(), "fix_parked").check_calls(3)
        eq(guest.stubs(), [stub], "the stubs while tasks sleep")
    guest.wait_until(lambda: not guest.stubs(), "the stub's end", seconds=20)


@guest.once
def options():
    with session("--stacks", "--if", "number >= 10", "--by", "request->disk->name",
                 "--show", "number", "--show", "$return", *guest.fixtures("fix_serve")):
        guest.drive("fix_requests 40 200")
    return guest.report()


def test_values():
    serve = copied(options(), "fix_serve")
    serve.check_calls(30, filtered=10)
    serve.check_hits(serve_turn=30 * 200)
    eq(serve.groups(), {"slow": 7, "fast": 15, "(unreadable)": 8}, "the groups")
    eq(serve.groups("errors"), {"-28 (ENOSPC)": 6, "-5 (EIO)": 3}, "the errors")
    for call in serve["slowest"]:
        number = int(call["values"]["number"])
        eq(int(call["values"]["$return"].split()[0]),
           {0: -28, 1: -28, 2: -5}.get(number % 10, 512 * number), f"result {number}")


def test_stacks_name_the_originals():
    with session("--stacks", *guest.fixtures("fix_drill", "fix_drill_leaf")):
        guest.drive("fix_drill 3 20")
    profile = guest.report()
    lacks(str(profile), "linetimes_copy", "the profile")
    outer, leaf = copied(profile, "fix_drill"), copied(profile, "fix_drill_leaf")
    for entry, caller in (outer, "fixture_write"), (leaf, "fix_drill+"):
        entry.check_stacks()
        stack = entry["slowest"][0]["stack"]
        check(stack[0].startswith(caller) and "vfs_write" in str(stack), f"callers: {stack}")
    check(guest.stack_ns(outer.row("drill_indirect")["stacks"], "sleep", "fix_drill_leaf",
                         "msleep") > 4e7, f"stacks: {outer.row('drill_indirect')}")


def test_drill():
    need_soak()
    options()
    targets = guest.fixtures("fix_drill")
    with guest.calling("fix_drill", 5):
        profile = guest.record(COPY, "--drill=1", *targets)
    eq([profile.functions[step["function"]]["name"] for step in profile["drill"]],
       ["fix_drill", "fix_drill_leaf"], "the path")
    for name in "fix_drill", "fix_drill_leaf":
        check(copied(profile, name)["calls"], f"{name} was not called")


@contextlib.contextmanager
def kprobe_event(name):
    """At the function's first line."""
    plan = ktap.tool("plan", *guest.fixtures(name)).stdout
    code, = re.findall(rf"code id=(\d+) symbol={name} ", plan)
    offset = int(re.findall(rf"at code={code} offset=(\w+)", plan)[1], 0)
    with written("kprobe_events", f"p:lt/other lt_fixture:{name}+{offset}\n", ""), \
         written("events/lt/enable", "1", "0"):
        yield


def test_mixed_session_and_an_unload():
    """One target has another tool's kprobe, one no ftrace site, and two lose their module."""
    guest.need_untraced_functions()
    targets = [*guest.fixtures("fix_spin", "fix_tail"),
               *guest.fixtures("fix_outer", module="lt_clang"), f"kernel:{guest.unlinkat()}"]
    with kprobe_event("fix_spin"), session("-p", os.getpid(), *targets):
        guest.drive("fix_tail 10", "fix_spin 7")
        guest.drive("fix_outer 3", module="lt_clang")
        events = (guest.TRACING / "kprobe_profile").read_text().split()
        guest.unload("lt_fixture")
        lacks(guest.ftrace_hooks(), "fix_tail", "the hooks")
        guest.load("lt_fixture")
        guest.drive("fix_tail 5")
        guest.unlink_missing_files(20)
    profile = guest.report()
    eq(events, ["other", "7", "0"], "the other tool's hits")
    probed(profile, "fix_spin", "another tool has a kprobe").check_calls(17)
    probed(profile, "fix_outer", "ftrace").check_calls(3)
    copied(profile, "fix_tail").check_calls(10)
    contains(str(profile.function("fix_tail")["warnings"]), "unloaded")
    eq(copied(profile, guest.unlinkat())["calls"], 20, "calls after the unload")
    guest.wait_until(lambda: not guest.kprobes() and not guest.stubs(), "nothing left")


def test_sample():
    """fix_branches has a period of four. The core draws the calls of an inlined target."""
    calls = 8000
    with session("--sample", 4, *guest.fixtures("fix_branches", "fix_inlined")):
        guest.drive(f"fix_branches {calls}", "fix_host_once 400")
        running = guest.report()
        guest.drive("fix_branches 3")
    profile = guest.report()
    eq(profile["sample"], 4, "N")
    for report, name, made in ((running, "fix_branches", calls),
                               (profile, "fix_branches", calls + 3),
                               (profile, "fix_inlined", 400)):
        entry = copied(report, name)
        entry.check_calls(entry["calls"], filtered=made - entry["calls"])
        near(entry["calls"], made / 4, slack=3 * made ** 0.5, what=f"timed calls of {name}")
    branches = profile.function("fix_branches")
    near(branches.row("branches_odd")["hits"], branches["calls"] / 2, percent=15,
         what="odd calls")
    contains(profile.text(), "One call in 4 was timed")


def test_guard_raises_the_sample():
    need_soak()
    with session("--max-overhead", 5, "--sample", 2, *guest.fixtures("fix_dense")), \
         guest.calling("fix_dense"):
        guest.wait_until(lambda: "one call in 2 " not in guest.REPORT.read_text(), "a new N")
        check(guest.ftrace_hooks(), "the session has stopped")
    profile = guest.report()
    copied(profile, "fix_dense")
    check(profile["sample"] > 2 and "overload" not in profile, profile["warnings"])
    contains(str(profile["warnings"]), f"raised --sample from 2 to {profile['sample']}")


def test_pause():
    need_soak()
    with session("--max-overhead", 5, "--on-overload", "pause",
                 *guest.fixtures("fix_dense", "fix_branches", "fix_parked")):
        guest.drive("fix_branches 10", "fix_park 6")
        with guest.calling("fix_dense"):
            control.wait_for_pause(True)
        eq(guest.ftrace_hooks(), "", "the hooks in a pause")
        guest.drive("fix_branches 100")
        control.wait_for_pause(False)
        guest.drive("fix_release", "fix_branches 20", "fix_park 5", "fix_release")
    profile = guest.report()
    eq(len(profile["gaps"]), 1, "gaps")
    copied(profile, "fix_branches").check_calls(30)
    copied(profile, "fix_parked").check_calls(5, missed=6)
    eq(guest.stubs(), [], "the stubs")


def test_live_patch():
    with contextlib.ExitStack() as patch, session(*guest.fixtures("fix_patched", "fix_spin")):
        eq(guest.drive("fix_spin 2", "fix_patched 5")[0], 7, "the result")
        patch.enter_context(guest.live_patch())
        eq(guest.drive("fix_spin 2", "fix_patched 7")[0], 36, "the patched result")
    profile = guest.report()
    copied(profile, "fix_spin").check_calls(4)
    patched = copied(profile, "fix_patched")
    eq(patched["calls"], 5, "calls before the patch")
    contains(str(patched["warnings"]), "live patch lt_patch")
    contains(str(profile["warnings"]), "made way while a live patch loaded")


def test_a_function_of_a_live_patch_gets_kprobes():
    """The patch could be removed while a task sleeps in a copy of its code."""
    with guest.live_patch(), session(*guest.fixtures("fix_replacement", module="lt_patch")):
        guest.drive("fix_patched 7")
    probed(guest.report(), "fix_replacement", "it is in a live patch").check_calls(7)


def test_other_users_of_ftrace():
    """BPF has taken the direct call of one function, and function_graph traces both.

    Nobody can switch ftrace off under the hooks.
    """
    tracers = (guest.TRACING / "available_tracers").read_text()
    tracer = "function_graph" if "function_graph" in tracers else "function"
    targets = guest.fixtures("fix_tail")
    with guest.fexit("do_nanosleep"), \
         written("set_ftrace_filter", "fix_tail do_nanosleep", "\n"), \
         written("current_tracer", tracer, "nop"):
        with session("-p", os.getpid(), *targets, "kernel:do_nanosleep"):
            guest.drive("fix_tail 4")
            ktap.run("sh", "-c", "! echo 0 >/proc/sys/kernel/ftrace_enabled")
            for _ in range(3):
                time.sleep(0.01)
        trace = (guest.TRACING / "trace").read_text()
    eq(len(re.findall(r"fix_tail( \[lt_fixture\])?(\(\)| <-)", trace)), 4, f"calls in {trace}")
    profile = guest.report()
    copied(profile, "fix_tail").check_calls(4)
    check(copied(profile, "do_nanosleep")["calls"] >= 3, "sleeps are missing")


guest.main(module_only=True)
